//! A `map` with a `chunk_size`: gathers items into chunks, and hands out their results one by one.

use std::collections::VecDeque;
use std::{fmt, mem};

use super::MapError;
use super::chunk::{Batch, Chunk, Receipt, Results, Shared};
use super::pipeline::{Item, Pipeline};
use crate::parts::Rejected;
use crate::task::{JoinError, Panic};

/// The most items to allocate for before they are read. A chunk may be far larger than the input.
const MOST_RESERVED: usize = 1024;

/// The state of a chunked `map`. Its fields go from the oldest items to the newest.
pub(crate) struct Chunker<A, F, T> {
    /// The results of the oldest chunk that have not been taken.
    ready: Results<T>,
    /// The tasks in flight.
    pipeline: Pipeline<F, ()>,
    /// One for each task in flight.
    receipts: VecDeque<Receipt<T>>,
    refused: Option<Refused<A, T>>,
    /// Items that have been read but not submitted. They begin the next chunk.
    unsent: Batch<A>,
}

/// A chunk that the pool did not admit.
struct Refused<A, T> {
    rejected: Rejected,
    items: Shared<A>,
    receipt: Receipt<T>,
}

impl<A, F, T> Chunker<A, F, T> {
    /// Creates a chunker with the same function and look-ahead as `singles`, the map's pipeline for
    /// tasks of one item.
    pub(crate) fn new(singles: &Pipeline<F, T>) -> Self {
        Self {
            ready: Batch::default(),
            pipeline: singles.empty_copy(),
            receipts: VecDeque::new(),
            refused: None,
            unsent: Batch::default(),
        }
    }

    pub(crate) fn look_ahead(&mut self, items: usize) {
        self.pipeline.look_ahead(items);
    }

    pub(crate) fn set_chunk_size(&mut self, items: usize) {
        self.pipeline.set_chunk_size(items);
    }

    /// Takes the first panic among the results that the consumer has not taken from `ready`. Their
    /// task has been joined, so a scope cannot find that panic in the task's result cell.
    pub(crate) fn take_unseen_panic(&mut self) -> Option<Panic> {
        self.ready.take_first_panic()
    }

    pub(crate) fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pipeline.describe(name, f)
    }
}

impl<A, F: Fn(A) -> T, T> Chunker<A, F, T> {
    /// The next item's result. `submit` makes a task that runs a chunk, and submits it.
    #[inline]
    pub(crate) fn next(
        &mut self,
        input: &mut impl Iterator<Item = A>,
        submit: impl Fn(Chunk<A, F, T>) -> Result<Item<F, ()>, Rejected>,
    ) -> Option<Result<T, MapError>> {
        if self.ready.0.is_empty() {
            self.pipeline.adjust_window();
            self.fill(input, submit);
            let Some(joined) = self.pipeline.next_result() else {
                return self.fail_first_refused().map(|no| Err(MapError::Rejected(no)));
            };
            let receipt = self.receipts.pop_front().expect("each task in flight has a receipt");
            self.ready = receipt.into_results(joined);
        }
        self.ready.0.pop_front().map(|result| result.map_err(MapError::Join))
    }

    fn fill(
        &mut self,
        input: &mut impl Iterator<Item = A>,
        submit: impl Fn(Chunk<A, F, T>) -> Result<Item<F, ()>, Rejected>,
    ) {
        while self.pipeline.has_room()
            && let Some(items) = self.next_items(input)
        {
            let (chunk, items, receipt) = Chunk::new(items, self.pipeline.share_f());
            match submit(chunk) {
                Ok(handle) => {
                    self.pipeline.push(handle);
                    self.receipts.push_back(receipt);
                }
                Err(rejected) => {
                    self.refused = Some(Refused { rejected, items, receipt });
                    return;
                }
            }
        }
    }

    /// The items of the next task: those of a chunk that found no room, or else new ones.
    fn next_items(&mut self, input: &mut impl Iterator<Item = A>) -> Option<Batch<A>> {
        let items = match &self.refused {
            Some(refused) if refused.rejected.is_for_lack_of_room() => {
                mem::take(&mut *refused.items.lock())
            }
            Some(_) => return None,
            None => {
                let missing = self.pipeline.chunk_size().saturating_sub(self.unsent.0.len());
                self.unsent.0.reserve(missing.min(MOST_RESERVED));
                // Collect into `self.unsent` rather than a local variable, so that the items read
                // so far are not lost if the input iterator panics.
                input.take(missing).for_each(|item| self.unsent.0.push_back(item));
                mem::take(&mut self.unsent)
            }
        };
        if items.0.is_empty() {
            return None;
        }
        self.refused = None;
        Some(items)
    }

    /// Returns the refusal of a chunk, if there is one, as the error for the chunk's first item.
    /// The refused task keeps only that item, and the other items begin the next chunk.
    fn fail_first_refused(&mut self) -> Option<Rejected> {
        let Refused { rejected, items, receipt } = self.refused.take()?;
        self.unsent = mem::take(&mut *items.lock());
        if let Some(first) = self.unsent.0.pop_front() {
            items.lock().0.push_back(first);
        } else {
            // The policy has run this chunk, and has handed back some other task.
            self.ready = receipt.into_results(Err(JoinError::Discarded));
            self.ready.0.pop_front();
        }
        Some(rejected)
    }
}
