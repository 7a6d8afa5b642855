//! What a running task can learn about itself.
//!
//! Stopping is cooperative: [`TaskHandle::cancel`](crate::TaskHandle::cancel) and
//! [`Executor::shutdown_now`](crate::Executor::shutdown_now) raise a flag, and a long task looks at
//! it, or has a blocking call interrupted through [`on_cancel`].
//!
//! ```
//! use std::{sync::mpsc, time::Duration};
//! use pool_core::{Cancellation, current};
//!
//! let pool = pool_executors::single().build()?;
//! let (started, has_started) = mpsc::channel();
//! let poller = pool.submit(move || {
//!     started.send(()).unwrap();
//!     while !current::is_cancelled() {
//!         current::sleep(Duration::from_secs(3600));
//!     }
//!     "stopped"
//! })?;
//! has_started.recv()?;
//! assert_eq!(poller.cancel(), Cancellation::Running);
//! assert_eq!(poller.join()?, "stopped");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::task::Waker;
use std::time::Duration;

use crate::context;
pub use crate::task::CancelGuard;
use crate::task::owner::{self, Owner};
use crate::task::{Header, with_running};
use crate::util::time;
use crate::util::wait::{self, Place, block_on};

/// The index of the worker that runs this code, or `None` on any other thread.
///
/// No two workers of a pool have the same index at once. A new worker takes the lowest that is
/// free, which is below the maximum size. (A waker that a worker calls on its way out may still see
/// the index that it has given up.)
pub fn worker_index() -> Option<usize> {
    context::worker_index()
}

/// Whether the running task has been asked to stop. Always `false` outside a task.
pub fn is_cancelled() -> bool {
    with_running(|task| task.is_some_and(|task| task.state().is_stop_requested()))
        || owner::with_current(|pool| pool.is_stopped()) == Some(true)
}

/// Calls `f` when [`is_cancelled`] becomes true, or at once if it is, so that a call which cannot
/// look at that flag can be interrupted: a query, a read from a socket, a child process.
///
/// `f` runs at most once, on the thread that cancels, so it should be brief. Its panic is contained.
/// Once the guard has been dropped, `f` is not running and never will, so it cannot interrupt the
/// worker's next task. That drop may wait for `f`: do not hold a lock there that `f` takes. Outside
/// a task, `f` is never called.
///
/// ```
/// use std::sync::mpsc;
/// use pool_core::current;
///
/// let pool = pool_executors::single().build()?;
/// let (started, has_started) = mpsc::channel();
/// let reader = pool.submit(move || {
///     let (interrupt, input) = mpsc::channel();
///     let _guard = current::on_cancel(move || interrupt.send("interrupted").unwrap());
///     started.send(()).unwrap();
///     input.recv()
/// })?;
/// has_started.recv()?;
/// reader.cancel();
/// assert_eq!(reader.join()?, Ok("interrupted"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn on_cancel(f: impl FnOnce() + Send + 'static) -> CancelGuard {
    CancelGuard::arm(Box::new(f))
}

/// Calls `wait`, and tells the pool that this worker needs no CPU meanwhile.
///
/// A pool with [`Growth::WhenBlocked`](crate::Growth::WhenBlocked) then lets another task start at
/// once, on a new worker if need be, up to its maximum size. When `wait` returns or panics, the task
/// goes straight on, and no others start until fewer than the core size are running. Anywhere else
/// this only calls `wait`. Nested calls count once.
///
/// This crate's own waits need no wrapping: a join, the end of a scope, a `TaskSet`, `map`,
/// [`sleep`], and a wait for room in another pool, or for its idleness or end.
///
/// ```
/// use std::sync::{Arc, Barrier};
/// use pool_executors::{Growth, current, fixed};
///
/// let pool = fixed(2).max_size(64).growth(Growth::WhenBlocked).build()?;
/// let barrier = Arc::new(Barrier::new(32));
/// for _ in 0..32 {
///     let barrier = barrier.clone();
///     pool.execute(move || _ = current::blocking(|| barrier.wait()))?;
/// }
/// pool.close();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn blocking<T>(wait: impl FnOnce() -> T) -> T {
    let _blocked = wait::blocking::declare();
    wait()
}

/// Sleeps for `duration`, or until [`is_cancelled`] becomes true.
pub fn sleep(duration: Duration) {
    with_running(|task| {
        let on_worker = owner::with_current(|pool| sleep_as(task, Some(pool), duration));
        on_worker.unwrap_or_else(|| sleep_as(task, None, duration));
    });
}

fn sleep_as(task: Option<&Header>, pool: Option<&dyn Owner>, duration: Duration) {
    let mut watch = None;
    let mut place = Place::default();
    let stopped = || is_cancelled().then_some(());
    block_on(time::deadline(duration), |parker| {
        if let Some(task) = task {
            watch.get_or_insert_with(|| task.watch(parker));
        }
        match pool {
            Some(pool) => {
                (pool.sleeping_tasks()).poll(&mut place, &Waker::from(parker.clone()), stopped)
            }
            None => stopped(),
        }
    });
    if let Some(pool) = pool {
        pool.sleeping_tasks().leave(&mut place);
    }
}
