//! A ring buffer.

use pool_core::{BlockingQueue, ConfigError, Task};

use crate::capacity::refuse_zero;
use crate::turnstile::Turnstile;

/// First in, first out, with a fixed capacity that is allocated up front at 64 bytes a slot. Java's
/// `ArrayBlockingQueue`.
#[derive(Debug)]
pub struct ArrayQueue {
    tasks: crossbeam_queue::ArrayQueue<Task>,
    /// As asked for, so that `validate` can refuse it.
    capacity: usize,
    entrance: Turnstile,
    exit: Turnstile,
}

impl ArrayQueue {
    /// The largest capacity, which takes 1 GiB.
    pub const MAX_CAPACITY: usize = 1 << 24;

    /// A queue of `capacity` tasks. Building a pool fails unless that is from 1 to
    /// [`MAX_CAPACITY`](Self::MAX_CAPACITY).
    pub fn new(capacity: usize) -> Self {
        let slots = check(capacity).map_or(1, |()| capacity);
        let (entrance, exit) = Default::default();
        Self { tasks: crossbeam_queue::ArrayQueue::new(slots), capacity, entrance, exit }
    }
}

fn check(capacity: usize) -> Result<(), ConfigError> {
    if capacity > ArrayQueue::MAX_CAPACITY {
        let problem = format!(
            "{capacity} slots would all be allocated at once; use at most {}, or a LinkedQueue",
            ArrayQueue::MAX_CAPACITY
        );
        return Err(ConfigError::new("capacity", problem));
    }
    refuse_zero(capacity)
}

impl BlockingQueue for ArrayQueue {
    #[inline]
    fn offer(&self, task: Task) -> Result<(), Task> {
        let _inside = self.entrance.enter();
        self.tasks.push(task)
    }

    #[inline]
    fn poll(&self) -> Option<Task> {
        let _inside = self.exit.enter();
        self.tasks.pop()
    }

    fn len(&self) -> usize {
        self.tasks.len()
    }

    #[inline]
    fn capacity(&self) -> Option<usize> {
        Some(self.capacity)
    }

    fn validate(&self) -> Result<(), ConfigError> {
        check(self.capacity)
    }
}
