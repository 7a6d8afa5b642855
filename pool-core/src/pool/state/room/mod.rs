//! Submitters that wait for room (promise 12).
//!
//! A waiter is never admitted behind its back: it is woken, and tries for itself. The [`line`]
//! decides who is woken and when. This file has its lock, and the two flags that keep the hot paths
//! away from it.
//!
//! No wake-up is lost, because each side writes, fences and then reads what the other writes. A
//! waiter sets `wants_events` and then looks for room; a worker makes room and then reads the flag.

mod line;

use std::mem;
use std::sync::atomic::AtomicUsize;
use std::task::Waker;
use std::time::Instant;

use crossbeam_utils::CachePadded;

use crate::util::sync::atomic::AtomicBool;
use crate::util::sync::atomic::Ordering::Relaxed;
use crate::util::sync::{Mutex, MutexGuard, fence};
use crate::util::time;
use crate::util::unwind::{contain, dispose};
use line::Line;
pub(crate) use line::{Class, Vacancy};

/// What a [`Room`] needs of its pool.
pub(crate) trait Space {
    /// Called with the room's lock held.
    fn vacancy(&self) -> Vacancy;

    /// Asks for a call to [`Room::alarm_rang`].
    fn set_room_alarm(&self, time: Instant);
}

#[derive(Default)]
pub(crate) struct Room {
    wants_events: AtomicBool,
    has_seniors: AtomicBool,
    waiting: CachePadded<AtomicUsize>,
    line: CachePadded<Mutex<Line>>,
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
        let mut line = self.line.lock();
        self.advance(pool, &mut line);
        let is_owed = line.is_owed(class, pool.vacancy());
        self.finish(pool, line);
        is_owed
    }

    /// Gives a number, which must end in [`leave`](Self::leave).
    pub(crate) fn enter(&self, class: Class, is_future: bool) -> u64 {
        self.waiting.fetch_add(1, Relaxed);
        self.line.lock().enter(class, is_future, time::now())
    }

    /// Says whether this waiter should try now. If not, `waker` is woken when it should. To ask
    /// again after a yes means that the try failed.
    pub(crate) fn next_turn(&self, pool: &impl Space, number: u64, waker: &Waker) -> bool {
        let mut waker = Some(waker.clone());
        let mut line = self.line.lock();
        line.report(number, || pool.vacancy());
        self.advance(pool, &mut line);
        let is_turn = line.take_turn(number, &mut waker);
        self.finish(pool, line);
        dispose(waker);
        is_turn
    }

    pub(crate) fn leave(&self, pool: &impl Space, number: u64) {
        self.waiting.fetch_sub(1, Relaxed);
        dispose(self.update(pool, |line| line.leave(number)));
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
        self.update(pool, |line| line.room_appeared(class));
    }

    /// Tells of new limits, which may suit any task.
    pub(crate) fn limits_changed(&self, pool: &impl Space) {
        self.update(pool, Line::sweep);
    }

    pub(crate) fn alarm_rang(&self, pool: &impl Space) {
        self.update(pool, Line::forget_alarm);
    }

    /// Gives every waiter its turn, now and from now on.
    pub(crate) fn close(&self, pool: &impl Space) {
        self.update(pool, Line::close);
    }

    fn update<T>(&self, pool: &impl Space, change: impl FnOnce(&mut Line) -> T) -> T {
        let mut line = self.line.lock();
        let value = change(&mut line);
        self.advance(pool, &mut line);
        self.finish(pool, line);
        value
    }

    fn advance(&self, pool: &impl Space, line: &mut Line) {
        if !line.is_empty() {
            set(&self.wants_events, &mut line.published.0, true);
            fence();
            line.advance(pool.vacancy(), time::now());
        }
    }

    fn finish(&self, pool: &impl Space, mut line: MutexGuard<'_, Line>) {
        let (wants_events, has_seniors) = (line.wants_events(), line.has_seniors());
        set(&self.wants_events, &mut line.published.0, wants_events);
        set(&self.has_seniors, &mut line.published.1, has_seniors);
        let (wakers, alarm) = line.take_duties();
        drop(line);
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
