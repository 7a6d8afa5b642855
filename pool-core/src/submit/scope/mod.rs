//! Tasks that borrow.
//!
//! # Why this is sound
//!
//! Everything that borrows, the closure and then its result, is inside a result cell, and the queue
//! holds only a ticket to that cell. A cell cannot settle without a `Vacated` token, which shows that
//! its closure has been run or dropped, and the scope ends only when all its cells have settled and
//! been emptied. A ticket that outlives the scope, wherever it is, therefore points to a cell with
//! nothing borrowed in it. None of this rests on a destructor that the user could skip.
#![allow(unsafe_code)]

mod map;
mod members;
mod task_builder;

use std::convert::identity;
use std::marker::PhantomData;
use std::panic::Location;
use std::time::Duration;
use std::{fmt, mem, panic};

use super::Spawner;
use crate::parts::Rejected;
use crate::task::{
    CancelGuard, Cancellation, FutureTask, JoinError, Joinable, Kind, Once, SharedJob, Task,
    TaskHandle, Work,
};
use crate::util::memory::{Counted, coerce};
use crate::util::stack;
use crate::util::unwind::{catch, dispose};
pub use map::ScopedMap;
use members::{FailureCheck, Members};
pub use task_builder::ScopedTaskBuilder;

/// Submits tasks that may borrow whatever outlives the call to [`scope`](Spawner::scope).
///
/// | If a task | Then |
/// | --- | --- |
/// | panics, and nobody joins it | the scope panics, once the other tasks have ended |
/// | is rejected | its closure is dropped, and the submitter gets the error |
/// | has a handle, and is dropped unrun | its handle says why |
/// | has no handle, and is dropped unrun | the scope panics, unless its own cancellation was the cause |
///
/// A task is dropped unrun if it is discarded, expired or shed, is queued at `shutdown_now`, or
/// [could never start](JoinError::WouldDeadlock) while the scope waits.
///
/// ```
/// let pool = pool_executors::fixed(2).build()?;
/// let mut numbers = [1, 2, 3, 4];
/// pool.scope(|scope| {
///     for half in numbers.chunks_mut(2) {
///         scope.execute(|| half.iter_mut().for_each(|number| *number *= 10))?;
///     }
///     Ok::<(), pool_core::Rejected>(())
/// })?;
/// assert_eq!(numbers, [10, 20, 30, 40]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// A task that comes back in [`Rejected`] or from `shutdown_now` has been discarded: its closure is
/// gone and running it does nothing. A policy that keeps a task holds up the scope until it runs or
/// drops it. A worker that ends a scope runs that scope's unstarted tasks.
///
/// A task cannot borrow what ends before the scope does:
///
/// ```compile_fail,E0373
/// # let pool = pool_core::Spawner::inline();
/// pool.scope(|scope| {
///     let local = 1;
///     scope.execute(|| println!("{local}")).unwrap();
/// });
/// ```
///
/// nor can its child borrow from it:
///
/// ```compile_fail,E0373
/// # let pool = pool_core::Spawner::inline();
/// pool.scope(|scope| {
///     scope.execute(|| {
///         let local = 1;
///         scope.execute(|| println!("{local}")).unwrap();
///     }).unwrap();
/// });
/// ```
///
/// Two tasks cannot both change one thing:
///
/// ```compile_fail,E0499
/// # let pool = pool_core::Spawner::inline();
/// let mut count = 0;
/// pool.scope(|scope| {
///     scope.execute(|| count += 1).unwrap();
///     scope.execute(|| count += 1).unwrap();
/// });
/// ```
///
/// What a task borrows must be fit to share:
///
/// ```compile_fail,E0277
/// # let pool = pool_core::Spawner::inline();
/// let count = std::cell::Cell::new(0);
/// pool.scope(|scope| scope.execute(|| count.set(1)).unwrap());
/// ```
///
/// And neither a handle nor the scope can get out:
///
/// ```compile_fail
/// # let pool = pool_core::Spawner::inline();
/// let handle = pool.scope(|scope| scope.submit(|| 1).unwrap());
/// ```
///
/// ```compile_fail,E0521
/// # let pool = pool_core::Spawner::inline();
/// let mut kept = None;
/// pool.scope(|scope| kept = Some(scope));
/// ```
pub struct Scope<'scope, 'env: 'scope> {
    spawner: Spawner,
    members: &'scope Members,
    /// Invariant in both, or `'scope` could be shortened to fit a local of the scope's closure.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

impl<'scope, 'env> Scope<'scope, 'env> {
    pub(crate) fn run<F, T>(spawner: &Spawner, f: F) -> T
    where
        F: for<'any> FnOnce(&'any Scope<'any, 'env>) -> T,
    {
        Self::run_with(spawner, &Members::default(), f)
    }

    pub(crate) fn try_run<F, T, E>(spawner: &Spawner, f: F) -> Result<T, E>
    where
        F: for<'any> FnOnce(&'any Scope<'any, 'env>) -> Result<T, E>,
    {
        let members = Members::failing_fast();
        let theirs = members.clone();
        // Cancels the members when the calling task is cancelled. A member may have a `try_scope` of
        // its own, and so on, so `flatten` keeps that from overflowing the stack.
        let _guard = CancelGuard::arm(Box::new(|| stack::flatten(move || theirs.cancel_all())));
        Self::run_with(spawner, &members, |scope| {
            let result = catch(|| f(scope));
            if !matches!(result, Ok(Ok(_))) {
                scope.cancel_all();
            }
            result.unwrap_or_else(|payload| panic::resume_unwind(payload))
        })
    }

    fn run_with<F, T>(spawner: &Spawner, members: &Members, f: F) -> T
    where
        F: for<'any> FnOnce(&'any Scope<'any, 'env>) -> T,
    {
        let scope = Scope { spawner: spawner.clone(), members, lifetimes: PhantomData };
        let result = catch(|| f(&scope));
        match (result, members.finish()) {
            (Ok(value), None) => value,
            (Ok(value), Some(unjoined)) => {
                dispose(value);
                panic::resume_unwind(unjoined.into_payload())
            }
            (Err(payload), unjoined) => {
                dispose(unjoined);
                panic::resume_unwind(payload)
            }
        }
    }

    /// Runs `f` on the pool. If it panics, so does the scope, at its end.
    ///
    /// ```
    /// let pool = pool_executors::fixed(2).build()?;
    /// let mut numbers = vec![3, 1, 2];
    /// pool.scope(|scope| scope.execute(|| numbers.sort()))?;
    /// assert_eq!(numbers, [1, 2, 3]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the task is not admitted and the policy hands it back.
    #[track_caller]
    pub fn execute(&'scope self, f: impl FnOnce() + Send + 'scope) -> Result<(), Rejected> {
        self.start(f, Location::caller(), identity)
    }

    /// Runs `f` on the pool, and gives a handle for its result.
    ///
    /// ```
    /// let pool = pool_executors::fixed(2).build()?;
    /// let numbers = [1, 2, 3, 4];
    /// let (left, right) = numbers.split_at(2);
    /// let sum = pool.scope(|scope| -> std::io::Result<i32> {
    ///     let left = scope.submit(|| left.iter().sum::<i32>())?;
    ///     Ok(right.iter().sum::<i32>() + left.join()?)
    /// })?;
    /// assert_eq!(sum, 10);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the task is not admitted and the policy hands it back.
    #[track_caller]
    pub fn submit<F, T>(&'scope self, f: F) -> Result<ScopedHandle<'scope, T>, Rejected>
    where
        F: FnOnce() -> T + Send + 'scope,
        T: Send + 'scope,
    {
        self.start_with_handle(f, Location::caller(), identity)
    }

    /// Begins a task with options.
    ///
    /// ```
    /// let pool = pool_executors::fixed(2).queue(pool_executors::KeyedQueue::unbounded()).build()?;
    /// let ledger = std::sync::Mutex::new(String::new());
    /// pool.scope(|scope| {
    ///     scope.task().key("account").execute(|| *ledger.lock().unwrap() += "open, ")?;
    ///     scope.task().key("account").execute(|| *ledger.lock().unwrap() += "close")
    /// })?;
    /// assert_eq!(ledger.into_inner()?, "open, close");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn task(&'scope self) -> ScopedTaskBuilder<'scope, 'env> {
        ScopedTaskBuilder { scope: self, options: self.spawner.task() }
    }

    /// Like [`Spawner::map`], but the items, `f` and the results may borrow.
    ///
    /// ```
    /// let pool = pool_executors::fixed(2).build()?;
    /// let text = String::from("one two\nthree");
    /// let first_words: Result<Vec<_>, _> =
    ///     pool.scope(|scope| scope.map(text.lines(), |line| line.split(' ').next()).collect());
    /// assert_eq!(first_words?, [Some("one"), Some("three")]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn map<I, F, T>(&'scope self, items: I, f: F) -> ScopedMap<'scope, 'env, I::IntoIter, F, T>
    where
        I: IntoIterator<Item: Send + 'scope>,
        F: Fn(I::Item) -> T + Send + Sync + 'scope,
        T: Send + 'scope,
    {
        ScopedMap::new(self, items.into_iter(), f)
    }

    /// [Cancels](TaskHandle::cancel) every task of the scope, and every one that is submitted to it
    /// from now on: that is accepted, and never runs. Does not wait. A task may call this too.
    ///
    /// ```
    /// let pool = pool_executors::fixed(2).build()?;
    /// let (haystack, found) = (Vec::from_iter(0..10_000), std::sync::OnceLock::new());
    /// pool.scope(|scope| {
    ///     haystack.chunks(100).try_for_each(|chunk| {
    ///         scope.execute(|| {
    ///             if let Some(needle) = chunk.iter().find(|&&number| number == 417) {
    ///                 found.get_or_init(|| needle);
    ///                 scope.cancel_all();
    ///             }
    ///         })
    ///     })
    /// })?;
    /// assert_eq!(found.get(), Some(&&417));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn cancel_all(&self) {
        self.members.cancel_all();
    }

    #[inline]
    fn start(
        &self,
        f: impl FnOnce() + Send + 'scope,
        location: &'static Location<'static>,
        options: impl FnOnce(Task) -> Task,
    ) -> Result<(), Rejected> {
        let cell = FutureTask::new(Once(f), Kind::ScopedWithoutHandle, location);
        let [ticket, member] = Counted::new_shared(cell).map(|cell| self.erase(cell));
        self.admit(|| options(Task::from_job(coerce!(ticket), location)), coerce!(member))
    }

    #[inline]
    fn start_with_handle<T: Send + 'scope>(
        &self,
        f: impl FnOnce() -> T + Send + 'scope,
        location: &'static Location<'static>,
        options: impl FnOnce(Task) -> Task,
    ) -> Result<ScopedHandle<'scope, T>, Rejected> {
        let cells = Counted::new_shared(FutureTask::new(Once(f), Kind::Scoped, location));
        let [ticket, member, cell] = cells.map(|cell| self.erase(cell));
        let (handle, member): (_, SharedJob) = (TaskHandle::new(cell), coerce!(member));
        let check = self.members.failure_check(&member);
        self.admit(|| options(Task::from_job(coerce!(ticket), location)), member)?;
        Ok(ScopedHandle { handle, _check: check.map(CheckOnDrop), scope: PhantomData })
    }

    /// Erases the cell's lifetime. The caller must pass the cell to [`admit`](Self::admit).
    #[inline]
    fn erase<W: Work + 'scope>(
        &self,
        cell: Counted<FutureTask<W>>,
    ) -> Counted<dyn Joinable<W::Output>> {
        let cell: Counted<dyn Joinable<W::Output> + 'scope> = coerce!(cell);
        // SAFETY: only the lifetime changes. `admit` makes the cell a member, whether or not the
        // policy panics, and `run_with` empties every member before `'scope` ends.
        unsafe { mem::transmute(cell) }
    }

    /// Submits the task, and makes its cell a member of the scope, whatever the submission does.
    fn admit(&self, task: impl FnOnce() -> Task, member: SharedJob) -> Result<(), Rejected> {
        let mut result = Ok(());
        let caught = catch(|| {
            if self.members.is_cancelled() {
                // The task is still submitted, so that the pool counts it as cancelled.
                member.cancel();
            }
            if let Err(rejected) = self.spawner.try_execute_task(task()) {
                let ask_policy = || self.spawner.pool().ask_policy(rejected);
                result = self.members.while_with_policy(&member, ask_policy);
            }
        });
        if result.is_err() {
            // The caller hears of the refusal, so the scope need not report it.
            member.ask_to_stop();
            member.skip(JoinError::Discarded);
        }
        // Added last, so that a worker that is ending the scope finds it admitted and can run it.
        self.members.add(member);
        caught.unwrap_or_else(|payload| panic::resume_unwind(payload));
        result
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

/// A [`TaskHandle`] that cannot leave its scope.
///
/// ```
/// let pool = pool_executors::fixed(2).build()?;
/// let text = String::from("one two");
/// let first_word = pool.scope(|scope| -> std::io::Result<_> {
///     let handle = scope.submit(|| text.split(' ').next())?;
///     Ok(handle.join()?)
/// })?;
/// assert_eq!(first_word, Some("one"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct ScopedHandle<'scope, T> {
    handle: TaskHandle<T>,
    /// Dropped after the handle.
    _check: Option<CheckOnDrop>,
    scope: PhantomData<&'scope ()>,
}

struct CheckOnDrop(FailureCheck);

impl Drop for CheckOnDrop {
    fn drop(&mut self) {
        self.0.run();
    }
}

// As with a `TaskHandle`, a task's panic is only its result.
impl<T> panic::UnwindSafe for ScopedHandle<'_, T> {}
impl<T> panic::RefUnwindSafe for ScopedHandle<'_, T> {}

impl<T> ScopedHandle<'_, T> {
    /// See [`TaskHandle::join`]. A panic that is taken here does not make the scope panic.
    ///
    /// # Errors
    ///
    /// If the task panicked or never ran.
    pub fn join(self) -> Result<T, JoinError> {
        self.handle.join()
    }

    /// See [`TaskHandle::wait_timeout`].
    #[must_use = "the task may not have ended"]
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.handle.wait_timeout(timeout)
    }

    /// See [`TaskHandle::is_finished`].
    pub fn is_finished(&self) -> bool {
        self.handle.is_finished()
    }

    /// See [`TaskHandle::cancel`].
    pub fn cancel(&self) -> Cancellation {
        self.handle.cancel()
    }
}

impl<T> fmt::Debug for ScopedHandle<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.handle.fmt(f)
    }
}
