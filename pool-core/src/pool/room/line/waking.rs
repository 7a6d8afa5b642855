//! Which waiters are woken when there is room.

use std::mem;
use std::time::{Duration, Instant};

use super::{Line, Member, Standing, State, Vacancy};
use crate::task::Class;

impl Line {
    /// Wakes the first refused waiter of this class. If there is none, wakes the first of the same
    /// group, or failing that the first of the next class in rotation.
    pub(super) fn wake_class(&mut self, class: Class) {
        let own = class.id.and_then(|id| self.first_of(id));
        let related = || self.oldest_in_group(class.group).filter(|_| class.group != 0);
        let mut others = self.refused.range((self.last_probed, u64::MAX)..).chain(&self.refused);
        if let Some(number) = own.or_else(related) {
            self.wake(number);
        } else if let Some(&(other, number)) = others.next() {
            self.last_probed = other;
            self.wake(number);
        }
    }

    /// Wakes a waiter for each class in `deferred`. A class stays there if the starving waiter of
    /// its group has yet to finish its try.
    pub(super) fn wake_deferred(&mut self) {
        for class in mem::take(&mut self.deferred) {
            match self.starving_in_group(class.group) {
                Some(first) if self.waiters[&first].state != State::Asleep => {
                    self.deferred.push(class);
                }
                _ => self.wake_class(class),
            }
        }
    }

    /// Returns whether a starving waiter of this group is about to try for new room, so that others
    /// must wait. Also wakes that waiter if there is more room than at its last try, because the
    /// thread that made the room may not have reported it yet.
    pub(super) fn group_tries_first(&mut self, group: u64, vacancy: Vacancy) -> bool {
        let Some(first) = self.starving_in_group(group) else { return false };
        let Member { state, room_at_refusal, has_slot_to_try, .. } = self.waiters[&first];
        let has_more_room = vacancy.room > room_at_refusal;
        if state == State::Asleep && has_more_room {
            self.wake(first);
        }
        has_more_room || state != State::Asleep && has_slot_to_try
    }

    /// Wakes the first general waiter, unless a starving waiter of its group has to try first. If
    /// an older waiter of its class has been refused, this one would be refused too. It then
    /// becomes a refused waiter without trying, and the next general waiter is considered.
    pub(super) fn wake_first(&mut self, vacancy: Vacancy) {
        while let Some(&number) = self.general.first()
            && let Member { class, group, state: State::Asleep, .. } = self.waiters[&number]
        {
            match self.first_of(class).filter(|&first| first < number) {
                None if self.group_tries_first(group, vacancy) => return,
                None => return self.wake(number),
                Some(older) => match self.waiters[&older].state {
                    State::Asleep | State::Woken => self.move_to(number, Standing::Refused),
                    // Wait for the result of the older waiter's try. It may show that the pool was
                    // simply full, and that the class is not the reason.
                    State::Trying | State::Due => return,
                },
            }
        }
    }

    pub(in crate::pool::room) fn wake(&mut self, number: u64) {
        let waiter = self.waiters.get_mut(&number).expect("it is waiting");
        match waiter.state {
            State::Asleep => {
                waiter.state = State::Woken;
                self.to_wake.extend(waiter.waker.take());
                self.unanswered.extend(waiter.is_future.then_some((number, None)));
            }
            State::Trying => waiter.state = State::Due,
            State::Woken | State::Due => {}
        }
        if waiter.standing == Standing::Refused && !waiter.is_starving {
            self.may_be_starving.push(number);
        }
    }

    /// Marks as absent the woken futures that have not been polled within `grace`, and wakes the
    /// waiters behind them instead.
    pub(super) fn pass_over_absent(&mut self, grace: Duration, now: Instant) {
        let mut left_behind = Vec::new();
        while let Some(&(number, woken)) = self.unanswered.front() {
            let silent = self.waiters.get(&number).filter(|waiter| waiter.state == State::Woken);
            if silent.is_some() && woken.is_none_or(|woken| now < woken + grace) {
                break;
            }
            self.unanswered.pop_front();
            if let Some(&Member { standing, class, .. }) =
                silent.filter(|it| it.standing != Standing::Absent)
            {
                left_behind.push((standing == Standing::Refused).then_some(class));
                self.move_to(number, Standing::Absent);
            }
        }
        left_behind.sort_unstable();
        for absentees in left_behind.chunk_by(|a, b| a == b) {
            // If absent futures are found twice in a row, wake eight successors for each. A long
            // run of absent futures then takes only a few grace periods to get through.
            let count = if self.found_absent { 8 * absentees.len() } else { 1 };
            let successors: Vec<u64> = match absentees[0] {
                None => self.general.iter().copied().take(count).collect(),
                Some(class) => self.all_of(class).take(count).collect(),
            };
            successors.into_iter().for_each(|number| self.wake(number));
        }
        self.found_absent |= !left_behind.is_empty();
    }
}
