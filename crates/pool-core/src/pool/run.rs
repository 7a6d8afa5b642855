//! Running one task, or accounting for one that will not run (promises 3 and 6).

use std::sync::Arc;

use super::Shared;
use super::counters::Tally;
use crate::task::{Body, Claim, Home, Job, Tick, Ticket};
use crate::unwind::{catch, contain, dispose};
use crate::{
    BlockingQueue, Hooks, JoinError, Outcome, Reject, RejectReason, RunState, Task, TaskInfo,
    current, time,
};

impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    /// Runs a task on its worker. If it has a result, that is returned for the worker to publish.
    #[inline]
    pub(super) fn run_task(&self, task: Task, tally: &Tally) -> Option<Ticket> {
        let Task { body, mut info } = task;
        let mut finished = None;
        match body {
            body if time::has_passed(info.expiry()) => self.skip(body, &info, JoinError::Expired),
            Body::Plain(closure) => {
                tally.begin_task();
                self.before(&info);
                let outcome = Outcome::of(catch(|| closure.call()));
                self.after(&info, &outcome);
                dispose(outcome);
                tally.finish_task();
            }
            Body::Joinable(ticket) if ticket.0.header().claim(Claim::Run) => {
                tally.begin_task();
                let next_tick = self.run_job(&ticket.0, &info);
                tally.finish_task();
                if let Some(tick) = next_tick {
                    self.queue.finished(&info);
                    self.reschedule(ticket, info, tick);
                    return None;
                }
                finished = Some(ticket);
            }
            spent @ Body::Joinable(_) => dispose(spent),
        }
        // Their destructors are user code, which must not run while a key's next task is ready.
        contain(|| info.drop_attachments());
        self.queue.finished(&info);
        finished
    }

    /// Runs a task that the calling worker is about to wait for, if it is this pool's to run.
    pub(super) fn run_inline(&self, job: &Arc<dyn Job>) {
        let allowed = self.inline_joins && !self.crew.status().has_reached(RunState::Stop);
        let is_ours = |home: Option<&Home>| {
            home.is_some_and(|home| {
                std::ptr::addr_eq(home.pool.as_ptr(), self) && !home.info.is_ordered()
            })
        };
        if allowed
            && let Some(index) = current::worker_index()
            && let Some(Some(home)) = job.header().claim_at_home(Claim::Run, is_ours)
        {
            self.run_job(job, &home.info);
            self.counters.workers.get(index).completed_inline.add(1);
            dispose(home);
            job.header().settle();
        }
    }

    /// Runs a claimed job between the hooks. A series that goes on gives its next tick.
    #[inline]
    fn run_job(&self, job: &Arc<dyn Job>, info: &TaskInfo) -> Option<Tick> {
        if info.has_options() {
            // What the hooks attached must not live as long as the handle does.
            job.header().unbind();
        }
        self.before(info);
        let (outcome, next_tick) = job.run();
        self.after(info, &outcome);
        match next_tick {
            None => job.conclude(outcome),
            Some(_) => dispose(outcome),
        }
        next_tick
    }

    #[inline]
    fn before(&self, info: &TaskInfo) {
        contain(|| self.hooks.before_execute(info));
    }

    #[inline]
    fn after(&self, info: &TaskInfo, outcome: &Outcome) {
        contain(|| self.hooks.after_execute(info, outcome));
        if outcome.panicked() {
            self.counters.panicked.add(1);
        }
    }

    /// Queues a series for its next run, or ends it.
    #[cold]
    fn reschedule(&self, ticket: Ticket, mut info: TaskInfo, tick: Tick) {
        self.counters.missed_ticks.add(tick.missed);
        let options = info.options_mut();
        (options.due, options.expiry) = (Some(tick.due), None);
        let job = ticket.0.clone();
        let task = Task { body: Body::Joinable(ticket), info };
        task.bind(&self.me);
        if job.header().release_claim() {
            self.skip_task(task, JoinError::Cancelled);
        } else if let Err(refused) = self.enqueue(task) {
            let why = match refused.reason() {
                RejectReason::Shutdown => JoinError::Cancelled,
                _ => JoinError::Discarded,
            };
            self.skip_task(refused.into_task(), why);
        }
        dispose(job);
    }

    /// Drops a task that will never run, where the counters, the hooks and its handle show it.
    pub(super) fn skip_task(&self, task: Task, why: JoinError) {
        let Task { body, info } = task;
        self.skip(body, &info, why);
        dispose(info);
    }

    #[cold]
    pub(super) fn skip(&self, body: Body, info: &TaskInfo, why: JoinError) {
        match &body {
            Body::Plain(_) => self.note_skipped(info, &why),
            Body::Joinable(Ticket(job)) => {
                if let Some(home) = job.header().claim_at_home(Claim::Prevent, |_| true) {
                    dispose(home);
                    self.note_skipped(info, &why);
                    job.fail(why);
                    job.header().settle();
                }
            }
        }
        dispose(body);
    }

    pub(super) fn note_skipped(&self, info: &TaskInfo, why: &JoinError) {
        self.counters.skipped(why);
        contain(|| self.hooks.skipped(info, why));
    }
}
