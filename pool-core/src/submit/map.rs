//! A parallel `map` that streams.

use std::collections::VecDeque;
use std::error::Error;
use std::fmt;
use std::iter::Fuse;
use std::panic::Location;
use std::sync::Arc;

use super::Spawner;
use super::invoke_all::cancel_all;
use crate::parts::{RejectReason, Rejected};
use crate::task::{JoinError, Task, TaskHandle};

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
    look_ahead: usize,
    in_flight: VecDeque<TaskHandle<T>>,
    /// The item after those in flight, if the pool refused it.
    refused: Option<(Rejected, TaskHandle<T>)>,
}

impl<I, F, T> Map<I, F, T>
where
    I: Iterator<Item: Send + 'static>,
    F: Fn(I::Item) -> T + Send + Sync + 'static,
    T: Send + 'static,
{
    #[track_caller]
    pub(crate) fn new(spawner: &Spawner, items: I, f: F) -> Self {
        Self {
            spawner: spawner.clone(),
            items: items.fuse(),
            f: Arc::new(f),
            origin: Location::caller(),
            look_ahead: (4 * spawner.stats().max_size).clamp(1, 1024),
            in_flight: VecDeque::new(),
            refused: None,
        }
    }

    /// Sets how many items, at least 1, may have been read without their results being taken. The
    /// default is four times the pool's maximum size, up to 1,024.
    pub fn look_ahead(mut self, items: usize) -> Self {
        self.look_ahead = items.max(1);
        self
    }

    fn fill(&mut self) {
        while self.in_flight.len() < self.look_ahead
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

    fn next_task(&mut self) -> Option<(Task, TaskHandle<T>)> {
        if let Some((rejected, _)) = &self.refused {
            let is_lack_of_room =
                matches!(rejected.reason(), RejectReason::Saturated | RejectReason::WouldDeadlock);
            let retry = self.refused.take_if(|_| is_lack_of_room);
            return retry.map(|(rejected, handle)| (rejected.into_task(), handle));
        }
        let (item, f) = (self.items.next()?, self.f.clone());
        Some(Task::with_handle_at(move || f(item), self.origin))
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
        self.fill();
        match self.in_flight.pop_front() {
            Some(handle) => Some(handle.join().map_err(MapError::Join)),
            None => self.refused.take().map(|(rejected, _)| Err(MapError::Rejected(rejected))),
        }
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
            .field("look_ahead", &self.look_ahead)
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
