//! A parallel `map` that streams.

mod chunk;
mod chunker;
mod pipeline;
mod window;

use std::error::Error;
use std::fmt;
use std::iter::Fuse;
use std::panic::Location;

use super::Spawner;
use crate::parts::Rejected;
use crate::task::{JoinError, Task};
pub(super) use chunker::Chunker;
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
pub struct Map<I: Iterator, F, T> {
    pipeline: Pipeline<F, T>,
    spawner: Spawner,
    items: Fuse<I>,
    origin: &'static Location<'static>,
    /// The item after those in flight, if the pool refused it.
    refused: Option<(Rejected, Item<F, T>)>,
    /// Set once `chunk_size` is above 1. All further items then go through the chunker.
    chunker: Option<Box<Chunker<I::Item, F, T>>>,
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
            chunker: None,
        }
    }

    /// Sets how many items, at least 1, may have been read without their results being taken. The
    /// default is four times the pool's maximum size, and widens while that many take less than a
    /// millisecond together. It is at most 1,024.
    ///
    /// With a [`chunk_size`](Self::chunk_size), the default counts chunks instead. A number that is
    /// set here still counts items. It is rounded down to whole chunks, and is at least one chunk.
    ///
    /// ```
    /// let pool = pool_executors::fixed(2).build()?;
    /// let mut read = 0;
    /// let items = (1..).inspect(|_| read += 1);
    /// let first = pool.map(items, |n: u32| n * 10).look_ahead(3).next();
    /// assert!(matches!(first, Some(Ok(10))));
    /// assert_eq!(read, 3);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn look_ahead(mut self, items: usize) -> Self {
        self.pipeline.look_ahead(items);
        if let Some(chunker) = &mut self.chunker {
            chunker.look_ahead(items);
        }
        self
    }

    /// Sets how many items, at least 1, make one task. The default is 1. Chunks spread the cost of a
    /// task over items that take only a few microseconds or less.
    ///
    /// Results still come one for each item, in order. A chunk is submitted once it is full or the
    /// input has ended, and its results come once all its items have run. So an item must not wait
    /// for a later one, or for the consumer to take an earlier one's result.
    ///
    /// The queue, the policy, hooks and counters see one task for each chunk.
    ///
    /// | If | Then |
    /// | --- | --- |
    /// | an item panics | Only that item gives the panic, and the others run. Hooks and counters see one task that panicked, with the chunk's first panic. |
    /// | a running chunk is cancelled | The running item is asked to stop, and the later ones give [`Cancelled`](JoinError::Cancelled). Hooks and counters see a task that ran. |
    /// | a chunk never starts | Each of its items gives the reason, such as [`Discarded`](JoinError::Discarded). |
    /// | a refusal becomes an error | Only the first item gives it, and the refused task holds only that item. The others begin the next chunk. |
    ///
    /// ```
    /// let pool = pool_executors::fixed(2).build()?;
    /// let sum: Result<u64, _> = pool.map(1..=1000, |n: u64| n * n).chunk_size(100).sum();
    /// assert_eq!(sum?, 333_833_500);
    /// pool.close();
    /// assert_eq!(pool.stats().completed, 10);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn chunk_size(mut self, items: usize) -> Self {
        if items > 1 || self.chunker.is_some() {
            let new = || Box::new(Chunker::new(&self.pipeline));
            self.chunker.get_or_insert_with(new).set_chunk_size(items);
        }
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
        if self.chunker.is_some() {
            return None;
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
        // Single items that were read before `chunk_size` was called come first.
        if let Some(chunker) = &mut self.chunker
            && self.pipeline.is_empty()
            && self.refused.is_none()
        {
            return chunker.next(&mut self.items, |chunk| {
                let run = move || ((), chunk.run(|| false));
                let (task, handle) = Task::with_handle_at(run, self.origin);
                self.spawner.execute_task(task).map(|()| handle)
            });
        }
        self.pipeline.adjust_window();
        self.fill();
        let refusal = || self.refused.take().map(|(rejected, _)| Err(MapError::Rejected(rejected)));
        self.pipeline.next_result().map(|result| result.map_err(MapError::Join)).or_else(refusal)
    }
}

impl<I: Iterator, F, T> fmt::Debug for Map<I, F, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.chunker {
            Some(chunker) => chunker.describe("Map", f),
            None => self.pipeline.describe("Map", f),
        }
    }
}

/// Why one item of a [`Map`] has no value. The later items are not affected.
///
/// ```
/// use pool_core::{JoinError, MapError};
///
/// let pool = pool_executors::fixed(2).build()?;
/// let mut quotients = pool.map([0, 5], |divisor| 10 / divisor);
/// assert!(matches!(quotients.next(), Some(Err(MapError::Join(JoinError::Panicked(_))))));
/// assert!(matches!(quotients.next(), Some(Ok(2))));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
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
