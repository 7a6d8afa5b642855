//! A hook that finds its pool's size.

mod controller;
mod cpu;
mod search;
mod sizer;
#[cfg(test)]
mod tests;
mod usage;

use std::fmt;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use pool_core::{ConfigError, Hooks, PoolView, TaskInfo};

use crate::lock::lock;
use sizer::{Link, Sizer};

/// Decides how many tasks its pool runs at once, between the core size and the maximum, and so makes
/// up for waits that nobody has [declared](pool_core::current::blocking).
///
/// It starts at the number of CPUs. While tasks are queued:
///
/// | If | Then it |
/// | --- | --- |
/// | the running tasks wait, and leave CPU unused | doubles the size for as long as throughput follows |
/// | throughput does not follow, as behind a few database connections | settles a little above the size at which it levels off |
/// | fewer workers would keep the CPUs busy | shrinks to that many |
/// | no task ends, and none computes | doubles the size every 100 ms or so |
///
/// Unless the CPUs are the limit, it tries half as many workers again, or a third fewer, for a moment:
/// at once when throughput changes, and otherwise ever more rarely, down to once in 30 s.
///
/// The size is the pool's [target](PoolView::set_target_size), which takes the place of its `Growth`.
/// [`Stats`](pool_core::Stats) shows it as `target_size`, and why it was chosen as `target_reason`.
/// A thread named `<pool>-sizer` samples the pool 20 times a second, and sleeps while it is idle.
///
/// On Linux it tells waiting for a CPU from other waits, so rival threads and quotas do not move the
/// size. Elsewhere it knows only the process's CPU time: other threads that keep every CPU busy stop
/// it from growing, and other processes that do can make it grow.
///
/// ```
/// use pool_executors::{Adaptive, LinkedQueue, elastic};
///
/// let pool = elastic(256).queue(LinkedQueue::bounded(1000)).hooks(Adaptive::new()).build()?;
/// assert_eq!(pool.stats().target_reason, Some("one worker for each CPU"));
/// # Ok::<(), pool_executors::ConfigError>(())
/// ```
#[derive(Default)]
pub struct Adaptive {
    link: Arc<Link>,
    has_pool: AtomicBool,
    thread: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Decision {
    size: usize,
    reason: &'static str,
}

impl Decision {
    fn new(size: f64, reason: &'static str) -> Self {
        Self { size: size.round() as usize, reason }
    }
}

impl Adaptive {
    /// A hook for one pool. A clone is for another.
    pub fn new() -> Self {
        Self::default()
    }
}

impl Hooks for Adaptive {
    fn validate(&self) -> Result<(), ConfigError> {
        let problem = "this hook has a pool already; give each pool a clone, not a shared `Arc`";
        if self.has_pool.load(Relaxed) { Err(ConfigError::new("hooks", problem)) } else { Ok(()) }
    }

    fn started(&self, pool: &PoolView) {
        assert!(!self.has_pool.swap(true, Relaxed), "give each pool its own clone of this hook");
        let cpus = thread::available_parallelism().map_or(1, NonZero::get);
        let Some(sizer) = Sizer::new(pool.clone(), cpus) else { return };
        let name = format!("{}-sizer", pool.name());
        let (view, link) = (pool.clone(), self.link.clone());
        let thread = thread::Builder::new().name(name.clone()).spawn(move || {
            view.adopt_thread();
            sizer.run(&link);
        });
        let thread = thread.unwrap_or_else(|cause| {
            // Or tasks that wait for each other would stay stuck at the first size.
            pool.set_target_size(usize::MAX, "the thread that sizes it could not start");
            panic!("cannot start thread {name}: {cause}")
        });
        *lock(&self.thread) = Some(thread);
    }

    fn worker_started(&self) {
        self.link.accounts.add_this_thread();
    }

    fn worker_stopped(&self) {
        self.link.accounts.remove_this_thread();
    }

    #[inline]
    fn before_execute(&self, _: &TaskInfo) {
        self.link.task_started();
    }

    // Not at shutdown, since the backlog may yet need more workers.
    fn terminated(&self) {
        self.link.end();
        let thread = lock(&self.thread).take();
        if let Some(thread) = thread.filter(|it| it.thread().id() != thread::current().id()) {
            drop(thread.join());
        }
    }
}

impl Clone for Adaptive {
    fn clone(&self) -> Self {
        Self::new()
    }
}

impl fmt::Debug for Adaptive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Adaptive").finish_non_exhaustive()
    }
}
