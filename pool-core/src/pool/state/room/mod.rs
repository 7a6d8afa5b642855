//! Submitters that wait for room (promise 12).
//!
//! A waiter is never admitted behind its back: it is woken, and tries for itself. The [`line`]
//! decides who is woken and when. This file has its lock, and the two flags that keep the hot paths
//! away from it.
//!
//! No wake-up is lost, because each side writes, fences and then reads what the other writes. A
//! waiter sets `wants_events` and then looks for room; a worker makes room and then reads the flag.

mod line;
mod lines;

use std::mem;
use std::sync::atomic::AtomicUsize;
use std::task::Waker;
use std::time::Instant;

use crossbeam_utils::CachePadded;

use crate::util::sync::atomic::AtomicBool;
use crate::util::sync::atomic::Ordering::Relaxed;
use crate::util::sync::{Mutex, MutexGuard, fence};
use crate::util::unwind::{contain, dispose};
use line::Line;
pub(crate) use line::{Class, Vacancy};
use lines::Lines;

/// What a [`Room`] needs of its pool.
pub(crate) trait Space {
    /// May be called with the room's lock held.
    fn vacancy(&self) -> Vacancy;

    fn now(&self) -> Instant;

    /// Asks for a call to [`Room::alarm_rang`].
    fn set_room_alarm(&self, time: Instant);
}

#[derive(Default)]
pub(crate) struct Room {
    wants_events: AtomicBool,
    has_seniors: AtomicBool,
    waiting: CachePadded<AtomicUsize>,
    lines: CachePadded<Mutex<Lines>>,
}

impl Room {
    #[inline]
    pub(crate) fn waiting(&self) -> usize {
        self.waiting.load(Relaxed)
    }

    /// Whether a newcomer might have to [give way](Self::must_give_way).
    #[inline]
    pub(crate) fn has_seniors(&self) -> bool {
        self.has_seniors.load(Relaxed)
    }

    /// Whether the room that a newcomer could use is owed to those who wait.
    pub(crate) fn must_give_way(&self, pool: &impl Space, class: Class) -> bool {
        if !self.has_seniors() {
            return false;
        }
        let mut lines = self.lines.lock();
        self.advance(pool, &mut lines);
        let is_owed = lines.submitters.is_owed(class, pool.vacancy());
        self.finish(pool, lines);
        is_owed
    }

    /// Gives a number, which must end in [`leave`](Self::leave).
    pub(crate) fn enter(&self, pool: &impl Space, class: Class, is_future: bool) -> u64 {
        self.waiting.fetch_add(1, Relaxed);
        self.lines.lock().submitters.enter(class, is_future, pool.now())
    }

    /// Says whether this waiter should try now. If not, `waker` is woken when it should. To ask
    /// again after a yes means that the try failed.
    pub(crate) fn next_turn(&self, pool: &impl Space, number: u64, waker: &Waker) -> bool {
        let mut waker = Some(waker.clone());
        let mut lines = self.lines.lock();
        lines.submitters.report(number, || pool.vacancy());
        self.advance(pool, &mut lines);
        let is_turn = lines.submitters.take_turn(number, &mut waker);
        self.finish(pool, lines);
        dispose(waker);
        is_turn
    }

    pub(crate) fn leave(&self, pool: &impl Space, number: u64) {
        self.waiting.fetch_sub(1, Relaxed);
        dispose(self.update(pool, |lines| lines.submitters.leave(number)));
    }

    /// Says whether a newcomer would find room. If not, `waker` is woken when it may, and the
    /// onlooker's number must end in [`stop_looking`](Self::stop_looking).
    pub(crate) fn look(&self, pool: &impl Space, number: &mut Option<u64>, waker: &Waker) -> bool {
        if self.waiting() == 0 && pool.vacancy().room > 0 {
            return true;
        }
        let waker = waker.clone();
        let mut lines = self.lines.lock();
        if lines.is_open(pool.vacancy()) {
            return true;
        }
        let number = *number.get_or_insert_with(|| {
            self.waiting.fetch_add(1, Relaxed);
            lines.onlookers.enter(None, true, pool.now())
        });
        let earlier = lines.onlookers.rest(number, waker);
        self.advance(pool, &mut lines);
        self.finish(pool, lines);
        dispose(earlier);
        false
    }

    pub(crate) fn stop_looking(&self, pool: &impl Space, number: u64) {
        self.waiting.fetch_sub(1, Relaxed);
        dispose(self.update(pool, |lines| lines.onlookers.leave(number)));
    }

    /// Tells of room that a task of this class has left.
    #[inline]
    pub(crate) fn appeared(&self, pool: &impl Space, class: impl FnOnce() -> Class) {
        fence();
        self.appeared_unfenced(pool, class);
    }

    /// For room that nobody should have had to wait for, as in a queue without a bound.
    #[inline]
    pub(crate) fn appeared_unfenced(&self, pool: &impl Space, class: impl FnOnce() -> Class) {
        if self.wants_events.load(Relaxed) {
            self.tell(pool, class());
        }
    }

    #[cold]
    fn tell(&self, pool: &impl Space, class: Class) {
        self.update(pool, |lines| lines.submitters.room_appeared(class));
    }

    /// Tells of new limits, which may suit any task.
    pub(crate) fn limits_changed(&self, pool: &impl Space) {
        self.update(pool, |lines| lines.submitters.sweep());
    }

    pub(crate) fn alarm_rang(&self, pool: &impl Space) {
        self.update(pool, |lines| lines.both(Line::forget_alarm));
    }

    /// Gives every waiter its turn, now and from now on.
    pub(crate) fn close(&self, pool: &impl Space) {
        self.update(pool, |lines| lines.both(Line::close));
    }

    fn update<T>(&self, pool: &impl Space, change: impl FnOnce(&mut Lines) -> T) -> T {
        let mut lines = self.lines.lock();
        let value = change(&mut lines);
        self.advance(pool, &mut lines);
        self.finish(pool, lines);
        value
    }

    fn advance(&self, pool: &impl Space, lines: &mut Lines) {
        if !lines.is_empty() {
            set(&self.wants_events, &mut lines.published.0, true);
            fence();
            lines.advance(pool.vacancy(), pool.now());
        }
    }

    fn finish(&self, pool: &impl Space, mut lines: MutexGuard<'_, Lines>) {
        let (wants_events, has_seniors) = (lines.wants_events(), lines.submitters.has_seniors());
        set(&self.wants_events, &mut lines.published.0, wants_events);
        set(&self.has_seniors, &mut lines.published.1, has_seniors);
        let (wakers, alarm) = lines.take_duties();
        drop(lines);
        alarm.inspect(|&time| pool.set_room_alarm(time));
        for waker in wakers {
            contain(|| waker.wake());
        }
    }
}

/// Leaves the flag's cache line alone, which every task reads, unless its value changes.
fn set(flag: &AtomicBool, published: &mut bool, value: bool) {
    if mem::replace(published, value) != value {
        flag.store(value, Relaxed);
    }
}
