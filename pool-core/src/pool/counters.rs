//! The figures behind [`Stats`].

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use crossbeam_utils::CachePadded;

use crate::{JoinError, PerWorker, Stats};

#[derive(Debug, Default)]
pub(super) struct Counter(AtomicU64);

impl Counter {
    pub(super) fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    #[inline]
    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// What changes with every task is kept for each worker index. It is never merged or reset, so the
/// sums neither fall nor count twice when a worker leaves.
#[derive(Debug, Default)]
pub(super) struct Tally {
    active: AtomicBool,
    completed: Counter,
    pub(super) completed_inline: Counter,
}

impl Tally {
    #[inline]
    pub(super) fn begin_task(&self) {
        self.active.store(true, Relaxed);
    }

    /// Only the worker that holds the index calls this, so it needs no locked instruction.
    #[inline]
    pub(super) fn finish_task(&self) {
        self.completed.0.store(self.completed.get() + 1, Relaxed);
        self.active.store(false, Relaxed);
    }
}

#[derive(Debug, Default)]
pub(super) struct Counters {
    pub(super) workers: PerWorker<Tally>,
    pub(super) rejected: CachePadded<Counter>,
    pub(super) panicked: Counter,
    pub(super) missed_ticks: Counter,
    pub(super) threads_started: Counter,
    pub(super) spawn_failures: Counter,
    discarded: Counter,
    cancelled: Counter,
    expired: Counter,
    largest_pool_size: AtomicUsize,
}

impl Counters {
    pub(super) fn skipped(&self, why: &JoinError) {
        match why {
            JoinError::Cancelled => self.cancelled.add(1),
            JoinError::Expired => self.expired.add(1),
            _ => self.discarded.add(1),
        }
    }

    pub(super) fn reached_size(&self, size: usize) {
        self.largest_pool_size.fetch_max(size, Relaxed);
    }

    /// The counters alone: the rest of the figures are left at their defaults.
    pub(super) fn read(&self) -> Stats {
        let completed = |tally: &Tally| tally.completed.get() + tally.completed_inline.get();
        let tallies = self.workers.iter();
        Stats {
            largest_pool_size: self.largest_pool_size.load(Relaxed),
            active: tallies.clone().filter(|tally| tally.active.load(Relaxed)).count(),
            panicked: self.panicked.get(),
            completed: tallies.map(completed).sum(),
            rejected: self.rejected.get(),
            discarded: self.discarded.get(),
            cancelled: self.cancelled.get(),
            expired: self.expired.get(),
            missed_ticks: self.missed_ticks.get(),
            threads_started: self.threads_started.get(),
            spawn_failures: self.spawn_failures.get(),
            ..Stats::default()
        }
    }
}
