//! Tasks in order of their due times.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;
use pool_core::{BlockingQueue, Readiness, Task, TaskInfo};

use crate::clock::Epoch;
use crate::store::{Heap, Locked, Place, Slab, Store};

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
    timers: Locked<Timers>,
    /// While no task is known to be due, when the first will be. Written under the lock.
    next_due: CachePadded<AtomicI64>,
    epoch: Epoch,
    run_after_shutdown: bool,
}

/// Times are in nanoseconds from the queue's epoch.
#[derive(Debug, Default)]
struct Timers {
    tasks: Slab<Task>,
    /// By due time, then arrival.
    order: Heap<(i64, u64)>,
    arrivals: u64,
    /// The latest reading of the clock. Tasks that were due by then need no other.
    time: i64,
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

    #[inline]
    fn change<T>(&self, change: impl FnOnce(&mut Timers) -> T) -> T {
        self.timers.with(|timers| {
            let result = change(timers);
            if let Some(due) = timers.next_due().filter(|&due| due > timers.time)
                && due != self.next_due.load(Relaxed)
            {
                self.next_due.store(due, Release);
            }
            result
        })
    }

    /// The first due time and the present one, unless the queue is empty.
    fn look_at_clock(&self) -> Option<(i64, i64)> {
        (!self.is_empty()).then(|| (self.next_due.load(Acquire), self.epoch.now()))
    }

    fn remove_all(&self, unwanted: impl Fn(i64, &Task) -> bool) -> Vec<Task> {
        self.change(|timers| {
            let is_unwanted = |&((due, _), place): &_| unwanted(due, &timers.tasks[place]);
            let mut removed: Vec<_> = timers.order.iter().filter(is_unwanted).collect();
            removed.sort_unstable();
            removed.into_iter().map(|(_, place)| timers.remove(place)).collect()
        })
    }
}

impl Timers {
    #[inline]
    fn push(&mut self, mut task: Task, due: i64) {
        task.set_place(self.tasks.next_place());
        // A task cancelled on its way here has missed `remove_spent`, and must not linger.
        let due = if task.is_spent() { due.min(self.time) } else { due };
        self.arrivals += 1;
        self.order.set(self.tasks.insert(task), (due, self.arrivals));
    }

    #[inline]
    fn pop(&mut self) -> Option<Task> {
        let (_, place) = self.order.first().filter(|_| self.is_ready())?;
        Some(self.remove(place))
    }

    #[inline]
    fn remove(&mut self, place: Place) -> Task {
        self.order.remove(place);
        self.tasks.remove(place)
    }

    #[inline]
    fn next_due(&self) -> Option<i64> {
        self.order.first().map(|((due, _), _)| due)
    }

    #[inline]
    fn note_time(&mut self, time: i64) {
        self.time = self.time.max(time);
    }

    /// Looks at its place, and searches only if that has changed or is not known.
    fn find_spent(&self, task: &TaskInfo, epoch: Epoch) -> Option<Place> {
        let is_spent = |place| self.tasks.get(place).is_some_and(Task::is_spent);
        let search = || self.order.find((epoch.nanos(task.due()?), u64::MAX), is_spent);
        task.place().filter(|&place| is_spent(place)).or_else(search)
    }
}

impl Store for Timers {
    /// While workers stay away the heap grows, and with it the cost of every step.
    const TAKES_TURNS: bool = false;

    #[inline]
    fn len(&self) -> usize {
        self.tasks.len()
    }

    #[inline]
    fn is_ready(&self) -> bool {
        self.next_due().is_some_and(|due| due <= self.time)
    }

    #[inline]
    fn tidy(&mut self) {
        if let Some(moves) = self.tasks.compact() {
            self.tasks.iter_mut().for_each(|(place, task)| task.set_place(place));
            self.order.follow(&moves);
        }
    }
}

impl BlockingQueue for DelayQueue {
    #[inline]
    fn offer(&self, task: Task) -> Result<(), Task> {
        let due = task.info().due().map(|due| self.epoch.nanos(due));
        let time = due.unwrap_or_else(|| self.epoch.now());
        self.change(|timers| {
            if due.is_none() {
                timers.note_time(time);
            }
            timers.push(task, time);
        });
        Ok(())
    }

    #[inline]
    fn poll(&self) -> Option<Task> {
        if self.timers.is_ready()
            && let Some(task) = self.change(Timers::pop)
        {
            return Some(task);
        }
        let (_, now) = self.look_at_clock().filter(|(due, now)| due <= now)?;
        self.change(|timers| {
            timers.note_time(now);
            timers.pop()
        })
    }

    #[inline]
    fn len(&self) -> usize {
        self.timers.len()
    }

    #[inline]
    fn capacity(&self) -> Option<usize> {
        None
    }

    fn drain(&self) -> Vec<Task> {
        self.remove_all(|_, _| true)
    }

    fn purge(&self) -> Vec<Task> {
        self.remove_all(|_, task| task.is_spent())
    }

    #[inline]
    fn supports(&self, task: &TaskInfo) -> bool {
        task.key().is_none()
    }

    #[inline]
    fn readiness(&self) -> Readiness {
        if self.timers.is_ready() {
            return Readiness::Ready;
        }
        match self.look_at_clock() {
            None => Readiness::Nothing,
            Some((due, now)) if due > now => Readiness::At(self.epoch.instant(due)),
            Some(_) => Readiness::Ready,
        }
    }

    fn bypass(&self, task: &TaskInfo) -> bool {
        task.due().is_none()
    }

    fn remove_spent(&self, task: &TaskInfo) -> Option<Task> {
        self.change(|timers| timers.find_spent(task, self.epoch).map(|place| timers.remove(place)))
    }

    fn shut_down(&self) -> Vec<Task> {
        let now = self.epoch.now();
        self.remove_all(|due, task| task.info().repeats() || due > now && !self.run_after_shutdown)
    }
}
