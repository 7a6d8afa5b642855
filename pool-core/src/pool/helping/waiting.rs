//! A worker's untimed wait for tasks. The worker helps when it may, and sleeps in between.
//!
//! A worker that gets [`Help::NotYet`] becomes a *listener*: it is woken, and tries again, whenever
//! a task starts or ends or a worker goes idle. If every worker is idle or asleep in such a wait,
//! none of those events may ever happen. The pool is then *stuck*, and the worker that notices acts
//! according to what the queue has:
//!
//! | The queue has | The worker |
//! | --- | --- |
//! | a task that is ready | runs that task, because the awaited task may be behind it |
//! | a task that is due later | sleeps until then |
//! | no task to give, but a time at which to ask again | sleeps until then |
//! | no task to give, and the awaited task has no key or delay | runs the awaited task |
//! | no task to give, and the awaited task has a key or a delay | fails with `WouldDeadlock` |
//!
//! In the fourth case the awaited task is taken to need a tenant's place that a sleeping task
//! holds, so it borrows that place. In the last case the worker asks the queue once more before it
//! fails.

use std::convert::identity;
use std::iter;
use std::time::Instant;

use super::Helping;
use crate::parts::{BlockingQueue, Hooks, Readiness, Reject};
use crate::pool::RunState;
use crate::task::{
    Asleep, Awaited, Binding, Help, Job, SharedJob, Sleeper, Stuck, TaskInfo, WaitKind, Wanted,
    WouldDeadlock, context, without_stop_flag,
};
use crate::util::sync::atomic::Ordering::Acquire;
use crate::util::unwind::{Finally, dispose};
use crate::util::wait::Notices;
use crate::util::{stack, time};

impl<Q: BlockingQueue, R: Reject, H: Hooks> Helping<'_, Q, R, H> {
    /// Blocks the calling worker until the wait is over, and lets it help meanwhile.
    ///
    /// A submitter that is running a task, as under `CallerRuns`, waits here too. It counts as a
    /// sleeper, but only workers act when the pool is stuck.
    pub(in crate::pool) fn help_until(&self, wanted: &mut dyn Wanted) -> Result<(), WouldDeadlock> {
        let awaited = wanted.awaited();
        let is_worker = context::pool_id() == Some(self.pool.id());
        let wants_any = is_worker && matches!(awaited, Awaited::Any(_));
        let number = self.begin_wait(awaited.clone(), WaitKind::Untimed);
        let _end = Finally(|| self.end_wait(number));
        let (sleeper, mut listener) = (Sleeper::new(), self.notices().listener());
        let fall_asleep =
            |asked_at, due| self.fall_asleep(Asleep { awaited: awaited.clone(), asked_at, due });
        loop {
            stack::catch_up();
            let expiry = wanted.expire_if_late();
            if wanted.is_over(sleeper.waker()) {
                return Ok(());
            }
            let (mut help, mut asked_at) = (self.offer(wanted, wants_any, false), None);
            if let Help::NotYet(_) = help {
                // Try once more after starting to listen, so that no change in between is missed.
                asked_at = Some(self.notices().listen(&mut listener, sleeper.waker()));
                help = self.offer(wanted, wants_any, true);
            }
            if let Help::NotYet(due) = help
                && let Help::NotYet(other) = self.help_as_host()
            {
                // This pool is a guest, and `help_as_host` has tried to run a worker that is queued
                // on the host. The awaited task may be held up by that worker's task.
                help = Help::NotYet(time::earlier(due, other));
            }
            match help {
                Help::Ran => {}
                Help::Never => return Err(WouldDeadlock),
                Help::NotNeeded => {
                    let _asleep = (fall_asleep(None, None), self.fall_asleep_as_caller(&awaited));
                    // If this is the last worker to fall asleep, the pool may now be stuck. Wake
                    // the listeners, so that they check.
                    self.notify();
                    sleeper.sleep(expiry);
                }
                Help::NotYet(due) => {
                    // Declare the worker blocked before checking whether the pool is stuck, because
                    // the declaration may start another worker.
                    let (_blocked, asleep) =
                        (context::declare_blocked(), fall_asleep(asked_at, due));
                    let due = match self.find_stuck_pool() {
                        Some((_, Stuck::Until(time))) => time::earlier(due, Some(time)),
                        Some((pool, stuck)) if is_worker => {
                            drop(asleep);
                            let Some(time) = self.resolve_stuck_in(pool, stuck, wanted)? else {
                                continue;
                            };
                            Some(time)
                        }
                        _ => due,
                    };
                    sleeper.sleep(time::earlier(expiry, self.alarm(due)));
                }
            }
        }
    }

    /// Wakes the listeners. Call it after anything that may let a waiting worker run its task, or
    /// may leave the pool stuck.
    #[inline(always)]
    pub(in crate::pool) fn notify(&self) {
        self.notices().notify();
    }

    #[inline(always)]
    pub(super) fn notices(&self) -> &Notices {
        &self.pool.family.notices
    }

    /// Tries to run one of the awaited tasks on this thread. This is unrelated to the queue's
    /// `offer`.
    ///
    /// With `wants_any`, the wait ends with the first of several tasks. This thread then runs one
    /// only if no other worker can. Otherwise it might pick the slowest task, and could not return
    /// until that task had ended.
    fn offer(&self, wanted: &mut dyn Wanted, wants_any: bool, ask_again: bool) -> Help {
        if wants_any && self.has_spare_worker() && self.pool.queue.readiness() == Readiness::Ready {
            return Help::NotYet(None);
        }
        wanted.offer(ask_again, &|job| {
            if wants_any && self.is_on_its_way_to_a_worker(job) {
                Help::NotYet(None)
            } else {
                job.help()
            }
        })
    }

    /// Whether another worker could take a queued task now: one is searching, or one is idle and
    /// may be woken. A guest pool's idle workers do not count, because they have no threads.
    pub(super) fn has_spare_worker(&self) -> bool {
        let workers = &self.pool.workers;
        let has_spare = || {
            let idle = workers.idle();
            idle.searching > 0
                || idle.available > 0 && workers.has_free_place() && !self.pool.is_guest()
        };
        // Confirm a yes under the lock. Another thread that holds the lock may have updated only
        // some of the counts.
        has_spare() && {
            let _lock = workers.lock();
            has_spare()
        }
    }

    /// Whether the task is unclaimed and bound as queued although the queue is empty. It is then in
    /// transit: for example, a worker has polled it and is about to claim it.
    pub(super) fn is_on_its_way_to_a_worker(&self, job: &(dyn Job + 'static)) -> bool {
        let is_queued =
            job.binding_in(self.pool.id()) == Some(Binding::Queued) && !job.is_claimed();
        is_queued && self.pool.queue.is_empty()
    }

    /// When a listener should wake to try again: at `due`, or when the queue's next task becomes
    /// ready, whichever is earlier. `None` under a manual clock, whose time does not pass during a
    /// sleep.
    pub(super) fn alarm(&self, due: Option<Instant>) -> Option<Instant> {
        let next_in_queue = match self.pool.queue.readiness() {
            Readiness::At(time) => Some(time),
            Readiness::Ready | Readiness::Nothing => None,
        };
        time::earlier(due, next_in_queue).filter(|_| !self.pool.clock.is_manual())
    }

    /// Checks whether the pool is stuck, which means that no thread is left to run its tasks. If it
    /// is, returns what the queue has.
    pub(in crate::pool) fn stuck(&self) -> Option<Stuck> {
        let Self { pool, state } = *self;
        let waits = state.waits.lock();
        if waits.asleep.len() + pool.workers.idle().available < pool.workers.count() {
            return None;
        }
        let asleep = Vec::from_iter(waits.asleep.iter().map(|(_, sleeper)| sleeper.clone()));
        let version = waits.version;
        drop(waits);
        // Not stuck if a listener has been notified since it last tried: it is about to try again.
        let notices = self.notices().count();
        if asleep.iter().any(|sleeper| sleeper.asked_at.is_some_and(|then| then != notices)) {
            return None;
        }
        // Check that every sleeper waits for tasks that only this pool can end. If the queue has a
        // ready task, one such task for each sleeper is enough, because all that follows is that
        // the ready task is run. Otherwise a join may fail with `WouldDeadlock`, so every awaited
        // task must be such a task: any other could still end a wait.
        let was_ready = pool.queue.readiness() == Readiness::Ready;
        let is_stuck = |sleeper: &Asleep| {
            let mut jobs =
                sleeper.awaited.jobs().into_iter().map(|job| self.depends_on_this_pool(job));
            if was_ready { jobs.any(identity) } else { jobs.all(identity) }
        };
        if !asleep.iter().all(is_stuck) {
            return None;
        }

        // Check again under both locks. If a thread has fallen asleep or woken meanwhile, report
        // nothing: that thread will make this check itself, or notify the listeners.
        let (waits, lock) = (state.waits.lock(), pool.workers.lock());
        let threads = pool.workers.count() + state.callers.load(Acquire);
        let is_still = waits.version == version && asleep.len() + lock.idle() >= threads;
        // A pool that has stopped is not stuck: `shutdown_now` is handing back its tasks.
        if !is_still
            || pool.workers.limits().is_paused()
            || pool.workers.has_reached(RunState::Stop)
        {
            return None;
        }
        let mut alarms = asleep.iter().filter_map(|sleeper| sleeper.due);
        match pool.queue.readiness() {
            // Not stuck if a sleeper has a time at which it will try again, since its task may
            // start then. If the queue has a ready task, only a time that has passed already
            // counts.
            Readiness::Ready if alarms.clone().any(|due| pool.clock.has_passed(Some(due))) => None,
            Readiness::Nothing if alarms.next().is_some() => None,
            Readiness::Ready if lock.idle() > 0 && pool.workers.has_free_place() => None,
            // If the queue had a ready task a moment ago, the thread that took it will notify the
            // listeners. Under a manual clock, any thread may still come and act as a worker.
            Readiness::Nothing if was_ready || pool.clock.is_manual() => None,
            Readiness::Ready => Some(Stuck::WithReadyTask),
            Readiness::At(time) => Some(Stuck::Until(time)),
            Readiness::Nothing => Some(Stuck::WithNothing),
        }
    }

    /// Whether only this pool's workers can end the task. For a step that is in no pool yet, the
    /// answer is that of the nearest task before it that is in a pool.
    fn depends_on_this_pool(&self, job: SharedJob) -> bool {
        let first_in_a_pool =
            iter::once(job.clone()).chain(job.sources()).find(|job| job.pool().is_some());
        first_in_a_pool.is_some_and(|job| {
            let is_here =
                matches!(job.binding_in(self.pool.id()), Some(Binding::Queued | Binding::Outside));
            is_here && !job.is_settled() && !job.is_skipped()
        })
    }

    /// Acts on a stuck pool, as the table in the module's documentation says. Returns the time
    /// until which the caller should sleep, or `None` if it should check its wait again at once.
    pub(in crate::pool) fn resolve_stuck(
        &self,
        stuck: Stuck,
        wanted: &mut dyn Wanted,
    ) -> Result<Option<Instant>, WouldDeadlock> {
        if stuck == Stuck::WithReadyTask {
            return self.run_next_in_queue().map(|()| None);
        }
        let sleeper = Asleep { awaited: wanted.awaited(), asked_at: None, due: None };
        // Fail only if the pool is still stuck, with this thread counted as asleep again. A
        // submitter may have queued the task since the first check.
        let give_up = || {
            let _asleep = self.fall_asleep(sleeper.clone());
            if self.stuck() == Some(Stuck::WithNothing) { Help::Never } else { Help::NotYet(None) }
        };
        let help = wanted.offer(true, &|job| {
            let help = self.check_task(job).map(|task| {
                // For a task with a key or a delay, only the queue can say whether it may start.
                // Ask it, because `check` refuses a keyed task that waits for room without asking.
                if task.is_ordered() {
                    self.run_if_released(job, task)
                } else {
                    self.run_on_lent_place(job, task)
                }
            });
            match help {
                Ok(Help::NotYet(None)) | Err(Help::NotYet(None)) => give_up(),
                Ok(answer) | Err(answer) => answer,
            }
        });
        match help {
            Help::Never => Err(WouldDeadlock),
            Help::NotYet(time) => Ok(time),
            Help::Ran | Help::NotNeeded => Ok(None),
        }
    }

    /// Runs the task in a stuck pool, telling the queue that a waiting task lends it a tenant's
    /// place.
    ///
    /// The queue may still refuse because of another limit, such as a rate. If it gives a time at
    /// which to ask again, this returns that time. If it gives none, the task runs anyway, because
    /// nothing in a stuck pool could change the answer.
    fn run_on_lent_place(&self, job: &(dyn Job + 'static), mut task: TaskInfo) -> Help {
        task.set_entry(job.place(), true);
        let released = self.ask_queue(&task);
        if let Err(retry_at @ Some(_)) = released {
            return Help::NotYet(retry_at);
        }
        let finished = self.run_nested(job);
        let help = if finished.is_some() { Help::Ran } else { Help::NotNeeded };
        if released.is_ok() {
            self.finish(task, finished)
        } else {
            self.publish(finished)
        }
        help
    }

    /// Polls the queue and runs its next task inside this thread's wait, whoever submitted it.
    /// Fails if too little stack is left for that.
    pub(super) fn run_next_in_queue(&self) -> Result<(), WouldDeadlock> {
        let (_nested, _awake) = (stack::nest().ok_or(WouldDeadlock)?, context::declare_awake());
        let Some(mut task) = self.pool.queue.poll() else { return Ok(()) };
        self.pool.counters().add_removed(1);
        self.pool.room().slot_freed(task.info());
        let count = |has_run| {
            if has_run {
                self.count_completed();
            }
        };
        without_stop_flag(|| {
            let _hidden = context::hide_frames();
            self.pool.run_task(&mut task, count, |finished| self.publish(Some(finished)))
        });
        dispose(task);
        self.publish(None);
        Ok(())
    }
}
