//! The two lines that wait for room: submitters, and *ready waiters*.
//!
//! Ready waiters are the futures of `ready()`, which have no task and only want to know when there
//! is room. Submitters come first, so a ready waiter is woken only for room that they leave over.
//! Nobody has to give way to a ready waiter, because it reserves nothing.

use std::collections::VecDeque;
use std::convert::identity;
use std::task::Waker;
use std::time::Instant;

use super::line::{Line, Vacancy};
use crate::task::{Class, PoolId, can_help, can_help_in};
use crate::util::time;

#[derive(Default)]
pub(super) struct Lines {
    /// The values last written to `wants_events` and `is_contended`, in that order.
    pub(super) published: (bool, bool),
    /// How many slots steps [hold](super::Room::hold_slot), by the pool that the steps wait for.
    pub(super) held: Vec<(PoolId, usize)>,
    pub(super) submitters: Line,
    pub(super) ready_waiters: Line,
    /// The ready waiters that may ignore some of the held slots, because they were last polled on a
    /// thread that runs a pool's tasks (see [`held_against_caller`](Self::held_against_caller)).
    /// Such a waiter has to be woken for room that the others cannot use.
    ///
    /// Each entry is the waiter's number in the line, and a lower bound on the held slots that it
    /// may not ignore. The entries are sorted by number.
    exempt: VecDeque<(u64, usize)>,
}

impl Lines {
    pub(super) fn advance(&mut self, vacancy: Vacancy, now: Instant) {
        self.submitters.is_followed = !self.ready_waiters.is_empty();
        self.submitters.advance(vacancy, now);
        if !self.held.is_empty() {
            for &(number, held) in &self.exempt {
                if self.left_over(vacancy, held).room > 0 {
                    self.ready_waiters.wake(number);
                }
            }
        }
        let held = self.held.iter().map(|(_, slots)| slots).sum();
        self.ready_waiters.advance(self.left_over(vacancy, held), now);
    }

    pub(super) fn hold_slot(&mut self, destination: PoolId) {
        match self.held.iter_mut().find(|(pool, _)| *pool == destination) {
            Some((_, slots)) => *slots += 1,
            None => self.held.push((destination, 1)),
        }
    }

    pub(super) fn release_slot(&mut self, destination: PoolId) {
        self.held.retain_mut(|(pool, slots)| {
            *slots -= usize::from(*pool == destination);
            *slots > 0
        });
        self.exempt.iter_mut().for_each(|(_, held)| *held = held.saturating_sub(1));
        self.submitters.room_appeared(Class::UNKNOWN);
    }

    /// Puts a ready waiter to sleep, after the calling thread has polled it and found no room.
    /// Returns its previous waker.
    pub(super) fn suspend_ready_waiter(&mut self, number: u64, waker: Waker) -> Option<Waker> {
        let position = self.end_exemption(number);
        if can_help() {
            self.exempt.insert(position, (number, self.held_against_caller()));
        }
        self.ready_waiters.sleep_again(number, waker)
    }

    pub(super) fn remove_ready_waiter(&mut self, number: u64) -> Option<Waker> {
        self.end_exemption(number);
        self.ready_waiters.leave(number)
    }

    /// Takes a ready waiter off the `exempt` list if it is there. Returns the index in that list at
    /// which it would be inserted.
    fn end_exemption(&mut self, number: u64) -> usize {
        let found = self.exempt.binary_search_by_key(&number, |&(other, _)| other);
        found.inspect(|&position| _ = self.exempt.remove(position)).unwrap_or_else(identity)
    }

    /// Whether room is left for a new task, after the waiting submitters and the held slots.
    pub(super) fn is_open(&self, vacancy: Vacancy) -> bool {
        self.left_over(vacancy, self.held_against_caller()).room > 0
    }

    /// How many held slots the calling thread has to give way to. Leaves out the steps that wait
    /// for the thread's own pool or for a guest of that pool. This thread may be the only one that
    /// can make room for those steps, so waiting for them could deadlock.
    pub(super) fn held_against_caller(&self) -> usize {
        self.held
            .iter()
            .filter(|&&(pool, _)| !(can_help() && can_help_in(pool)))
            .map(|(_, slots)| slots)
            .sum()
    }

    fn left_over(&self, vacancy: Vacancy, held: usize) -> Vacancy {
        let left = self.submitters.room_left(vacancy);
        Vacancy { room: left.room.saturating_sub(held + left.unpurged), ..left }
    }

    pub(super) fn both(&mut self, change: impl Fn(&mut Line)) {
        change(&mut self.submitters);
        change(&mut self.ready_waiters);
    }

    pub(super) fn take_wakers_and_alarm(&mut self) -> (Vec<Waker>, Option<Instant>) {
        let (mut wakers, alarm) = self.submitters.take_wakers_and_alarm();
        let (more_wakers, other_alarm) = self.ready_waiters.take_wakers_and_alarm();
        wakers.extend(more_wakers);
        (wakers, time::earlier(alarm, other_alarm))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.submitters.is_empty() && self.ready_waiters.is_empty()
    }

    pub(super) fn wants_events(&self) -> bool {
        self.submitters.wants_events() || self.ready_waiters.wants_events()
    }
}
