//! The worker loop (promise 2). The module of [`Workers`](super::state::Workers) has a diagram of a
//! worker's states.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::idle::WakeAt;
use super::state::{Next, RunState, Searcher, WorkerHandle};
use crate::parts::{BlockingQueue, Hooks, Readiness, Reject};
use crate::pool::Shared;
use crate::pool::ledger::{Event, Tally};
use crate::task::{Finished, Task, TaskInfo, context, without_stop_flag};
use crate::util::unwind::contain;
use crate::util::wait::{AwaitedBy, Linger, Role};
use crate::util::{time, worker_local};

/// A worker's private state, which only its own thread uses. Other threads use its `WorkerHandle`.
pub(super) struct Worker<'a, Q, R, H> {
    pub(super) pool: &'a Shared<Q, R, H>,
    pub(super) handle: Arc<WorkerHandle>,
    /// This worker's counters, which the pool's stats add up.
    pub(super) tally: &'a Tally,
    /// `Some` while this worker is counted as searching.
    pub(super) searcher: Option<Searcher>,
    /// When to wake up. `Some` from `become_idle` until `await_work` begins the sleep.
    pub(super) sleep: Option<WakeAt>,
    /// When it first became idle after its latest task.
    pub(super) idle_since: Option<Instant>,
    /// How many tasks it has run since it last found the queue empty.
    streak: u32,
    /// Who was waiting for this worker's latest task, and so may submit another soon.
    awaited_by: AwaitedBy,
    /// The pool's count of refusals when this worker last looked.
    refusals: u64,
    /// In a guest pool, when this worker must give its thread back to the host.
    turn_ends: Option<Instant>,
}

impl<'a, Q: BlockingQueue, R: Reject, H: Hooks> Worker<'a, Q, R, H> {
    pub(super) fn new(pool: &'a Shared<Q, R, H>, handle: Arc<WorkerHandle>) -> Self {
        let index = handle.index();
        Self {
            pool,
            handle,
            tally: pool.counters().worker(index),
            searcher: None,
            sleep: None,
            idle_since: None,
            streak: 0,
            awaited_by: AwaitedBy::Nobody,
            refusals: 0,
            turn_ends: None,
        }
    }

    /// The main function of a worker's thread. Returns when the worker has left the pool.
    pub(super) fn run_thread(pool: &'a Arc<Shared<Q, R, H>>, handle: Arc<WorkerHandle>) {
        let index = handle.index();
        let mut worker = Self::new(pool, handle);
        context::belong_to(pool.id());
        context::as_worker(pool.clone(), index, || {
            pool.queue.tell(Q::attach_worker);
            pool.background.retry();
            contain(|| pool.hooks.worker_started());
            worker.run_worker();
            pool.queue.tell(Q::detach_worker);
        });
        contain(|| pool.hooks.worker_stopped());
        worker_local::drop_values();
    }

    /// Runs a guest pool's worker on the host's thread for about `length`. Returns true if the
    /// worker has more to do, and must be sent to the host again.
    ///
    /// Unlike `run_thread`, it does not drop the thread's `WorkerLocal` values. Nor does it call
    /// the queue's `attach_worker`, because the host's queue may be using the same thread-locals.
    pub(super) fn take_turn(
        pool: &'a Arc<Shared<Q, R, H>>,
        handle: Arc<WorkerHandle>,
        length: Duration,
    ) -> bool {
        let index = handle.index();
        let mut worker = Self { turn_ends: time::deadline(length), ..Self::new(pool, handle) };
        let work = || {
            let needs_another = context::as_worker(pool.clone(), index, || {
                contain(|| pool.hooks.worker_started());
                worker.run_worker()
            });
            contain(|| pool.hooks.worker_stopped());
            needs_another
        };
        context::as_callback(pool.id(), || without_stop_flag(work))
    }

    /// Takes tasks and runs them. Returns false when the worker has left the pool, and true when a
    /// guest worker's turn has ended with work still to do.
    fn run_worker(&mut self) -> bool {
        self.become_idle(None);
        loop {
            // The task is run without moving it out of `slot`. A move would cost as much as the
            // rest of the loop.
            let mut slot = self.get_task();
            let Some(task) = &mut slot else { return false };
            self.idle_since = None;
            (self.streak, self.awaited_by) = (self.streak.saturating_add(1), AwaitedBy::Nobody);
            self.run_task(task);
            contain(|| slot = None);
            if time::has_passed(self.turn_ends) && self.has_more_to_do() {
                return true;
            }
        }
    }

    /// Whether a guest worker whose turn is over needs another. If not, the worker has been told to
    /// exit, and its next `get_task` returns `None`.
    #[cold]
    fn has_more_to_do(&mut self) -> bool {
        if self.sleep.is_none() {
            self.become_idle(None);
        }
        // A guest worker never stays idle, so `become_idle` has told it to search or to exit.
        self.handle.has_work()
    }

    /// Waits for a task. `None` means that this worker has been taken out of the pool.
    #[inline(always)]
    fn get_task(&mut self) -> Option<Task> {
        loop {
            if self.sleep.is_some() {
                match self.await_work() {
                    Next::Run(task) => return Some(task),
                    Next::Poll(searcher) => self.searcher = Some(searcher),
                    Next::Exit => return None,
                }
            }
            while self.pool.workers.may_go_on() {
                let task = self.pool.queue.poll();
                if let Some(Task { info, .. }) = &task {
                    self.took_task(info);
                    return task;
                }
                if !self.search() {
                    break;
                }
            }
            self.become_idle(None);
        }
    }

    /// Does the bookkeeping for a task just polled from the queue, and wakes the next worker and
    /// the waiting submitters and joiners as needed. This comes before the task runs, because the
    /// task may block for ever.
    #[inline]
    pub(super) fn took_task(&mut self, task: &TaskInfo) {
        self.tally.count_polled();
        if let Some(searcher) = self.searcher.take() {
            self.pool.pass_search_on(searcher);
        }
        self.pool.room().slot_freed(task);
        self.pool.helping().notify();
        self.pool.background.retry();
    }

    #[inline(always)]
    pub(super) fn run_task(&mut self, task: &mut Task) {
        let (pool, tally) = (self.pool, self.tally);
        let count = |has_run| {
            if has_run {
                tally.count_completed();
            }
            tally.set_active(false);
        };
        pool.run_task(task, count, |finished| self.publish(finished));
    }

    /// Watches the empty queue for a moment instead of sleeping, if that has recently paid off.
    /// Returns true if a task became ready.
    ///
    /// A pool that uses handoff skips this, because a searcher cannot be handed a task. Its workers
    /// wait awake in `await_work` instead, after they are listed as idle.
    fn search(&mut self) -> bool {
        let pool = self.pool;
        if pool.uses_handoff() {
            return false;
        }
        let others = pool.workers.idle().searching - usize::from(self.searcher.is_some());
        let Some(linger) = self.linger(others) else { return false };
        self.searcher.get_or_insert_with(|| pool.workers.begin_search());
        let (mut is_ready, progress) = (false, || pool.ledger().progress());
        let mut is_over = || {
            is_ready = pool.queue.readiness() == Readiness::Ready;
            // Stop searching at shutdown: the pool cannot terminate until its workers are idle.
            is_ready || pool.workers.has_reached(RunState::Shutdown)
        };
        linger.until(&mut is_over, &progress) && is_ready
    }

    /// Decides how this worker waits awake before it sleeps. `None` means that it sleeps at once.
    /// `others` is the number of other workers that are searching.
    pub(super) fn linger(&mut self, others: usize) -> Option<Linger<'static>> {
        // A task is likely to come soon if the pool has refused one since the last check: its
        // submitter is waiting for room, or will try again.
        let refusals = self.pool.counters().get(Event::Rejected);
        let has_refused = mem::replace(&mut self.refusals, refusals) != refusals;
        self.pool.waiting().linger(Role::Worker {
            awaited_by: if has_refused { AwaitedBy::Spinner } else { self.awaited_by },
            streak: mem::take(&mut self.streak),
            others,
        })
    }

    /// Makes the result of this worker's task visible to its handle, and wakes those who wait.
    #[inline(always)]
    fn publish(&mut self, finished: Finished<'_>) {
        self.awaited_by = finished.awaited_by();
        // With handoff, become idle before publishing. The joiner may submit another task as soon
        // as it sees the result, and this worker must be available for that task (promise 7).
        if self.pool.uses_handoff() && self.pool.queue.readiness() != Readiness::Ready {
            self.become_idle(Some(finished));
        } else if let Some(waiting) = finished.publish() {
            // Dropping `waiting` calls wakers, which may block. The end of this task may have made
            // the next task with its key ready, so find another worker for that task first.
            self.pool.signal_backlog();
            self.pool.helping().notify();
            drop(waiting);
        }
    }
}
