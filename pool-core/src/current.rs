//! What a running task can learn about itself.
//!
//! Stopping is cooperative: [`TaskHandle::cancel`](crate::TaskHandle::cancel) and
//! [`Executor::shutdown_now`](crate::Executor::shutdown_now) raise a flag, and a long task looks at
//! it.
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

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use crate::pool::{Host, PoolId};
use crate::sync::local;
use crate::task::{Header, with_running};
use crate::unwind::Finally;
use crate::wait::{Place, block_on};
use crate::{RunState, time};

local! {
    static INDEX: Cell<Option<usize>> = Cell::new(None);
    static POOL: RefCell<Option<Arc<dyn Host>>> = RefCell::new(None);
    /// Never cleared: the pool joins this thread, destructors of thread-locals and all.
    static THREAD_OF: Cell<Option<PoolId>> = Cell::new(None);
    /// The pools that cannot terminate until a callback on this thread returns.
    static CALLBACKS_OF: RefCell<Vec<PoolId>> = RefCell::new(Vec::new());
}

/// The index of the worker that runs this code, or `None` on any other thread.
///
/// No two workers of a pool have the same index at once. A new worker takes the lowest that is
/// free, which is below the maximum size. (A waker that a worker calls on its way out may still see
/// the index that it has given up.)
pub fn worker_index() -> Option<usize> {
    INDEX.with(Cell::get)
}

/// Whether the running task has been asked to stop. Always `false` outside a task.
pub fn is_cancelled() -> bool {
    let stopped = |pool: &Arc<dyn Host>| pool.state() >= RunState::Stop;
    with_running(|task| task.is_some_and(Header::is_stop_requested))
        || POOL.try_with(|pool| pool.borrow().as_ref().is_some_and(stopped)).unwrap_or(false)
}

/// Sleeps for `duration`, or until [`is_cancelled`] becomes true.
pub fn sleep(duration: Duration) {
    with_running(|task| sleep_as(task, duration));
}

fn sleep_as(task: Option<&Header>, duration: Duration) {
    let pool = pool();
    let mut watch = None;
    let mut place = Place::default();
    let stopped = || is_cancelled().then_some(());
    block_on(time::deadline(duration), |parker| {
        if let Some(task) = task {
            watch.get_or_insert_with(|| task.watch(parker));
        }
        match &pool {
            Some(pool) => {
                (pool.sleeping_tasks()).poll(&mut place, &Waker::from(parker.clone()), stopped)
            }
            None => stopped(),
        }
    });
    if let Some(pool) = &pool {
        pool.sleeping_tasks().leave(&mut place);
    }
}

/// The pool of which this thread is a worker.
pub(crate) fn pool() -> Option<Arc<dyn Host>> {
    POOL.try_with(|pool| pool.borrow().clone()).ok().flatten()
}

/// Whether waiting for this pool would be waiting for ourselves (promise 8).
pub(crate) fn is_inside(pool: PoolId) -> bool {
    THREAD_OF.with(Cell::get) == Some(pool)
        || CALLBACKS_OF.try_with(|pools| pools.borrow().contains(&pool)).unwrap_or(false)
}

/// Marks this thread as one that the pool will join.
pub(crate) fn belong_to(pool: PoolId) {
    THREAD_OF.with(|owner| owner.set(Some(pool)));
}

pub(crate) fn as_worker(pool: Arc<dyn Host>, index: usize, work: impl FnOnce()) {
    belong_to(pool.id());
    INDEX.with(|slot| slot.set(Some(index)));
    POOL.with(|slot| slot.replace(Some(pool)));
    let _leave = Finally(|| {
        INDEX.with(Cell::take);
        POOL.with(RefCell::take);
    });
    work();
}

/// Runs user code that holds up the pool's termination.
pub(crate) fn as_callback<T>(pool: PoolId, callback: impl FnOnce() -> T) -> T {
    let _ = CALLBACKS_OF.try_with(|pools| pools.borrow_mut().push(pool));
    let _restore = Finally(|| _ = CALLBACKS_OF.try_with(|pools| pools.borrow_mut().pop()));
    callback()
}
