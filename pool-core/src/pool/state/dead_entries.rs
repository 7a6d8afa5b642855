//! Counts the queue's entries whose tasks are gone, and says when to purge them (promise 11).

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::context;
use crate::util::per_worker::PerWorker;
use crate::util::sync::atomic::{AtomicU8, Ordering::AcqRel};
use crate::util::sync::{Mutex, fence_after_update};

/// How many entries die, on one thread, between two comparisons of the dead with the live.
const CHECK_INTERVAL: usize = if cfg!(pool_loom) { 2 } else { 64 };

/// No entry has died since the last purge began.
const CLEAN: u8 = 0;
const DIRTY: u8 = 1;
const PURGING: u8 = 2;

#[derive(Default)]
pub(crate) struct DeadEntries {
    /// For threads that are no workers, and then for each worker index.
    lanes: PerWorker<Lane>,
    state: AtomicU8,
    purging: Mutex<()>,
    purges: AtomicUsize,
    /// Keeps threads from lining up for a purge that none of them needs.
    is_compacting: AtomicBool,
    /// Entries that the pool has removed unasked, for `purge` to report.
    removed: AtomicUsize,
}

/// An entry may die in one lane and be buried in another, so only the sums compare.
#[derive(Default)]
struct Lane {
    died: AtomicUsize,
    buried: AtomicUsize,
}

impl DeadEntries {
    /// Counts an entry that stays in the queue, and says whether it is time to [compact](Self::compact).
    #[inline]
    pub(crate) fn add(&self) -> bool {
        let died = self.lane().died.fetch_add(1, Release).wrapping_add(1);
        // A purge that begins after this look sees the entry as spent. Both fences also serve the
        // caller's look at those who wait for room.
        fence_after_update();
        if self.state.load(Relaxed) != DIRTY {
            self.state.swap(DIRTY, AcqRel);
            fence_after_update();
        }
        died.is_multiple_of(CHECK_INTERVAL)
    }

    /// Uncounts entries that have left the queue.
    #[inline]
    pub(crate) fn bury(&self, entries: usize) {
        self.lane().buried.fetch_add(entries, Release);
    }

    /// How many of a queue's entries are alive.
    pub(crate) fn live_of(&self, len: impl FnOnce() -> usize) -> usize {
        let dead = self.lanes.iter().fold(0_usize, |dead, lane| {
            dead.wrapping_add(lane.died.load(Acquire)).wrapping_sub(lane.buried.load(Acquire))
        });
        // An entry can be buried a moment before it is counted.
        len().saturating_sub(dead.cast_signed().max(0).cast_unsigned())
    }

    /// How many purges have ended.
    pub(crate) fn purges(&self) -> usize {
        self.purges.load(Acquire)
    }

    /// Returns once every entry that is dead by now has been shown to a purge.
    pub(crate) fn purge_if_dirty<T: Default>(&self, purge: impl FnOnce() -> T) -> T {
        if self.state.load(Acquire) == CLEAN { T::default() } else { self.purge(purge) }
    }

    /// Purges if the dead outnumber the live, which makes its cost constant for each death.
    pub(crate) fn compact<T: Default>(&self, len: usize, purge: impl FnOnce() -> T) -> T {
        if 2 * self.live_of(|| len) >= len || self.is_compacting.swap(true, Acquire) {
            return T::default();
        }
        let purged = self.purge(purge);
        self.is_compacting.store(false, Release);
        purged
    }

    pub(crate) fn purge<T>(&self, purge: impl FnOnce() -> T) -> T {
        let _alone = self.purging.lock();
        self.state.swap(PURGING, AcqRel);
        fence_after_update();
        let purged = purge();
        self.purges.fetch_add(1, Release);
        let _ = self.state.compare_exchange(PURGING, CLEAN, AcqRel, Acquire);
        purged
    }

    pub(crate) fn note_removed(&self, entries: usize) {
        self.removed.fetch_add(entries, Relaxed);
    }

    pub(crate) fn take_removed(&self) -> usize {
        if self.removed.load(Relaxed) == 0 { 0 } else { self.removed.swap(0, Relaxed) }
    }

    #[inline]
    fn lane(&self) -> &Lane {
        const LANES: usize = 1024;
        self.lanes.get(context::worker_index().map_or(0, |index| 1 + index % LANES))
    }
}

#[cfg(all(test, not(pool_loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_dead_are_left_out_until_they_are_buried() {
        let dead = DeadEntries::default();
        dead.bury(1);
        assert_eq!(dead.live_of(|| 5), 5);
        (0..3).for_each(|_| _ = dead.add());
        assert_eq!(dead.live_of(|| 5), 3);
    }

    #[test]
    fn a_death_during_a_purge_calls_for_another() {
        let dead = DeadEntries::default();
        assert!(!dead.purge_if_dirty(|| true));
        dead.add();
        assert!(dead.purge_if_dirty(|| !dead.add()));
        assert!(dead.purge_if_dirty(|| true));
        assert!(!dead.purge_if_dirty(|| true));
    }

    #[test]
    fn a_queue_is_compacted_only_when_most_of_it_is_dead() {
        let dead = DeadEntries::default();
        assert_eq!((0..128).filter(|_| dead.add()).count(), 2);
        assert!(!dead.compact(256, || true) && dead.compact(255, || true));
    }
}
