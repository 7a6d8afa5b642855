//! An idle worker: how it sleeps, and when it leaves (promises 2, 4 and 9).

use std::time::{Duration, Instant};

use super::state::{MainLock, Next};
use super::worker::Worker;
use crate::parts::{BlockingQueue, Hooks, Readiness, Reject};
use crate::pool::clock;
use crate::task::{Class, Finished, context, park};
use crate::util::sync::fence;
use crate::util::time;

/// When an idle worker must wake up by itself.
#[derive(Clone, Copy)]
pub(super) enum WakeAt {
    /// The worker sleeps until another thread wakes it.
    Never,
    /// The worker's keep-alive ends at this time, and it may then retire.
    KeepAlive(Instant),
    /// The queue's next delayed task is due at this time. Only one idle worker, the *leader*, wakes
    /// for that.
    TaskDue(Instant),
}

impl<Q: BlockingQueue, R: Reject, H: Hooks> Worker<'_, Q, R, H> {
    /// Lists this worker as idle, and then checks the queue once more. A new worker that already
    /// has a `Next`, such as its first task, is not listed.
    ///
    /// `finished` is the result of the worker's latest task, if that is not published yet. It is
    /// published under the main lock. So its joiner finds this worker available, and nobody finds
    /// the pool idle before the result is visible.
    pub(super) fn become_idle(&mut self, finished: Option<Finished<'_>>) {
        self.pool.ledger().purge_if_only_dead_are_held_back();
        context::set_awake(false);
        self.sleep = Some(WakeAt::Never);

        let mut lock = self.pool.workers.lock();
        if self.handle.has_next() {
            debug_assert!(finished.is_none(), "only a starting worker is told what to do unlisted");
            return;
        }
        lock.add_idle(&self.handle, self.searcher.take());
        fence();
        let alarm = self.decide_and_check_idle(&mut lock);
        let waiting = finished.and_then(Finished::publish);
        drop((lock, waiting));

        self.pool.ledger().backlog_ended();
        self.sleep = Some(alarm);
        self.pool.room().appeared(Class::UNKNOWN);
        self.pool.helping().notify();
    }

    /// Sleeps until this worker has a `Next`, and returns that. It must follow `become_idle`.
    pub(super) fn await_work(&mut self) -> Next {
        let mut alarm = self.sleep.take().expect("the worker is idle");
        if self.pool.uses_handoff()
            && !self.handle.has_next()
            && let Some(linger) = self.linger(0)
        {
            linger
                .until(&mut || self.handle.parker().has_token(), &|| self.pool.ledger().progress());
        }
        while !self.handle.has_next() {
            park(
                self.handle.parker(),
                match alarm {
                    WakeAt::Never => None,
                    WakeAt::KeepAlive(time) | WakeAt::TaskDue(time) => Some(time),
                },
            );
            if !self.handle.has_next() {
                let mut lock = self.pool.workers.lock();
                if !self.handle.has_next() {
                    alarm = self.decide_and_check_idle(&mut lock);
                }
            }
        }
        let next = self.handle.take_next().expect("it is still there");
        context::set_awake(self.pool.compensates() && !matches!(next, Next::Exit));
        if let (WakeAt::TaskDue(_), Next::Run(_)) = (alarm, &next) {
            // The leader has been handed a task, so another worker must wait for the delayed task.
            self.pool.signal_backlog();
        }
        next
    }

    /// Calls `decide`, and then checks whether the whole pool has run out of work.
    fn decide_and_check_idle(&mut self, lock: &mut MainLock<'_>) -> WakeAt {
        let alarm = self.decide(lock);
        self.pool.check_quiescence(lock);
        alarm
    }

    /// Decides whether this idle worker searches, retires, or goes on sleeping. In the first two
    /// cases this sets the worker's `Next`. In the last, the result says when to wake up.
    fn decide(&mut self, lock: &mut MainLock<'_>) -> WakeAt {
        let since = *self.idle_since.get_or_insert_with(time::now);
        if self.pool.workers.must_shrink() {
            lock.retire(&self.handle);
            return WakeAt::Never;
        }
        match self.pool.queue.readiness() {
            Readiness::Ready if self.pool.workers.has_free_place() => {
                lock.resume_search(&self.handle);
                return WakeAt::Never;
            }
            Readiness::At(due) if self.pool.is_guest() => {
                self.pool.clock.set_alarm(clock::Alarm::Backlog, due)
            }
            Readiness::At(due) if lock.lead(&self.handle, due) => return WakeAt::TaskDue(due),
            _ => lock.resign(&self.handle),
        }
        let keep_alive = if self.pool.is_guest() {
            Some(Duration::ZERO)
        } else {
            self.pool.workers.keep_alive()
        };
        let retires = keep_alive.map(|keep_alive| time::after(since, keep_alive));
        if time::has_passed(retires) {
            lock.retire(&self.handle);
        }
        retires.map_or(WakeAt::Never, WakeAt::KeepAlive)
    }
}
