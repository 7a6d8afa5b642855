//! Backpressure for async code.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::{fmt, mem};

use super::Spawner;
use crate::parts::Rejected;
use crate::task::{Task, TaskHandle};
use crate::util::wait::Place;

/// The future of [`submit_async`](Spawner::submit_async): it waits for room in the pool, on any
/// runtime, and yields the task's handle.
///
/// Nothing is submitted until it is polled. Dropping it before it is ready drops the task, and any
/// room that it was woken for goes to the next waiter. It fails for the reasons that waiting cannot
/// cure, such as shutdown.
///
/// ```
/// # futures_lite::future::block_on(async {
/// let pool = pool_executors::cached(1).build()?;
/// let first = pool.submit_async(|| 1).await?;
/// let second = pool.submit_async(|| 2).await?;
/// assert_eq!(first.await? + second.await?, 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// # }).unwrap();
/// ```
#[must_use = "nothing is submitted until the future is awaited"]
pub struct SubmitAsync<T> {
    spawner: Spawner,
    task: Option<Task>,
    handle: Option<TaskHandle<T>>,
    first_try: bool,
    place: Place,
}

impl<T> SubmitAsync<T> {
    pub(super) fn new(spawner: Spawner, task: Task, handle: TaskHandle<T>) -> Self {
        let (task, handle, place) = (Some(task), Some(handle), Place::default());
        Self { spawner, task, handle, first_try: true, place }
    }

    fn admit(&mut self, waker: &Waker) -> Option<Result<(), Rejected>> {
        if mem::take(&mut self.first_try) {
            match self.spawner.try_execute_task(self.task.take()?) {
                Err(refused) if refused.is_saturated() => {
                    self.task = Some(refused.into_task());
                }
                result => return Some(result),
            }
        }
        let pool = self.spawner.pool();
        pool.room().poll(&mut self.place, waker, || pool.retry_if_room(&mut self.task))
    }
}

// The task is only ever moved, never pinned.
impl<T> Unpin for SubmitAsync<T> {}

impl<T> Future for SubmitAsync<T> {
    type Output = Result<TaskHandle<T>, Rejected>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Some(result) = self.admit(context.waker()) else {
            return Poll::Pending;
        };
        Poll::Ready(result.map(|()| self.handle.take().expect("it is ready only once")))
    }
}

impl<T> Drop for SubmitAsync<T> {
    fn drop(&mut self) {
        self.spawner.pool().room().leave(&mut self.place);
    }
}

impl<T> fmt::Debug for SubmitAsync<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SubmitAsync").field(&self.task).finish()
    }
}
