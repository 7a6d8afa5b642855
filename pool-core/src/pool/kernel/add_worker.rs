//! Starts workers, and cleans up when their threads end or fail to start.
//!
//! A worker is counted before it has a thread. If the thread fails to start, the worker is removed
//! from the count again. Its first task is then returned to the submitter, queued or discarded, but
//! never lost silently (promise 3).

use std::task::Waker;
use std::{future, io};

use super::launch::launch;
use super::state::{Hold, MainLock, NewWorker, Next, RunState};
use crate::background::is_shortage;
use crate::parts::{BlockingQueue, Hooks, Reject, Rejected, Waiter};
use crate::pool::Shared;
use crate::pool::clock::Alarm;
use crate::pool::ledger::Pending;
use crate::task::context;
use crate::task::{Class, JoinError, Task};
use crate::util::sync::fence;
use crate::util::sync::thread::{self, JoinHandle};
use crate::util::unwind::contain;
use crate::util::wait::continuation;

/// How many times a failed launch is repeated at once, if no submitter can be given the error.
const RETRIES: u32 = 3;

impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    /// Starts a worker without a first task. `lock` must have been held since the caller found that
    /// the pool may grow. It is released before the thread factory is called.
    pub(super) fn add_worker(&self, lock: MainLock<'_>) -> io::Result<()> {
        self.add_worker_retrying(lock, RETRIES)
    }

    /// Starts a worker with a first task. Returns the task if the launch fails at once.
    pub(super) fn add_worker_with(
        &self,
        mut lock: MainLock<'_>,
        task: Task,
    ) -> Result<(), Rejected> {
        let worker = lock.add_worker(Some(task));
        self.counters().worker(worker.handle.index()).set_active(true);
        drop(lock);
        launch(self, worker, RETRIES).map_err(|(worker, cause)| {
            let task = self.take_first_task(&worker).expect("no thread took it");
            self.add_worker_failed(worker, RETRIES, is_shortage(&cause));
            Rejected::spawn_failed(task, cause)
        })
    }

    pub(super) fn add_worker_retrying(
        &self,
        mut lock: MainLock<'_>,
        retries: u32,
    ) -> io::Result<()> {
        let worker = lock.add_worker(None);
        drop(lock);
        self.launch_or_recover(worker, retries)
    }

    /// Sends a guest pool's worker to the host again, after its turn.
    pub(super) fn relaunch(&self, worker: NewWorker) {
        drop(self.launch_or_recover(worker, RETRIES));
    }

    fn launch_or_recover(&self, worker: NewWorker, retries: u32) -> io::Result<()> {
        launch(self, worker, retries).map_err(|(worker, cause)| {
            self.add_worker_failed(worker, retries, is_shortage(&cause));
            cause
        })
    }

    /// Recovers from a launch that has failed. If the worker has work assigned and `retries` are
    /// left, it is launched again. Otherwise it is removed, and its first task is queued again.
    ///
    /// `is_temporary` is true if the cause may be temporary: a shortage of threads or memory.
    pub(super) fn add_worker_failed(&self, worker: NewWorker, retries: u32, is_temporary: bool) {
        self.workers.lock().make_unavailable(&worker.handle);
        if worker.handle.has_next() && retries > 0 {
            return drop(self.launch_or_recover(worker, retries - 1));
        }
        context::as_callback(self.id(), || {
            if let Some(task) = self.take_first_task(&worker) {
                contain(|| self.requeue(task, is_temporary));
            }
        });

        let mut lock = self.workers.lock();
        lock.remove_worker(worker);
        // A submitter may have queued a task and started no worker, because this one was counted.
        // With the fence, either that submitter sees the lower count or this thread sees its task.
        fence();
        let has_no_worker = self.workers.count() == self.workers.blocked() && retries > 0;
        let replacement =
            (has_no_worker && self.backlog_needs_worker(&lock)).then(|| lock.add_worker(None));
        self.check_quiescence(&mut lock);
        drop(lock);
        self.room().appeared(Class::UNKNOWN);
        self.helping().notify();
        match replacement {
            Some(worker) => drop(self.launch_or_recover(worker, retries - 1)),
            None if self.is_guest() => self.discard_stranded_tasks(),
            None => {
                // After shutdown, the clock retries only if the failure may be temporary. Otherwise
                // a broken thread factory would keep the pool from ever terminating.
                let may_wait = is_temporary || !self.workers.has_reached(RunState::Shutdown);
                if may_wait && !self.queue.is_empty() {
                    self.retry_later();
                }
                self.try_terminate();
            }
        }
    }

    /// Has the clock call [`retry_workers`](Self::retry_workers) after a delay.
    fn retry_later(&self) {
        // Loom has no thread to spare for the clock.
        if !cfg!(pool_loom) {
            self.clock.set_alarm(Alarm::Backlog, self.clock.now() + self.threads.retry_delay());
        }
    }

    /// Registers the waker of a step for which no worker could be started. It is woken at the
    /// clock's next retry, or at once if the pool has stopped.
    pub(in crate::pool) fn wake_at_retry(&self, waker: &Waker) {
        self.retry_listeners.add(waker.clone());
        self.retry_later();
        if self.workers.has_reached(RunState::Stop) {
            self.retry_listeners.wake_all();
        }
    }

    /// Handles `Alarm::Backlog`: finds a worker for the queued tasks, and wakes the steps that are
    /// waiting for a thread.
    pub(in crate::pool) fn retry_workers(&self) {
        self.threads.lengthen_retry_delay();
        self.signal_backlog();
        self.retry_listeners.wake_all();
        self.try_terminate();
    }

    /// Takes back the first task of a worker that will not start, if it has one. The queue's
    /// `bypass` has allowed that task to start, so this calls the queue's `finished` with the task
    /// marked as unstarted.
    pub(super) fn take_first_task(&self, worker: &NewWorker) -> Option<Task> {
        let task = match worker.handle.take_next()? {
            Next::Run(task) => task,
            // A guest worker counts as a searcher between two turns, so its search must be ended.
            Next::Poll(searcher) => {
                self.pass_search_on(searcher);
                return None;
            }
            Next::Exit => return None,
        };
        self.counters().worker(worker.handle.index()).set_active(false);
        let mut info = task.info().clone();
        info.set_unstarted();
        self.queue.finished(&info);
        self.signal_backlog();
        Some(task)
    }

    /// Queues an accepted task whose worker could not be started. If the queue is full and the
    /// failure may be temporary, the task waits for room. A task that can neither be queued nor
    /// wait is discarded.
    fn requeue(&self, task: Task, is_temporary: bool) {
        // A keyed or delayed task is discarded. Later tasks with the same key may be queued by now,
        // and it must not run after them.
        if task.info().is_ordered() {
            return self.ledger().skip(task, JoinError::Discarded);
        }
        match self.enqueue(task, true) {
            Ok(()) => {}
            Err(full) if is_temporary && full.is_saturated() => self.wait_as_step(full.into_task()),
            Err(refused) => self.ledger().skip(refused.into_task(), JoinError::Discarded),
        }
    }

    /// Makes an accepted task wait for room or a worker, without blocking the calling thread. It
    /// counts as a dependent step, so `shutdown` and `close` wait for it.
    fn wait_as_step(&self, task: Task) {
        let pool = self.me.upgrade().expect("the caller holds the pool");
        let mut waiter = Waiter::new(task, true, true);
        pool.ledger().add_pending(Pending::Step);
        let wait = continuation(async move {
            let admitted =
                future::poll_fn(|context| pool.room().poll(&mut waiter, context.waker()));
            if let Err(refused) = admitted.await {
                pool.ledger().skip(refused.into_task(), JoinError::Discarded);
            }
            pool.ledger().remove_pending(Pending::Step);
        });
        wait.wake();
    }

    /// Cleans up after a launch, whether or not its worker ever ran. Gives the thread to the reaper
    /// to be joined, and releases the launch's hold on termination.
    pub(super) fn process_worker_exit(&self, thread: Option<JoinHandle<()>>, hold: Hold) {
        if let Some(thread) = thread {
            if thread.thread().id() == thread::current().id() {
                context::belong_to(self.id());
            }
            self.background.reap(thread);
        }
        self.release(hold);
    }
}
