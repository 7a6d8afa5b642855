//! A line for each key.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::iter;
use std::sync::Mutex;

use pool_core::{BlockingQueue, ConfigError, Readiness, Task, TaskInfo};

use crate::capacity::Capacity;
use crate::lock::lock;

/// Tasks with the same [key](pool_core::TaskBuilder::key) run one at a time, in order of submission.
/// Different keys, and tasks without one, run side by side.
///
/// When a task ends, the next of its key goes behind all that are ready, so a busy key cannot
/// starve the others. A key takes memory only while it has tasks. Eviction takes the oldest task.
///
/// A task that waits for a later task of its own key waits for ever.
///
/// ```
/// # use pool_core::{Admission, Executor, Rejected};
/// # let policy = |rejected: Rejected, _: &Admission<'_>| Err(rejected);
/// let pool = Executor::builder(pool_queues::KeyedQueue::unbounded(), policy).build()?;
/// pool.task().key("account 7").execute(|| println!("deposit"))?;
/// pool.task().key("account 7").execute(|| println!("withdraw, after the deposit"))?;
/// pool.task().key("account 9").execute(|| println!("at any time"))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct KeyedQueue {
    lines: Mutex<Lines>,
    capacity: Capacity,
}

/// Arrivals and turns are both numbered from `clock`.
#[derive(Debug, Default)]
struct Lines {
    by_arrival: BTreeMap<u64, Queued>,
    /// The arrival of each task that may start, by its turn.
    ready: BTreeMap<u64, u64>,
    /// For each key that has a task ready or running, the arrivals that wait behind it.
    waiting: HashMap<u64, VecDeque<u64>>,
    clock: u64,
}

#[derive(Debug)]
struct Queued {
    task: Task,
    turn: Option<u64>,
}

impl KeyedQueue {
    /// A queue that is never full, so the pool's policy never sees saturation.
    pub fn unbounded() -> Self {
        Self { lines: Mutex::default(), capacity: Capacity::unbounded() }
    }

    /// A queue of at most `capacity` tasks, over all keys. Building a pool fails if that is 0.
    pub fn bounded(capacity: usize) -> Self {
        Self { lines: Mutex::default(), capacity: Capacity::of(capacity) }
    }
}

impl Lines {
    fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    /// Takes a key if it is free. Otherwise gives the line behind its holder.
    fn take_key(&mut self, key: Option<u64>) -> Option<&mut VecDeque<u64>> {
        match self.waiting.entry(key?) {
            Entry::Occupied(line) => Some(line.into_mut()),
            Entry::Vacant(free) => {
                free.insert(VecDeque::new());
                None
            }
        }
    }

    /// Passes a key to the next in its line, or forgets it.
    fn release_key(&mut self, key: u64) {
        if let Some(next) = self.waiting.get_mut(&key).and_then(VecDeque::pop_front) {
            self.make_ready(next);
            return;
        }
        self.waiting.remove(&key);
        let keys = self.waiting.len().max(16);
        if self.waiting.capacity() > 8 * keys {
            self.waiting.shrink_to(2 * keys);
        }
    }

    fn make_ready(&mut self, arrival: u64) {
        let turn = self.tick();
        self.ready.insert(turn, arrival);
        self.by_arrival.entry(arrival).and_modify(|queued| queued.turn = Some(turn));
    }

    /// Takes a task out of the queue and of its key's line, as if it had never come.
    fn remove(&mut self, arrival: u64) -> Option<Task> {
        let Queued { task, turn } = self.by_arrival.remove(&arrival)?;
        let key = task.info().key();
        if let Some(turn) = turn {
            self.ready.remove(&turn);
            key.inspect(|&key| self.release_key(key));
        } else if let Some(line) = key.and_then(|key| self.waiting.get_mut(&key))
            && let Ok(position) = line.binary_search(&arrival)
        {
            line.remove(position);
        }
        Some(task)
    }

    fn remove_oldest(&mut self) -> Option<Task> {
        self.remove(*self.by_arrival.first_key_value()?.0)
    }
}

impl BlockingQueue for KeyedQueue {
    fn offer(&self, task: Task) -> Result<(), Task> {
        let mut lines = lock(&self.lines);
        if self.capacity.is_reached_by(lines.by_arrival.len()) {
            return Err(task);
        }
        let (arrival, key) = (lines.tick(), task.info().key());
        lines.by_arrival.insert(arrival, Queued { task, turn: None });
        match lines.take_key(key) {
            Some(line) => line.push_back(arrival),
            None => lines.make_ready(arrival),
        }
        Ok(())
    }

    fn poll(&self) -> Option<Task> {
        let mut lines = lock(&self.lines);
        let (_, arrival) = lines.ready.pop_first()?;
        lines.by_arrival.remove(&arrival).map(|queued| queued.task)
    }

    fn len(&self) -> usize {
        lock(&self.lines).by_arrival.len()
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
        lock(&self.lines).remove_oldest()
    }

    fn drain(&self) -> Vec<Task> {
        let mut lines = lock(&self.lines);
        iter::from_fn(|| lines.remove_oldest()).collect()
    }

    fn purge(&self) -> Vec<Task> {
        let mut lines = lock(&self.lines);
        let spent = lines.by_arrival.iter().filter(|(_, queued)| queued.task.is_spent());
        let spent: Vec<u64> = spent.map(|(&arrival, _)| arrival).collect();
        spent.into_iter().filter_map(|arrival| lines.remove(arrival)).collect()
    }

    fn supports(&self, task: &TaskInfo) -> bool {
        task.due().is_none()
    }

    fn readiness(&self) -> Readiness {
        if lock(&self.lines).ready.is_empty() { Readiness::Nothing } else { Readiness::Ready }
    }

    fn bypass(&self, task: &TaskInfo) -> bool {
        lock(&self.lines).take_key(task.key()).is_none()
    }

    fn finished(&self, task: &TaskInfo) {
        if let Some(key) = task.key() {
            lock(&self.lines).release_key(key);
        }
    }
}
