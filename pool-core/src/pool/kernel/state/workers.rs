//! The pool's workers and their states: Java's `workers` and `mainLock`.
//!
//! ```text
//!                 add_worker
//!       with a task |     | without
//!                   |     v
//!                   |  starting ---- its thread is up ----+
//!                   |     |                               |
//!                   |     | Next::Run                     v
//!                   v     v     <------ Next::Run ------ idle ---- Next::Exit ---> gone
//!                   running     --- the queue is empty -> | ^
//!                    |   ^                     Next::Poll | | nothing came
//!    spinning pays   |   +---- takes a task ----+         v |
//!                    +----------------------->  +---- searching
//! ```
//!
//! Every change of state takes the main lock, except those between running and searching. So a busy
//! pool never takes the lock. The hot paths read two atomic words instead: the [`Ctl`] and the
//! [`Idle`] counts.
//!
//! A pool may have a target size. That limits the workers that are *awake*: running or searching,
//! and not blocked. Each awake worker takes up one *place* under the target size. When no place is
//! free, idle workers stay idle even if tasks are queued. The awake workers look at the queue when
//! they finish a task or block.

use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::ctl::{Ctl, RunState};
use super::limits::{Demand, Limits};
use super::main_lock::Lists;
use super::worker_handle::Searcher;
use crate::util::sync::Mutex;
use crate::util::sync::atomic::AtomicU64;
use crate::util::sync::atomic::Ordering::{AcqRel, Acquire};
use crate::util::wait::WaitList;

/// The idle word counts searching workers in its low half, and available workers in its high half.
/// These constants are one worker of each kind.
pub(super) const SEARCHING: u64 = 1;
pub(super) const AVAILABLE: u64 = 1 << 32;

pub(crate) struct Workers {
    pub(super) ctl: Ctl,
    pub(super) limits: Limits,
    pub(super) idle: CachePadded<AtomicU64>,
    pub(super) lists: CachePadded<Mutex<Lists>>,
    /// The threads and futures that wait for idleness or termination.
    pub(super) observers: WaitList,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Idle {
    /// Workers that hold a [`Searcher`].
    pub(crate) searching: usize,
    /// Workers that are idle, or are starting without a first task. They can be handed a task.
    pub(crate) available: usize,
}

impl Idle {
    #[inline]
    fn unpack(word: u64) -> Self {
        Self { searching: word as u32 as usize, available: (word >> 32) as usize }
    }
}

impl Workers {
    pub(crate) fn new(limits: Limits) -> Self {
        let (ctl, idle, lists, observers) = Default::default();
        Self { ctl, limits, idle, lists, observers }
    }

    #[inline]
    pub(crate) fn limits(&self) -> &Limits {
        &self.limits
    }

    pub(crate) fn state(&self) -> RunState {
        self.ctl.load().state()
    }

    #[inline]
    pub(crate) fn has_reached(&self, state: RunState) -> bool {
        self.ctl.load().has_reached(state)
    }

    #[inline]
    pub(crate) fn count(&self) -> usize {
        self.ctl.load().workers()
    }

    pub(crate) fn blocked(&self) -> usize {
        self.ctl.load().blocked()
    }

    /// Changes the count of blocked workers, when an awake worker begins or ends a blocking wait.
    pub(crate) fn set_blocked(&self, is_blocked: bool) {
        if is_blocked { self.ctl.add_blocked() } else { self.ctl.remove_blocked() }
    }

    /// How many workers are neither available nor blocked. Read without the main lock, the result
    /// can be too high, but only while a starting worker has yet to look at the queue.
    fn awake(&self) -> usize {
        // Read the idle word before `ctl`. A retiring worker lowers `ctl` first, so in this order
        // it is never mistaken for an awake worker.
        let (idle, ctl) = (self.idle(), self.ctl.load());
        ctl.workers().saturating_sub(ctl.blocked() + idle.available)
    }

    /// How many places under the target size are free: how many more workers may be awake.
    /// `usize::MAX` if the pool has no target size and is not paused.
    #[inline]
    pub(crate) fn free_places(&self) -> usize {
        self.limits.places().map_or(usize::MAX, |target| target.saturating_sub(self.awake()))
    }

    #[inline]
    pub(crate) fn has_free_place(&self) -> bool {
        self.free_places() > 0
    }

    /// Whether the pool may start another worker. Without the main lock, the answer is only a hint.
    #[inline(always)]
    pub(crate) fn may_grow(&self, demand: Demand) -> bool {
        let ctl = self.ctl.load();
        self.limits.may_grow(ctl.workers(), ctl.blocked(), demand)
    }

    pub(crate) fn keep_alive(&self) -> Option<Duration> {
        self.limits.keep_alive(self.count())
    }

    /// Whether an awake worker may poll another task. If not, the worker calls `become_idle`, which
    /// decides under the main lock whether it sleeps, exits or goes on after all.
    #[inline]
    pub(crate) fn may_go_on(&self) -> bool {
        let ctl = self.ctl.load();
        !ctl.has_reached(RunState::Stop) && self.limits.allow(ctl.workers(), || self.awake())
    }

    /// Whether a worker must exit, because the pool has stopped or is above its maximum size.
    pub(crate) fn must_shrink(&self) -> bool {
        let ctl = self.ctl.load();
        ctl.has_reached(RunState::Stop) || self.limits.is_exceeded_by(ctl.workers())
    }

    #[inline]
    pub(crate) fn idle(&self) -> Idle {
        Idle::unpack(self.idle.load(Acquire))
    }

    /// Whether a worker is available or may be started.
    #[inline]
    pub(crate) fn can_supply(&self, demand: Demand) -> bool {
        // Read the idle word before `ctl`. A retiring worker lowers `ctl` first, so this sees
        // either that worker as available or room to start another.
        (self.idle().available > 0 && self.has_free_place()) || self.may_grow(demand)
    }

    /// How many tasks could be given a worker now, if the queue were full.
    pub(crate) fn obtainable(&self) -> usize {
        let (idle, ctl) = (self.idle(), self.ctl.load());
        let new = self.limits.growth_left(ctl.workers(), ctl.blocked(), Demand::QueueFull);
        (idle.available + new).min(self.free_places())
    }

    /// Makes the caller a searcher.
    pub(crate) fn begin_search(&self) -> Searcher {
        self.idle.fetch_add(SEARCHING, AcqRel);
        Searcher(())
    }

    /// Ends the caller's search. Returns true if no searcher is left, in which case the caller must
    /// find a worker for any tasks that are still queued.
    #[must_use]
    pub(crate) fn end_search(&self, _: Searcher) -> bool {
        Idle::unpack(self.idle.fetch_sub(SEARCHING, AcqRel)).searching == 1
    }
}
