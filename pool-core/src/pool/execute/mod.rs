//! Admission: Java's four steps (promise 1).

mod dead;
mod signal;
mod waiting;

use std::time::Instant;

use super::Shared;
use super::state::{Demand, Event, RunState};
use crate::parts::{
    Admission, BlockingQueue, Hooks, OnRefusal, Readiness, Reject, RejectReason, Rejected,
};
use crate::task::{Binding, JoinError, Task, TaskInfo};
use crate::util::unwind::{contain, dispose};

impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    /// A task's first try.
    #[inline(always)]
    pub(crate) fn execute(&self, mut task: Task, on_refusal: OnRefusal) -> Result<(), Rejected> {
        task.info.forget_submission();
        contain(|| self.hooks.submitted(&mut task.info));
        if !task.bind(self.id(), Binding::Queued) {
            self.count_skipped(&task.info, &JoinError::Cancelled);
            return Ok(());
        }
        // Step 2 alone, for a pool in its stride. Passing a task through the other steps, only to
        // have it handed on, would cost as much again.
        let offered = if self.goes_to_queue(task.info()) { self.offer(task) } else { Err(task) };
        offered.or_else(|task| self.admit_or_reject(task, on_refusal))
    }

    #[inline(never)]
    fn admit_or_reject(&self, task: Task, on_refusal: OnRefusal) -> Result<(), Rejected> {
        let admitted = self.admit_watched(task, true);
        admitted.or_else(|rejected| self.reject(rejected, on_refusal))
    }

    /// The first three steps for a task that is not in line, with an eye on its expiry.
    fn admit_watched(&self, task: Task, gives_way: bool) -> Result<(), Rejected> {
        let expiring = task.expiring_job().map(|(job, expiry)| (job.clone(), expiry));
        let admitted = if gives_way && self.must_give_way(task.info()) {
            Err(Rejected::new(task, RejectReason::Saturated))
        } else {
            self.admit_in_turn(task)
        };
        if let (Ok(()), Some((job, expiry))) = (&admitted, expiring) {
            self.watch_expiry(&job, expiry);
            dispose(job);
        }
        admitted.or_else(|rejected| self.confirm(rejected))
    }

    fn must_give_way(&self, task: &TaskInfo) -> bool {
        self.room.has_seniors()
            && !self.workers.has_reached(RunState::Shutdown)
            && self.queue.unguarded().supports(task)
            && self.room.must_give_way(self, task.class())
    }

    fn admit_in_turn(&self, mut task: Task) -> Result<(), Rejected> {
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
        match self.enqueue_among_the_living(task) {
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
            OnRefusal::AskPolicy { deadline } => self.apply_policy(rejected, deadline),
        }
    }

    fn apply_policy(&self, rejected: Rejected, deadline: Option<Instant>) -> Result<(), Rejected> {
        // No policy should wait, evict or run it for a task that is of no use any more.
        if rejected.is_saturated() && self.clock.has_passed(rejected.info().expiry()) {
            self.skip(rejected.into_task(), JoinError::Expired);
            return Ok(());
        }
        let verdict = self.policy.reject(rejected, &Admission::new(self, deadline));
        // The policy may hand back another task than it was given, such as one it evicted.
        verdict.inspect_err(Rejected::release)
    }

    /// Frees a refused task from the pool. If it has meanwhile been cancelled or run by a joiner,
    /// that is its one fate (promise 3), and the refusal is void.
    fn confirm(&self, rejected: Rejected) -> Result<(), Rejected> {
        let task = rejected.task();
        task.job().inspect(|job| self.forget_expiry(&***job, task.info()));
        if task.unbind() {
            return Err(rejected);
        }
        self.bury(task);
        Ok(())
    }

    /// Notes that a task has left the queue for other hands, in which it still counts as the pool's.
    /// False if it is spent, or is needed here.
    pub(super) fn lend_out(&self, task: &mut Task, binding: Binding) -> bool {
        task.give_cell();
        task.job().inspect(|job| self.forget_expiry(&***job, task.info()));
        self.take_out(task, binding)
    }

    fn take_out(&self, task: &Task, binding: Binding) -> bool {
        let is_out = task.bind(self.id(), binding);
        if !is_out && task.is_spent() && task.job().is_some_and(|job| job.header().leave_queue()) {
            self.dead.bury(1);
        }
        is_out
    }

    #[inline]
    fn goes_to_queue(&self, task: &TaskInfo) -> bool {
        !self.workers.has_reached(RunState::Shutdown)
            && !self.room.has_seniors()
            && !task.can_expire()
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
        let is_available = || lock.idle() > 0 || lock.starting() > self.queued();
        let reuse = may_reuse && self.workers.has_free_place() && is_available();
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
            self.queue.readiness() == Readiness::Ready && self.queued() > starting
        } else {
            !self.workers.limits().threads_first() || self.workers.count() == 0
        }
    }
}
