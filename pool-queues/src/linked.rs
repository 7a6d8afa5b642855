//! A list of blocks.

use std::iter;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crossbeam_utils::CachePadded;
use pool_core::{BlockingQueue, ConfigError, Task, TaskInfo};

use crate::backoff::back_off;
use crate::capacity::Capacity;
use crate::lock_free::{Front, List};

/// First in, first out, allocating as it grows and freeing as it drains. Java's
/// `LinkedBlockingQueue`.
///
/// ```
/// # use pool_core::{Admission, Executor, Rejected};
/// # let policy = |rejected: Rejected, _: &Admission<'_>| Err(rejected);
/// let pool = Executor::builder(pool_queues::LinkedQueue::bounded(100), policy).build()?;
/// pool.set_queue_capacity(1000)?;
/// assert_eq!(pool.stats().queue_capacity, Some(1000));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct LinkedQueue {
    tasks: List,
    front: Front,
    capacity: Capacity,
    /// Bounded offers that are between their check of the length and their push. Counting these,
    /// rather than stored tasks, costs workers nothing and lets a bound be added at any time.
    arriving: CachePadded<AtomicUsize>,
}

impl LinkedQueue {
    /// A queue that is never full, so the pool's policy never sees saturation.
    pub fn unbounded() -> Self {
        Self::with(Capacity::unbounded())
    }

    /// A queue of at most `capacity` tasks. Building a pool fails if that is 0.
    pub fn bounded(capacity: usize) -> Self {
        Self::with(Capacity::of(capacity))
    }

    fn with(capacity: Capacity) -> Self {
        let (tasks, front, arriving) = Default::default();
        Self { tasks, front, capacity, arriving }
    }

    fn offer_within(&self, task: Task, capacity: usize) -> Result<(), Task> {
        loop {
            let ahead = self.arriving.fetch_add(1, SeqCst);
            let len = self.len();
            if len + ahead < capacity {
                self.tasks.push(task);
                self.arriving.fetch_sub(1, SeqCst);
                return Ok(());
            }
            self.arriving.fetch_sub(1, SeqCst);
            if len >= capacity {
                return Err(task);
            }
            // Those ahead may have been counted twice, and only a full queue may refuse.
            back_off();
        }
    }
}

impl BlockingQueue for LinkedQueue {
    #[inline(always)]
    fn offer(&self, task: Task) -> Result<(), Task> {
        if let Some(capacity) = self.capacity.get() {
            return self.offer_within(task, capacity);
        }
        self.tasks.push(task);
        Ok(())
    }

    #[inline]
    fn poll(&self) -> Option<Task> {
        self.front.poll(&self.tasks)
    }

    #[inline]
    fn len(&self) -> usize {
        self.front.len(&self.tasks)
    }

    #[inline]
    fn capacity(&self) -> Option<usize> {
        self.capacity.get()
    }

    #[inline]
    fn is_empty(&self) -> bool {
        self.front.is_empty(&self.tasks)
    }

    fn validate(&self) -> Result<(), ConfigError> {
        self.capacity.validate()
    }

    fn set_capacity(&self, capacity: usize) -> Result<(), ConfigError> {
        self.capacity.set(capacity)
    }

    fn purge(&self) -> Vec<Task> {
        self.front.purge(&self.tasks, iter::empty())
    }

    #[inline]
    fn remove_spent(&self, task: &TaskInfo) -> Option<Task> {
        self.front.remove_spent(task)
    }
}
