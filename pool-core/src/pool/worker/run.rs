//! Running one task, or accounting for one that will not run (promises 3 and 6).

use std::time::Instant;

use super::Worker;
use crate::context::{self, PoolId};
use crate::parts::{BlockingQueue, Hooks, Reject, RejectReason};
use crate::pool::Shared;
use crate::pool::state::{Event, RunState};
use crate::task::owner::Owner;
use crate::task::{Body, Claim, Job, JoinError, Outcome, Ran, Task, TaskInfo, Ticket, Time};
use crate::util::stack;
use crate::util::sync::atomic::Ordering::{Relaxed, Release};
use crate::util::unwind::{catch, contain, dispose};
use crate::util::wait::{WaitList, blocking};

impl<Q: BlockingQueue, R: Reject, H: Hooks> Worker<'_, Q, R, H> {
    #[inline(always)]
    pub(super) fn run_task(&mut self, task: &mut Task) {
        if self.pool.clock.has_passed(task.info.expiry()) {
            return self.skip(task, JoinError::Expired);
        } else if task.info.is_shed() {
            return self.skip(task, JoinError::Shed);
        }
        match &mut task.body {
            Body::Plain(closure) => {
                self.pool.before(&task.info);
                let outcome = Outcome::of(catch(|| closure.call()));
                self.pool.after(&task.info, &outcome);
                dispose(outcome);
                self.tally.count_completed();
                self.finish(&mut task.info);
            }
            Body::Joinable(Ticket(job)) => {
                let Some(claim) = job.claim_to_run() else {
                    self.pool.bury(task);
                    return self.finish(&mut task.info);
                };
                let ran = self.pool.run_claimed(claim, &task.info);
                self.tally.count_completed();
                match ran {
                    Ran::Finished(finished) => {
                        self.finish(&mut task.info);
                        self.publish(finished);
                    }
                    Ran::Again(claim, tick) => {
                        self.tally.set_active(false);
                        self.pool.queue.finished(&task.info);
                        self.pool.counters.add(Event::MissedTick, tick.missed);
                        let options = task.info.options_mut();
                        options.set_time(Time::Due, Some(tick.due));
                        options.set_time(Time::Expiry, None);
                        let is_cancelled = claim.release(&task.info);
                        self.pool.reschedule(task.take(), is_cancelled);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn finish(&self, task: &mut TaskInfo) {
        self.tally.set_active(false);
        // Their destructors are user code, which must not run while a key's next task is ready.
        task.drop_attachments();
        self.pool.queue.finished(task);
    }

    #[cold]
    fn skip(&self, task: &mut Task, why: JoinError) {
        let mut info = task.info.clone();
        self.tally.set_active(false);
        self.pool.skip(task.take(), why);
        self.finish(&mut info);
    }
}

impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    #[inline]
    fn run_claimed<'a>(&self, claim: Claim<'a>, info: &TaskInfo) -> Ran<'a> {
        if info.has_block() {
            // What the hooks attached must not live as long as the handle does.
            dispose(claim.job().header().take_info());
        }
        self.forget_expiry(claim.job(), info);
        self.before(info);
        claim.run(|outcome| self.after(info, outcome))
    }

    #[inline]
    fn before(&self, info: &TaskInfo) {
        contain(|| self.hooks.before_execute(info));
    }

    #[inline]
    fn after(&self, info: &TaskInfo, outcome: &Outcome) {
        contain(|| self.hooks.after_execute(info, outcome));
        if outcome.panicked() {
            self.counters.add(Event::Panicked, 1);
        }
    }

    /// Queues a series for its next run, or ends it.
    #[cold]
    fn reschedule(&self, task: Task, is_cancelled: bool) {
        if is_cancelled {
            return self.skip(task, JoinError::Cancelled);
        }
        contain(|| {
            if let Err(refused) = self.enqueue(task) {
                let why = match refused.reason() {
                    RejectReason::Shutdown => JoinError::Cancelled,
                    _ => JoinError::Discarded,
                };
                self.skip(refused.into_task(), why);
            }
        });
    }
}

impl<Q: BlockingQueue, R: Reject, H: Hooks> Owner for Shared<Q, R, H> {
    fn id(&self) -> PoolId {
        self.id()
    }

    fn skipped(&self, job: &dyn Job, task: &TaskInfo, why: &JoinError, leaves_entry: bool) {
        self.forget_expiry(job, task);
        // Counted first, since the entry may be all that the pool has left to wait for.
        self.count_skipped(task, why);
        if leaves_entry {
            self.entry_died(task);
        }
    }

    fn run_inline(&self, job: &(dyn Job + 'static)) {
        if self.inline_joins
            && !self.is_stopped()
            && let Some(index) = context::worker_index()
            && let Some((claim, leaves_entry)) = job.claim_to_run_inline(self.id())
        {
            let _awake = blocking::suspend();
            let info = job.header().take_info_of_entry();
            if leaves_entry {
                self.entry_taken_inline(&info);
            }
            let finished = if let Some(_nested) = stack::nest() {
                let ran = self.run_claimed(claim, &info);
                self.counters.worker(index).count_completed_inline();
                ran.end_series()
            } else {
                let why = JoinError::stack_limit();
                self.forget_expiry(job, &info);
                self.count_skipped(&info, &why);
                claim.fail(why)
            };
            dispose(info);
            finished.settle();
        }
    }

    fn now(&self) -> Instant {
        self.clock.now()
    }

    fn expect(&self) {
        self.expected.fetch_add(1, Relaxed);
    }

    fn stop_expecting(&self) {
        if self.expected.fetch_sub(1, Release) == 1 {
            self.notice_shorter_queue();
        }
    }

    fn is_stopped(&self) -> bool {
        self.workers.has_reached(RunState::Stop)
    }

    fn sleeping_tasks(&self) -> &WaitList {
        &self.sleeping_tasks
    }
}
