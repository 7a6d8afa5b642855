//! The figures behind [`Stats`].

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use crate::parts::Stats;
use crate::task::JoinError;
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
            JoinError::Panicked(_) | JoinError::Discarded => Self::Discarded,
        }
    }
}

/// Long enough for a worker that lost its core in mid-poll to get it back.
const LONGEST_POLL: Duration = Duration::from_millis(200);

const NO_TASK: u8 = 0;
/// Whether it has a task depends on a poll that is under way.
const POLLING: u8 = 1;
const ACTIVE: u8 = 2;

/// What changes with every task is kept for each worker index, and has one writer at a time. It is
/// never merged or reset, so the sums neither fall nor count twice when a worker leaves.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    activity: AtomicU8,
    completed: AtomicU64,
    /// The exception: a waker may join a task after its worker has given up the index.
    completed_inline: AtomicU64,
}

impl Tally {
    /// Takes a task so that it is at no moment seen as neither queued nor active.
    #[inline(always)]
    pub(crate) fn poll<T>(&self, poll: impl FnOnce() -> Option<T>) -> Option<T> {
        self.activity.store(POLLING, Release);
        let task = poll();
        self.set_active(task.is_some());
        task
    }

    #[inline]
    pub(crate) fn set_active(&self, active: bool) {
        self.activity.store(if active { ACTIVE } else { NO_TASK }, Release);
    }

    #[inline]
    pub(crate) fn count_completed(&self) {
        self.completed.store(self.completed.load(Relaxed) + 1, Relaxed);
    }

    /// Without the tasks that were run by their joiner.
    #[cfg(feature = "testing")]
    pub(crate) fn completed(&self) -> u64 {
        self.completed.load(Relaxed)
    }

    #[inline]
    pub(crate) fn count_completed_inline(&self) {
        self.completed_inline.fetch_add(1, Relaxed);
    }
}

#[derive(Debug, Default)]
pub(crate) struct Counters {
    workers: PerWorker<Tally>,
    events: CachePadded<[AtomicU64; Event::SpawnFailure as usize + 1]>,
    largest_pool_size: AtomicUsize,
}

/// The tallies, added up.
#[derive(Clone, Copy, Default, PartialEq)]
struct Sum {
    polling: usize,
    active: usize,
    completed: u64,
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

    /// The counters and the queue's length. The rest of the figures are left at their defaults.
    pub(crate) fn read(&self, queue_len: impl Fn() -> usize) -> Stats {
        let (queued, Sum { active, completed, .. }) = self.read_tasks(queue_len);
        let count = |event| self.get(event);
        Stats {
            largest_pool_size: self.largest_pool_size.load(Relaxed),
            active,
            queued,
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
            ..Stats::default()
        }
    }

    /// Looks again while a task is on its way from the queue to a worker. Once tasks are completing
    /// as well, there is no still moment to wait for.
    fn read_tasks(&self, queue_len: impl Fn() -> usize) -> (usize, Sum) {
        let mut deadline = None;
        let first = self.sum();
        let mut before = first;
        loop {
            let (queued, after) = (queue_len(), self.sum());
            let is_still = after == before && after.polling == 0;
            if is_still
                || after.completed != first.completed
                || cfg!(pool_loom)
                || *deadline.get_or_insert_with(|| Instant::now() + LONGEST_POLL) < Instant::now()
            {
                return (queued, after);
            }
            thread::yield_now();
            before = self.sum();
        }
    }

    fn sum(&self) -> Sum {
        self.workers.iter().fold(Sum::default(), |sum, tally| {
            let activity = tally.activity.load(Acquire);
            Sum {
                polling: sum.polling + usize::from(activity == POLLING),
                active: sum.active + usize::from(activity == ACTIVE),
                completed: sum.completed
                    + tally.completed.load(Relaxed)
                    + tally.completed_inline.load(Relaxed),
            }
        })
    }
}

#[cfg(all(test, not(pool_loom)))]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn the_tallies_of_all_workers_add_up() {
        let counters = Counters::default();
        [0, 5, 5].into_iter().for_each(|index| counters.worker(index).count_completed());
        counters.worker(2).poll(|| Some(()));
        counters.worker(3).poll(|| None::<()>);
        counters.add(Event::skipped(&JoinError::Expired), 2);
        let stats = counters.read(|| 7);
        assert_eq!((stats.completed, stats.active, stats.queued, stats.expired), (3, 1, 7, 2));
    }

    #[test]
    fn a_task_that_is_taken_during_the_reading_counts_once() {
        let (counters, queued) = (Counters::default(), Cell::new(1));
        let stats = counters.read(|| {
            counters.worker(0).set_active(true);
            queued.replace(0)
        });
        assert_eq!((stats.queued, stats.active), (0, 1));
    }
}
