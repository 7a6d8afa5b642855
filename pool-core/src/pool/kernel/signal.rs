//! The wake chain: how a queued task gets a worker (promise 4).
//!
//! A *searcher* is a worker that is awake, has no task and will look at the queue. A submitter
//! queues its task, executes a memory fence, and reads the counts of searching and idle workers. If
//! there is a searcher, the submitter need do nothing more. Otherwise it wakes an idle worker as a
//! searcher, or starts a worker. So a burst of tasks costs its submitter one wake-up. The workers
//! wake each other from there, by two rules:
//!
//! - A searcher that takes a task stops counting as a searcher. If it was the only one, it fences
//!   and looks at the queue. If more tasks are there, it wakes or starts the next worker before it
//!   runs its own task, which may block for ever.
//! - A worker that finds nothing lists itself as idle, fences and looks at the queue again.
//!
//! Each side writes, fences and then reads what the other writes, so either the submitter sees that
//! nobody is searching any more, or the worker sees the task.
//!
//! No task is missed when a worker retires, either. Only an idle worker retires, under the main
//! lock, having just seen no ready task. A submitter that comes later either still sees the idle
//! worker, and takes the lock to wake it, or sees the lower worker count, and starts a worker.

use super::state::{Demand, Idle, Inside, MainLock, RunState, Searcher};
use crate::parts::{BlockingQueue, Hooks, Readiness, Reject};
use crate::pool::Shared;
use crate::pool::clock::Alarm;
use crate::task::Class;
use crate::util::sync::{fence, fence_after_update};

impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    /// Leaves the gate after a successful offer, and wakes or starts a worker if the task needs
    /// one.
    #[inline(always)]
    pub(super) fn signal_work(&self, offer: Inside<'_>) {
        offer.leave_after_offer();
        fence_after_update();
        let idle = self.workers.idle();
        if self.could_activate(idle) {
            self.activate_worker();
        } else if idle.searching == 1 && idle.available > 0 && self.waiting().has_busy_cores() {
            self.activate_second_searcher();
        }
    }

    /// Wakes an idle worker although one is searching already. On busy cores that one may wait a
    /// whole time slice for a core, and the wake chain would wait with it. This is only for speed.
    #[cold]
    fn activate_second_searcher(&self) {
        let mut lock = self.workers.lock();
        let worker = lock.activate_newest();
        drop((lock, worker));
    }

    /// Ends the search of a worker that has taken a task. If it was the only searcher, this finds
    /// another worker for the tasks that are still queued.
    pub(super) fn pass_search_on(&self, searcher: Searcher) {
        if self.workers.end_search(searcher) {
            self.signal_backlog();
        }
    }

    /// Fences, and then wakes or starts one worker if tasks are queued and no worker is searching.
    pub(in crate::pool) fn signal_backlog(&self) {
        fence();
        self.signal_backlog_unfenced();
    }

    /// [`signal_backlog`](Self::signal_backlog) for a caller that has fenced.
    #[inline(always)]
    pub(in crate::pool) fn signal_backlog_unfenced(&self) {
        if self.could_activate(self.workers.idle()) && self.queue.readiness() != Readiness::Nothing
        {
            self.activate_worker();
        }
    }

    /// Wakes the workers, submitters and joiners that may be able to go on, because the target size
    /// has changed or a pause has ended.
    pub(super) fn notice_more_places(&self) {
        // One worker is enough: it wakes the next, for as long as there are tasks and free places
        // under the target size.
        self.signal_backlog();
        self.room().limits_changed();
        self.helping().notify();
    }

    /// Counts the calling worker as blocked, or as no longer blocked. Only a pool under
    /// `Growth::WhenBlocked` keeps this count.
    ///
    /// A worker that blocks frees its place under the target size. It then fences and looks at the
    /// queue, so that another worker can take over. When it stops blocking, it counts as awake
    /// again even if that exceeds the target size, since its task is already running. The pool
    /// returns to its target because the workers that finish first go idle.
    pub(in crate::pool) fn set_blocked(&self, is_blocked: bool) {
        self.workers.set_blocked(is_blocked);
        if is_blocked {
            self.signal_backlog();
            self.room().appeared(Class::UNKNOWN);
        }
    }

    /// Whether no worker is searching, and one could be woken or started. This takes no lock, so
    /// `activate_worker` checks again.
    #[inline]
    fn could_activate(&self, idle: Idle) -> bool {
        idle.searching == 0
            && (idle.available > 0 || self.workers.may_grow(Demand::Task))
            && self.workers.has_free_place()
    }

    /// Wakes or starts one worker, if the queue still needs one.
    #[cold]
    fn activate_worker(&self) {
        let mut lock = self.workers.lock();
        if self.workers.idle().searching > 0 || !self.has_task_without_worker(&lock) {
            return;
        }
        if let Some(worker) = lock.activate_newest() {
            drop((lock, worker));
        } else if self.backlog_needs_worker(&lock) {
            // `add_worker_failed` deals with a failure. The next submission also tries again.
            let _ = self.add_worker(lock);
        } else if self.workers.count() == 0 {
            // The queue may hold only dead entries, for which no worker is started. They are purged
            // here, since they would keep the pool from becoming idle.
            drop(lock);
            self.ledger().purge_dead();
        }
    }

    /// Whether the queue has a ready task, or a delayed task for which neither the leader nor the
    /// clock will wake in time.
    fn has_task_without_worker(&self, lock: &MainLock<'_>) -> bool {
        match self.queue.readiness() {
            Readiness::Ready => true,
            Readiness::At(due) => {
                let has_alarm = self.clock.alarm(Alarm::Backlog).is_some_and(|alarm| alarm <= due);
                !lock.leader_wakes_by(due) && !has_alarm
            }
            Readiness::Nothing => false,
        }
    }

    /// Whether to start a worker for the queued tasks: they outnumber the searching and available
    /// workers, and the pool may grow.
    pub(super) fn backlog_needs_worker(&self, lock: &MainLock<'_>) -> bool {
        let idle = self.workers.idle();
        !self.workers.has_reached(RunState::Stop)
            && self.workers.may_grow(Demand::Task)
            && self.ledger().queued() > idle.searching + idle.available
            && self.has_task_without_worker(lock)
    }
}
