//! One task that runs several items of a `map`.
//!
//! A *chunk* is such a group of items. Its items and results are shared between the map and the
//! task. So the map can take the items back if the pool refuses the task, and still has the results
//! if the task ends in a panic.

use std::collections::VecDeque;
use std::sync::Arc;
use std::{mem, panic};

use crate::task::{JoinError, Panic, is_cancelled};
use crate::util::sync::Mutex;
use crate::util::unwind::{catch, dispose};

/// Items or results, in order. Dropping it contains the panic of each one's destructor, since a
/// second panic during the first would abort the process.
pub(super) struct Batch<T>(pub(super) VecDeque<T>);

pub(super) type Results<T> = Batch<Result<T, JoinError>>;

pub(super) type Shared<T> = Arc<Mutex<Batch<T>>>;

/// The task's side of a chunk.
pub(crate) struct Chunk<A, F, T> {
    items: Shared<A>,
    f: Arc<F>,
    results: Shared<Result<T, JoinError>>,
}

/// The map's side of a chunk, from which it collects the results. `items` is their number.
pub(super) struct Receipt<T> {
    items: usize,
    results: Shared<Result<T, JoinError>>,
}

impl<A, F: Fn(A) -> T, T> Chunk<A, F, T> {
    /// Returns the task's side, a second reference to the items, and the map's side. With that
    /// reference the map can take the items back until the task starts.
    pub(super) fn new(items: Batch<A>, f: Arc<F>) -> (Self, Shared<A>, Receipt<T>) {
        let results = Arc::new(Mutex::new(Batch::default()));
        let receipt = Receipt { items: items.0.len(), results: results.clone() };
        let items = Arc::new(Mutex::new(items));
        (Self { items: items.clone(), f, results }, items, receipt)
    }

    /// Runs the items, and returns the task's clone of `f` for reuse. Once the task or its scope is
    /// cancelled, the remaining items are dropped and give `Cancelled`.
    ///
    /// After the last item it resumes the first panic, if there was one. So hooks, counters and the
    /// scope learn of the panic as they do from any task.
    pub(crate) fn run(self, scope_is_cancelled: impl Fn() -> bool) -> Arc<F> {
        let mut items = mem::take(&mut *self.items.lock());
        let run_item = |item| {
            if is_cancelled() || scope_is_cancelled() {
                dispose(item);
                return Err(JoinError::Cancelled);
            }
            catch(|| (self.f)(item)).map_err(|payload| JoinError::Panicked(Panic::new(payload)))
        };
        let mut results = Batch(items.0.drain(..).map(run_item).collect());
        let first_panic = results.take_first_panic();
        *self.results.lock() = results;
        if let Some(first_panic) = first_panic {
            // Drop `f` before unwinding. During unwinding, a panic in its destructor would abort
            // the process.
            dispose(self);
            panic::resume_unwind(first_panic.into_payload());
        }
        self.f
    }
}

impl<T> Receipt<T> {
    /// Returns one result for each item. `joined` is the result of joining the chunk's task.
    pub(super) fn into_results(self, joined: Result<(), JoinError>) -> Results<T> {
        let mut results = mem::take(&mut *self.results.lock());
        match joined {
            // The task did not run, so its error is that of every item.
            Err(error) if results.0.is_empty() => {
                results.0.extend((1..self.items).map(|_| Err(copy_error(&error))));
                results.0.push_front(Err(error));
            }
            Err(JoinError::Panicked(original)) => {
                if let Some(copy) = results.first_panic() {
                    *copy = original;
                }
            }
            _ => {}
        }
        results
    }
}

impl<T> Results<T> {
    /// Takes the first panic, and replaces it with a copy that has only its message.
    pub(super) fn take_first_panic(&mut self) -> Option<Panic> {
        let original = self.first_panic()?;
        let copy = copy_panic(original);
        Some(mem::replace(original, copy))
    }

    fn first_panic(&mut self) -> Option<&mut Panic> {
        self.0.iter_mut().find_map(|result| match result {
            Err(JoinError::Panicked(panic)) => Some(panic),
            _ => None,
        })
    }
}

impl<T> Default for Batch<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T> Drop for Batch<T> {
    fn drop(&mut self) {
        self.0.drain(..).for_each(dispose);
    }
}

fn copy_error(error: &JoinError) -> JoinError {
    match error {
        JoinError::Panicked(panic) => JoinError::Panicked(copy_panic(panic)),
        JoinError::Discarded => JoinError::Discarded,
        JoinError::Cancelled => JoinError::Cancelled,
        JoinError::Expired => JoinError::Expired,
        JoinError::Shed => JoinError::Shed,
        JoinError::WouldDeadlock => JoinError::WouldDeadlock,
    }
}

/// Copies only the message, since a payload cannot be cloned.
fn copy_panic(panic: &Panic) -> Panic {
    Panic::new(Box::new(panic.to_string()))
}
