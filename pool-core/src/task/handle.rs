//! [`TaskHandle`]: joining, awaiting and cancelling a task.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use super::{
    Awaited, Help, Job, JoinError, Joinable, SharedJob, Wait, WaitKind, WouldDeadlock, owner,
};
use crate::util::memory::{Counted, coerce};
use crate::util::wait::Role;
use crate::util::{stack, time};

/// The result of a task, to [`join`](Self::join) from a thread or `.await` on any runtime.
///
/// Dropping the handle leaves the task to run, unless [`cancel_on_drop`](Self::cancel_on_drop) was
/// called.
///
/// ```
/// # use futures_lite::future::block_on;
/// let pool = pool_executors::fixed(2).build()?;
/// assert_eq!(pool.submit(|| 6 * 7)?.join()?, 42);
/// assert_eq!(block_on(async { pool.submit(|| 6 * 9).unwrap().await })?, 54);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct TaskHandle<T> {
    cell: Counted<dyn Joinable<T>>,
    on_drop: OnDrop,
}

#[derive(Clone, Copy, PartialEq)]
enum OnDrop {
    Detach,
    Cancel,
    /// The result has been taken.
    Nothing,
}

/// What [`TaskHandle::cancel`] did, which depends on how far the task had got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cancellation {
    /// The task will never start. Its captures are dropped and its handle gives
    /// [`JoinError::Cancelled`].
    Prevented,
    /// The task has been asked to stop. Its handle gives whatever it ends with.
    Running,
    /// The task had ended already, one way or another.
    Finished,
}

impl<T> TaskHandle<T> {
    #[inline]
    pub(crate) fn new(cell: Counted<dyn Joinable<T>>) -> Self {
        let on_drop = OnDrop::Detach;
        Self { cell, on_drop }
    }

    /// Waits for the task and takes its value.
    ///
    /// A worker that joins an unstarted task of its own pool runs that task itself, so nested joins
    /// do not deadlock. It does so only when the queue's limits allow ([promise
    /// 13](crate::promises)). See [`Builder::inline_joins`](crate::Builder::inline_joins).
    /// The task then shares the joiner's thread-locals.
    ///
    /// ```
    /// use pool_core::Spawner;
    ///
    /// fn depth(pool: Spawner, left: u32) -> u32 {
    ///     if left == 0 {
    ///         return 0;
    ///     }
    ///     let child = pool.clone();
    ///     pool.submit(move || depth(child, left - 1)).unwrap().join().unwrap() + 1
    /// }
    ///
    /// let pool = pool_executors::single().build()?;
    /// assert_eq!(depth(pool.spawner(), 10), 10);
    /// # Ok::<(), pool_core::ConfigError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the task panicked or never ran, or [could never end](JoinError::WouldDeadlock) while the
    /// caller waits.
    #[inline]
    pub fn join(mut self) -> Result<T, JoinError> {
        if !self.is_finished() {
            self.wait_for_result().map_err(|WouldDeadlock| JoinError::WouldDeadlock)?;
        }
        self.take_result()
    }

    /// Waits up to `timeout` and says whether the task has ended. Never runs the task itself.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let pool = pool_executors::single().build()?;
    /// let (open, gate) = std::sync::mpsc::channel::<()>();
    /// let handle = pool.submit(move || gate.recv())?;
    /// assert!(!handle.wait_timeout(Duration::from_millis(1)));
    /// drop(open);
    /// assert!(handle.wait_timeout(Duration::MAX));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use = "the task may not have ended"]
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.wait_until(time::deadline(timeout))
    }

    /// Whether [`join`](Self::join) would return at once.
    ///
    /// ```
    /// let (task, handle) = pool_core::Task::with_handle(|| ());
    /// assert!(!handle.is_finished());
    /// task.run();
    /// assert!(handle.is_finished());
    /// ```
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.job().is_settled()
    }

    /// Cancels the task. If it has not started, it never will, and it no longer takes room in its
    /// pool. If it is running, it is only asked to stop: see [`current`](crate::current). A
    /// repeating task ends after the run that is under way.
    ///
    /// This does not end the running task's own waits, except in a `try_scope` and in
    /// [`current::sleep`](crate::current::sleep).
    ///
    /// ```
    /// use pool_core::{Cancellation, JoinError};
    ///
    /// let pool = pool_executors::single().build()?;
    /// let (_open, gate) = std::sync::mpsc::channel::<()>();
    /// pool.execute(move || _ = gate.recv())?; // Keeps the only worker busy.
    /// let queued = pool.submit(|| 42)?;
    /// assert_eq!(queued.cancel(), Cancellation::Prevented);
    /// assert!(matches!(queued.join(), Err(JoinError::Cancelled)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn cancel(&self) -> Cancellation {
        self.share_job().cancel()
    }

    /// Makes dropping this handle [`cancel`](Self::cancel) the task, so that a client that goes
    /// away takes its queued work with it.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let pool = pool_executors::scheduled(1).build()?;
    /// let handle = pool.task().delay(Duration::from_secs(60)).submit(|| ())?.cancel_on_drop();
    /// drop(handle);
    /// assert_eq!(pool.stats().cancelled, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use = "dropping the handle cancels the task"]
    pub fn cancel_on_drop(mut self) -> Self {
        if self.on_drop == OnDrop::Detach {
            self.on_drop = OnDrop::Cancel;
        }
        self
    }

    pub(crate) fn wait_until(&self, deadline: Option<Instant>) -> bool {
        self.is_finished() || self.share_job().wait(deadline)
    }

    #[inline]
    pub(crate) fn job(&self) -> &(dyn Job + 'static) {
        &*self.cell
    }

    pub(crate) fn share_job(&self) -> SharedJob {
        coerce!(self.cell.clone())
    }

    pub(crate) fn cancels_on_drop(&self) -> bool {
        self.on_drop == OnDrop::Cancel
    }

    #[track_caller]
    pub(crate) fn assert_unread(&self) {
        assert!(self.on_drop != OnDrop::Nothing, "the task's result has been taken already");
    }

    /// Takes the result if there is one. Otherwise registers the waker, to be woken when there is.
    #[inline]
    pub(crate) fn poll_result(
        &mut self,
        waker: impl FnOnce() -> Waker,
    ) -> Poll<Result<T, JoinError>> {
        if !self.is_finished() {
            // This takes the waker out again if the task has just settled. A worker's waker must not
            // stay, since it keeps the task's cell alive through the pool.
            self.job().subscribe_handle(waker());
        }
        if self.is_finished() { Poll::Ready(self.take_result()) } else { Poll::Pending }
    }

    /// Runs the task if it can, then waits awake for a moment, and then sleeps.
    #[inline(always)]
    fn wait_for_result(&self) -> Result<(), WouldDeadlock> {
        let help = self.job().help();
        if self.is_finished() || help == Help::NotNeeded && self.linger() {
            return Ok(());
        }
        self.share_job().join(&|_| false)
    }

    fn linger(&self) -> bool {
        let Some(pool) = self.job().pool() else { return false };
        let Some(linger) = owner::waiting(pool).linger(Role::Joiner) else { return false };
        self.job().header().set_joined();
        linger.until(&mut || self.is_finished(), &|| {
            owner::find(pool).map_or(0, |pool| pool.progress())
        })
    }

    fn abandon(&self) {
        if self.on_drop == OnDrop::Cancel {
            self.cancel();
        }
        if !stack::is_low() {
            self.cell.detach();
        } else if !self.job().header().state().is_scoped() {
            // The stack is low, and dropping the result may recurse: it may be a handle whose
            // result is another handle. So defer the drop. A scoped result may borrow and must not
            // be dropped late, so it is left for its scope to drop.
            let job = self.share_job();
            stack::flatten(move || job.detach());
        }
    }

    #[inline]
    fn take_result(&mut self) -> Result<T, JoinError> {
        self.on_drop = OnDrop::Nothing;
        self.cell.take_result()
    }
}

impl<T> Future for TaskHandle<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.job().expire_if_late();
        let wait = if self.is_finished() {
            None
        } else {
            Wait::begin(WaitKind::Future, || Awaited::One(self.share_job()))
        };
        self.poll_result(|| match wait {
            Some(wait) => wait.lasting_with(context.waker().clone()),
            None => context.waker().clone(),
        })
    }
}

impl<T> Drop for TaskHandle<T> {
    #[inline]
    fn drop(&mut self) {
        if self.on_drop != OnDrop::Nothing {
            self.abandon();
        }
    }
}

// A panic cannot leave a cell half changed, and a task's own panic becomes its result.
impl<T> UnwindSafe for TaskHandle<T> {}
impl<T> RefUnwindSafe for TaskHandle<T> {}

impl<T> fmt::Debug for TaskHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = if self.job().header().state().is_running() {
            "running"
        } else if self.is_finished() {
            self.cell.describe_result()
        } else {
            "pending"
        };
        write!(f, "TaskHandle({state})")
    }
}
