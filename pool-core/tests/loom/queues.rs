//! Stand-ins for the real queues, whose insides loom cannot see.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use loom::sync::Mutex;
use loom::sync::atomic::{AtomicBool, AtomicUsize};
use pool_core::{BlockingQueue, Readiness, Task, TaskInfo, clock};

/// As weak as a lock-free queue may be: any look at it can be out of date, so it hides no missing
/// fence.
#[derive(Default)]
pub(crate) struct Fifo {
    capacity: Option<usize>,
    len: AtomicUsize,
    /// Loom remembers only the latest access to an atomic, so a load just before a swap makes it
    /// overlook a race with another thread's load. A relaxed write here has it try both orders.
    turn: AtomicBool,
    /// Changes in the same step as `len`, since loom does not see this lock.
    tasks: std::sync::Mutex<VecDeque<Task>>,
}

impl Fifo {
    pub(crate) fn unbounded() -> Self {
        Self::default()
    }

    pub(crate) fn bounded(capacity: usize) -> Self {
        Self { capacity: Some(capacity), ..Self::default() }
    }

    fn length(&self) -> &AtomicUsize {
        self.turn.swap(true, Relaxed);
        &self.len
    }
}

impl BlockingQueue for Fifo {
    fn offer(&self, task: Task) -> Result<(), Task> {
        let grow = |len| (Some(len) != self.capacity).then_some(len + 1);
        if self.length().fetch_update(Release, Relaxed, grow).is_err() {
            return Err(task);
        }
        self.tasks.lock().unwrap().push_back(task);
        Ok(())
    }

    fn poll(&self) -> Option<Task> {
        self.length().fetch_update(Acquire, Relaxed, |len| len.checked_sub(1)).ok()?;
        self.tasks.lock().unwrap().pop_front()
    }

    fn len(&self) -> usize {
        self.length().load(Relaxed)
    }

    fn capacity(&self) -> Option<usize> {
        self.capacity
    }
}

/// The delay queue, on the simulated clock. Like the real one, it has a lock.
#[derive(Default)]
pub(crate) struct Timers(Mutex<Vec<Task>>);

impl Timers {
    fn remove(&self, unwanted: impl Fn(&Task) -> bool) -> Vec<Task> {
        self.0.lock().unwrap().extract_if(.., |task| unwanted(task)).collect()
    }
}

fn readiness_of(task: &Task) -> Readiness {
    match task.info().due() {
        Some(due) if due > clock::now() => Readiness::At(due),
        _ => Readiness::Ready,
    }
}

impl BlockingQueue for Timers {
    fn offer(&self, task: Task) -> Result<(), Task> {
        let mut tasks = self.0.lock().unwrap();
        let place = tasks.partition_point(|other| other.info().due() <= task.info().due());
        tasks.insert(place, task);
        Ok(())
    }

    fn poll(&self) -> Option<Task> {
        let mut tasks = self.0.lock().unwrap();
        (readiness_of(tasks.first()?) == Readiness::Ready).then(|| tasks.remove(0))
    }

    fn len(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    fn capacity(&self) -> Option<usize> {
        None
    }

    fn drain(&self) -> Vec<Task> {
        self.remove(|_| true)
    }

    fn supports(&self, _: &TaskInfo) -> bool {
        true
    }

    fn readiness(&self) -> Readiness {
        self.0.lock().unwrap().first().map_or(Readiness::Nothing, readiness_of)
    }

    fn bypass(&self, task: &TaskInfo) -> bool {
        task.due().is_none()
    }

    fn remove_spent(&self, _: &TaskInfo) -> Option<Task> {
        let mut tasks = self.0.lock().unwrap();
        tasks.iter().position(Task::is_spent).map(|place| tasks.remove(place))
    }

    /// Series end, and single timers are waited for.
    fn shut_down(&self) -> Vec<Task> {
        self.remove(|task| task.info().repeats())
    }
}

/// A bounded queue under a lock, which can purge and holds one task of each tenant at most.
pub(crate) struct Purging(usize, Mutex<Vec<Task>>);

impl Purging {
    pub(crate) fn bounded(capacity: usize) -> Self {
        Self(capacity, Mutex::default())
    }
}

impl BlockingQueue for Purging {
    fn offer(&self, task: Task) -> Result<(), Task> {
        let (mut tasks, tenant) = (self.1.lock().unwrap(), task.info().tenant());
        let has_one = tenant.is_some() && tasks.iter().any(|other| other.info().tenant() == tenant);
        if has_one || tasks.len() == self.0 {
            return Err(task);
        }
        tasks.push(task);
        Ok(())
    }

    fn poll(&self) -> Option<Task> {
        let mut tasks = self.1.lock().unwrap();
        (!tasks.is_empty()).then(|| tasks.remove(0))
    }

    fn len(&self) -> usize {
        self.1.lock().unwrap().len()
    }

    fn capacity(&self) -> Option<usize> {
        Some(self.0)
    }

    fn purge(&self) -> Vec<Task> {
        self.1.lock().unwrap().extract_if(.., |task| task.is_spent()).collect()
    }
}
