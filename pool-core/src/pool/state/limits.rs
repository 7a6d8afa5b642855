//! How many workers a pool may have, and for how long. Nothing else compares the count with a limit.

use std::sync::{PoisonError, RwLock};
use std::time::Duration;

use crate::config::{Growth, Retirement, Sizes};
use crate::util::sync::atomic::AtomicU64;
use crate::util::sync::atomic::Ordering::{Acquire, Release};

/// Why another worker is wanted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Demand {
    /// There is no task yet.
    Prestart,
    /// A task would otherwise wait in the queue.
    Task,
    /// A task would otherwise be refused.
    QueueFull,
}

/// Read by anyone; changed only under the main lock.
pub(crate) struct Limits {
    /// Core in the high half and max in the low, so that they change together (promise 9).
    sizes: AtomicU64,
    growth: Growth,
    retirement: RwLock<Retirement>,
}

impl Limits {
    pub(crate) fn new(sizes: Sizes, growth: Growth, retirement: Retirement) -> Self {
        Self { sizes: AtomicU64::new(pack(sizes)), growth, retirement: RwLock::new(retirement) }
    }

    /// Whether a pool of this many workers may start another (promise 1).
    #[inline]
    pub(super) fn may_grow(&self, workers: usize, demand: Demand) -> bool {
        let Sizes { core, max } = self.sizes();
        let limit = match demand {
            Demand::Prestart => core,
            Demand::Task if !self.threads_first() => core.max(1),
            Demand::Task | Demand::QueueFull => max,
        };
        workers < limit
    }

    #[inline]
    pub(super) fn is_exceeded_by(&self, workers: usize) -> bool {
        workers > self.sizes().max
    }

    /// How long one of this many workers may stay idle; `None` is for ever (promise 2).
    pub(super) fn keep_alive(&self, workers: usize) -> Option<Duration> {
        let Retirement { keep_alive, core_timeout } = self.retirement();
        (core_timeout || workers > self.sizes().core).then_some(keep_alive)
    }

    #[inline]
    pub(crate) fn threads_first(&self) -> bool {
        self.growth == Growth::ThreadsFirst
    }

    #[inline]
    pub(crate) fn sizes(&self) -> Sizes {
        let word = self.sizes.load(Acquire);
        Sizes { core: (word >> 32) as usize, max: word as u32 as usize }
    }

    pub(crate) fn retirement(&self) -> Retirement {
        *self.retirement.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn set_sizes(&self, sizes: Sizes) {
        self.sizes.store(pack(sizes), Release);
    }

    pub(super) fn set_retirement(&self, retirement: Retirement) {
        *self.retirement.write().unwrap_or_else(PoisonError::into_inner) = retirement;
    }
}

fn pack(Sizes { core, max }: Sizes) -> u64 {
    debug_assert!(core <= max && max > 0);
    (core as u64) << 32 | max as u64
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
            .map(|demand| (0..).take_while(|&workers| limits.may_grow(workers, demand)).count())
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
