//! Short waits under overload, for any queue.
//!
//! A queue was not empty while any of its tasks waited. So the tasks that leave show how long it has
//! had a backlog, and an offer has only to stamp its task.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use crossbeam_utils::CachePadded;
use pool_core::{BlockingQueue, ConfigError, Eviction, Readiness, Task, TaskInfo};

use crate::clock::{self, Epoch};

/// The default interval, in targets.
const TARGETS_IN_AN_INTERVAL: u32 = 20;

const NO_BACKLOG: i64 = i64::MAX;

/// Wraps a queue, and keeps its waits short when it is overloaded.
///
/// Once the queue has not been empty for an [interval](Self::interval), a task that has waited
/// longer than the target is skipped when its turn comes, and ends as
/// [`JoinError::Shed`](pool_core::JoinError::Shed). Shedding stops as soon as the queue is empty, so
/// a burst that drains within the interval loses nothing.
///
/// A delayed task waits from its due time, and until then does not count as a backlog. A series is
/// never shed. Order, capacity and everything else are the wrapped queue's.
///
/// ```
/// # use std::time::Duration;
/// # use pool_core::{Admission, Executor, JoinError, Rejected};
/// use pool_queues::{FairQueue, SheddingQueue};
///
/// # let policy = |rejected: Rejected, _: &Admission<'_>| Err(rejected);
/// let queue = SheddingQueue::new(FairQueue::bounded(1000), Duration::from_millis(50));
/// let pool = Executor::builder(queue, policy).build()?;
/// let status = match pool.submit(|| 200)?.join() {
///     Err(JoinError::Shed) => 503,
///     answer => answer?,
/// };
/// assert_eq!(status, 200);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct SheddingQueue<Q> {
    queue: Q,
    /// In nanoseconds, as are all times here.
    target: i64,
    interval: i64,
    epoch: Epoch,
    /// The earliest start of a wait among the tasks that have left since the queue was last empty.
    /// Under a backlog it is only read.
    backlog_since: CachePadded<AtomicI64>,
}

impl<Q: BlockingQueue> SheddingQueue<Q> {
    /// Under overload, sheds the tasks of `queue` that have waited longer than `target`. Building a
    /// pool fails if that is zero.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use pool_queues::{LinkedQueue, SheddingQueue};
    /// let queue = SheddingQueue::new(LinkedQueue::bounded(1000), Duration::from_millis(50));
    /// ```
    pub fn new(queue: Q, target: Duration) -> Self {
        Self {
            queue,
            target: clock::nanos(target),
            interval: clock::nanos(target.saturating_mul(TARGETS_IN_AN_INTERVAL)),
            epoch: Epoch::default(),
            backlog_since: CachePadded::new(AtomicI64::new(NO_BACKLOG)),
        }
    }

    /// How long a backlog must last to count as overload: by default, 20 times the target. Building
    /// a pool fails if it is zero.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use pool_queues::{LinkedQueue, SheddingQueue};
    /// // Rides out bursts of up to five seconds.
    /// let queue = SheddingQueue::new(LinkedQueue::unbounded(), Duration::from_millis(50))
    ///     .interval(Duration::from_secs(5));
    /// ```
    #[must_use]
    pub fn interval(mut self, interval: Duration) -> Self {
        self.interval = clock::nanos(interval);
        self
    }

    /// When a task's wait began, unless it is spent and may have stopped waiting long ago.
    #[inline]
    fn waiting_since(&self, task: &Task) -> Option<i64> {
        let start = task.info().queued_at().max(task.info().due()).filter(|_| !task.is_spent())?;
        Some(self.epoch.nanos(start))
    }

    /// Notes that a task has left which had waited since `start`, and says when the backlog began.
    #[inline]
    fn note_departure(&self, start: Option<i64>) -> i64 {
        let known = self.backlog_since.load(Relaxed);
        let since = start.map_or(known, |start| start.min(known));
        if !self.has_backlog() {
            if known != NO_BACKLOG {
                self.backlog_since.store(NO_BACKLOG, Relaxed);
            }
        } else if since < known {
            self.backlog_since.fetch_min(since, Relaxed);
            // A rival may have taken the last task, and found nothing to clear.
            if !self.has_backlog() {
                self.backlog_since.store(NO_BACKLOG, Relaxed);
            }
        }
        since
    }

    #[inline]
    fn has_backlog(&self) -> bool {
        match self.queue.readiness() {
            Readiness::Ready => true,
            Readiness::At(_) => false,
            Readiness::Nothing => !self.queue.is_empty(),
        }
    }

    fn removed(&self, task: Option<Task>) -> Option<Task> {
        task.inspect(|task| _ = self.note_departure(self.waiting_since(task)))
    }

    fn all_removed(&self, tasks: Vec<Task>) -> Vec<Task> {
        self.note_departure(None);
        tasks
    }
}

impl<Q: BlockingQueue> BlockingQueue for SheddingQueue<Q> {
    #[inline]
    fn offer(&self, mut task: Task) -> Result<(), Task> {
        task.set_queued_at(clock::now());
        self.queue.offer(task)
    }

    #[inline]
    fn poll(&self) -> Option<Task> {
        let Some(mut task) = self.queue.poll() else {
            if self.backlog_since.load(Relaxed) != NO_BACKLOG {
                self.note_departure(None);
            }
            return None;
        };
        let start = self.waiting_since(&task);
        let backlog_since = self.note_departure(start);
        if let Some(start) = start.filter(|_| !task.info().repeats()) {
            let now = self.epoch.now();
            let is_overloaded = now.saturating_sub(backlog_since) >= self.interval;
            if is_overloaded && now.saturating_sub(start) > self.target {
                task.shed();
            }
        }
        Some(task)
    }

    #[inline]
    fn len(&self) -> usize {
        self.queue.len()
    }

    #[inline]
    fn capacity(&self) -> Option<usize> {
        self.queue.capacity()
    }

    #[inline]
    fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    fn wrapped(&self) -> Option<&dyn BlockingQueue> {
        Some(&self.queue)
    }

    fn validate(&self) -> Result<(), ConfigError> {
        if self.target == 0 {
            let problem = "zero would shed every task; use the longest wait that callers can bear";
            return Err(ConfigError::new("target", problem));
        }
        if self.interval == 0 {
            let problem = "zero would take every burst for overload; use several times the target";
            return Err(ConfigError::new("interval", problem));
        }
        self.queue.validate()
    }

    fn evict(&self) -> Option<Task> {
        self.removed(self.queue.evict())
    }

    fn evict_for(&self, newcomer: &TaskInfo) -> Eviction {
        match self.queue.evict_for(newcomer) {
            Eviction::Victim(victim) => self.removed(Some(victim)).into(),
            other => other,
        }
    }

    fn drain(&self) -> Vec<Task> {
        self.all_removed(self.queue.drain())
    }

    fn purge(&self) -> Vec<Task> {
        self.all_removed(self.queue.purge())
    }

    #[inline]
    fn supports(&self, task: &TaskInfo) -> bool {
        self.queue.supports(task)
    }

    #[inline]
    fn readiness(&self) -> Readiness {
        self.queue.readiness()
    }

    #[inline]
    fn finished(&self, task: &TaskInfo) {
        self.queue.finished(task);
    }

    fn remove_spent(&self, task: &TaskInfo) -> Option<Task> {
        let spent = self.queue.remove_spent(task)?;
        // It has only just died, so it was waiting until now.
        let start = spent.info().queued_at().max(spent.info().due());
        self.note_departure(start.map(|start| self.epoch.nanos(start)));
        Some(spent)
    }

    fn shut_down(&self) -> Vec<Task> {
        self.all_removed(self.queue.shut_down())
    }
}
