//! Ending a pool, and waiting for it to be idle or to have ended (promise 8).
//!
//! | Call | State | Still admits | The backlog |
//! | --- | --- | --- | --- |
//! | `close` | `Shutdown` | accepted steps; tasks from its workers or its [`Group`]'s | runs |
//! | `shutdown` | `Shutdown` | accepted steps | runs |
//! | `shutdown_now` | `Stop` | nothing | is handed back |

use std::time::Instant;

use super::state::{Group, Hold, MainLock, Observer, Pass, RunState};
use crate::parts::{BlockingQueue, Hooks, Reject};
use crate::pool::Shared;
use crate::pool::clock::Alarm;
use crate::pool::ledger::Pending;
use crate::task::{Binding, JoinError, Task, context};
use crate::util::sync::fence;
use crate::util::unwind::{Finally, contain, dispose};
use crate::util::wait::Role;

/// Ending.
impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    pub(crate) fn close(&self) {
        self.workers.lock().termination().admit_workers_of(self.id());
        self.finish_backlog();
    }

    pub(crate) fn shutdown(&self) {
        self.workers.lock().termination().admit_no_workers();
        self.finish_backlog();
    }

    fn finish_backlog(&self) {
        self.wind_down(RunState::Shutdown, Pass::Regular, || {
            for timer in self.ledger().take_from_queue(Q::shut_down) {
                self.ledger().skip(timer, JoinError::Cancelled);
            }
        });
    }

    pub(crate) fn shutdown_now(&self) -> Vec<Task> {
        self.wind_down(RunState::Stop, Pass::Late, || {
            let queued = self.ledger().take_from_queue(Q::drain);
            let mut backlog = self.withdraw_workers();
            backlog.extend(queued);
            self.family.guests.wake_all();
            self.stop_listeners.wake_all();
            self.retry_listeners.wake_all();
            for task in &mut backlog {
                // Marks the task as handed back. One that is spent (cancelled, expired or run by a
                // joiner) is only accounted for here, and is dropped below.
                self.ledger().bind_removed(task, Binding::HandedBack);
            }
            self.helping().cancel_handed_back();
            backlog.extract_if(.., |task| task.is_spent()).for_each(dispose);
            backlog.iter().for_each(Task::skip_if_scoped);
            backlog
        })
    }

    /// The common part of every shutdown. Moves to `state`, closes the gate to `pass`, calls
    /// `sweep` to remove tasks, and then lets the workers exit when they have nothing to do.
    fn wind_down<T>(&self, state: RunState, pass: Pass, sweep: impl FnOnce() -> T) -> T {
        let mut lock = self.workers.lock();
        let before = lock.advance(state);
        let was_paused = lock.end_pauses();
        let mut hold = Some(lock.termination().hold());
        drop(lock);
        let _release = Finally(|| hold.take().into_iter().for_each(|hold| self.release(hold)));

        self.gate.close(pass);
        // Pairs with the fence in `accept_step`. Either a thread that is chaining a step sees the
        // new run state, or this thread sees the pending step and the pool waits for it.
        fence();
        context::as_callback(self.id(), || {
            self.room().state_changed();
            let swept = sweep();
            self.workers.lock().termination().seal();
            self.notice_less_work();
            if was_paused {
                self.notice_more_places();
            }
            if before == RunState::Running {
                contain(|| self.hooks.shutdown());
            }
            swept
        })
    }

    /// Adds this pool to a group of pools that close together. Until `leave_group`, a closing pool
    /// admits tasks from the group's workers, and does not terminate.
    pub(crate) fn join_group(&self, group: &Group) {
        self.workers.lock().termination().join_group(group);
    }

    pub(crate) fn leave_group(&self, group: &Group) {
        self.workers.lock().termination().leave_group(group);
        self.notice_less_work();
    }

    pub(super) fn release(&self, hold: Hold) {
        self.workers.lock().termination().release(hold);
        self.try_terminate();
    }

    /// Terminates the pool if nothing is left to wait for.
    pub(super) fn try_terminate(&self) {
        let mut lock = self.workers.lock();
        let is_busy = !lock.termination().is_due() || self.workers.count() > 0;
        if is_busy || self.workers.has_reached(RunState::Tidying) {
            return;
        }
        if !self.is_out_of_work(&mut lock) {
            if self.queue.is_empty() {
                // The pool is waiting for a pending step or for its group. The thread that ends
                // that wait calls `try_terminate` again.
                return;
            } else if self.clock.alarm(Alarm::Backlog).is_some()
                || self.helping().backlog_waits_for_caller()
            {
                // Another thread will try to start a worker, and then call `try_terminate` again:
                // either the clock, or a submitter that is running a refused task, once that task
                // has ended.
                return lock.termination().reset_last_resorts();
            } else if lock.termination().take_last_resort() {
                // Tasks are queued and no worker is left, so start one. If that fails,
                // `add_worker_failed` calls `try_terminate` again. When the tries are used up, the
                // tasks are discarded below.
                return drop(self.add_worker_retrying(lock, 0));
            }
        }
        lock.advance(RunState::Tidying);
        drop(lock);

        self.gate.close(Pass::Late);
        context::as_callback(self.id(), || {
            self.clock.stop();
            self.family.guests.wake_all();
            self.leave_host();
            self.room().state_changed();
            for task in self.ledger().take_from_queue(Q::drain) {
                self.ledger().skip(task, JoinError::Discarded);
            }
            contain(|| self.hooks.terminated());
            self.background.stop_all();
        });
        let mut lock = self.workers.lock();
        lock.advance(RunState::Terminated);
        lock.notify_observers();
    }
}

/// Noticing that there is nothing to do.
impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    /// Wakes whoever is affected when tasks leave the queue without being polled by a worker, for
    /// example by cancellation, eviction or a purge.
    pub(in crate::pool) fn notice_removal(&self) {
        if self.queue.is_empty() {
            self.notice_less_work();
        } else {
            // The removal may have made the next task with the same key ready. Or a worker may have
            // gone idle because it could not see a task that a purge was moving.
            self.signal_backlog();
        }
        self.helping().notify();
    }

    /// Checks whether the pool has become idle, or can terminate.
    pub(in crate::pool) fn notice_less_work(&self) {
        let mut lock = self.workers.lock();
        if self.queue.is_empty() {
            lock.depose_leader();
            // A guest has no idle worker to wait for a delayed task, so it sets a clock alarm
            // instead. The queue is empty now, so make that alarm due at once. This clears the
            // alarm, and the clock's thread can exit.
            if self.is_guest() && self.clock.alarm(Alarm::Backlog).is_some() {
                self.clock.set_alarm(Alarm::Backlog, self.clock.now());
            }
        }
        self.check_quiescence(&mut lock);
        drop(lock);
        self.try_terminate();
    }

    /// Retires the idle workers if the pool is shut down and out of work. Wakes those who wait for
    /// the pool to be idle, if it is.
    pub(super) fn check_quiescence(&self, lock: &mut MainLock<'_>) {
        if self.is_out_of_work(lock) {
            while lock.retire_oldest() {}
        }
        if lock.is_observed() && self.is_idle(lock) {
            lock.notify_idle();
        }
    }

    /// Whether the pool is ending, and no task is queued or can still come.
    fn is_out_of_work(&self, lock: &mut MainLock<'_>) -> bool {
        let has_busy_worker = lock.idle() < self.workers.count();
        lock.termination().is_sealed()
            && (self.workers.has_reached(RunState::Stop)
                || !lock.termination().expects_tasks(has_busy_worker)
                    && !self.ledger().has_pending(Pending::Step)
                    && self.queue.is_empty())
    }

    fn is_idle(&self, lock: &MainLock<'_>) -> bool {
        let has_pending =
            || [Pending::Step, Pending::Callback].map(|work| self.ledger().has_pending(work));
        // Pending work is read both before and after the queue, so that a task moving between the
        // two is seen in one of them. A step is queued before it stops being pending, and an
        // expiring task becomes pending before it leaves the queue.
        let is_clear = || self.workers.has_reached(RunState::Stop) || has_pending() == [false; 2];
        lock.idle() == self.workers.count() && is_clear() && self.queue.is_empty() && is_clear()
    }
}

/// Waiting.
impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    pub(crate) fn wait_idle(&self, deadline: Option<Instant>) -> bool {
        if context::is_inside(self.id()) {
            return self.is_idle(&self.workers.lock());
        }
        self.background.retry();
        let observer = self.workers.observe();
        self.block_until(&observer, deadline, &|| observer.has_seen_idle(|lock| self.is_idle(lock)))
    }

    pub(crate) async fn idle(&self) {
        let observer = self.workers.observe();
        observer.list().until(|| observer.has_seen_idle(|lock| self.is_idle(lock))).await;
    }

    pub(crate) fn await_termination(&self, deadline: Option<Instant>) -> bool {
        debug_assert!(!context::is_inside(self.id()));
        self.background.retry();
        let mut is_over = || self.state() == RunState::Terminated;
        // Spin or yield for a moment before sleeping. Idle workers exit within microseconds, so
        // this often saves a sleep and a wake-up.
        if deadline.is_none()
            && let Some(linger) = self.waiting().linger(Role::Joiner)
        {
            linger.until(&mut is_over, &|| self.ledger().progress());
        }
        let observer = self.workers.observe();
        self.block_until(&observer, deadline, &is_over) && self.background.join_all(deadline)
    }

    fn block_until(
        &self,
        observer: &Observer<'_>,
        deadline: Option<Instant>,
        condition: &dyn Fn() -> bool,
    ) -> bool {
        let mut listener = observer.list().listener();
        self.helping().block_until(deadline, &mut |waker| listener.check(waker, condition))
    }

    pub(crate) async fn terminated(&self) {
        let observer = self.workers.observe();
        observer.list().until(|| self.state() == RunState::Terminated).await;
        self.background.all_joined().await;
    }
}
