//! A parallel `map` that streams.

mod pipeline;
mod window;

use std::error::Error;
use std::fmt;
use std::iter::Fuse;
use std::panic::Location;

use super::Spawner;
use crate::parts::Rejected;
use crate::task::{JoinError, Task};
use pipeline::Item;
pub(super) use pipeline::Pipeline;

/// The iterator of [`map`](Spawner::map): one result for each item, in the items' order.
///
/// Items are read and submitted, through the pool's policy, only as results are taken. If a
/// saturated pool hands one back while earlier ones are in flight, it is submitted again after the
/// next result. Any other refusal, or a panic, gives an error in the item's place, and the rest go
/// on. Dropping the iterator cancels the tasks in flight.
///
/// ```
/// let pool = pool_executors::fixed(2).build()?;
/// let squares: Result<Vec<u64>, _> = pool.map(1.., |n: u64| n * n).take(4).collect();
/// assert_eq!(squares?, [1, 4, 9, 16]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "nothing is submitted until results are taken"]
pub struct Map<I, F, T> {
    pipeline: Pipeline<F, T>,
    spawner: Spawner,
    items: Fuse<I>,
    origin: &'static Location<'static>,
    /// The item after those in flight, if the pool refused it.
    refused: Option<(Rejected, Item<F, T>)>,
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
            pipeline: Pipeline::new(spawner, f),
            spawner: spawner.clone(),
            items: items.fuse(),
            origin: Location::caller(),
            refused: None,
        }
    }

    /// Sets how many items, at least 1, may have been read without their results being taken. The
    /// default is four times the pool's maximum size, and widens while that many take less than a
    /// millisecond together. It is at most 1,024.
    pub fn look_ahead(mut self, items: usize) -> Self {
        self.pipeline.look_ahead(items);
        self
    }

    fn fill(&mut self) {
        while self.pipeline.has_room()
            && let Some((task, handle)) = self.next_task()
        {
            match self.spawner.execute_task(task) {
                Ok(()) => self.pipeline.push(handle),
                Err(rejected) => {
                    self.refused = Some((rejected, handle));
                    return;
                }
            }
        }
    }

    fn next_task(&mut self) -> Option<(Task, Item<F, T>)> {
        if self.refused.is_some() {
            let retry = self.refused.take_if(|(rejected, _)| rejected.is_for_lack_of_room());
            return retry.map(|(rejected, handle)| (rejected.into_task(), handle));
        }
        let (item, f) = (self.items.next()?, self.pipeline.share_f());
        Some(Task::with_handle_at(move || (f(item), f), self.origin))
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
        self.pipeline.adjust_window();
        self.fill();
        let refusal = || self.refused.take().map(|(rejected, _)| Err(MapError::Rejected(rejected)));
        self.pipeline.next_result().or_else(refusal)
    }
}

impl<I, F, T> fmt::Debug for Map<I, F, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pipeline.describe("Map", f)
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
