//! Admission: Java's four steps (promise 1).

use super::{OnRefusal, RunState, Shared};
use crate::sync::fence_after_update;
use crate::unwind::contain;
use crate::{
    Admission, BlockingQueue, Hooks, Readiness, Reject, RejectReason, Rejected, Task, TaskInfo,
};

/// The two steps at which a task may go straight to a worker.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    BeforeQueue,
    QueueFull,
}

impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    /// A task's first try.
    #[inline(always)]
    pub(crate) fn submit_task(
        &self,
        mut task: Task,
        on_refusal: OnRefusal,
    ) -> Result<(), Rejected> {
        contain(|| self.hooks.submitted(&mut task.info));
        task.bind(self.id);
        // Step 2 alone, for a pool in its stride. Passing a task through the other steps, only to
        // have it handed on, would cost as much again.
        let offered = if self.goes_to_queue(task.info()) { self.offer(task) } else { Err(task) };
        offered.or_else(|task| self.submit_by_steps(task, on_refusal))
    }

    #[inline(never)]
    fn submit_by_steps(&self, task: Task, on_refusal: OnRefusal) -> Result<(), Rejected> {
        let admitted = self.try_steps(task).or_else(Rejected::confirm);
        admitted.or_else(|rejected| self.refuse(rejected, on_refusal))
    }

    /// Another try for a task that was refused.
    pub(super) fn admit_task(&self, task: Task) -> Result<(), Rejected> {
        task.bind(self.id);
        self.try_steps(task).or_else(Rejected::confirm)
    }

    #[inline]
    fn goes_to_queue(&self, task: &TaskInfo) -> bool {
        !self.crew.status().has_reached(RunState::Shutdown)
            && self.queue.supports(task)
            && !self.prefers_worker()
    }

    /// Below the core size or, if threads come first, whenever a worker can be had.
    #[inline]
    fn prefers_worker(&self) -> bool {
        self.threads_first && self.has_idle_worker() || self.crew.workers() < self.eager_size()
    }

    fn try_steps(&self, mut task: Task) -> Result<(), Rejected> {
        if self.crew.status().has_reached(RunState::Shutdown) {
            return Err(Rejected::new(task, RejectReason::Shutdown));
        }
        if !self.queue.supports(task.info()) {
            return Err(Rejected::new(task, RejectReason::Unsupported));
        }

        // 1. A worker.
        if self.prefers_worker() {
            match self.give_to_worker(task, Step::BeforeQueue) {
                Ok(()) => return Ok(()),
                Err(refused) if self.is_hopeless(&refused) => return Err(refused),
                Err(refused) => task = refused.into_task(),
            }
        }

        // 2. The queue.
        match self.enqueue(task) {
            Err(refused) if refused.reason() == RejectReason::Saturated => {
                // 3. A worker: an idle one, or a new one below the maximum.
                if self.has_idle_worker() || self.crew.workers() < self.crew.sizes().max {
                    self.give_to_worker(refused.into_task(), Step::QueueFull)
                } else {
                    Err(refused)
                }
            }
            queued_or_closed => queued_or_closed,
        }
    }

    /// 4. The policy.
    #[cold]
    fn refuse(&self, rejected: Rejected, on_refusal: OnRefusal) -> Result<(), Rejected> {
        self.counters.rejected.add(1);
        contain(|| self.hooks.rejected(rejected.info(), rejected.reason()));
        match on_refusal {
            OnRefusal::Return => Err(rejected),
            OnRefusal::AskPolicy { deadline } => {
                let verdict = self.policy.reject(rejected, &Admission { pool: self, deadline });
                // The policy may hand back another task than it was given, such as one it evicted.
                verdict.inspect_err(Rejected::release)
            }
        }
    }

    pub(super) fn enqueue(&self, task: Task) -> Result<(), Rejected> {
        self.offer(task).map_err(|task| {
            // The state changes before the gate closes.
            let closed = self.crew.status().has_reached(RunState::Shutdown);
            Rejected::new(
                task,
                if closed { RejectReason::Shutdown } else { RejectReason::Saturated },
            )
        })
    }

    #[inline(always)]
    fn offer(&self, task: Task) -> Result<(), Task> {
        let Some(inside) = self.gate.enter() else { return Err(task) };
        self.queue.offer(task)?;
        drop(inside);
        fence_after_update();
        self.announce();
        Ok(())
    }

    /// Hands the task to an idle worker, or starts a worker with it.
    #[cold]
    pub(super) fn give_to_worker(&self, task: Task, step: Step) -> Result<(), Rejected> {
        let mut roster = self.crew.lock();
        if self.crew.status().has_reached(RunState::Shutdown) {
            return Err(Rejected::new(task, RejectReason::Shutdown));
        }
        let (limit, may_claim) = match step {
            Step::BeforeQueue => (self.eager_size(), self.threads_first),
            Step::QueueFull => (self.crew.sizes().max, true),
        };
        // Newcomers that were started for the backlog are spoken for.
        let claim = may_claim && (roster.sleepers() > 0 || roster.newcomers() > self.queue.len());
        let grow = !claim && self.crew.workers() < limit;

        if (claim || grow) && self.queue.bypass(task.info()) {
            if grow {
                let seat = roster.add_seat(Some(task));
                drop(roster);
                return self.launch_with_task(seat);
            }
            let seat = roster.hand_over(task);
            drop(roster);
            seat.parker.unpark();
            return Ok(());
        }
        if grow && self.wants_empty_worker(step, roster.newcomers()) {
            let seat = roster.add_seat(None);
            drop(roster);
            if let Err(cause) = self.launch_empty(seat) {
                return Err(Rejected::spawn_failed(task, cause));
            }
        }
        Err(Rejected::new(task, RejectReason::Saturated))
    }

    /// Whether a task that must go through the queue is a reason to grow all the same.
    fn wants_empty_worker(&self, step: Step, newcomers: usize) -> bool {
        match step {
            Step::BeforeQueue => !self.threads_first || self.crew.workers() == 0,
            Step::QueueFull => {
                self.queue.readiness() == Readiness::Ready && self.queue.len() > newcomers
            }
        }
    }

    #[inline]
    fn has_idle_worker(&self) -> bool {
        self.crew.idle().claimable > 0
    }

    /// Whether a task that step 1 refused would only be stranded in the queue.
    fn is_hopeless(&self, refused: &Rejected) -> bool {
        match refused.reason() {
            RejectReason::Saturated => false,
            RejectReason::SpawnFailed => self.crew.workers() == 0,
            _ => true,
        }
    }
}
