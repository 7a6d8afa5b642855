//! Counts the dead entries in the queue, and decides when to purge them (promise 11). An entry
//! *dies* when its task is claimed through its handle.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::task::context;
use crate::util::per_worker::PerWorker;
use crate::util::sync::atomic::{AtomicU8, Ordering::AcqRel};
use crate::util::sync::{Mutex, fence_after_update};

/// Each [`Lane`] asks for a call to `compact` once in this many deaths.
const CHECK_INTERVAL: usize = if cfg!(pool_loom) { 2 } else { 64 };

/// With at least this many dead entries, `compact` waits for another thread's purge instead of
/// returning. That thread may have been descheduled, and dead entries would pile up meanwhile.
const MOST_DEAD_WITHOUT_WAITING: usize = 512;

/// The last purge left no dead entry, and none has died since it began.
const CLEAN: u8 = 0;
/// An entry has died since the last purge began.
const DIRTY: u8 = 1;
const PURGING: u8 = 2;
/// The last purge left dead entries: the queue cannot purge, or they had not reached the queue yet.
const LEFT_OVER: u8 = 3;

#[derive(Default)]
pub(crate) struct DeadEntries {
    /// One lane for all threads that are not workers, followed by one for each worker index.
    lanes: PerWorker<Lane>,
    state: AtomicU8,
    purging: Mutex<()>,
    /// How many purges have removed something.
    purges: AtomicUsize,
    /// How many entries all purges together have removed.
    purged: AtomicUsize,
    /// Set while a thread compacts, so that others return instead of waiting for `purging`.
    is_compacting: AtomicBool,
    /// Slots that have been freed, for `Executor::purge` to report.
    freed: AtomicUsize,
}

/// One share of the counts. An entry may be counted as dead in one lane and as removed in another,
/// so only the sums over all lanes are meaningful.
#[derive(Default)]
struct Lane {
    died: AtomicUsize,
    removed: AtomicUsize,
}

impl DeadEntries {
    /// Counts a dead entry that stays in the queue. Returns true if it is time to call
    /// [`compact`](Self::compact).
    #[inline]
    pub(crate) fn add(&self) -> bool {
        let died = self.lane().died.fetch_add(1, Release).wrapping_add(1);
        self.mark_dirty();
        died.is_multiple_of(CHECK_INTERVAL)
    }

    /// Records that a purge is needed, and fences. Call it straight after an atomic
    /// read-modify-write, which `fence_after_update` relies on.
    #[inline]
    pub(crate) fn mark_dirty(&self) {
        // The first fence pairs with the one in `purge`: a purge that begins after the load below
        // sees the entry as spent. On either path a fence follows the last write, so the caller
        // needs none before it checks for submitters that wait for room.
        fence_after_update();
        if self.state.load(Relaxed) != DIRTY {
            self.state.swap(DIRTY, AcqRel);
            fence_after_update();
        }
    }

    /// Records that a dead entry has left the queue other than by a purge.
    #[inline]
    pub(crate) fn remove(&self) {
        self.lane().removed.fetch_add(1, Release);
    }

    /// How many dead entries the queue holds.
    pub(crate) fn count(&self) -> usize {
        let dead = self.not_polled().wrapping_sub(self.purged.load(Acquire));
        // An entry can be removed a moment before it is counted as dead, so the difference can be
        // negative.
        dead.cast_signed().max(0).cast_unsigned()
    }

    /// How many entries have died and are either still queued or have been purged. It wraps around.
    pub(crate) fn not_polled(&self) -> usize {
        self.lanes.iter().fold(0, |dead: usize, lane| {
            dead.wrapping_add(lane.died.load(Acquire)).wrapping_sub(lane.removed.load(Acquire))
        })
    }

    /// Whether the last purge left no dead entry, and none has died since it began.
    pub(crate) fn is_clean(&self) -> bool {
        self.state.load(Acquire) == CLEAN
    }

    /// Whether the last purge left dead entries, and none has died since.
    pub(crate) fn has_left_overs(&self) -> bool {
        self.state.load(Acquire) == LEFT_OVER
    }

    /// How many purges have removed something.
    pub(crate) fn purges(&self) -> usize {
        self.purges.load(Acquire)
    }

    /// Purges, unless the state is `CLEAN`. Waits for a purge that is under way, so on return a
    /// purge has run since each death so far.
    pub(crate) fn purge_if_dirty<T>(&self, purge: impl FnOnce() -> Vec<T>) -> Vec<T> {
        if self.state.load(Acquire) == CLEAN { Vec::new() } else { self.purge(purge) }
    }

    /// Purges if more than half of the queue's `len` entries are dead. That keeps the amortized
    /// cost of a death constant.
    pub(crate) fn compact<T>(&self, len: usize, purge: impl FnOnce() -> Vec<T>) -> Vec<T> {
        let dead = self.count().min(len);
        if 2 * dead <= len
            || self.is_compacting.swap(true, Acquire) && dead < MOST_DEAD_WITHOUT_WAITING
        {
            return Vec::new();
        }
        let purged = self.purge(purge);
        self.is_compacting.store(false, Release);
        purged
    }

    /// Calls `purge`, one thread at a time, and subtracts the entries that it returns from the
    /// count.
    pub(crate) fn purge<T>(&self, purge: impl FnOnce() -> Vec<T>) -> Vec<T> {
        let _alone = self.purging.lock();
        self.state.swap(PURGING, AcqRel);
        fence_after_update();
        let purged = purge();
        self.purged.fetch_add(purged.len(), Release);
        self.purges.fetch_add(usize::from(!purged.is_empty()), Release);
        let state = if self.count() == 0 { CLEAN } else { LEFT_OVER };
        let _ = self.state.compare_exchange(PURGING, state, AcqRel, Acquire);
        purged
    }

    pub(crate) fn note_freed(&self, entries: usize) {
        self.freed.fetch_add(entries, Relaxed);
    }

    pub(crate) fn take_freed(&self) -> usize {
        if self.freed.load(Relaxed) == 0 { 0 } else { self.freed.swap(0, Relaxed) }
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
    fn an_entry_may_be_removed_before_it_is_counted() {
        let dead = DeadEntries::default();
        dead.remove();
        assert_eq!(dead.count(), 0);
        (0..3).for_each(|_| _ = dead.add());
        assert_eq!(dead.count(), 2);
    }

    #[test]
    fn a_purge_is_called_for_until_every_dead_entry_is_found() {
        let dead = DeadEntries::default();
        assert_eq!(dead.purge_if_dirty(|| vec![1]), []);
        dead.add();
        assert!(!dead.has_left_overs());
        assert_eq!((dead.purge_if_dirty(Vec::<u8>::new), dead.has_left_overs()), (vec![], true));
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
