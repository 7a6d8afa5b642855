//! Idleness, shutdown and termination (promise 8).

use std::mem;
use std::time::Instant;

use super::crew::Roster;
use super::departure::join_all;
use super::launch::RETRIES;
use super::{RunState, Shared};
use crate::unwind::{Finally, contain, dispose};
use crate::{BlockingQueue, Hooks, JoinError, Reject, Task, current, time};

impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    pub(crate) fn shutdown(&self) {
        self.wind_down(RunState::Shutdown, || {
            for task in self.queue.shut_down() {
                self.skip_task(task, JoinError::Cancelled);
            }
        });
    }

    pub(crate) fn shutdown_now(&self) -> Vec<Task> {
        self.wind_down(RunState::Stop, || {
            let mut backlog = self.queue.drain();
            self.sleeping_tasks.wake_all();
            backlog.extract_if(.., |task| !task.unbind()).for_each(dispose);
            backlog.iter().for_each(Task::revoke_if_scoped);
            backlog
        })
    }

    /// Stops admission, lets `sweep` at the queue, and sets the workers on their way out.
    fn wind_down<T>(&self, state: RunState, sweep: impl FnOnce() -> T) -> T {
        let mut roster = self.crew.lock();
        let before = roster.advance(state);
        roster.progress().holds += 1;
        drop(roster);
        let _release = Finally(|| {
            self.crew.lock().progress().holds -= 1;
            self.try_terminate();
        });

        self.gate.close();
        current::as_callback(self.id, || {
            self.room.wake_all();
            let swept = sweep();
            self.crew.lock().progress().sealed = true;
            self.after_removal();
            if before == RunState::Running {
                contain(|| self.hooks.shutdown());
            }
            swept
        })
    }

    /// Call after taking tasks out of the queue other than to run them.
    pub(super) fn after_removal(&self) {
        let mut roster = self.crew.lock();
        if self.queue.is_empty() {
            roster.relieve_timekeeper();
        }
        self.take_stock(&mut roster);
        drop(roster);
        self.try_terminate();
    }

    /// Call when a worker has gone to sleep or left, or the queue has lost tasks.
    pub(super) fn take_stock(&self, roster: &mut Roster<'_>) {
        if self.is_out_of_work(roster) {
            while roster.dismiss_oldest() {}
        }
        if roster.is_observed() && self.is_idle(roster) {
            roster.progress().idle_moments += 1;
            roster.tell_observers();
        }
    }

    fn is_out_of_work(&self, roster: &mut Roster<'_>) -> bool {
        let stopped = self.crew.status().has_reached(RunState::Stop);
        roster.progress().sealed && (stopped || self.queue.is_empty())
    }

    fn is_idle(&self, roster: &Roster<'_>) -> bool {
        roster.sleepers() == self.crew.workers() && self.queue.is_empty()
    }

    /// Terminates the pool if nothing is left to wait for. Whoever removes a hold calls this.
    pub(super) fn try_terminate(&self) {
        let mut roster = self.crew.lock();
        let status = self.crew.status();
        let progress = roster.progress();
        let busy = !progress.sealed || progress.holds > 0 || status.workers() > 0;
        if busy || status.has_reached(RunState::Tidying) {
            return;
        }
        if !self.is_out_of_work(&mut roster) && roster.progress().last_resorts < RETRIES {
            roster.progress().last_resorts += 1;
            let seat = roster.add_seat(None);
            drop(roster);
            // A failure comes back here.
            let _ = self.launch_or_recover(seat, 0);
            return;
        }
        let _ = roster.advance(RunState::Tidying);
        drop(roster);

        current::as_callback(self.id, || {
            for task in self.queue.drain() {
                self.skip_task(task, JoinError::Discarded);
            }
            contain(|| self.hooks.terminated());
        });
        let mut roster = self.crew.lock();
        let _ = roster.advance(RunState::Terminated);
        roster.tell_observers();
    }

    pub(crate) fn wait_idle(&self, deadline: Option<Instant>) -> bool {
        let mut roster = self.crew.lock();
        let moments = roster.progress().idle_moments;
        while !self.is_idle(&roster) && roster.progress().idle_moments == moments {
            if time::has_passed(deadline) || current::is_inside(self.id) {
                return false;
            }
            roster = roster.wait(deadline);
        }
        true
    }

    /// Must not be called from inside the pool.
    pub(crate) fn await_termination(&self, deadline: Option<Instant>) -> bool {
        let mut roster = self.crew.lock();
        while !self.crew.status().has_reached(RunState::Terminated) {
            if time::has_passed(deadline) {
                return false;
            }
            roster = roster.wait(deadline);
        }
        // What is left is only threads on their way out, so the deadline no longer applies.
        while roster.progress().joining {
            roster = roster.wait(None);
        }
        roster.progress().joining = true;
        let threads = mem::take(&mut roster.progress().unjoined);
        drop(roster);
        join_all(threads);

        let mut roster = self.crew.lock();
        roster.progress().joining = false;
        roster.tell_observers();
        true
    }
}
