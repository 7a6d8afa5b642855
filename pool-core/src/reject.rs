//! What happens to a task that the pool cannot admit.

use std::error::Error;
use std::time::{Duration, Instant};
use std::{fmt, io, thread};

use crate::pool::Host;
use crate::{JoinError, Stats, Task, TaskInfo, current, time};

/// A rejection policy: decides the fate of a task that the pool did not admit.
///
/// It is called once, on the submitting thread, with no lock held, for every [`RejectReason`].
/// The `try_` forms and `submit_async` never call it. What it returns goes to the submitter.
///
/// A policy should act on [`Saturated`](RejectReason::Saturated) and pass the other reasons on, or
/// a submitter will take a closed pool for a working one. A task that the policy just drops settles
/// its handle as [`Discarded`](JoinError::Discarded), but only [`Admission::discard`] counts it.
///
/// A closure is a policy:
///
/// ```
/// use pool_core::{Admission, RejectReason, Rejected};
///
/// let shed_chores = |rejected: Rejected, pool: &Admission<'_>| {
///     if rejected.reason() != RejectReason::Saturated || rejected.info().priority() >= 0 {
///         return Err(rejected);
///     }
///     pool.discard(rejected.into_task());
///     Ok(())
/// };
/// let pool = pool_executors::cached(4).policy(shed_chores).build()?;
/// # Ok::<(), pool_core::ConfigError>(())
/// ```
pub trait Reject: Send + Sync + 'static {
    /// Runs, resubmits or discards the task.
    ///
    /// # Errors
    ///
    /// Or hands it back to the submitter.
    fn reject(&self, rejected: Rejected, pool: &Admission<'_>) -> Result<(), Rejected>;
}

impl<F> Reject for F
where
    F: Fn(Rejected, &Admission<'_>) -> Result<(), Rejected> + Send + Sync + 'static,
{
    fn reject(&self, rejected: Rejected, pool: &Admission<'_>) -> Result<(), Rejected> {
        self(rejected, pool)
    }
}

impl Reject for Box<dyn Reject> {
    fn reject(&self, rejected: Rejected, pool: &Admission<'_>) -> Result<(), Rejected> {
        (**self).reject(rejected, pool)
    }
}

impl fmt::Debug for dyn Reject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reject").finish_non_exhaustive()
    }
}

/// What a policy may do with the pool. It cannot reach the queue except through admission.
pub struct Admission<'a> {
    pub(crate) pool: &'a dyn Host,
    /// When the submitter's own time-out ends, if it has one.
    pub(crate) deadline: Option<Instant>,
}

impl Admission<'_> {
    /// Tries to admit the task again, without waiting.
    ///
    /// # Errors
    ///
    /// Gives it back with the reason.
    pub fn try_admit(&self, task: Task) -> Result<(), Rejected> {
        self.pool.admit(task)
    }

    /// Admits the task as soon as there is room.
    ///
    /// # Errors
    ///
    /// [`TimedOut`](RejectReason::TimedOut), [`WouldDeadlock`](RejectReason::WouldDeadlock) if the
    /// caller is one of this pool's workers, or any reason for which waiting is no cure.
    pub fn admit_within(&self, task: Task, timeout: Duration) -> Result<(), Rejected> {
        let mut task = Some(task);
        let mut attempt = || self.pool.admit_if_room(&mut task);
        let deadline = time::earlier(time::deadline(timeout), self.deadline);
        let (result, reason) = if current::is_inside(self.pool.id()) {
            (attempt(), RejectReason::WouldDeadlock)
        } else {
            let quick = self.give_way_to_workers(&mut attempt);
            let result = quick.or_else(|| self.pool.room().wait(deadline, attempt));
            (result, RejectReason::TimedOut)
        };
        result.unwrap_or_else(|| Err(Rejected::new(task.expect("it was refused"), reason)))
    }

    /// Behind a long queue, lets the workers have this core a few times. They free many slots
    /// meanwhile, which is far cheaper than being woken for each. Behind a short one, they would run
    /// dry while a yield cost us a time slice.
    fn give_way_to_workers<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
        const LONG_QUEUE: usize = 64;
        let yields = if self.pool.queue_capacity() >= Some(LONG_QUEUE) { 4 } else { 0 };
        (0..yields).find_map(|_| {
            thread::yield_now();
            attempt()
        })
    }

    /// Takes the queue's choice of victim out of it. `None` if it is empty or the pool is shut down.
    pub fn evict(&self) -> Option<Task> {
        self.pool.evict()
    }

    /// Drops a task where [`Stats::discarded`], the hooks and its handle show it.
    pub fn discard(&self, task: Task) {
        self.pool.forgo(task, JoinError::Discarded);
    }

    /// The pool's counters and limits.
    pub fn stats(&self) -> Stats {
        self.pool.stats()
    }
}

impl fmt::Debug for Admission<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admission").finish_non_exhaustive()
    }
}

/// Why a task was not admitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RejectReason {
    /// The queue is full and no worker can be had.
    Saturated,
    /// The pool is shut down.
    Shutdown,
    /// The task needed a new thread, and none could be created.
    SpawnFailed,
    /// No room came in time.
    TimedOut,
    /// A worker would have waited for room in its own pool.
    WouldDeadlock,
    /// The queue cannot honour the task's delay or key.
    Unsupported,
}

impl fmt::Display for RejectReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Saturated => "the pool is saturated: its queue is full and its workers are busy",
            Self::Shutdown => "the pool is shut down",
            Self::SpawnFailed => "a worker thread could not be spawned",
            Self::TimedOut => "timed out waiting for room in the pool",
            Self::WouldDeadlock => "a worker would deadlock waiting for room in its own pool",
            Self::Unsupported => "a delay or key is unsupported by this pool's queue",
        })
    }
}

/// A task that was not admitted, and why. It has not run.
#[derive(Debug)]
#[non_exhaustive]
pub struct Rejected {
    task: Task,
    reason: RejectReason,
    cause: Option<io::Error>,
}

impl Rejected {
    /// For policies.
    #[inline]
    pub fn new(task: Task, reason: RejectReason) -> Self {
        let cause = None;
        Self { task, reason, cause }
    }

    pub(crate) fn spawn_failed(task: Task, cause: io::Error) -> Self {
        let (reason, cause) = (RejectReason::SpawnFailed, Some(cause));
        Self { task, reason, cause }
    }

    /// Why the task was not admitted. The [`source`](Error::source) of a failed spawn says more.
    pub fn reason(&self) -> RejectReason {
        self.reason
    }

    /// The task's options.
    pub fn info(&self) -> &TaskInfo {
        self.task.info()
    }

    /// The task, to run or to submit again.
    pub fn into_task(self) -> Task {
        self.task
    }

    /// Cuts the task's ties to its pool and its scope, before it goes back to a submitter.
    pub(crate) fn release(&self) {
        self.task.unbind();
        self.task.revoke_if_scoped();
    }

    /// Frees the task from the pool that refused it. If it has meanwhile been cancelled or run by a
    /// joiner, that is its one fate (promise 3), and the refusal is void.
    pub(crate) fn confirm(self) -> Result<(), Self> {
        if self.task.unbind() { Err(self) } else { Ok(()) }
    }
}

impl fmt::Display for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task rejected: {}", self.reason)
    }
}

impl Error for Rejected {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.cause.as_ref().map(|cause| cause as _)
    }
}
