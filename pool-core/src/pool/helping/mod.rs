//! Decides when a thread may itself run a task that it waits for or tried to submit (promise 13).
//!
//! A worker that sleeps until a task of its own pool ends can deadlock, because it may be the only
//! thread that could run that task. So the worker *helps*: it runs the task inside its wait.
//! [`Helping::help`] decides whether that is allowed. It checks the pool's rules, then asks the
//! queue through `bypass`, and calls the queue's `finished` afterwards. So a queue's limits apply
//! to a task that is run this way too.
//!
//! A queue may limit how many tasks of a tenant run at once (`max_running`). Each running task
//! holds one of the *tenant's places*. A task that waits can *lend* its tenant's place to the task
//! that it waits for. `Job::place` is unrelated: it is the task's position in the queue.
//!
//! | Module | Question |
//! | --- | --- |
//! | this one | May this worker run this task now? |
//! | [`order`] | In a pool of one worker, which tasks must it run first? |
//! | [`waiting`] | What does the worker do if it may not run the task yet? |
//! | [`waits`] | Who is waiting for which tasks? |
//! | [`caller`] | May a submitter run a task that the pool has refused? |
//! | [`guests`] | What changes when pools share threads? |

mod caller;
mod guests;
mod order;
mod waiting;
mod waits;

use std::sync::atomic::AtomicUsize;
use std::time::Instant;

use super::{RunState, Shared};
use crate::parts::{BlockingQueue, Hooks, Reject};
use crate::task::{Binding, Finished, Help, Job, TaskInfo, Time, context};
use crate::util::sync::{Mutex, fence, fence_after_update};
use crate::util::time_source::with_retry_time;
use waits::Waits;

#[derive(Default)]
pub(super) struct HelpingState {
    waits: Mutex<Waits>,
    /// How many threads other than the pool's workers are running its tasks.
    callers: AtomicUsize,
}

pub(super) struct Helping<'a, Q, R, H> {
    pool: &'a Shared<Q, R, H>,
    state: &'a HelpingState,
}

impl<Q, R, H> Shared<Q, R, H> {
    #[inline(always)]
    pub(super) fn helping(&self) -> Helping<'_, Q, R, H> {
        Helping { pool: self, state: &self.helping }
    }
}

impl<Q: BlockingQueue, R: Reject, H: Hooks> Helping<'_, Q, R, H> {
    /// Runs a task that the calling worker waits for, if that is allowed now.
    #[inline]
    pub(super) fn help(&self, job: &(dyn Job + 'static)) -> Help {
        // Fast path: the task has no options and none of the pool's own rules applies, so only the
        // queue is asked. `ask_and_run` is inlined here, so that the compiler can remove the code
        // that handles options.
        match job.info_if_plain(self.pool.id()) {
            Some(task) if self.may_help() && !self.is_paused() && !self.keeps_order() => {
                self.ask_and_run(job, task)
            }
            _ => self.check_and_help(job),
        }
    }

    /// The slow path of `help`: applies the pool's rules, and then the queue's.
    #[inline(never)]
    fn check_and_help(&self, job: &(dyn Job + 'static)) -> Help {
        let task = match self.check(job) {
            Ok(task) => task,
            Err(answer) => return answer,
        };
        if self.keeps_order()
            && let Err(answer) = self.run_earlier_tasks(job, &task)
        {
            return answer;
        }
        self.run_if_released(job, task)
    }

    #[inline(always)]
    fn may_help(&self) -> bool {
        self.pool.inline_joins && !self.pool.workers.has_reached(RunState::Stop)
    }

    #[inline(always)]
    fn is_paused(&self) -> bool {
        self.pool.workers.limits().is_paused()
    }

    /// Checks the pool's own rules. Returns a copy of the task's options if the task may start, and
    /// otherwise the answer for the waiting thread.
    fn check(&self, job: &(dyn Job + 'static)) -> Result<TaskInfo, Help> {
        let task = self.check_task(job)?;
        // A keyed task that still waits for room must not start. Earlier tasks with its key may be
        // waiting for room too, and the queue cannot keep the order of tasks that it has not seen.
        let is_in_line =
            task.key().is_some() && job.binding_in(self.pool.id()) == Some(Binding::Outside);
        if is_in_line || self.is_paused() { Err(Help::NotYet(None)) } else { Ok(task) }
    }

    /// [`check`](Self::check) without two of its rules: this lets a task start during a pause, and
    /// lets a keyed task start while it waits for room. For threads that could otherwise wait for
    /// ever.
    fn check_task(&self, job: &(dyn Job + 'static)) -> Result<TaskInfo, Help> {
        let (pool, id) = (self.pool, self.pool.id());
        job.expire_if_late();
        if job.is_claimed() {
            let is_on_this_thread = context::is_running(|frame| frame.job == job.address());
            return Err(if is_on_this_thread { Help::Never } else { Help::NotNeeded });
        } else if matches!(job.binding_in(id), None | Some(Binding::HandedBack)) {
            return Err(Help::NotNeeded);
        }
        let task = job.info();
        let key = task.key();
        if key.is_some() && context::is_running(|frame| frame.pool == id && frame.key == key) {
            Err(Help::Never)
        } else if !self.may_help() {
            Err(if self.may_have_late_worker(job) { Help::NotYet(None) } else { Help::NotNeeded })
        } else if task.repeats() {
            Err(Help::NotYet(None))
        } else if task.due().is_some() && !pool.clock.has_passed(task.due()) {
            Err(Help::NotYet(task.due()))
        } else {
            Ok(task)
        }
    }

    /// Asks the queue whether the task may start, and runs it if so.
    #[inline(never)]
    fn run_if_released(&self, job: &(dyn Job + 'static), task: TaskInfo) -> Help {
        self.ask_and_run(job, task)
    }

    /// The body of [`run_if_released`](Self::run_if_released).
    #[inline(always)]
    fn ask_and_run(&self, job: &(dyn Job + 'static), mut task: TaskInfo) -> Help {
        let has_options = task.has_options();
        if has_options && task.due().is_some() {
            // The task is due. Clear the due time in this copy, so that the queue does not refuse
            // the task because of its delay.
            task.options_mut().set_time(Time::Due, None);
        }
        let place = job.place();
        task.set_entry(place, self.shares_worker(&task));
        if let Err(retry_at) = self.ask_queue(&task) {
            return Help::NotYet(retry_at);
        }
        // The queue identifies the entry by `place`, its position in the queue. If a keyed task's
        // entry has moved since `place` was read, the queue's answer was about another task, so
        // this one must not run.
        let is_same_entry = !has_options || task.key().is_none() || job.place() == place;
        let finished = if is_same_entry { self.run_nested(job) } else { None };
        let help = if finished.is_some() { Help::Ran } else { Help::NotYet(None) };
        self.finish(task, finished);
        if job.is_claimed() && help != Help::Ran { Help::NotNeeded } else { help }
    }

    /// Asks the queue, through `bypass`, whether the task may start outside the queue's order. A
    /// refusal may come with a time at which to ask again.
    #[inline(always)]
    fn ask_queue(&self, task: &TaskInfo) -> Result<(), Option<Instant>> {
        with_retry_time(|| self.pool.queue.bypass(task).then_some(()).ok_or(()))
            .map_err(|((), retry_at)| retry_at)
    }

    /// Whether this thread is already running a task of this pool with the same tenant as `task`.
    /// If so, that task can lend its tenant's place to `task`. Without lending, a parent that joins
    /// its child would hang under `max_running(1)`.
    #[inline(always)]
    fn shares_worker(&self, task: &TaskInfo) -> bool {
        let (pool, tenant) = (self.pool.id(), task.has_options().then(|| task.tenant()).flatten());
        context::is_running(|frame| frame.pool == pool && frame.tenant == tenant)
    }

    /// Runs the task inside the calling worker's wait, unless another thread claims it first.
    #[inline(always)]
    fn run_nested<'j>(&self, job: &'j (dyn Job + 'static)) -> Option<Finished<'j>> {
        let _awake = context::declare_awake();
        let (claim, binding) = job.claim_to_help(self.pool.id())?;
        let mut task = claim.take_info();
        self.account_for_claim(job, &task, binding);
        let frame = context::enter_task(self.pool.id(), &task, Some(job));
        self.pool.before_execute(&task);
        let ran = claim.run_nested(|outcome| self.pool.after_execute(&task, outcome));
        drop(frame);
        self.count_completed();
        // Drop the options without moving `task`, because the move is a measurable part of a join.
        task.drop_options();
        Some(ran.end_series())
    }

    /// For a task that this thread has just claimed: removes its expiry from the clock, and removes
    /// its queue entry or counts that as dead.
    #[inline(always)]
    fn account_for_claim(&self, job: &(dyn Job + 'static), task: &TaskInfo, binding: Binding) {
        self.pool.ledger().forget_expiry(job, task);
        if binding == Binding::Queued {
            self.pool.ledger().entry_joined(job, task);
        }
    }

    #[inline(always)]
    fn count_completed(&self) {
        self.pool.counters().worker(context::worker_index().unwrap_or(0)).count_completed_nested();
    }

    /// Calls the queue's `finished` to release what `bypass` granted, and then publishes the
    /// result. `finished` is `None` if the task did not run after all.
    #[inline(always)]
    fn finish(&self, mut task: TaskInfo, finished: Option<Finished<'_>>) {
        if finished.is_none() {
            task.set_unstarted();
        }
        self.pool.tell_finished(&mut task);
        self.publish(finished);
    }

    /// Publishes the result, if there is one, and signals a worker if the queue has more to run.
    ///
    /// The signal is needed because the end of a task can make another task ready, and this thread
    /// goes back to its wait instead of polling the queue. The task's wakers are called last,
    /// because they may block.
    #[inline(always)]
    fn publish(&self, finished: Option<Finished<'_>>) {
        let waiting = finished.map(Finished::publish);
        // `signal_backlog_unfenced` needs a fence first. If `waiting` is `Some`, publishing has
        // just done an atomic read-modify-write, so the cheaper fence is enough.
        if waiting.is_some() {
            fence_after_update()
        } else {
            fence()
        }
        self.pool.signal_backlog_unfenced();
        self.notify();
        drop(waiting);
    }
}
