//! Tasks in order of their due times.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Mutex;
use std::time::Instant;

use pool_core::{BlockingQueue, Readiness, Task, TaskInfo};

use crate::lock::lock;

/// Holds each task until its [delay](pool_core::TaskBuilder::delay) is over. Earliest first, and
/// first in, first out among equals; a task without a delay is due when it arrives. Unbounded.
///
/// Adding a task and cancelling a delayed one take O(log n), and the cancelled one leaves at once.
///
/// ```
/// # use std::time::{Duration, Instant};
/// # use pool_core::{Admission, Executor, Rejected};
/// # let policy = |rejected: Rejected, _: &Admission<'_>| Err(rejected);
/// let pool = Executor::builder(pool_queues::DelayQueue::new(), policy).build()?;
/// let (start, delay) = (Instant::now(), Duration::from_millis(5));
/// let waited = pool.task().delay(delay).submit(move || start.elapsed())?;
/// assert!(waited.join()? >= delay);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Default)]
pub struct DelayQueue {
    timers: Mutex<Timers>,
    run_after_shutdown: bool,
}

#[derive(Debug, Default)]
struct Timers {
    /// By due time, then arrival.
    tasks: BTreeMap<(Instant, u64), Task>,
    arrivals: u64,
}

impl DelayQueue {
    /// An empty queue. Shutting its pool down cancels every series, and every task not yet due.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes shutdown wait for single delayed tasks, however distant, as Java does by default.
    /// Series still end.
    #[must_use]
    pub fn run_after_shutdown(mut self) -> Self {
        self.run_after_shutdown = true;
        self
    }

    fn remove_all(&self, unwanted: impl Fn(Instant, &Task) -> bool) -> Vec<Task> {
        let mut timers = lock(&self.timers);
        let removed = timers.tasks.extract_if(.., |&(due, _), task| unwanted(due, task));
        removed.map(|(_, task)| task).collect()
    }
}

impl BlockingQueue for DelayQueue {
    fn offer(&self, task: Task) -> Result<(), Task> {
        let mut timers = lock(&self.timers);
        // A task cancelled on its way here has missed `remove_spent`, and must not linger.
        let due = task.info().due().filter(|_| !task.is_spent());
        timers.arrivals += 1;
        let place = (due.unwrap_or_else(Instant::now), timers.arrivals);
        timers.tasks.insert(place, task);
        Ok(())
    }

    fn poll(&self) -> Option<Task> {
        let mut timers = lock(&self.timers);
        let first = timers.tasks.first_entry()?;
        (first.key().0 <= Instant::now()).then(|| first.remove())
    }

    fn len(&self) -> usize {
        lock(&self.timers).tasks.len()
    }

    fn capacity(&self) -> Option<usize> {
        None
    }

    fn drain(&self) -> Vec<Task> {
        let tasks = mem::take(&mut lock(&self.timers).tasks);
        tasks.into_values().collect()
    }

    fn purge(&self) -> Vec<Task> {
        self.remove_all(|_, task| task.is_spent())
    }

    fn supports(&self, task: &TaskInfo) -> bool {
        task.key().is_none()
    }

    fn readiness(&self) -> Readiness {
        match lock(&self.timers).tasks.first_key_value() {
            None => Readiness::Nothing,
            Some((&(due, _), _)) if due > Instant::now() => Readiness::At(due),
            Some(_) => Readiness::Ready,
        }
    }

    fn bypass(&self, task: &TaskInfo) -> bool {
        task.due().is_none()
    }

    fn remove_spent(&self, task: &TaskInfo) -> Option<Task> {
        let due = task.due()?;
        let mut timers = lock(&self.timers);
        let same_time = (due, 0)..=(due, u64::MAX);
        let (_, spent) = timers.tasks.extract_if(same_time, |_, task| task.is_spent()).next()?;
        Some(spent)
    }

    fn shut_down(&self) -> Vec<Task> {
        let now = Instant::now();
        self.remove_all(|due, task| task.info().repeats() || due > now && !self.run_after_shutdown)
    }
}
