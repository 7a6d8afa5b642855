//! `then_submit` and `on_complete`: run a dependent step or a callback after a task ends, without a
//! thread that waits for that task.
//!
//! A step is an ordinary task that is submitted when the task before it, its *source*, has ended.
//! Until then a small future holds it: its *link*, which is a [`continuation`]. The link is woken
//! when the source ends, when the pool has room, and when the step is cancelled or expires.

use std::future;
use std::sync::Arc;
use std::task::Poll;

use super::Spawner;
use super::future::Submission;
use crate::parts::Submitter;
use crate::task::owner::{Reservation, Reserved};
use crate::task::{JoinError, PoolId, SharedJob, Task, TaskHandle};
use crate::util::sync::Mutex;
use crate::util::unwind::dispose;
use crate::util::wait::continuation;

impl<T: Send + 'static> TaskHandle<T> {
    /// Submits `f` to `pool` with this task's value, once there is one. No thread waits meanwhile.
    ///
    /// - **Errors pass down.** If this task has no value, `f` is dropped, and the new handle gives
    ///   this task's error.
    /// - **Cancelling passes up,** to the tasks before the step that have not ended. The new handle
    ///   takes over [`cancel_on_drop`](Self::cancel_on_drop).
    /// - **The step is accepted work** from this call on. It runs even if `pool` is closed, dropped or
    ///   shut down meanwhile, and those wait for it. If `pool` refuses new tasks already, or after
    ///   `shutdown_now`, it is [`JoinError::Discarded`].
    /// - **It inherits** this task's priority and tenant, but not its key, delay or deadline. To give it
    ///   other options, pass a [spawner that has them](crate::TaskBuilder::spawner).
    /// - **It waits for room** as [`submit_async`](Spawner::submit_async) does, without the policy.
    ///   Meanwhile it takes up a slot of the pool where its chain began, so a slow stage slows down
    ///   whoever starts the chains. The workers of `pool` are not slowed down, because they must stay
    ///   free to make room.
    /// - **A worker that [joins](Self::join) a chain** runs the steps that are for its own pool.
    ///
    /// ```
    /// let (io, cpu) = (pool_executors::cached(8).build()?, pool_executors::fixed(2).build()?);
    /// let words = io
    ///     .submit(|| String::from("read from a disk"))?
    ///     .then_submit(&cpu.spawner(), |text| text.split(' ').count());
    /// assert_eq!(words.join()?, 4);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If this handle has been awaited to its end already.
    #[track_caller]
    pub fn then_submit<F, U>(self, pool: &Spawner, f: F) -> TaskHandle<U>
    where
        F: FnOnce(T) -> U + Send + 'static,
        U: Send + 'static,
    {
        self.assert_unread();
        let slot = Arc::new(Input(Mutex::new(None)));
        let input = slot.clone();
        let (mut step, handle) = Task::with_handle(move || {
            let value = input.0.lock().take();
            f(value.expect("a step is submitted with its input"))
        });
        let handle = if self.cancels_on_drop() { handle.cancel_on_drop() } else { handle };

        let (source, job) = (self.share_job(), handle.share_job());
        let destination = pool.pool().pool_id();
        let accepted = destination.and_then(|pool| Reservation::new(pool, Reserved::Step));
        let spawner = pool.clone();
        let link = continuation(async move {
            let source = self.share_job();
            if let Some(value) = self.value_for(&job).await {
                *slot.0.lock() = Some(value);
                let first_pool = step.inherit_from(&*source);
                drop((slot, source));
                let is_late = accepted.is_none() && destination.is_some();
                let submitter = if is_late { Submitter::LateStep } else { Submitter::Step };
                submit(step, spawner, submitter, first_pool.zip(destination)).await;
            }
            drop(accepted);
        });
        handle.job().follow(source, destination, link.clone());
        link.wake();
        handle
    }

    /// Calls `f` with this task's result, however it ends. No thread waits meanwhile.
    ///
    /// `f` runs on the thread that ends the task, or on this one if it has ended, so it should be
    /// brief and must not block: give longer work to [`then_submit`](Self::then_submit). Its panic
    /// is contained. [`wait_idle`](crate::Executor::wait_idle) on the task's pool waits for it.
    ///
    /// ```
    /// let pool = pool_executors::fixed(2).build()?;
    /// let (report, reports) = std::sync::mpsc::channel();
    /// pool.submit(|| 6 * 7)?.on_complete(move |result| _ = report.send(result));
    /// assert_eq!(reports.recv()??, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If this handle has been awaited to its end already.
    #[track_caller]
    pub fn on_complete(mut self, f: impl FnOnce(Result<T, JoinError>) + Send + 'static) {
        self.assert_unread();
        let pool = self.job().destination().filter(|_| !self.is_finished());
        let reservation = pool.and_then(|pool| Reservation::new(pool, Reserved::Callback));
        let callback = continuation(async move {
            f(future::poll_fn(|context| self.poll_result(|| context.waker().clone())).await);
            drop(reservation);
        });
        callback.wake();
    }

    /// Waits for this task's value. Returns `None` in two cases. If this task fails, `step` is
    /// skipped with the same error. If `step` is cancelled or otherwise claimed first, this task is
    /// cancelled.
    async fn value_for(mut self, step: &SharedJob) -> Option<T> {
        let result = future::poll_fn(|context| {
            if step.is_claimed() {
                self.cancel();
                return Poll::Ready(None);
            }
            self.poll_result(|| context.waker().clone()).map(Some)
        });
        result.await?.map_err(|error| step.skip(error)).ok()
    }
}

/// Holds the source's value until the step runs.
struct Input<T>(Mutex<Option<T>>);

impl<T> Drop for Input<T> {
    fn drop(&mut self) {
        // Contain a panic in the value's destructor. The value is dropped along with the step's
        // other captures, and a second panic during unwinding would abort the process.
        let unused = self.0.lock().take();
        dispose(unused);
    }
}

/// Submits a step, and waits for room if need be.
///
/// `pools` are the pool where the chain began and the spawner's pool. While the step waits, it
/// holds a queue slot in the first, which slows down whoever starts the chains.
async fn submit(
    step: Task,
    spawner: Spawner,
    submitter: Submitter,
    mut pools: Option<(PoolId, PoolId)>,
) {
    let (mut submission, mut slot) = (Submission::new(spawner.clone(), step, submitter), None);
    let admitted = future::poll_fn(|context| {
        let admitted = submission.poll(context.waker());
        if admitted.is_pending()
            && let Some((first_pool, destination)) = pools.take()
        {
            slot = Reservation::new(first_pool, Reserved::Slot(destination));
        }
        admitted
    });
    if let Err(refused) = admitted.await {
        spawner.pool().skip(refused.into_task(), JoinError::Discarded);
    }
    drop(slot);
}
