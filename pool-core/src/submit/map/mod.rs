//! A parallel `map` that streams.

mod window;

use std::collections::VecDeque;
use std::error::Error;
use std::fmt;
use std::iter::Fuse;
use std::panic::Location;
use std::sync::Arc;

use super::Spawner;
use super::invoke_all::cancel_all;
use crate::context;
use crate::parts::{RejectReason, Rejected};
use crate::task::{JoinError, Task, TaskHandle};
use crate::util::time;
use window::Window;

/// The iterator of [`map`](Spawner::map): one result for each item, in the items' order.
///
/// Items are read and submitted, through the pool's policy, only as results are taken. If a
/// saturated pool hands one back while earlier ones are in flight, it is submitted again after the
/// next result. Dropping the iterator cancels the tasks in flight.
///
/// ```
/// let pool = pool_executors::fixed(2).build()?;
/// let squares: Result<Vec<u64>, _> = pool.map(1.., |n: u64| n * n).take(4).collect();
/// assert_eq!(squares?, [1, 4, 9, 16]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "nothing is submitted until results are taken"]
pub struct Map<I, F, T> {
    spawner: Spawner,
    items: Fuse<I>,
    f: Arc<F>,
    origin: &'static Location<'static>,
    window: Window,
    in_flight: VecDeque<Item<F, T>>,
    /// Shares of `f` that have come back with results, which spares the workers its count.
    spare: Vec<Arc<F>>,
    /// The item after those in flight, if the pool refused it.
    refused: Option<(Rejected, Item<F, T>)>,
}

type Item<F, T> = TaskHandle<(T, Arc<F>)>;

impl<I, F, T> Map<I, F, T>
where
    I: Iterator<Item: Send + 'static>,
    F: Fn(I::Item) -> T + Send + Sync + 'static,
    T: Send + 'static,
{
    #[track_caller]
    pub(crate) fn new(spawner: &Spawner, items: I, f: F) -> Self {
        let limits = spawner.stats();
        Self {
            spawner: spawner.clone(),
            items: items.fuse(),
            f: Arc::new(f),
            origin: Location::caller(),
            window: Window::for_pool(limits.max_size, limits.queue_capacity),
            spare: Vec::new(),
            in_flight: VecDeque::new(),
            refused: None,
        }
    }

    /// Sets how many items, at least 1, may have been read without their results being taken. The
    /// default is four times the pool's maximum size, and widens while that many take less than a
    /// millisecond together. It is at most 1,024.
    pub fn look_ahead(mut self, items: usize) -> Self {
        self.window = Window::exactly(items.max(1));
        self
    }

    fn fill(&mut self) {
        while self.in_flight.len() < self.window.size()
            && let Some((task, handle)) = self.next_task()
        {
            match self.spawner.execute_task(task) {
                Ok(()) => self.in_flight.push_back(handle),
                Err(rejected) => {
                    self.refused = Some((rejected, handle));
                    return;
                }
            }
        }
    }

    fn next_task(&mut self) -> Option<(Task, Item<F, T>)> {
        if let Some((rejected, _)) = &self.refused {
            let is_lack_of_room =
                matches!(rejected.reason(), RejectReason::Saturated | RejectReason::WouldDeadlock);
            let retry = self.refused.take_if(|_| is_lack_of_room);
            return retry.map(|(rejected, handle)| (rejected.into_task(), handle));
        }
        let (item, f) = (self.items.next()?, self.spare.pop().unwrap_or_else(|| self.f.clone()));
        Some(Task::with_handle_at(move || (f(item), f), self.origin))
    }

    /// Sleeps through half of a window of short items, and leaves its core to the workers. The wait
    /// is timed, since a later item may be slow, or wait for what the consumer does with this one.
    fn wait_for_several(&self) {
        if let Some(span) = self.window.span()
            && self.in_flight.len() >= 32
            && context::worker_index().is_none()
        {
            self.in_flight[self.in_flight.len() / 2].wait_timeout(span);
        }
    }
}

impl<I, F, T> Iterator for Map<I, F, T>
where
    I: Iterator<Item: Send + 'static>,
    F: Fn(I::Item) -> T + Send + Sync + 'static,
    T: Send + 'static,
{
    type Item = Result<T, MapError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.window.count(time::now);
        self.fill();
        let Some(first) = self.in_flight.front() else {
            return self.refused.take().map(|(rejected, _)| Err(MapError::Rejected(rejected)));
        };
        if !first.is_finished() {
            self.wait_for_several();
        }
        let result = self.in_flight.pop_front()?.join().map_err(MapError::Join);
        Some(result.map(|(value, f)| {
            self.spare.push(f);
            value
        }))
    }
}

impl<I, F, T> Drop for Map<I, F, T> {
    fn drop(&mut self) {
        cancel_all(&self.in_flight);
    }
}

impl<I, F, T> fmt::Debug for Map<I, F, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Map")
            .field("in_flight", &self.in_flight.len())
            .field("look_ahead", &self.window.size())
            .finish_non_exhaustive()
    }
}

/// Why one item of a [`Map`] has no value. The later items are not affected.
#[derive(Debug)]
#[non_exhaustive]
pub enum MapError {
    /// Its task was not admitted.
    Rejected(Rejected),
    /// Its task panicked or never ran.
    Join(JoinError),
}

impl fmt::Display for MapError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rejected(rejected) => rejected.fmt(f),
            Self::Join(error) => error.fmt(f),
        }
    }
}

impl Error for MapError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Rejected(rejected) => rejected.source(),
            Self::Join(_) => None,
        }
    }
}
