//! The counters behind [`Stats`].

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crossbeam_utils::CachePadded;

use crate::parts::Stats;
use crate::task::{JoinError, context};
use crate::util::per_worker::PerWorker;

/// What is counted for the pool as a whole.
#[derive(Clone, Copy)]
pub(crate) enum Event {
    Rejected,
    Panicked,
    Discarded,
    Cancelled,
    Expired,
    Shed,
    MissedTick,
    ThreadStarted,
    SpawnFailure,
}

impl Event {
    pub(crate) fn skipped(why: &JoinError) -> Self {
        match why {
            JoinError::Cancelled => Self::Cancelled,
            JoinError::Expired => Self::Expired,
            JoinError::Shed => Self::Shed,
            _ => Self::Discarded,
        }
    }
}

/// The layout of [`Tally::activity`]: the lowest bit is `ACTIVE`, and the rest count the polls.
const ACTIVE: u64 = 1;
const POLLED: u64 = 2;

/// The counters that change with every task. There is one `Tally` for each worker index, so that
/// workers do not contend for them. A tally is never merged or reset, so the sums neither fall nor
/// count a task twice when a worker leaves.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    /// How many tasks the worker has polled, and whether it has a task now. The two share a word,
    /// so that one store makes a task stop counting as queued and start counting as active.
    ///
    /// This field and `completed` have one writer at a time, so they need no read-modify-write.
    /// That is the worker with this index or, while it is idle or has not started, a thread that
    /// hands it a task or takes one back.
    activity: AtomicU64,
    completed: AtomicU64,
    /// How many tasks the worker has run inside a wait. This can have two writers at once, because
    /// a waker may join a task on a thread that has already given up the index.
    completed_nested: AtomicU64,
    /// This worker's share of [`Counters::removed`]. Without it, every join that runs its task
    /// would write to that shared counter.
    removed: AtomicUsize,
}

impl Tally {
    /// Notes that the worker has taken a task from the queue.
    #[inline(always)]
    pub(crate) fn count_polled(&self) {
        self.activity.store((self.activity.load(Relaxed) + POLLED) | ACTIVE, Release);
    }

    #[inline]
    pub(crate) fn set_active(&self, is_active: bool) {
        self.activity.store(self.activity.load(Relaxed) & !ACTIVE | u64::from(is_active), Release);
    }

    #[inline]
    pub(crate) fn count_completed(&self) {
        self.completed.store(self.completed.load(Relaxed) + 1, Relaxed);
    }

    /// How many tasks the worker has completed, not counting those that it ran inside a wait.
    pub(crate) fn completed(&self) -> u64 {
        self.completed.load(Relaxed)
    }

    #[inline]
    pub(crate) fn count_completed_nested(&self) {
        self.completed_nested.fetch_add(1, Relaxed);
    }
}

#[derive(Debug, Default)]
pub(crate) struct Counters {
    workers: PerWorker<Tally>,
    events: CachePadded<[AtomicU64; Event::SpawnFailure as usize + 1]>,
    /// Tasks that have left the queue other than by a purge or [`Tally::count_polled`].
    removed: CachePadded<AtomicUsize>,
    largest_pool_size: AtomicUsize,
}

impl Counters {
    #[inline]
    pub(crate) fn worker(&self, index: usize) -> &Tally {
        self.workers.get(index)
    }

    pub(crate) fn add(&self, event: Event, times: u64) {
        self.events[event as usize].fetch_add(times, Relaxed);
    }

    pub(crate) fn get(&self, event: Event) -> u64 {
        self.events[event as usize].load(Relaxed)
    }

    pub(crate) fn reached_size(&self, size: usize) {
        self.largest_pool_size.fetch_max(size, Relaxed);
    }

    #[inline(always)]
    pub(crate) fn add_removed(&self, tasks: usize) {
        const LANES: usize = 1024;
        let own = context::worker_index().map(|index| &self.worker(index % LANES).removed);
        own.unwrap_or(&self.removed).fetch_add(tasks, Release);
    }

    /// Fills in the counters and `active`. Also returns how many tasks have been polled or removed
    /// from the queue, a count that wraps around.
    pub(crate) fn read(&self, limits: Stats) -> (Stats, u32) {
        let (mut active, mut completed, mut left) = (0, 0, self.removed.load(Acquire) as u32);
        for tally in self.workers.iter() {
            let activity = tally.activity.load(Acquire);
            active += (activity & ACTIVE) as usize;
            left = left.wrapping_add((activity / POLLED) as u32);
            left = left.wrapping_add(tally.removed.load(Acquire) as u32);
            completed += tally.completed.load(Relaxed) + tally.completed_nested.load(Relaxed);
        }
        let count = |event| self.get(event);
        let stats = Stats {
            largest_pool_size: self.largest_pool_size.load(Relaxed),
            active,
            completed,
            panicked: count(Event::Panicked),
            rejected: count(Event::Rejected),
            discarded: count(Event::Discarded),
            cancelled: count(Event::Cancelled),
            expired: count(Event::Expired),
            shed: count(Event::Shed),
            missed_ticks: count(Event::MissedTick),
            threads_started: count(Event::ThreadStarted),
            spawn_failures: count(Event::SpawnFailure),
            ..limits
        };
        (stats, left)
    }
}

#[cfg(all(test, not(pool_loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_tallies_of_all_workers_add_up() {
        let counters = Counters::default();
        [0, 5, 5].into_iter().for_each(|index| counters.worker(index).count_completed());
        [2, 3, 3].into_iter().for_each(|index| counters.worker(index).count_polled());
        counters.worker(3).set_active(false);
        counters.add_removed(4);
        counters.add(Event::skipped(&JoinError::Expired), 2);
        let (stats, left) = counters.read(Stats::default());
        assert_eq!((stats.completed, stats.active, stats.expired, left), (3, 1, 2, 7));
    }
}
