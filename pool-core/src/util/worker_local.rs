//! A value for each thread that asks for one.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Weak};
use std::{fmt, mem, panic};

use super::sync::local;
use super::unwind::{catch, dispose};

/// A value for each worker, such as a connection or a buffer, which its tasks use without a lock.
///
/// A value is made when a thread first needs it, and never leaves that thread, so `T` need be
/// neither `Send` nor `Sync`. Clones share the values. A thread that is no worker, such as a
/// submitter under `CallerRuns`, gets a value in the same way.
///
/// ```
/// use std::fmt::Write;
/// use pool_core::WorkerLocal;
///
/// let pool = pool_executors::fixed(2).build()?;
/// let buffer = WorkerLocal::new(|| String::with_capacity(4096));
/// let digits = pool.map([7, 42, 1000], move |number| {
///     buffer.with(|text| {
///         text.clear();
///         write!(text, "{number}").unwrap();
///         text.len()
///     })
/// });
/// assert_eq!(digits.collect::<Result<Vec<_>, _>>()?, [1, 2, 4]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # When a value is dropped
///
/// Always on its own thread, with any panic of its destructor contained, at the first of these:
///
/// - Its worker leaves the pool: after the `worker_stopped` hook, and before the pool terminates.
///   On any other thread, that thread ends.
/// - A panic comes out of [`with`](Self::with), and may have left the value half changed.
/// - The last clone has gone, and the thread has dropped it or next uses any `WorkerLocal`.
pub struct WorkerLocal<T>(Arc<Maker<T>>);

struct Maker<T>(Box<dyn Fn() -> T + Send + Sync>);

impl<T: 'static> WorkerLocal<T> {
    /// Values will come from `make`. If that can fail, let `T` be an `Option` that
    /// [`with`](Self::with) fills, so that the next task tries again.
    pub fn new(make: impl Fn() -> T + Send + Sync + 'static) -> Self {
        Self(Arc::new(Maker(Box::new(make))))
    }

    /// Lends this thread's value to `f`.
    ///
    /// A call inside `f`, as by a task that `f` joins and so runs, gets a value of its own. That is
    /// kept for the next such call.
    pub fn with<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        drop_orphans();
        let mut value = self.with_shelf(Vec::pop).flatten().unwrap_or_else(|| Box::new(self.0.0()));
        let result = catch(|| f(value.downcast_mut().expect("a shelf holds its maker's type")));
        let mut value = Some(value);
        if result.is_ok() {
            self.with_shelf(|shelf| shelf.extend(value.take()));
        }
        dispose(value);
        result.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }

    /// `None` if the thread is ending, and can keep nothing any more.
    fn with_shelf<R>(&self, change: impl FnOnce(&mut Vec<Box<dyn Any>>) -> R) -> Option<R> {
        let new_shelf = || Shelf { maker: Arc::<Maker<T>>::downgrade(&self.0), values: Vec::new() };
        with_store(|store| {
            let shelf = store.shelves.entry(Arc::as_ptr(&self.0).addr()).or_insert_with(new_shelf);
            change(&mut shelf.values)
        })
    }
}

/// How many makers the process has dropped, which tells threads when to look for orphans.
static MAKERS_GONE: AtomicUsize = AtomicUsize::new(0);

impl<T> Drop for Maker<T> {
    fn drop(&mut self) {
        MAKERS_GONE.fetch_add(1, Release);
        drop_orphans();
    }
}

local! {
    static STORE: RefCell<Store> = RefCell::new(Store { shelves: BTreeMap::new(), makers_gone: 0 });
}

/// One thread's values. No user code runs while it is borrowed.
struct Store {
    /// By the maker's address, which is not used again while a shelf points to it.
    shelves: BTreeMap<usize, Shelf>,
    makers_gone: usize,
}

/// One maker's values that are not lent out, with that of the outermost call on top.
struct Shelf {
    maker: Weak<dyn Any>,
    values: Vec<Box<dyn Any>>,
}

impl Drop for Shelf {
    fn drop(&mut self) {
        self.values.drain(..).for_each(dispose);
    }
}

fn with_store<R>(change: impl FnOnce(&mut Store) -> R) -> Option<R> {
    STORE.try_with(|store| change(&mut store.borrow_mut())).ok()
}

/// Drops this thread's values that nobody can ask for any more.
fn drop_orphans() {
    let gone = MAKERS_GONE.load(Acquire);
    let orphans = with_store(|store| {
        (mem::replace(&mut store.makers_gone, gone) != gone).then(|| {
            let shelves = mem::take(&mut store.shelves).into_iter();
            let (kept, orphans) = shelves.partition(|(_, shelf)| shelf.maker.strong_count() > 0);
            store.shelves = kept;
            orphans
        })
    });
    drop(orphans);
}

/// Drops all of this thread's values, while their destructors can still use other thread-locals.
pub(crate) fn drop_values() {
    drop(with_store(|store| mem::take(&mut store.shelves)));
}

impl<T> Clone for WorkerLocal<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

// A value that a panic has passed through is never seen again.
impl<T> UnwindSafe for WorkerLocal<T> {}
impl<T> RefUnwindSafe for WorkerLocal<T> {}

impl<T> fmt::Debug for WorkerLocal<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerLocal").finish_non_exhaustive()
    }
}
