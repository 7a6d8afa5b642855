//! A guest pool: one whose workers are tasks on a host, rather than threads.
//!
//! A guest's worker borrows one of the host's threads for a short *turn* at a time. A guest differs
//! from other pools only as follows:
//!
//! | | A pool with threads | A guest |
//! | --- | --- | --- |
//! | A worker starts | through the thread factory | by being sent to the host |
//! | It fails to start if | the factory fails | the host refuses or drops it |
//! | An idle worker | sleeps for the keep-alive | exits; the clock waits for delayed tasks |
//! | A busy worker | goes on | is sent to the host again after each [`TURN`] |
//! | A backlog that cannot get a worker | is tried again | is discarded |
//!
//! Between two turns a worker stays in the pool's count, as a searcher. So the pool's size limits
//! and task order still hold, and submitters do not have to wake that worker.

use std::io;
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};
use std::time::Duration;

use super::state::NewWorker;
use crate::parts::{BlockingQueue, Hooks, Reject};
use crate::pool::Shared;
use crate::task::owner::Owner;
use crate::task::{JoinError, SharedJob, Task};
use crate::util::sync::{Mutex, fence};
use crate::util::unwind::{catch, dispose};

/// How long a guest's worker keeps its thread. The worker checks the time only between tasks.
pub(super) const TURN: Duration = Duration::from_millis(1);

/// Where a guest pool borrows its threads.
pub(crate) struct Host {
    /// Submits a task to the host. That task runs one turn of a worker.
    pub(crate) send: Box<dyn Fn(Task) -> io::Result<()> + Send + Sync>,
    /// `None` if the host is some other kind of executor than this crate's.
    pub(crate) pool: Option<Arc<dyn Owner>>,
}

/// A worker that has been sent to the host.
pub(super) trait SentWorker: Send + Sync {
    /// Makes the worker end its turn after one task.
    fn shorten_turn(&self);

    /// Takes the worker back, unless it has started.
    fn withdraw(&self) -> Option<NewWorker>;
}

pub(in crate::pool) struct Guest {
    host: Host,
    workers: Mutex<SentWorkers>,
}

struct SentWorkers {
    /// The number given to the latest launch.
    sent: u64,
    /// One entry for each worker that has been sent, oldest first: the number of its launch, its
    /// task on the host, and the launch itself. An entry stays until the launch is dropped.
    all: Vec<(u64, SharedJob, Weak<dyn SentWorker>)>,
    /// The key of this pool's waker in its host's list of guests.
    guest_number: Option<u64>,
}

impl Guest {
    pub(in crate::pool) fn new(host: Host) -> Box<Self> {
        let workers = SentWorkers { sent: 0, all: Vec::new(), guest_number: None };
        Box::new(Self { host, workers: Mutex::new(workers) })
    }

    pub(super) fn next_number(&self) -> u64 {
        let mut workers = self.workers.lock();
        workers.sent += 1;
        workers.sent
    }

    pub(super) fn forget(&self, number: u64) {
        let _entry = self.workers.lock().all.extract_if(.., |entry| entry.0 == number).next();
    }
}

/// Sending workers to the host, and taking them back.
impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    #[inline(always)]
    pub(in crate::pool) fn is_guest(&self) -> bool {
        self.guest.is_some()
    }

    /// Submits `run`, one turn of a worker, to the host as a task, and records it in `SentWorkers`.
    pub(super) fn send_worker(
        &self,
        guest: &Guest,
        number: u64,
        launch: Weak<dyn SentWorker>,
        run: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        let (task, handle) = Task::with_handle(run);
        let entry = (number, handle.share_job(), launch);
        guest.workers.lock().all.push(entry);
        let sent = catch(|| (guest.host.send)(task)).unwrap_or_else(|payload| {
            dispose(payload);
            Err(io::Error::other("the host panicked"))
        });
        // A host thread that is waiting for this pool may have to run the worker itself. With the
        // fence, either that thread finds the worker queued at the host, or `notify` wakes it.
        fence();
        self.helping().notify();
        sent
    }

    /// Returns the workers that are queued at the host, oldest first, so that a waiting host thread
    /// can run one. Each has its turn cut to one task, so that the thread soon returns to its wait.
    pub(in crate::pool) fn offer_queued_workers(&self) -> Vec<SharedJob> {
        let offer = |(job, launch): (SharedJob, Arc<dyn SentWorker>)| {
            launch.shorten_turn();
            job
        };
        self.queued_workers().into_iter().map(offer).collect()
    }

    /// For `shutdown_now`: cancels the workers that are queued at the host, and returns their first
    /// tasks.
    pub(super) fn withdraw_workers(&self) -> Vec<Task> {
        let withdraw = |(job, launch): (SharedJob, Arc<dyn SentWorker>)| {
            let worker = launch.withdraw()?;
            self.workers.lock().make_unavailable(&worker.handle);
            let task = self.take_first_task(&worker);
            self.add_worker_failed(worker, 0, false);
            job.cancel();
            task
        };
        self.queued_workers().into_iter().filter_map(withdraw).collect()
    }

    fn queued_workers(&self) -> Vec<(SharedJob, Arc<dyn SentWorker>)> {
        let Some(guest) = &self.guest else { return Vec::new() };
        let workers = guest.workers.lock();
        let queued = workers.all.iter().filter(|(_, job, _)| !job.is_claimed());
        queued.filter_map(|(_, job, launch)| Some((job.clone(), launch.upgrade()?))).collect()
    }

    /// Discards the queued tasks if the pool has no worker left after a failed launch. The host may
    /// never accept another worker, and every handle must still get a result (promise 5).
    pub(super) fn discard_stranded_tasks(&self) {
        let lock = self.workers.lock();
        let is_stranded = self.workers.count() == 0 && !self.is_stopped();
        let tasks = is_stranded.then(|| self.ledger().take_from_queue(Q::drain));
        drop(lock);
        for task in tasks.into_iter().flatten() {
            self.ledger().skip(task, JoinError::Discarded);
        }
        self.notice_less_work();
    }
}

/// What a guest does when its host shuts down.
impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    #[inline(always)]
    pub(in crate::pool) fn host_pool(&self) -> Option<&dyn Owner> {
        self.guest.as_ref()?.host.pool.as_deref()
    }

    /// Whether the host, or a host further out, is shutting down. A guest then admits only what its
    /// host would admit from the same thread. Otherwise it could keep the host from ever ending.
    #[inline(always)]
    pub(in crate::pool) fn is_host_closing(&self) -> bool {
        self.host_pool().is_some_and(Owner::is_closing)
    }

    /// Registers with the host, which calls this pool's `shutdown_now` when the host stops or
    /// terminates.
    pub(in crate::pool) fn join_host(&self) {
        let (Some(guest), Some(host)) = (&self.guest, self.host_pool()) else { return };
        let stop = Waker::from(Arc::new(Stop(self.me.clone())));
        guest.workers.lock().guest_number = Some(host.family().guests.add(stop.clone()));
        if host.is_stopped() {
            stop.wake();
        }
    }

    pub(super) fn leave_host(&self) {
        let number = self.guest.as_ref().and_then(|guest| guest.workers.lock().guest_number);
        if let Some((host, number)) = self.host_pool().zip(number) {
            host.family().guests.remove(number);
        }
    }
}

/// A waker that calls `shutdown_now` on a guest, and drops the tasks that this returns.
struct Stop<Q, R, H>(Weak<Shared<Q, R, H>>);

impl<Q: BlockingQueue, R: Reject, H: Hooks> Wake for Stop<Q, R, H> {
    fn wake(self: Arc<Self>) {
        if let Some(guest) = self.0.upgrade() {
            guest.shutdown_now().into_iter().for_each(dispose);
        }
    }
}
