//! Admission: decides whether a new task goes to a worker, to the queue or to the rejection policy.
//! It follows Java's four steps (promise 1).
//!
//! A parameter `is_step` has nothing to do with those four. It marks work that the pool has
//! accepted in advance, usually a dependent step. A pool that is shutting down still admits such
//! work.

use std::time::Instant;

use super::state::{Demand, Pass, RunState};
use crate::parts::{
    Admission, BlockingQueue, Hooks, Readiness, Reject, RejectReason, Rejected, Submitter,
};
use crate::pool::Shared;
use crate::pool::ledger::Event;
use crate::pool::room::Turn;
use crate::task::owner::Owner;
use crate::task::{Binding, JoinError, Task, TaskInfo};
use crate::util::unwind::{contain, dispose};

impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    /// Submits a new task. Returns `Ok` without queuing it if it has ended already, for example by
    /// being cancelled.
    #[inline(always)]
    pub(crate) fn execute(&self, mut task: Task, submitter: Submitter) -> Result<(), Rejected> {
        task.info.forget_submission();
        contain(|| self.hooks.submitted(&mut task.info));
        self.helping().note_submission(&mut task, submitter);
        if !self.ledger().bind(&task, Binding::Queued) {
            return Ok(());
        }
        // Fast path: if the pool is running and needs no new worker, push straight to the queue.
        // `admit` would do the same, but would double the cost of a submission.
        let offered =
            if self.goes_to_queue(&task) { self.offer(task, Pass::Regular) } else { Err(task) };
        offered.or_else(|task| self.admit_or_reject(task, submitter))
    }

    /// Whether the task can take the fast path in [`execute`](Self::execute).
    #[inline(always)]
    fn goes_to_queue(&self, task: &Task) -> bool {
        !self.workers.has_reached(RunState::Shutdown)
            && !self.room().is_contended()
            && !self.is_host_closing()
            && !self.background.has_missing()
            && !needs_arrival_notice(task)
            && self.queue.unguarded().supports(task.info())
            && !self.prefers_worker()
    }

    /// The slow path of [`execute`](Self::execute). If the task is refused, this counts the refusal
    /// and then calls the policy or returns the task, as `submitter` asks.
    #[inline(never)]
    fn admit_or_reject(&self, task: Task, submitter: Submitter) -> Result<(), Rejected> {
        self.background.retry();
        let admitted = match submitter {
            // This step was chained after the pool had begun to refuse tasks. It is refused here,
            // because `admit` would accept it from one of a closing pool's own workers.
            Submitter::LateStep => {
                self.ledger().unbind_refused(Rejected::new(task, RejectReason::Shutdown))
            }
            Submitter::Step => self.try_admit(task, Turn::Newcomer, true),
            // A task that can expire is refused if the clock has no thread to expire it on time.
            _ => match task.info().expiry().map(|expiry| self.clock.wake_by(expiry)) {
                Some(Err(cause)) => {
                    self.ledger().unbind_refused(Rejected::spawn_failed(task, cause))
                }
                _ => self.try_admit(task, Turn::Newcomer, false),
            },
        };
        let Err(rejected) = admitted else { return Ok(()) };
        self.counters().add(Event::Rejected, 1);
        contain(|| self.hooks.rejected(rejected.info(), rejected.reason()));
        match submitter {
            Submitter::WithPolicy { deadline } => self.apply_policy(rejected, deadline),
            Submitter::WithoutPolicy | Submitter::Step | Submitter::LateStep => Err(rejected),
        }
    }

    /// [`admit`](Self::admit) for a task that is not waiting in line. On success this also
    /// registers the task's expiry, and on refusal it unbinds the task.
    pub(in crate::pool) fn try_admit(
        &self,
        task: Task,
        turn: Turn,
        is_step: bool,
    ) -> Result<(), Rejected> {
        let job = task.job().filter(|_| needs_arrival_notice(&task)).cloned();
        let expiry = task.info().expiry();
        let admitted = self.admit(task, turn, is_step);
        if let (Ok(()), Some(job)) = (&admitted, &job) {
            self.ledger().arrived(job, expiry);
        }
        dispose(job);
        admitted.or_else(|rejected| self.ledger().unbind_refused(rejected))
    }

    /// Java's `execute`, except that a refused task is returned. The caller takes the fourth step,
    /// which is to give that task to the policy.
    pub(in crate::pool) fn admit(
        &self,
        mut task: Task,
        turn: Turn,
        is_step: bool,
    ) -> Result<(), Rejected> {
        if let Some(reason) = self.reason_to_refuse(task.info(), turn, is_step) {
            return Err(Rejected::new(task, reason));
        }

        // 1. Below the core size, the task gets a new worker.
        if self.prefers_worker() {
            match self.give_to_worker(task, Demand::Task, is_step) {
                Ok(()) => return Ok(()),
                Err(refused) if self.is_final(&refused) => return Err(refused),
                Err(refused) => task = refused.into_task(),
            }
        }

        // 2. Otherwise it is queued.
        match self.enqueue(task, is_step) {
            // 3. If the queue is full, it gets an idle worker, or a new one below the maximum.
            Err(full) if full.is_saturated() && self.workers.can_supply(Demand::QueueFull) => {
                self.give_to_worker(full.into_task(), Demand::QueueFull, is_step)
            }
            // 4. Failing that, it is refused, and goes to the policy.
            queued_or_refused => queued_or_refused,
        }
    }

    /// Gives a refused task to the rejection policy. If the policy waits for room, `deadline`
    /// limits that wait.
    #[cold]
    pub(in crate::pool) fn apply_policy(
        &self,
        rejected: Rejected,
        deadline: Option<Instant>,
    ) -> Result<(), Rejected> {
        // No policy should wait, evict or run anything for a task that has expired.
        if rejected.is_saturated() && self.clock.has_passed(rejected.info().expiry()) {
            self.ledger().skip(rejected.into_task(), JoinError::Expired);
            return Ok(());
        }
        let verdict = self.policy.reject(rejected, &Admission::new(self, deadline));
        // Unbinds the task in the error, and discards it if it is scoped. It may not be the task
        // that the policy was given: it can be one that the policy evicted.
        verdict.inspect_err(Rejected::release)
    }

    fn reason_to_refuse(&self, task: &TaskInfo, turn: Turn, is_step: bool) -> Option<RejectReason> {
        if !self.admits(task, is_step) {
            Some(RejectReason::Shutdown)
        } else if !self.queue.unguarded().supports(task) {
            Some(RejectReason::Unsupported)
        } else {
            self.room().must_give_way(task, turn, is_step).then_some(RejectReason::Saturated)
        }
    }

    /// Whether the run state lets this thread submit this task.
    pub(in crate::pool) fn admits(&self, task: &TaskInfo, is_step: bool) -> bool {
        (!self.workers.has_reached(RunState::Shutdown) || self.workers.lock().admits(task, is_step))
            && (is_step || self.host_pool().is_none_or(Owner::admits_work))
    }

    /// [`admits`](Self::admits) for any new task without a delay.
    pub(in crate::pool) fn admits_work(&self) -> bool {
        (!self.workers.has_reached(RunState::Shutdown) || self.workers.lock().admits_work(false))
            && self.host_pool().is_none_or(Owner::admits_work)
    }

    /// Whether a new task should try for a worker before the queue. That is so below the core size.
    /// Under `Growth::ThreadsFirst`, it is so whenever a worker is available or may be started.
    #[inline(always)]
    fn prefers_worker(&self) -> bool {
        let can_have_one = if self.workers.limits().threads_first() {
            self.workers.can_supply(Demand::Task)
        } else {
            self.workers.may_grow(Demand::Task)
        };
        // A guest pool is nearly always below its core size, because its idle workers exit at once.
        // If one of its workers is searching, the task is queued for that worker, which costs far
        // less than starting another.
        can_have_one && !(self.is_guest() && self.workers.idle().searching > 0)
    }

    /// Whether a refusal in step 1 ends the admission. Otherwise the task is offered to the queue.
    /// A failure to start a worker is final only if no other worker could take the task from the
    /// queue.
    fn is_final(&self, refused: &Rejected) -> bool {
        match refused.reason() {
            RejectReason::Saturated => false,
            RejectReason::SpawnFailed => self.workers.count() == 0,
            _ => true,
        }
    }

    /// Offers the task to the queue, and purges dead entries if they are in its way. The reason for
    /// a refusal is `Saturated` or `Shutdown`.
    pub(super) fn enqueue(&self, task: Task, is_step: bool) -> Result<(), Rejected> {
        let offer_late = |task: Task| {
            // If the pool is shutting down but still admits the task, offer it again with
            // `Pass::Late`. The run state changes before the gate closes, so if the gate refused
            // the first offer, this reads the new state.
            let is_late = self.workers.has_reached(RunState::Shutdown);
            if is_late && self.admits(task.info(), is_step) {
                self.offer(task, Pass::Late)
            } else {
                Err(task)
            }
        };
        let offer = |task| self.offer(task, Pass::Regular).or_else(offer_late);
        self.ledger().offer_purging(task, offer).map_err(|task| {
            let is_full = self.admits(task.info(), is_step);
            Rejected::new(
                task,
                if is_full { RejectReason::Saturated } else { RejectReason::Shutdown },
            )
        })
    }

    #[inline(always)]
    fn offer(&self, task: Task, pass: Pass) -> Result<(), Task> {
        let Some(inside) = self.gate.enter(pass) else { return Err(task) };
        self.queue.offer(task)?;
        self.signal_work(inside);
        Ok(())
    }

    /// Hands the task to an available worker, or starts a worker with it. Returns `Saturated` if
    /// there is no worker to be had, or if the task may not skip the queue.
    #[cold]
    fn give_to_worker(&self, task: Task, demand: Demand, is_step: bool) -> Result<(), Rejected> {
        let mut lock = self.workers.lock();
        if !lock.admits(task.info(), is_step) {
            return Err(Rejected::new(task, RejectReason::Shutdown));
        }
        let may_reuse = demand == Demand::QueueFull || self.workers.limits().threads_first();
        // A *starting* worker has no first task, and its thread is not up yet. It may be handed the
        // task only if more workers are starting than tasks are queued, since the queued tasks need
        // those workers. It is never handed a keyed or delayed task: if its thread failed to start,
        // that task could not regain its position in the order.
        let is_available = || {
            lock.idle() > 0 || lock.starting() > self.ledger().queued() && !task.info().is_ordered()
        };
        let reuse = may_reuse && self.workers.has_free_place() && is_available();
        let grow = !reuse && self.workers.may_grow(demand);
        // A pool of one worker starts its tasks in order, so a new task must not pass queued ones.
        // Such a pool can have queued tasks and no worker, for example after a shortage of threads.
        let would_overtake = demand == Demand::Task
            && self.helping().keeps_order()
            && self.queue.readiness() == Readiness::Ready;

        if (reuse || grow) && !would_overtake && self.queue.bypass(task.info()) {
            if grow {
                return self.add_worker_with(lock, task);
            }
            let worker =
                lock.hand_over(task, |index| self.counters().worker(index).set_active(true));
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

    /// Whether to start a worker without a first task, when the new task may not skip the queue.
    fn wants_empty_worker(&self, demand: Demand, starting: usize) -> bool {
        if demand == Demand::QueueFull {
            self.queue.readiness() == Readiness::Ready && self.ledger().queued() > starting
        } else {
            !self.workers.limits().threads_first() || self.workers.count() == 0
        }
    }
}

/// Whether `Ledger::arrived` must be called once the task is admitted. That gives the task's expiry
/// to the clock, and wakes any worker that is already waiting for the task.
#[inline(always)]
fn needs_arrival_notice(task: &Task) -> bool {
    matches!(task.job(), Some(job) if task.info().can_expire() || job.is_watched())
}
