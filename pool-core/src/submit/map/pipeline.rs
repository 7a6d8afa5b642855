//! The tasks of a `map` that are *in flight*: submitted, and not joined yet. Scoped and unscoped
//! maps both use this.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use super::window::Window;
use crate::submit::Spawner;
use crate::submit::invoke_all::cancel_all;
use crate::task::{JoinError, TaskHandle, context};
use crate::util::time;

/// The tasks in flight, oldest first. Dropping the pipeline cancels them.
pub(crate) struct Pipeline<F, T> {
    f: Arc<F>,
    window: Window,
    /// The look-ahead in items, if the user has set one.
    look_ahead: Option<usize>,
    /// The number of items in each task.
    chunk_size: usize,
    in_flight: VecDeque<Item<F, T>>,
    /// Clones of `f` for reuse. Each task returns its clone with its result instead of dropping it,
    /// so that the workers do not contend for the reference count.
    spare: Vec<Arc<F>>,
}

pub(super) type Item<F, T> = TaskHandle<(T, Arc<F>)>;

impl<F, T> Pipeline<F, T> {
    pub(crate) fn new(spawner: &Spawner, f: F) -> Self {
        let limits = spawner.pool().limits();
        let window = Window::for_pool(limits.max_size, limits.queue_capacity);
        Self::empty(Arc::new(f), window, None)
    }

    /// A pipeline with the same function and look-ahead, for tasks that give another type.
    pub(super) fn empty_copy<U>(&self) -> Pipeline<F, U> {
        Pipeline::empty(self.f.clone(), self.window.clone(), self.look_ahead)
    }

    fn empty(f: Arc<F>, window: Window, look_ahead: Option<usize>) -> Self {
        Self { f, window, look_ahead, chunk_size: 1, in_flight: VecDeque::new(), spare: Vec::new() }
    }

    pub(crate) fn look_ahead(&mut self, items: usize) {
        self.look_ahead = Some(items);
        self.window = Window::exactly((items / self.chunk_size).max(1));
    }

    pub(super) fn chunk_size(&self) -> usize {
        self.chunk_size
    }

    pub(super) fn set_chunk_size(&mut self, items: usize) {
        self.chunk_size = items.max(1);
        if let Some(items) = self.look_ahead {
            self.look_ahead(items);
        }
    }

    /// Lets the window grow or shrink. Call it once for each task's result.
    pub(crate) fn adjust_window(&mut self) {
        self.window.count(time::now);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.in_flight.is_empty()
    }

    pub(crate) fn has_room(&self) -> bool {
        self.in_flight.len() < self.window.size()
    }

    pub(crate) fn share_f(&mut self) -> Arc<F> {
        self.spare.pop().unwrap_or_else(|| self.f.clone())
    }

    pub(crate) fn push(&mut self, item: Item<F, T>) {
        self.in_flight.push_back(item);
    }

    /// Waits for the oldest task, if there is one.
    pub(crate) fn next_result(&mut self) -> Option<Result<T, JoinError>> {
        if !self.in_flight.front()?.is_finished() {
            self.wait_for_several();
        }
        let result = self.in_flight.pop_front()?.join();
        Some(result.map(|(value, f)| {
            self.spare.push(f);
            value
        }))
    }

    /// If the tasks are short, waits for the one in the middle of the window rather than the
    /// oldest. The consumer then wakes less often, and leaves its core to the workers.
    ///
    /// The wait has a time limit, because that later task may be slow, or may itself wait for what
    /// the consumer does with the oldest result.
    fn wait_for_several(&self) {
        if let Some(span) = self.window.span()
            && self.in_flight.len() >= 32
            && context::worker_index().is_none()
        {
            let _ = self.in_flight[self.in_flight.len() / 2].wait_timeout(span);
        }
    }

    pub(crate) fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(name)
            .field("in_flight", &self.in_flight.len())
            .field("look_ahead", &self.window.size().saturating_mul(self.chunk_size))
            .field("chunk_size", &self.chunk_size)
            .finish_non_exhaustive()
    }
}

impl<F, T> Drop for Pipeline<F, T> {
    fn drop(&mut self) {
        cancel_all(&self.in_flight);
    }
}
