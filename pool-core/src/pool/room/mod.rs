//! Makes submitters wait for room, and decides whose turn it is (promise 12). *Room* is a free slot
//! in the queue, or a worker that could take a task.
//!
//! No thread admits a task on a waiter's behalf: the waiter is woken, and tries again itself.
//! [`line`] decides who is woken and when, and [`submitters`] is the code that waiters run. This
//! file has the lock around the lines, and two flags that let the hot paths skip that lock.
//!
//! No wake-up is lost, because each side writes, fences and then reads what the other writes. A
//! waiter sets `wants_events` and then looks for room; a worker makes room and then reads the flag.

mod line;
mod lines;
mod submitters;

use std::mem;
use std::sync::atomic::AtomicUsize;

use crossbeam_utils::CachePadded;

use super::Shared;
use super::clock::Alarm;
use crate::parts::{BlockingQueue, Hooks, Reject};
use crate::task::{Class, PoolId, TaskInfo};
use crate::util::sync::atomic::AtomicBool;
use crate::util::sync::atomic::Ordering::Relaxed;
use crate::util::sync::{Mutex, MutexGuard, fence};
use crate::util::unwind::contain;
use line::{Line, Vacancy};
use lines::Lines;

#[derive(Default)]
pub(super) struct RoomState {
    /// Set while a thread that makes room has to take the lock and tell the waiters.
    wants_events: AtomicBool,
    /// Set while a waiter is starving or a step holds a slot, so a new submission may have to leave
    /// the room to them. A waiter is *starving* if it is first in line and has waited too long.
    is_contended: AtomicBool,
    waiting: CachePadded<AtomicUsize>,
    lines: CachePadded<Mutex<Lines>>,
}

pub(super) struct Room<'a, Q, R, H> {
    pool: &'a Shared<Q, R, H>,
    state: &'a RoomState,
}

impl<Q, R, H> Shared<Q, R, H> {
    #[inline(always)]
    pub(super) fn room(&self) -> Room<'_, Q, R, H> {
        Room { pool: self, state: &self.room }
    }
}

/// A submission's priority over the submitters that wait for room.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Turn {
    /// The submission has not waited, so it gives way to starving waiters.
    Newcomer,
    /// The submission has waited, and its turn has come.
    FirstInLine,
    /// The policy has just evicted a task for this submission, which may take the freed slot.
    AfterEviction,
}

/// Admission.
impl<Q: BlockingQueue, R: Reject, H: Hooks> Room<'_, Q, R, H> {
    /// How many threads and futures wait.
    #[inline]
    pub(super) fn waiting(&self) -> usize {
        self.state.waiting.load(Relaxed)
    }

    /// Whether a task might have to [give way](Self::must_give_way).
    #[inline]
    pub(super) fn is_contended(&self) -> bool {
        self.state.is_contended.load(Relaxed)
    }

    /// Whether the task must be refused even if there is room, because that room is reserved for a
    /// starving waiter or [held](Self::hold_slot) by a step.
    pub(super) fn must_give_way(&self, task: &TaskInfo, turn: Turn, is_step: bool) -> bool {
        if turn == Turn::AfterEviction || !self.is_contended() {
            return false;
        }
        let class = Class::of_submission(task, is_step);
        let mut lines = self.state.lines.lock();
        self.advance(&mut lines);
        let vacancy = self.vacancy();
        let held = if is_step { 0 } else { lines.held_against_caller() };
        let is_held = held > 0 && vacancy.room <= held;
        let must = is_held || turn == Turn::Newcomer && lines.submitters.is_owed(class, vacancy);
        // `is_owed` may have woken a future. Advance again to start that future's grace period.
        self.advance(&mut lines);
        self.finish(lines);
        must
    }

    /// Reserves one slot of this pool's queue for a step whose chain began here, and which waits
    /// for room in `destination`. That applies backpressure to whoever starts the chains. Returns
    /// false, and reserves nothing, if the queue is unbounded.
    ///
    /// Only new tasks give way to a held slot. Steps do not, so a chain cannot wait for itself.
    pub(super) fn hold_slot(&self, destination: PoolId) -> bool {
        let is_bounded = self.pool.queue.capacity().is_some();
        if is_bounded {
            self.update(|lines| lines.hold_slot(destination));
        }
        is_bounded
    }

    pub(super) fn release_slot(&self, destination: PoolId) {
        self.update(|lines| lines.release_slot(destination));
    }

    /// Whether waiting steps hold as many slots as the queue has.
    pub(super) fn is_held_by_steps(&self) -> bool {
        let held =
            if self.is_contended() { self.state.lines.lock().held_against_caller() } else { 0 };
        held > 0 && self.pool.queue.capacity().is_some_and(|slots| held >= slots)
    }
}

/// Events.
impl<Q: BlockingQueue, R: Reject, H: Hooks> Room<'_, Q, R, H> {
    /// Tells the waiters that this task has left the queue.
    #[inline(always)]
    pub(super) fn slot_freed(&self, task: &TaskInfo) {
        // Skip the fence for a task without options in an unbounded queue. Submitters wait for such
        // a queue only because of a limit for each key or tenant, and those are options.
        if task.has_options() || self.pool.queue.capacity().is_some() {
            fence();
        }
        self.appeared_unfenced(|| Class::of(task));
    }

    /// Tells the waiters that there may be more room. `class` is that of the task which has freed a
    /// slot, or `Class::UNKNOWN` for any other cause, such as a worker that has gone idle.
    #[inline]
    pub(super) fn appeared(&self, class: Class) {
        fence();
        self.appeared_unfenced(|| class);
    }

    /// [`appeared`](Self::appeared) for a caller that has fenced.
    #[inline]
    pub(super) fn appeared_unfenced(&self, class: impl FnOnce() -> Class) {
        if self.state.wants_events.load(Relaxed) {
            self.tell(class());
        }
    }

    #[cold]
    fn tell(&self, class: Class) {
        self.update(|lines| lines.submitters.room_appeared(class));
    }

    /// Lets the first refused waiter of every class try again, because the pool's limits have
    /// changed.
    pub(super) fn limits_changed(&self) {
        self.update(|lines| lines.submitters.sweep());
    }

    /// Wakes every waiter, so that it sees the pool's new run state.
    pub(super) fn state_changed(&self) {
        self.update(|lines| lines.both(Line::wake_all));
    }

    pub(super) fn alarm_rang(&self) {
        self.update(|lines| lines.both(Line::forget_alarm));
    }
}

/// Changing the lines under the lock.
impl<Q: BlockingQueue, R: Reject, H: Hooks> Room<'_, Q, R, H> {
    fn update<T>(&self, change: impl FnOnce(&mut Lines) -> T) -> T {
        let mut lines = self.state.lines.lock();
        let value = change(&mut lines);
        self.advance(&mut lines);
        self.finish(lines);
        value
    }

    /// Measures the room and picks the waiters to wake. Sets `wants_events` first, so that room
    /// which appears after the measurement is reported.
    fn advance(&self, lines: &mut Lines) {
        if !lines.is_empty() {
            set(&self.state.wants_events, &mut lines.published.0, true);
            fence();
            lines.advance(self.vacancy(), self.pool.clock.now());
        }
    }

    /// Publishes the flags, unlocks, sets the alarm and wakes the chosen waiters. Wakers are user
    /// code, so they must not be called under the lock.
    fn finish(&self, mut lines: MutexGuard<'_, Lines>) {
        let wants_events = lines.wants_events();
        let is_contended = lines.submitters.has_starving() || !lines.held.is_empty();
        set(&self.state.wants_events, &mut lines.published.0, wants_events);
        set(&self.state.is_contended, &mut lines.published.1, is_contended);
        let (wakers, alarm) = lines.take_wakers_and_alarm();
        drop(lines);
        if let Some(time) = alarm {
            self.pool.clock.set_alarm(Alarm::Room, time);
        }
        for waker in wakers {
            contain(|| waker.wake());
        }
    }

    fn vacancy(&self) -> Vacancy {
        // An unbounded queue gets a huge capacity, so that `room` still rises when a slot is freed.
        // The line compares it with the room at a waiter's last refusal.
        let slots = self.pool.queue.capacity().unwrap_or(usize::MAX / 2);
        let free_slots = slots.saturating_sub(self.pool.ledger().queued());
        let unpurged = self.pool.ledger().unpurged().min(free_slots);
        let workers = self.pool.workers.obtainable();
        Vacancy {
            room: free_slots.saturating_add(workers),
            unpurged,
            has_available_worker: workers > 0,
        }
    }
}

/// Sets `flag`, whose last value is kept in `published`. Writes it only if the value changes,
/// because every task reads its cache line.
fn set(flag: &AtomicBool, published: &mut bool, value: bool) {
    if mem::replace(published, value) != value {
        flag.store(value, Relaxed);
    }
}
