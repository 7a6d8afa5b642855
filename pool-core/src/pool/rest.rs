//! An idle worker: how it sleeps, and when it leaves (promises 2, 4 and 9).

use std::mem;
use std::time::Instant;

use super::crew::Roster;
use super::seat::Call;
use super::worker::Worker;
use crate::sync::fence;
use crate::unwind::dispose;
use crate::{BlockingQueue, Hooks, Readiness, Reject, Task, time};

/// How long a sleeper may sleep.
#[derive(Clone, Copy)]
enum Alarm {
    Never,
    KeepAlive(Instant),
    /// It is the timekeeper.
    TaskDue(Instant),
}

impl<Q: BlockingQueue, R: Reject, H: Hooks> Worker<'_, Q, R, H> {
    /// Sleeps until there is a call for this worker. The result of a `finished` task is published
    /// once the worker can be claimed, and before anyone can find the pool idle.
    pub(super) fn rest(&mut self, finished: Option<Task>) -> Call {
        let began = time::now();
        let idle_since = *self.idle_since.get_or_insert(began);

        let mut roster = self.pool.crew.lock();
        if let Some(first_task) = self.seat.take_call() {
            return first_task;
        }
        roster.add_sleeper(&self.seat, mem::take(&mut self.searching));
        fence();
        let alarm = self.review(&mut roster, idle_since);
        let watched = finished.as_ref().and_then(Task::job).filter(|job| job.header().publish());
        drop(roster);

        if let Some(job) = watched {
            job.header().wake();
        }
        dispose(finished);
        self.pool.room.wake_one();

        let call = self.sleep(alarm, began, idle_since);
        self.searching = matches!(call, Call::Search);
        call
    }

    fn sleep(&mut self, mut alarm: Alarm, began: Instant, idle_since: Instant) -> Call {
        let (parker, mut wake_up) = (&self.seat.parker, None);
        let mut spins = self.pool.hands_off && self.spinner.pays();
        while !self.seat.has_call() {
            if mem::take(&mut spins) {
                self.spinner.spin_until(|| parker.has_token());
            }
            wake_up = parker.park(match alarm {
                Alarm::Never => None,
                Alarm::KeepAlive(time) | Alarm::TaskDue(time) => Some(time),
            });
            if !self.seat.has_call() {
                let mut roster = self.pool.crew.lock();
                if !self.seat.has_call() {
                    alarm = self.review(&mut roster, idle_since);
                }
            }
        }
        self.spinner.learn(time::now() - began, wake_up);
        let call = self.seat.take_call().expect("it is still there");
        if let (Alarm::TaskDue(_), Call::Run(_)) = (alarm, &call) {
            // Someone else must keep the time now.
            self.pool.announce_backlog();
        }
        call
    }

    /// Decides, as a listed sleeper, whether to go on sleeping. If not, gives itself a call.
    fn review(&self, roster: &mut Roster<'_>, idle_since: Instant) -> Alarm {
        let verdict = self.decide(roster, idle_since);
        let alarm = verdict.unwrap_or_else(|call| {
            roster.call(&self.seat, call);
            Alarm::Never
        });
        self.pool.take_stock(roster);
        alarm
    }

    fn decide(&self, roster: &mut Roster<'_>, idle_since: Instant) -> Result<Alarm, Call> {
        let crew = &self.pool.crew;
        if crew.is_stopped_or_oversized() {
            return Err(Call::Leave);
        }
        match self.pool.queue.readiness() {
            Readiness::Ready => return Err(Call::Search),
            Readiness::At(due) if roster.keep_time(&self.seat, due) => {
                return Ok(Alarm::TaskDue(due));
            }
            _ => roster.release_timekeeper(&self.seat),
        }
        let retirement = self.pool.retirement();
        if !retirement.core_timeout && crew.workers() <= crew.sizes().core {
            return Ok(Alarm::Never);
        }
        let retires = time::after(idle_since, retirement.keep_alive);
        if time::has_passed(Some(retires)) {
            return Err(Call::Leave);
        }
        Ok(Alarm::KeepAlive(retires))
    }
}
