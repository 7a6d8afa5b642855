//! A line for each priority.

use std::collections::btree_map::OccupiedEntry;
use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::Mutex;

use pool_core::{BlockingQueue, ConfigError, Task};

use crate::capacity::Capacity;
use crate::lock::lock;

/// Higher [priority](pool_core::TaskBuilder::priority) first, and first in, first out among equals.
/// Java's `PriorityBlockingQueue`, with an optional bound.
///
/// Eviction takes the oldest of the least urgent tasks. Priority orders only what is queued: a task
/// that starts a worker runs at once.
///
/// ```
/// # use pool_core::{Admission, Executor, Rejected};
/// # let policy = |rejected: Rejected, _: &Admission<'_>| Err(rejected);
/// let pool = Executor::builder(pool_queues::PriorityQueue::bounded(100), policy).build()?;
/// pool.task().priority(-1).execute(|| println!("when there is nothing else to do"))?;
/// pool.task().priority(5).execute(|| println!("ahead of the backlog"))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct PriorityQueue {
    lines: Mutex<Lines>,
    capacity: Capacity,
}

#[derive(Debug, Default)]
struct Lines {
    /// No line is empty.
    by_priority: BTreeMap<i32, VecDeque<Task>>,
    len: usize,
}

impl PriorityQueue {
    /// A queue that is never full, so the pool's policy never sees saturation.
    pub fn unbounded() -> Self {
        Self { lines: Mutex::default(), capacity: Capacity::unbounded() }
    }

    /// A queue of at most `capacity` tasks. Building a pool fails if that is 0.
    pub fn bounded(capacity: usize) -> Self {
        Self { lines: Mutex::default(), capacity: Capacity::of(capacity) }
    }
}

fn take_oldest(mut line: OccupiedEntry<'_, i32, VecDeque<Task>>, len: &mut usize) -> Option<Task> {
    let task = line.get_mut().pop_front();
    if line.get().is_empty() {
        line.remove();
    }
    *len -= 1;
    task
}

impl BlockingQueue for PriorityQueue {
    fn offer(&self, task: Task) -> Result<(), Task> {
        let mut lines = lock(&self.lines);
        if self.capacity.is_reached_by(lines.len) {
            return Err(task);
        }
        lines.by_priority.entry(task.info().priority()).or_default().push_back(task);
        lines.len += 1;
        Ok(())
    }

    fn poll(&self) -> Option<Task> {
        let Lines { by_priority, len } = &mut *lock(&self.lines);
        take_oldest(by_priority.last_entry()?, len)
    }

    fn len(&self) -> usize {
        lock(&self.lines).len
    }

    fn capacity(&self) -> Option<usize> {
        self.capacity.get()
    }

    fn validate(&self) -> Result<(), ConfigError> {
        self.capacity.validate()
    }

    fn set_capacity(&self, capacity: usize) -> Result<(), ConfigError> {
        self.capacity.set(capacity)
    }

    fn evict(&self) -> Option<Task> {
        let Lines { by_priority, len } = &mut *lock(&self.lines);
        take_oldest(by_priority.first_entry()?, len)
    }

    fn purge(&self) -> Vec<Task> {
        let mut lines = lock(&self.lines);
        let mut spent = Vec::new();
        lines.by_priority.retain(|_, line| {
            let mut tasks = Vec::from(mem::take(line));
            spent.extend(tasks.extract_if(.., |task| task.is_spent()));
            *line = tasks.into();
            !line.is_empty()
        });
        lines.len -= spent.len();
        spent
    }
}
