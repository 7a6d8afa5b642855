//! Waiting for room before there is a task.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::Spawner;

/// The future of [`ready`](Spawner::ready): it resolves when the pool has room for one more task,
/// or has been shut down, which a submission then reports.
///
/// It reserves nothing, so the room may be gone by the time that a task comes. Room that is owed to
/// waiting submitters does not count, and it knows nothing of a queue's limit for one key or tenant.
/// To wait with a task in hand, use [`submit_async`](Spawner::submit_async).
///
/// It borrows nothing and can be polled again after it has resolved, to ask anew. A clone has no
/// place among those who wait until it is polled. So it can be a field of a cloneable service:
///
/// ```
/// use std::pin::Pin;
/// use std::task::{Context, Poll, Waker};
///
/// #[derive(Clone)]
/// struct Service {
///     room: pool_core::WhenReady,
/// }
///
/// impl Service {
///     fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<()> {
///         Pin::new(&mut self.room).poll(context)
///     }
/// }
///
/// let pool = pool_executors::cached(1).build()?;
/// let mut service = Service { room: pool.ready() };
/// let mut context = Context::from_waker(Waker::noop());
/// assert!(service.poll_ready(&mut context).is_ready());
///
/// let (_open, gate) = std::sync::mpsc::channel::<()>();
/// pool.execute(move || _ = gate.recv())?;
/// assert!(service.poll_ready(&mut context).is_pending());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "it does nothing until it is awaited"]
pub struct WhenReady {
    spawner: Spawner,
    /// Its number in the line of ready waiters, once it has entered that line.
    number: Option<u64>,
}

impl WhenReady {
    pub(crate) fn new(spawner: Spawner) -> Self {
        Self { spawner, number: None }
    }

    fn leave(&mut self) {
        if let Some(number) = self.number.take() {
            self.spawner.pool().stop_polling_ready(number);
        }
    }
}

impl Future for WhenReady {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        this.spawner.pool().poll_ready(&mut this.number, context.waker()).map(|()| this.leave())
    }
}

impl Clone for WhenReady {
    fn clone(&self) -> Self {
        Self::new(self.spawner.clone())
    }
}

impl Drop for WhenReady {
    fn drop(&mut self) {
        self.leave();
    }
}

impl fmt::Debug for WhenReady {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WhenReady").field("is_waiting", &self.number.is_some()).finish()
    }
}
