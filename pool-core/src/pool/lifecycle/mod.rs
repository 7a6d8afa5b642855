//! Changing a pool while it runs (promise 9), and ending it (promise 8).

mod add_worker;
mod blocking;
mod futures;
mod launch;
mod tuning;

use std::time::Instant;

use super::Shared;
use super::state::{Class, Hold, MainLock, RunState};
use crate::context;
use crate::parts::{BlockingQueue, Hooks, Reject};
use crate::task::{Binding, JoinError, Task};
use crate::util::sync::atomic::Ordering::Acquire;
use crate::util::time;
use crate::util::unwind::{Finally, contain};

impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    pub(crate) fn shutdown(&self) {
        self.wind_down(RunState::Shutdown, || {
            for task in self.queue.tell(Q::shut_down) {
                self.skip(task, JoinError::Cancelled);
            }
        });
    }

    pub(crate) fn shutdown_now(&self) -> Vec<Task> {
        self.wind_down(RunState::Stop, || {
            let mut backlog = self.queue.tell(Q::drain);
            self.sleeping_tasks.wake_all();
            for task in backlog.extract_if(.., |task| !self.lend_out(task, Binding::HandedBack)) {
                self.skip(task, JoinError::Cancelled);
            }
            backlog.iter().for_each(Task::skip_if_scoped);
            backlog.iter().filter_map(Task::job).for_each(|job| job.announce_hand_back());
            backlog
        })
    }

    /// Stops admission, lets `sweep` at the queue, and sets the workers on their way out.
    fn wind_down<T>(&self, state: RunState, sweep: impl FnOnce() -> T) -> T {
        let mut lock = self.workers.lock();
        let before = lock.advance(state);
        let mut hold = Some(lock.termination().hold());
        drop(lock);
        let _release = Finally(|| hold.take().into_iter().for_each(|hold| self.release(hold)));

        self.gate.close();
        context::as_callback(self.id(), || {
            self.room.close(self);
            let swept = sweep();
            self.workers.lock().termination().seal();
            self.notice_shorter_queue();
            if before == RunState::Running {
                contain(|| self.hooks.shutdown());
            }
            swept
        })
    }

    /// Tells all who wait for it that tasks have left the queue other than to run.
    pub(super) fn notice_removal(&self, class: impl FnOnce() -> Class) {
        self.room.appeared(self, class);
        self.tell_workers_of_removal();
    }

    pub(super) fn tell_workers_of_removal(&self) {
        if self.queue.is_empty() {
            self.notice_shorter_queue();
        } else {
            // A key may be free now, or a worker may have missed a task that was being moved.
            self.signal_backlog();
        }
    }

    pub(super) fn notice_shorter_queue(&self) {
        let mut lock = self.workers.lock();
        if self.queue.is_empty() {
            lock.depose_leader();
        }
        self.check_quiescence(&mut lock);
        drop(lock);
        self.try_terminate();
    }

    /// If there is nothing to do, tells those who wait for that and, after shutdown, the workers.
    pub(super) fn check_quiescence(&self, lock: &mut MainLock<'_>) {
        if self.is_out_of_work(lock) {
            while lock.retire_oldest() {}
        }
        if lock.is_observed() && self.is_idle(lock) {
            lock.notify_idle();
        }
    }

    fn is_out_of_work(&self, lock: &mut MainLock<'_>) -> bool {
        let stopped = self.workers.has_reached(RunState::Stop);
        lock.termination().is_sealed() && (stopped || self.queue.is_empty())
    }

    fn is_idle(&self, lock: &MainLock<'_>) -> bool {
        // A step is queued before it stops being expected, so those two are read the other way round.
        lock.idle() == self.workers.count()
            && !self.expects_more()
            && self.queue.is_empty()
            && !self.clock.is_busy()
    }

    fn expects_more(&self) -> bool {
        self.expected.load(Acquire) > 0 && !self.workers.has_reached(RunState::Shutdown)
    }

    fn release(&self, hold: Hold) {
        self.workers.lock().termination().release(hold);
        self.try_terminate();
    }

    /// Terminates the pool if nothing is left to wait for.
    fn try_terminate(&self) {
        let mut lock = self.workers.lock();
        let busy = !lock.termination().is_due() || self.workers.count() > 0;
        if busy || self.workers.has_reached(RunState::Tidying) {
            return;
        }
        if !self.is_out_of_work(&mut lock) && lock.termination().take_last_resort() {
            // A failure comes back here.
            return drop(self.add_worker_retrying(lock, 0));
        }
        lock.advance(RunState::Tidying);
        drop(lock);

        context::as_callback(self.id(), || {
            self.clock.stop().into_iter().for_each(|thread| self.reaper.add(thread));
            for task in self.queue.tell(Q::drain) {
                self.skip(task, JoinError::Discarded);
            }
            contain(|| self.hooks.terminated());
        });
        let mut lock = self.workers.lock();
        lock.advance(RunState::Terminated);
        lock.notify_observers();
    }

    pub(crate) fn wait_idle(&self, deadline: Option<Instant>) -> bool {
        let mut lock = self.workers.lock();
        let moments = lock.idle_moments();
        while !self.is_idle(&lock) && lock.idle_moments() == moments {
            if time::has_passed(deadline) || context::is_inside(self.id()) {
                return false;
            }
            lock = lock.wait(deadline);
        }
        true
    }

    pub(crate) fn await_termination(&self, deadline: Option<Instant>) -> bool {
        debug_assert!(!context::is_inside(self.id()));
        let mut lock = self.workers.lock();
        while !self.workers.has_reached(RunState::Terminated) {
            if time::has_passed(deadline) {
                return false;
            }
            lock = lock.wait(deadline);
        }
        drop(lock);
        self.reaper.join_all(deadline)
    }
}
