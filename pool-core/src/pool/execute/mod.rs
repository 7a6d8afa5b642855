//! Admission: Java's four steps (promise 1).

mod signal;

use super::Shared;
use super::state::{Demand, Event, RunState};
use crate::context::PoolId;
use crate::parts::{
    Admission, Admit, BlockingQueue, Hooks, Observe, OnRefusal, Readiness, Reject, RejectReason,
    Rejected, Stats, Submit,
};
use crate::task::{JoinError, Task, TaskInfo};
use crate::util::unwind::contain;
use crate::util::wait::WaitList;

impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    /// A task's first try.
    #[inline(always)]
    pub(crate) fn execute(&self, mut task: Task, on_refusal: OnRefusal) -> Result<(), Rejected> {
        contain(|| self.hooks.submitted(&mut task.info));
        task.bind(self.id());
        // Step 2 alone, for a pool in its stride. Passing a task through the other steps, only to
        // have it handed on, would cost as much again.
        let offered = if self.goes_to_queue(task.info()) { self.offer(task) } else { Err(task) };
        offered.or_else(|task| self.admit_or_reject(task, on_refusal))
    }

    #[inline(never)]
    fn admit_or_reject(&self, task: Task, on_refusal: OnRefusal) -> Result<(), Rejected> {
        let admitted = self.admit(task).or_else(Rejected::confirm);
        admitted.or_else(|rejected| self.reject(rejected, on_refusal))
    }

    fn admit(&self, mut task: Task) -> Result<(), Rejected> {
        if self.workers.has_reached(RunState::Shutdown) {
            return Err(Rejected::new(task, RejectReason::Shutdown));
        }
        if !self.queue.unguarded().supports(task.info()) {
            return Err(Rejected::new(task, RejectReason::Unsupported));
        }

        // 1. A worker.
        if self.prefers_worker() {
            match self.give_to_worker(task, Demand::Task) {
                Ok(()) => return Ok(()),
                Err(refused) if self.is_hopeless(&refused) => return Err(refused),
                Err(refused) => task = refused.into_task(),
            }
        }

        // 2. The queue.
        match self.enqueue(task) {
            // 3. A worker: an idle one, or a new one below the maximum.
            Err(full) if full.is_saturated() && self.workers.can_supply(Demand::QueueFull) => {
                self.give_to_worker(full.into_task(), Demand::QueueFull)
            }
            queued_or_refused => queued_or_refused,
        }
    }

    /// 4. The policy.
    #[cold]
    fn reject(&self, rejected: Rejected, on_refusal: OnRefusal) -> Result<(), Rejected> {
        self.counters.add(Event::Rejected, 1);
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

    #[inline]
    fn goes_to_queue(&self, task: &TaskInfo) -> bool {
        !self.workers.has_reached(RunState::Shutdown)
            && self.queue.unguarded().supports(task)
            && !self.prefers_worker()
    }

    /// Below the core size or, if threads come first, whenever a worker can be had.
    #[inline]
    fn prefers_worker(&self) -> bool {
        if self.workers.limits().threads_first() {
            self.workers.can_supply(Demand::Task)
        } else {
            self.workers.may_grow(Demand::Task)
        }
    }

    /// Whether a task that step 1 refused would only be stranded in the queue.
    fn is_hopeless(&self, refused: &Rejected) -> bool {
        match refused.reason() {
            RejectReason::Saturated => false,
            RejectReason::SpawnFailed => self.workers.count() == 0,
            _ => true,
        }
    }

    pub(super) fn enqueue(&self, task: Task) -> Result<(), Rejected> {
        self.offer(task).map_err(|task| {
            // The state changes before the gate closes.
            let closed = self.workers.has_reached(RunState::Shutdown);
            let reason = if closed { RejectReason::Shutdown } else { RejectReason::Saturated };
            Rejected::new(task, reason)
        })
    }

    #[inline(always)]
    fn offer(&self, task: Task) -> Result<(), Task> {
        let Some(inside) = self.gate.enter() else { return Err(task) };
        self.queue.offer(task)?;
        self.signal_work(inside);
        Ok(())
    }

    /// Hands the task to an idle worker, or starts a worker with it.
    #[cold]
    fn give_to_worker(&self, task: Task, demand: Demand) -> Result<(), Rejected> {
        let mut lock = self.workers.lock();
        if self.workers.has_reached(RunState::Shutdown) {
            return Err(Rejected::new(task, RejectReason::Shutdown));
        }
        let may_reuse = demand == Demand::QueueFull || self.workers.limits().threads_first();
        // Workers that were started for the backlog are spoken for.
        let reuse = may_reuse && (lock.idle() > 0 || lock.starting() > self.queue.len());
        let grow = !reuse && self.workers.may_grow(demand);

        if (reuse || grow) && self.queue.bypass(task.info()) {
            if grow {
                return self.add_worker_with(lock, task);
            }
            let worker = lock.hand_over(task, |index| self.counters.worker(index).set_active(true));
            drop((lock, worker));
            return Ok(());
        }
        if grow
            && self.wants_empty_worker(demand, lock.starting())
            && let Err(cause) = self.add_worker(lock)
        {
            return Err(Rejected::spawn_failed(task, cause));
        }
        Err(Rejected::new(task, RejectReason::Saturated))
    }

    /// Whether a task that must go through the queue is a reason to grow all the same.
    fn wants_empty_worker(&self, demand: Demand, starting: usize) -> bool {
        if demand == Demand::QueueFull {
            self.queue.readiness() == Readiness::Ready && self.queue.len() > starting
        } else {
            !self.workers.limits().threads_first() || self.workers.count() == 0
        }
    }
}

impl<Q: BlockingQueue, R: Reject, H: Hooks> Submit for Shared<Q, R, H> {
    fn execute(&self, task: Task, on_refusal: OnRefusal) -> Result<(), Rejected> {
        self.execute(task, on_refusal)
    }

    fn retry(&self, task: Task) -> Result<(), Rejected> {
        task.bind(self.id());
        self.admit(task).or_else(Rejected::confirm)
    }

    fn room(&self) -> &WaitList {
        &self.room
    }

    fn stats(&self) -> Stats {
        Observe::stats(self)
    }
}

impl<Q: BlockingQueue, R: Reject, H: Hooks> Admit for Shared<Q, R, H> {
    fn id(&self) -> PoolId {
        self.id()
    }

    fn queue_capacity(&self) -> Option<usize> {
        self.queue.capacity()
    }

    fn evict(&self) -> Option<Task> {
        if self.workers.has_reached(RunState::Shutdown) {
            return None;
        }
        self.remove_from_queue(|queue| self.gate.enter().and_then(|_inside| queue.evict())).pop()
    }

    fn skip(&self, task: Task, why: JoinError) {
        self.skip(task, why);
    }
}
