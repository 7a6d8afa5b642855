//! What a policy may do with its pool.

use std::time::{Duration, Instant};
use std::{fmt, thread};

use super::{RejectReason, Rejected, Stats};
use crate::context::{self, PoolId};
use crate::task::{JoinError, Task};
use crate::util::time;
use crate::util::wait::WaitList;

/// What becomes of a task that is not admitted at its first try.
#[derive(Clone, Copy)]
pub(crate) enum OnRefusal {
    Return,
    /// The policy's wait for room ends at the deadline, at the latest.
    AskPolicy {
        deadline: Option<Instant>,
    },
}

impl OnRefusal {
    pub(crate) const ASK_POLICY: Self = Self::AskPolicy { deadline: None };
}

/// What a spawner needs of its pool.
pub(crate) trait Submit: Send + Sync {
    /// The one way in for a new task.
    fn execute(&self, task: Task, on_refusal: OnRefusal) -> Result<(), Rejected>;

    /// Another try for a refused task, without hooks, counters or policy.
    fn retry(&self, task: Task) -> Result<(), Rejected>;

    /// Woken when [`retry`](Self::retry) may succeed.
    fn room(&self) -> &WaitList;

    fn stats(&self) -> Stats;

    /// One attempt of a submitter that waits for room. `None` leaves the task for the next.
    fn retry_if_room(&self, task: &mut Option<Task>) -> Option<Result<(), Rejected>> {
        match self.retry(task.take().expect("the wait has ended already")) {
            Err(refused) if refused.is_saturated() => {
                *task = Some(refused.into_task());
                None
            }
            result => Some(result),
        }
    }
}

/// What a policy needs as well.
pub(crate) trait Admit: Submit {
    fn id(&self) -> PoolId;

    fn queue_capacity(&self) -> Option<usize>;

    fn evict(&self) -> Option<Task>;

    /// Drops a task and accounts for it.
    fn skip(&self, task: Task, why: JoinError);
}

/// What a policy may do with the pool. It cannot reach the queue except through admission.
pub struct Admission<'a> {
    pub(crate) pool: &'a dyn Admit,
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
        self.pool.retry(task)
    }

    /// Admits the task as soon as there is room.
    ///
    /// # Errors
    ///
    /// [`TimedOut`](RejectReason::TimedOut), [`WouldDeadlock`](RejectReason::WouldDeadlock) if the
    /// caller is one of this pool's workers, or any reason for which waiting is no cure.
    pub fn admit_within(&self, task: Task, timeout: Duration) -> Result<(), Rejected> {
        let mut task = Some(task);
        let mut attempt = || self.pool.retry_if_room(&mut task);
        let deadline = time::earlier(time::deadline(timeout), self.deadline);
        let (result, reason) = if context::is_inside(self.pool.id()) {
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
        self.pool.skip(task, JoinError::Discarded);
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
