//! Counts the queue's entries whose tasks are gone, and says when to purge them (promise 11).

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::context;
use crate::util::per_worker::PerWorker;
use crate::util::sync::atomic::{AtomicU8, Ordering::AcqRel};
use crate::util::sync::{Mutex, fence_after_update};

/// How many entries die, on one thread, between two comparisons of the dead with the live.
const CHECK_INTERVAL: usize = if cfg!(pool_loom) { 2 } else { 64 };

/// Beyond this many, a thread waits for a purge that is under way, whose own may have lost its core.
const MOST_LEFT_TO_OTHERS: usize = 512;

/// The last purge left no dead entry, and none has died since it began.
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
        let dead = self.count();
        len().saturating_sub(dead)
    }

    fn count(&self) -> usize {
        let dead = self.lanes.iter().fold(0_usize, |dead, lane| {
            dead.wrapping_add(lane.died.load(Acquire)).wrapping_sub(lane.buried.load(Acquire))
        });
        // An entry can be buried a moment before it is counted.
        dead.cast_signed().max(0).cast_unsigned()
    }

    /// How many purges have removed something.
    pub(crate) fn purges(&self) -> usize {
        self.purges.load(Acquire)
    }

    /// Returns once every entry that is dead by now has been shown to a purge.
    pub(crate) fn purge_if_dirty<T>(&self, purge: impl FnOnce() -> Vec<T>) -> Vec<T> {
        if self.state.load(Acquire) == CLEAN { Vec::new() } else { self.purge(purge) }
    }

    /// Purges if the dead outnumber the live, which makes its cost constant for each death.
    pub(crate) fn compact<T>(&self, len: usize, purge: impl FnOnce() -> Vec<T>) -> Vec<T> {
        let dead = self.count().min(len);
        if 2 * dead <= len || self.is_compacting.swap(true, Acquire) && dead < MOST_LEFT_TO_OTHERS {
            return Vec::new();
        }
        let purged = self.purge(purge);
        self.is_compacting.store(false, Release);
        purged
    }

    /// Buries what `purge` gives.
    pub(crate) fn purge<T>(&self, purge: impl FnOnce() -> Vec<T>) -> Vec<T> {
        let _alone = self.purging.lock();
        self.state.swap(PURGING, AcqRel);
        fence_after_update();
        let purged = purge();
        self.bury(purged.len());
        self.purges.fetch_add(usize::from(!purged.is_empty()), Release);
        // One that it has not found may still be on its way into the queue.
        let state = if self.count() == 0 { CLEAN } else { DIRTY };
        let _ = self.state.compare_exchange(PURGING, state, AcqRel, Acquire);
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
    fn a_purge_is_called_for_until_every_dead_entry_is_found() {
        let dead = DeadEntries::default();
        assert_eq!(dead.purge_if_dirty(|| vec![1]), []);
        dead.add();
        assert_eq!(dead.purge_if_dirty(Vec::<u8>::new), []);
        assert_eq!(dead.purge_if_dirty(|| vec![dead.add()]), [false]);
        assert_eq!(dead.purge_if_dirty(|| vec![2]), [2]);
        assert_eq!((dead.purge_if_dirty(|| vec![3]), dead.purges()), (vec![], 2));
    }

    #[test]
    fn a_queue_is_compacted_only_when_most_of_it_is_dead() {
        let dead = DeadEntries::default();
        assert_eq!((0..128).filter(|_| dead.add()).count(), 2);
        assert_eq!([256, 255].map(|len| dead.compact(len, || vec![()]).len()), [0, 1]);
    }
}
