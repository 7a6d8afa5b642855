//! The worker loop (promise 2).

use std::sync::Arc;
use std::time::Instant;

use super::Shared;
use super::counters::Tally;
use super::seat::{Call, Seat};
use crate::unwind::{contain, dispose};
use crate::wait::spin_until;
use crate::{BlockingQueue, Hooks, Readiness, Reject, Task, current};

pub(super) struct Worker<'a, Q, R, H> {
    pub(super) pool: &'a Shared<Q, R, H>,
    pub(super) seat: Arc<Seat>,
    tally: &'a Tally,
    /// Whether the crew counts this worker as a searcher.
    pub(super) searching: bool,
    /// When it first rested after its latest task.
    pub(super) idle_since: Option<Instant>,
    /// Whether its last sleep was so short that spinning would have been cheaper.
    pub(super) spins: bool,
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
            spins: false,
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
                Call::Run(task) => self.run(task),
                Call::Search => match self.take() {
                    Some(task) => self.run(task),
                    None => self.rest(None),
                },
                Call::Leave => return,
            };
        }
    }

    /// Gets a task from the queue, spinning briefly for one if that has been paying off.
    #[inline]
    fn take(&mut self) -> Option<Task> {
        let task = self.poll().or_else(|| self.search())?;
        if self.searching {
            self.searching = false;
            self.pool.pass_search_on();
        }
        if self.pool.queue.capacity().is_some() {
            self.pool.room.wake_one();
        }
        Some(task)
    }

    #[inline]
    fn poll(&self) -> Option<Task> {
        if self.pool.crew.is_stopped_or_oversized() {
            return None;
        }
        self.pool.queue.poll()
    }

    /// A searcher cannot be handed a task, so a pool that hands tasks off has no spinning ones.
    fn search(&mut self) -> Option<Task> {
        if !self.spins || self.pool.hands_off {
            return None;
        }
        self.searching = self.searching || self.pool.crew.begin_search();
        self.searching.then(|| spin_until(|| self.poll()))?
    }

    #[inline]
    fn run(&mut self, task: Task) -> Call {
        self.idle_since = None;
        let Some(finished) = self.pool.run_task(task, self.tally) else {
            return Call::Search;
        };
        // Promise 7: be open to the next task before the joiner can submit it.
        if self.pool.hands_off && self.pool.queue.readiness() != Readiness::Ready {
            return self.rest(Some(finished));
        }
        if finished.0.header().publish() {
            // The waker may block, and this task's end may have made the next of its key ready.
            self.pool.announce_backlog();
            finished.0.header().wake();
        }
        dispose(finished);
        Call::Search
    }
}
