//! How many workers a pool may have, and how long they may stay idle. All comparisons of the worker
//! count with a limit are made here.

use std::sync::{PoisonError, RwLock};
use std::time::Duration;

use crate::config::{Growth, MAX_WORKERS, Retirement, Sizes};
use crate::util::sync::atomic::AtomicU64;
use crate::util::sync::atomic::Ordering::{AcqRel, Acquire, Release};

/// Why another worker is wanted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Demand {
    /// Core workers are being started ahead of any task.
    Prestart,
    /// A task would otherwise wait in the queue.
    Task,
    /// A task would otherwise be refused.
    QueueFull,
}

/// A flag in `Limits::sizes`: the pool has a target size. A pool without one then never has to load
/// `Limits::target` (promise 10).
const HAS_TARGET: u64 = 1 << 63;
/// A flag in `Limits::sizes`: the pool is paused, which acts as a target size of zero.
const PAUSED: u64 = 1 << 62;
const FLAGS: u64 = HAS_TARGET | PAUSED;

/// The pool's size limits. Any thread may read them, but they change only under the main lock.
pub(crate) struct Limits {
    /// Core in the high half and max in the low, so that they change together (promise 9).
    sizes: AtomicU64,
    /// The target size as it was requested. Readers clamp it between the core and maximum sizes, so
    /// the effective target follows a resize.
    target: AtomicU64,
    target_reason: RwLock<Option<&'static str>>,
    growth: Growth,
    retirement: RwLock<Retirement>,
}

impl Limits {
    pub(crate) fn new(sizes: Sizes, growth: Growth, retirement: Retirement) -> Self {
        let has_target = if growth == Growth::WhenBlocked { HAS_TARGET } else { 0 };
        Self {
            sizes: AtomicU64::new(pack(sizes) | has_target),
            target: AtomicU64::new(0),
            target_reason: RwLock::new(None),
            growth,
            retirement: RwLock::new(retirement),
        }
    }

    /// Whether a pool of this many workers, some of them blocked, may start another (promise 1).
    #[inline(always)]
    pub(super) fn may_grow(&self, workers: usize, blocked: usize, demand: Demand) -> bool {
        // The first test only saves time: every submission calls this, and most pools are at their
        // maximum.
        workers < self.sizes().max && self.growth_left(workers, blocked, demand) > 0
    }

    /// How many more workers a pool of this many workers, some of them blocked, may start.
    #[inline]
    pub(super) fn growth_left(&self, workers: usize, blocked: usize, demand: Demand) -> usize {
        let (Sizes { core, max }, target) = self.sizes_and_places();
        let limit = match (demand, target) {
            (Demand::Prestart, _) => core,
            (_, Some(0)) => 0,
            (_, Some(target)) => max.min(target + blocked),
            (Demand::Task, None) if !self.threads_first() => core.max(1),
            (Demand::Task | Demand::QueueFull, None) => max,
        };
        limit.saturating_sub(workers)
    }

    /// Whether a pool of this many workers is within its maximum and its target size. `awake`
    /// returns the number of workers that are neither available nor blocked.
    #[inline]
    pub(super) fn allow(&self, workers: usize, awake: impl FnOnce() -> usize) -> bool {
        let (sizes, places) = self.sizes_and_places();
        let has_place = |places| workers <= places || places > 0 && awake() <= places;
        workers <= sizes.max && places.is_none_or(has_place)
    }

    #[inline]
    pub(super) fn is_exceeded_by(&self, workers: usize) -> bool {
        workers > self.sizes().max
    }

    /// How long a worker may stay idle in a pool of this many workers. `None` means for ever
    /// (promise 2).
    pub(super) fn keep_alive(&self, workers: usize) -> Option<Duration> {
        let Retirement { keep_alive, core_timeout } = self.retirement();
        (core_timeout || workers > self.sizes().core).then_some(keep_alive)
    }

    #[inline]
    pub(crate) fn threads_first(&self) -> bool {
        self.growth == Growth::ThreadsFirst
    }

    #[inline]
    pub(crate) fn growth(&self) -> Growth {
        self.growth
    }

    #[inline]
    pub(crate) fn sizes(&self) -> Sizes {
        unpack(self.sizes.load(Acquire))
    }

    /// The number of places under the target size: how many workers may be awake and not blocked.
    /// Zero during a pause, and otherwise `None` if the pool has no target size.
    #[inline]
    pub(super) fn places(&self) -> Option<usize> {
        self.sizes_and_places().1
    }

    #[inline]
    pub(crate) fn is_paused(&self) -> bool {
        self.sizes.load(Acquire) & PAUSED != 0
    }

    #[inline]
    fn sizes_and_places(&self) -> (Sizes, Option<usize>) {
        let word = self.sizes.load(Acquire);
        if word & PAUSED == 0 { self.with_target(word) } else { (unpack(word), Some(0)) }
    }

    /// The sizes and the target size, as the stats show them. A pause does not change the result.
    pub(crate) fn sizes_and_target(&self) -> (Sizes, Option<usize>) {
        self.with_target(self.sizes.load(Acquire))
    }

    #[inline]
    fn with_target(&self, word: u64) -> (Sizes, Option<usize>) {
        let sizes = unpack(word);
        let target = || (self.target.load(Acquire) as usize).max(sizes.core).max(1).min(sizes.max);
        (sizes, (word & HAS_TARGET != 0).then(target))
    }

    pub(crate) fn target_reason(&self) -> Option<&'static str> {
        *self.target_reason.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn retirement(&self) -> Retirement {
        *self.retirement.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn set_sizes(&self, sizes: Sizes) {
        self.sizes.store(pack(sizes) | self.sizes.load(Acquire) & FLAGS, Release);
    }

    pub(super) fn set_paused(&self, is_paused: bool) {
        let others = self.sizes.load(Acquire) & !PAUSED;
        self.sizes.store(if is_paused { others | PAUSED } else { others }, Release);
    }

    pub(super) fn set_target(&self, target: usize, reason: &'static str) {
        *self.target_reason.write().unwrap_or_else(PoisonError::into_inner) = Some(reason);
        self.target.store(target.min(MAX_WORKERS) as u64, Release);
        self.sizes.fetch_or(HAS_TARGET, AcqRel);
    }

    pub(super) fn set_retirement(&self, retirement: Retirement) {
        *self.retirement.write().unwrap_or_else(PoisonError::into_inner) = retirement;
    }
}

fn pack(Sizes { core, max }: Sizes) -> u64 {
    debug_assert!(core <= max && max > 0);
    (core as u64) << 32 | max as u64
}

#[inline]
fn unpack(word: u64) -> Sizes {
    Sizes { core: ((word & !FLAGS) >> 32) as usize, max: word as u32 as usize }
}

#[cfg(all(test, not(pool_loom)))]
impl Limits {
    pub(super) fn of(core: usize, max: usize, growth: Growth) -> Self {
        let retirement = Retirement { keep_alive: Duration::from_secs(1), core_timeout: false };
        Self::new(Sizes { core, max }, growth, retirement)
    }
}

#[cfg(all(test, not(pool_loom)))]
mod tests {
    use super::*;

    /// The size at which growth stops, for each demand.
    fn ceilings(limits: &Limits) -> [usize; 3] {
        [Demand::Prestart, Demand::Task, Demand::QueueFull]
            .map(|demand| (0..).take_while(|&workers| limits.may_grow(workers, 0, demand)).count())
    }

    #[test]
    fn blocked_workers_are_made_up_for_up_to_the_maximum() {
        let limits = Limits::of(2, 5, Growth::WhenBlocked);
        assert_eq!(ceilings(&limits), [2, 2, 2]);
        assert!(limits.may_grow(3, 2, Demand::Task) && !limits.may_grow(4, 2, Demand::Task));
        assert!(!limits.may_grow(5, 5, Demand::QueueFull));
    }

    #[test]
    fn a_target_takes_over_from_any_growth_and_follows_the_sizes() {
        for growth in [Growth::QueueFirst, Growth::ThreadsFirst, Growth::WhenBlocked] {
            let limits = Limits::of(2, 5, growth);
            limits.set_target(4, "test");
            assert_eq!(ceilings(&limits), [2, 4, 4]);
            for (core, max, target) in [(0, 3, 3), (6, 9, 6), (0, 9, 4)] {
                limits.set_sizes(Sizes { core, max });
                assert_eq!(limits.sizes_and_target(), (Sizes { core, max }, Some(target)));
            }
        }
    }

    #[test]
    fn only_a_full_queue_takes_a_pool_past_its_core_size_unless_threads_come_first() {
        assert_eq!(ceilings(&Limits::of(2, 5, Growth::QueueFirst)), [2, 2, 5]);
        assert_eq!(ceilings(&Limits::of(2, 5, Growth::ThreadsFirst)), [2, 5, 5]);
    }

    #[test]
    fn a_task_gets_a_worker_from_a_core_size_of_zero() {
        assert_eq!(ceilings(&Limits::of(0, 5, Growth::QueueFirst)), [0, 1, 5]);
    }

    #[test]
    fn a_wait_is_timed_above_the_core_size_or_with_core_time_out() {
        let limits = Limits::of(2, 5, Growth::QueueFirst);
        assert!(limits.keep_alive(2).is_none() && limits.keep_alive(3).is_some());
        limits.set_retirement(Retirement { core_timeout: true, ..limits.retirement() });
        assert!(limits.keep_alive(1).is_some());
    }
}
