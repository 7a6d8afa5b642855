//! Runs one task and its hooks, after the queue has released it through `poll` or `bypass`
//! (promises 3 and 6).

use crate::parts::{BlockingQueue, Hooks, Reject, RejectReason};
use crate::pool::Shared;
use crate::pool::ledger::Event;
use crate::task::{
    Body, Claim, Finished, JoinError, Outcome, Ran, Task, TaskInfo, Tick, Ticket, Time, context,
};
use crate::util::sync::fence_after_update;
use crate::util::unwind::{catch, contain, dispose};

impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    /// Runs the task, and then calls the queue's `finished`. The task is skipped if it has expired,
    /// has been shed, or has been claimed by another thread.
    ///
    /// `count` is called with whether the task ran. That comes before `finished` and `publish`, so
    /// the counters include the task by the time its result is visible. `publish` is called only
    /// for a task that has a handle and has run for the last time.
    #[inline(always)]
    pub(in crate::pool) fn run_task(
        &self,
        task: &mut Task,
        count: impl FnOnce(bool),
        publish: impl FnOnce(Finished<'_>),
    ) {
        if self.clock.has_passed(task.info.expiry()) || task.info.is_shed() {
            count(false);
            return self.skip_released(task.take());
        }
        match &mut task.body {
            Body::Plain(closure) => {
                let needs_frame = task.info.has_options() || self.helping().keeps_order();
                let frame = needs_frame.then(|| context::enter_task(self.id(), &task.info, None));
                let plain = (!needs_frame).then(|| context::enter_plain_task(self.id()));
                self.before_execute(&task.info);
                let outcome = Outcome::of(catch(|| closure.call()));
                self.after_execute(&task.info, &outcome);
                outcome.panic.into_iter().for_each(dispose);
                drop((frame, plain));
                // The attachments' destructors may block, so they run while the worker still counts
                // as active.
                task.info.drop_attachments();
                count(true);
                self.tell_finished(&mut task.info);
            }
            Body::Joinable(Ticket(job)) => {
                let Some(claim) = job.claim_to_run(&task.info) else {
                    self.ledger().account_for_spent(task);
                    count(false);
                    task.info.set_unstarted();
                    return self.tell_finished(&mut task.info);
                };
                self.ledger().forget_expiry(&**job, &task.info);
                let frame = context::enter_task(self.id(), &task.info, Some(&**job));
                self.before_execute(&task.info);
                let ran = claim.run(|outcome| self.after_execute(&task.info, outcome));
                drop(frame);
                match ran {
                    Ran::Finished(finished) => {
                        task.info.drop_attachments();
                        count(true);
                        self.tell_finished(&mut task.info);
                        publish(finished);
                    }
                    Ran::Again(claim, tick) => {
                        count(true);
                        let is_cancelled = self.end_run(claim, tick, &mut task.info);
                        self.reschedule(task.take(), is_cancelled);
                    }
                }
            }
        }
    }

    #[inline]
    pub(in crate::pool) fn before_execute(&self, task: &TaskInfo) {
        contain(|| self.hooks.before_execute(task));
    }

    #[inline]
    pub(in crate::pool) fn after_execute(&self, task: &TaskInfo, outcome: &Outcome) {
        contain(|| self.hooks.after_execute(task, outcome));
        if outcome.panicked() {
            self.counters().add(Event::Panicked, 1);
        }
    }

    /// Tells the queue that the pool is done with a task that it released.
    #[inline(always)]
    pub(in crate::pool) fn tell_finished(&self, task: &mut TaskInfo) {
        // Drop the attachments first, because their destructors are user code and may block. If
        // they blocked after `finished`, no worker would poll the task that `finished` makes ready.
        task.drop_attachments();
        self.queue.finished(task);
        if task.has_options() {
            // A joiner may be waiting for this task's key or tenant. With the fence, either the
            // joiner sees that the task has finished, or this thread sees the joiner and wakes it.
            fence_after_update();
        }
    }

    #[cold]
    fn skip_released(&self, task: Task) {
        let is_late = self.clock.has_passed(task.info.expiry());
        let mut info = task.info.clone();
        info.drop_attachments();
        info.set_unstarted();
        self.ledger().skip(task, if is_late { JoinError::Expired } else { JoinError::Shed });
        self.tell_finished(&mut info);
    }

    /// Prepares a periodic task for its next run. Returns true if it was cancelled during this run.
    #[cold]
    fn end_run(&self, claim: Claim<'_>, tick: Tick, task: &mut TaskInfo) -> bool {
        self.queue.finished(task);
        self.counters().add(Event::MissedTick, tick.missed);
        task.options_mut().set_time(Time::Due, Some(tick.due));
        task.options_mut().set_time(Time::Expiry, None);
        claim.release(task)
    }

    /// Queues a periodic task for its next run. Ends it instead if it is cancelled or refused.
    #[cold]
    fn reschedule(&self, task: Task, is_cancelled: bool) {
        if is_cancelled {
            return self.ledger().skip(task, JoinError::Cancelled);
        }
        contain(|| {
            if let Err(refused) = self.enqueue(task, false) {
                let why = match refused.reason() {
                    RejectReason::Shutdown => JoinError::Cancelled,
                    _ => JoinError::Discarded,
                };
                self.ledger().skip(refused.into_task(), why);
            }
        });
    }
}
