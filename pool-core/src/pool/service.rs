//! The pool without its type parameters, for spawners, handles and policies.

use std::sync::Arc;
use std::time::Instant;

use super::{PoolId, RunState, Shared};
use crate::task::Job;
use crate::unwind::dispose;
use crate::wait::WaitList;
use crate::{
    BlockingQueue, Hooks, JoinError, Readiness, Reject, RejectReason, Rejected, Stats, Task,
    TaskInfo,
};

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

/// What a spawner needs.
pub(crate) trait Service: Send + Sync {
    /// The one way in for a new task.
    fn submit(&self, task: Task, on_refusal: OnRefusal) -> Result<(), Rejected>;

    /// Another try for a refused task, without hooks, counters or policy.
    fn admit(&self, task: Task) -> Result<(), Rejected>;

    /// Woken when [`admit`](Self::admit) may succeed.
    fn room(&self) -> &WaitList;

    fn stats(&self) -> Stats;

    /// One attempt of a submitter that waits for room. `None` leaves the task for the next.
    fn admit_if_room(&self, task: &mut Option<Task>) -> Option<Result<(), Rejected>> {
        match self.admit(task.take().expect("the wait has ended already")) {
            Err(refused) if refused.reason() == RejectReason::Saturated => {
                *task = Some(refused.into_task());
                None
            }
            result => Some(result),
        }
    }
}

/// What policies, handles and running tasks need as well.
pub(crate) trait Host: Service {
    fn id(&self) -> PoolId;

    fn state(&self) -> RunState;

    fn readiness(&self) -> Readiness;

    fn queue_capacity(&self) -> Option<usize>;

    fn evict(&self) -> Option<Task>;

    /// Drops a task and accounts for it.
    fn forgo(&self, task: Task, why: JoinError);

    /// Accounts for a task that was prevented through its handle.
    fn withdraw(&self, task: &TaskInfo, why: &JoinError);

    /// Runs a job that the calling worker joins, if the pool allows that and nobody has begun it.
    fn run_joined(&self, job: &Arc<dyn Job>);

    /// Woken by `shutdown_now`.
    fn sleeping_tasks(&self) -> &WaitList;
}

impl<Q: BlockingQueue, R: Reject, H: Hooks> Service for Shared<Q, R, H> {
    fn submit(&self, task: Task, on_refusal: OnRefusal) -> Result<(), Rejected> {
        self.submit_task(task, on_refusal)
    }

    fn admit(&self, task: Task) -> Result<(), Rejected> {
        self.admit_task(task)
    }

    fn room(&self) -> &WaitList {
        &self.room
    }

    fn stats(&self) -> Stats {
        let (sizes, retirement) = (self.crew.sizes(), self.retirement());
        Stats {
            pool_size: self.crew.workers(),
            queued: self.queue.len(),
            core_size: sizes.core,
            max_size: sizes.max,
            keep_alive: retirement.keep_alive,
            core_timeout: retirement.core_timeout,
            queue_capacity: self.queue.capacity(),
            ..self.counters.read()
        }
    }
}

impl<Q: BlockingQueue, R: Reject, H: Hooks> Host for Shared<Q, R, H> {
    fn id(&self) -> PoolId {
        self.id
    }

    fn state(&self) -> RunState {
        self.crew.status().state()
    }

    fn readiness(&self) -> Readiness {
        self.queue.readiness()
    }

    fn queue_capacity(&self) -> Option<usize> {
        self.queue.capacity()
    }

    fn evict(&self) -> Option<Task> {
        if self.crew.status().has_reached(RunState::Shutdown) {
            return None;
        }
        let victim = self.gate.enter().and_then(|_inside| self.queue.evict())?;
        // The policy need not use the slot itself.
        self.room.wake_one();
        if self.queue.is_empty() {
            self.after_removal();
        }
        Some(victim)
    }

    fn forgo(&self, task: Task, why: JoinError) {
        self.skip_task(task, why);
    }

    fn withdraw(&self, task: &TaskInfo, why: &JoinError) {
        self.note_skipped(task, why);
        if let Some(entry) = self.queue.remove_spent(task) {
            dispose(entry);
            self.room.wake_one();
            self.after_removal();
        }
    }

    fn run_joined(&self, job: &Arc<dyn Job>) {
        self.run_inline(job);
    }

    fn sleeping_tasks(&self) -> &WaitList {
        &self.sleeping_tasks
    }
}
