//! A submitter that runs a refused task itself, as under `CallerRuns`.

use super::Helping;
use crate::parts::{BlockingQueue, Hooks, Readiness, Reject};
use crate::pool::RunState;
use crate::task::{Binding, Help, Job, Task, context};
use crate::util::sync::atomic::Ordering::{Acquire, Release};
use crate::util::unwind::{Finally, dispose};

impl<Q: BlockingQueue, R: Reject, H: Hooks> Helping<'_, Q, R, H> {
    /// Runs the task on this thread, or gives it back if a limit forbids that now.
    pub(in crate::pool) fn run_on_caller(&self, task: Task) -> Result<(), Task> {
        let (pool, is_outsider) = (self.pool, !context::works_for(self.pool.id()));
        // A pause stops only new work. So it does not stop a thread that is already in the middle
        // of one of this pool's tasks.
        if pool.workers.limits().is_paused() && is_outsider || pool.room().is_held_by_steps() {
            return Err(task);
        }
        let mut info = task.info().clone();
        info.set_entry(None, self.shares_worker(&info));
        // Count this thread before `bypass` gives it a tenant's place. Otherwise a worker that
        // waits for that place could conclude that the pool is stuck.
        let callers = usize::from(is_outsider);
        self.state.callers.fetch_add(callers, Acquire);
        let _leave = Finally(|| {
            self.state.callers.fetch_sub(callers, Release);
            self.publish(None);
            if pool.workers.has_reached(RunState::Shutdown) {
                pool.notice_less_work();
            }
        });
        if !pool.queue.bypass(&info) {
            return Err(task);
        }
        info.drop_attachments();
        let _finished = Finally(|| pool.queue.finished(&info));
        if pool.ledger().bind(&task, Binding::Outside) {
            let _frame = context::enter_task(pool.id(), &info, task.job().map(|job| &**job));
            task.run();
        }
        Ok(())
    }

    /// Whether the queued tasks may be waiting for a submitter that is running a refused task. That
    /// task may hold a tenant's place that they need.
    pub(in crate::pool) fn backlog_waits_for_caller(&self) -> bool {
        self.state.callers.load(Acquire) > 0 && self.pool.queue.readiness() != Readiness::Ready
    }

    /// [`help`](Self::help) for a thread that is not a worker, but is running a task as a
    /// submitter.
    ///
    /// The thread leaves the awaited task to the workers, unless that task can start only on the
    /// tenant's place that this thread holds. In that case the thread runs it as it runs a refused
    /// task: without hooks or counters, and even during a pause.
    pub(in crate::pool) fn help_as_caller(&self, job: &(dyn Job + 'static)) -> Help {
        let mut task = match self.check_task(job) {
            Ok(task) if !task.is_ordered() && self.shares_worker(&task) => task,
            _ => return Help::NotNeeded,
        };
        // First ask whether the task could start without borrowing the tenant's place that this
        // thread holds. If so, leave it to a worker.
        task.set_entry(job.place(), false);
        match self.ask_queue(&task) {
            Ok(()) => {
                self.finish(task, None);
                return Help::NotNeeded;
            }
            Err(None) => task.set_entry(job.place(), true),
            Err(retry_at) => return Help::NotYet(retry_at),
        }
        if let Err(retry_at) = self.ask_queue(&task) {
            return if retry_at.is_some() { Help::NotYet(retry_at) } else { Help::NotNeeded };
        }
        let finished = job.claim_to_help(self.pool.id()).map(|(claim, binding)| {
            let options = claim.take_info();
            self.account_for_claim(job, &options, binding);
            // Taking the task may have left the pool idle, with no worker awake to notice.
            self.pool.notice_removal();
            let _frame = context::enter_task(self.pool.id(), &options, Some(job));
            let ran = claim.run_nested(|_| ());
            dispose(options);
            ran.end_series()
        });
        let help = if finished.is_some() { Help::Ran } else { Help::NotNeeded };
        self.finish(task, finished);
        help
    }
}
