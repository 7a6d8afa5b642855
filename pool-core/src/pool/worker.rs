//! The worker loop (promise 2).

use std::mem;
use std::sync::Arc;
use std::time::Instant;

use super::Shared;
use super::counters::Tally;
use super::seat::{Call, Seat};
use crate::unwind::contain;
use crate::wait::{Spinner, pause};
use crate::{BlockingQueue, Hooks, Readiness, Reject, Task, current};

/// In rounds of [`pause`]: still less than it takes to wake a sleeper.
const LONGEST_HEAD_START: u32 = 24;

pub(super) struct Worker<'a, Q, R, H> {
    pub(super) pool: &'a Shared<Q, R, H>,
    pub(super) seat: Arc<Seat>,
    tally: &'a Tally,
    /// Whether the crew counts this worker as a searcher.
    pub(super) searching: bool,
    /// When it first rested after its latest task.
    pub(super) idle_since: Option<Instant>,
    pub(super) spinner: Spinner,
    /// Tasks run since it last found the queue empty.
    streak: u32,
}

impl<'a, Q: BlockingQueue, R: Reject, H: Hooks> Worker<'a, Q, R, H> {
    /// The whole life of a worker's thread.
    pub(super) fn live(pool: &'a Arc<Shared<Q, R, H>>, seat: Arc<Seat>) {
        let index = seat.index;
        let mut worker = Self {
            pool,
            seat,
            tally: pool.counters.workers.get(index),
            searching: false,
            idle_since: None,
            spinner: Spinner::new(),
            streak: 0,
        };
        current::as_worker(pool.clone(), index, || {
            pool.queue.attach_worker();
            contain(|| pool.hooks.worker_started());
            worker.work();
            pool.queue.detach_worker();
        });
        contain(|| pool.hooks.worker_stopped());
    }

    fn work(&mut self) {
        // A first task is waiting in the seat.
        let mut call = self.rest(None);
        loop {
            call = match call {
                Call::Run(task) => self.run(&mut Some(task)).unwrap_or(Call::Search),
                Call::Search => self.work_through_queue(),
                Call::Leave => return,
            };
        }
    }

    /// Runs queued tasks until there are none, and then rests.
    fn work_through_queue(&mut self) -> Call {
        while !self.pool.crew.is_stopped_or_oversized() {
            let mut task = self.pool.queue.poll();
            if task.is_some() {
                self.pass_duties_on();
                if let Some(call) = self.run(&mut task) {
                    return call;
                }
            } else if !self.search() {
                break;
            }
        }
        self.rest(None)
    }

    /// Comes between taking a task and running it, since the task may block for ever.
    #[inline]
    fn pass_duties_on(&mut self) {
        if self.searching {
            self.searching = false;
            self.pool.pass_search_on();
        }
        if self.pool.queue.capacity().is_some() {
            self.pool.room.wake_one();
        }
    }

    /// Watches the empty queue for a moment, if that has been paying off, and says whether a task
    /// came. A searcher cannot be handed a task, so a pool that hands tasks off does not search.
    fn search(&mut self) -> bool {
        let streak = mem::take(&mut self.streak);
        if !self.spinner.pays() || self.pool.hands_off {
            return false;
        }
        self.searching = self.searching || self.pool.crew.begin_search();
        if !self.searching {
            return false;
        }
        // Having caught up with a stream of tasks, let it get ahead. A worker at its submitter's
        // heels takes every cache line from under it.
        pause(streak.saturating_sub(1).min(LONGEST_HEAD_START));
        self.spinner.spin_until(|| self.pool.queue.readiness() == Readiness::Ready)
    }

    /// Runs a task and publishes its result. Gives a call if that meant resting.
    #[inline(always)]
    fn run(&mut self, task: &mut Option<Task>) -> Option<Call> {
        self.idle_since = None;
        self.streak = self.streak.saturating_add(1);
        if let Some(result) = self.pool.run_task(task.as_mut()?, self.tally) {
            // Promise 7: be open to the next task before the joiner can submit it.
            if self.pool.hands_off && self.pool.queue.readiness() != Readiness::Ready {
                return Some(self.rest(task.take()));
            }
            if result.publish() {
                // The waker may block, and this task's end may have made the next of its key ready.
                self.pool.announce_backlog();
                result.wake();
            }
        }
        contain(|| *task = None);
        None
    }
}
