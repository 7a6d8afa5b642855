//! Running one task, or accounting for one that will not run (promises 3 and 6).

use std::sync::Arc;

use super::Shared;
use super::counters::Tally;
use crate::task::{Body, Header, Job, Tick, Ticket};
use crate::unwind::{catch, contain, dispose};
use crate::{
    BlockingQueue, Hooks, JoinError, Outcome, Reject, RejectReason, RunState, Task, TaskInfo,
    current, time,
};

impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    /// Runs a task on its worker, where it lies. If it has a result, gives its header, for the worker
    /// to publish.
    #[inline(always)]
    pub(super) fn run_task<'t>(&self, task: &'t mut Task, tally: &Tally) -> Option<&'t Header> {
        let mut has_result = false;
        match &mut task.body {
            _ if time::has_passed(task.info.expiry()) => self.expire(task),
            Body::Plain(closure) => {
                tally.begin_task();
                self.before(&task.info);
                let outcome = Outcome::of(catch(|| closure.call()));
                self.after(&task.info, &outcome);
                dispose(outcome);
                tally.finish_task();
            }
            Body::Joinable(Ticket(job)) if job.header().claim_to_run() => {
                tally.begin_task();
                let next_tick = self.run_job(job, &task.info);
                tally.finish_task();
                if let Some(tick) = next_tick {
                    self.queue.finished(&task.info);
                    self.reschedule(task.take(), tick);
                    return None;
                }
                has_result = true;
            }
            Body::Joinable(_) => {}
        }
        // Their destructors are user code, which must not run while a key's next task is ready.
        task.info.drop_attachments();
        self.queue.finished(&task.info);
        task.job().filter(|_| has_result).map(|job| job.header())
    }

    #[cold]
    fn expire(&self, task: &mut Task) {
        let expired = task.take();
        task.info = expired.info.clone();
        self.skip_task(expired, JoinError::Expired);
    }

    /// Runs a task that the calling worker is about to wait for, if it is this pool's to run.
    pub(super) fn run_inline(&self, job: &Arc<dyn Job>) {
        let allowed = self.inline_joins && !self.crew.status().has_reached(RunState::Stop);
        if allowed
            && let Some(index) = current::worker_index()
            && let Some(info) = job.header().claim_to_run_inline(self.id)
        {
            self.run_job(job, &info);
            self.counters.workers.get(index).completed_inline.add(1);
            dispose(info);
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
    fn reschedule(&self, mut task: Task, tick: Tick) {
        self.counters.missed_ticks.add(tick.missed);
        let options = task.info.options_mut();
        (options.due, options.expiry) = (Some(tick.due), None);
        let job = task.job().expect("a series has a handle").clone();
        task.bind(self.id);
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
        match task.job() {
            None => self.note_skipped(&task.info, &why),
            Some(job) => {
                if let Some(home) = job.header().claim_to_prevent() {
                    dispose(home);
                    self.note_skipped(&task.info, &why);
                    job.fail(why);
                    job.header().settle();
                }
            }
        }
        // Apart, since two panics in one drop would abort.
        dispose(task.body);
        dispose(task.info);
    }

    pub(super) fn note_skipped(&self, info: &TaskInfo, why: &JoinError) {
        self.counters.skipped(why);
        contain(|| self.hooks.skipped(info, why));
    }
}
