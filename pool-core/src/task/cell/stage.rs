//! The typed part of a result cell: the closure, and later the result.

use std::mem;
use std::panic::Location;

use super::state::{Claimed, Kind};
use super::{Header, Job};
use crate::task::{JoinError, Outcome, Panic, Tick};
use crate::util::sync::Mutex;
use crate::util::unwind::{catch, dispose};

/// What a cell runs: a closure once, or a series.
pub(crate) trait Work: Sized + Send {
    type Output: Send;

    /// Runs the work once. Catches its panic, and returns that in the `Outcome`.
    fn perform(self) -> (Progress<Self>, Outcome);
}

pub(crate) enum Progress<W: Work> {
    Done(W::Output),
    Again(W, Tick),
    /// The work panicked. The panic is in the `Outcome`.
    Failed,
}

pub(crate) struct Once<F>(pub(crate) F);

impl<F: FnOnce() -> T + Send, T: Send> Work for Once<F> {
    type Output = T;

    #[inline]
    fn perform(self) -> (Progress<Self>, Outcome) {
        match catch(self.0) {
            Ok(value) => (Progress::Done(value), Outcome::of(Ok(()))),
            Err(payload) => (Progress::Failed, Outcome::of(Err(payload))),
        }
    }
}

/// Proof that a cell's closure has been run or dropped. Only this file can create one.
///
/// A cell cannot settle without one. Scopes rely on that for soundness: once a scoped task has
/// settled, its closure no longer borrows anything.
#[must_use = "the task's handle settles only when this is published"]
pub(crate) struct Vacated {
    is_empty: bool,
}

impl Vacated {
    /// Whether the result has been dropped too, because the handle is gone.
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.is_empty
    }
}

/// The state of a cell after one call to `Job::perform`.
pub(crate) enum Performed {
    Returned(Vacated),
    /// The closure panicked. The caller must store the panic with `Job::fail`.
    Panicked(Claimed),
    Again(Claimed, Tick),
}

/// A cell as its handle sees it.
pub(crate) trait Joinable<T>: Job {
    /// Panics if the result has been taken already.
    fn take_result(&self) -> Result<T, JoinError>;

    /// For `Debug`.
    fn describe_result(&self) -> &'static str;
}

#[repr(C)]
pub(crate) struct FutureTask<W: Work> {
    header: Header,
    stage: Mutex<Stage<W>>,
}

enum Stage<W: Work> {
    Pending(W),
    Value(W::Output),
    Error(JoinError),
    Empty,
}

impl<W: Work> FutureTask<W> {
    #[inline]
    pub(crate) fn new(work: W, kind: Kind, location: &'static Location<'static>) -> Self {
        Self { header: Header::new(kind, location), stage: Mutex::new(Stage::Pending(work)) }
    }

    #[inline]
    fn take(&self) -> Stage<W> {
        mem::replace(&mut self.stage.lock(), Stage::Empty)
    }

    /// Stores the result. If nobody will read it, drops it instead, before the task counts as
    /// finished.
    #[inline(always)]
    fn store(&self, result: Stage<W>) -> Vacated {
        // Skip the lock if the handle is gone already. Otherwise check again under the lock, so
        // that either this call or `detach` drops the result.
        let stage = (!self.header.state().is_detached()).then(|| self.stage.lock());
        let is_empty = self.header.state().is_detached() && self.is_for_handle_alone(&result);
        if is_empty {
            drop(stage);
            dispose(result);
        } else {
            *stage.unwrap_or_else(|| self.stage.lock()) = result;
        }
        Vacated { is_empty }
    }

    /// Whether `stage` can be dropped once the handle is gone.
    fn is_for_handle_alone(&self, stage: &Stage<W>) -> bool {
        match stage {
            Stage::Pending(_) => false,
            Stage::Error(error) => !self.must_report(error),
            Stage::Value(_) | Stage::Empty => true,
        }
    }

    /// Whether an error must be kept even if there is no handle.
    ///
    /// A scope reports a panic that nobody joined, and whoever runs a plain task gets its panic. A
    /// scope also reports a task without a handle that never ran, unless the scope stopped it.
    fn must_report(&self, error: &JoinError) -> bool {
        let state = self.header.state();
        match (error, state.kind()) {
            (_, Kind::Handle) => false,
            (JoinError::Panicked(_), _) => true,
            (_, Kind::ScopedWithoutHandle) => !state.is_stop_requested(),
            (_, Kind::Scoped | Kind::Plain) => false,
        }
    }
}

#[allow(unsafe_code)]
// SAFETY: `Job` requires a `repr(C)` type whose first field is its `Header`. `FutureTask` is
// `repr(C)`, and `header` is its first field.
unsafe impl<W: Work> Job for FutureTask<W> {
    fn perform(&self, claimed: Claimed) -> (Outcome, Performed) {
        let Stage::Pending(work) = self.take() else {
            unreachable!("only the holder of the claim takes the closure");
        };
        let (progress, outcome) = work.perform();
        let performed = match progress {
            Progress::Done(value) => Performed::Returned(self.store(Stage::Value(value))),
            Progress::Again(work, tick) => {
                *self.stage.lock() = Stage::Pending(work);
                Performed::Again(claimed, tick)
            }
            Progress::Failed => Performed::Panicked(claimed),
        };
        (outcome, performed)
    }

    fn fail(&self, _: Claimed, error: JoinError) -> Vacated {
        dispose(self.take());
        self.store(Stage::Error(error))
    }

    fn detach(&self) {
        self.header.state.detach();
        let mut stage = self.stage.lock();
        if self.is_for_handle_alone(&stage) {
            let unread = mem::replace(&mut *stage, Stage::Empty);
            drop(stage);
            drop(unread);
        }
    }

    fn is_empty(&self) -> bool {
        matches!(*self.stage.lock(), Stage::Empty)
    }

    fn has_failed(&self) -> bool {
        matches!(&*self.stage.lock(), Stage::Error(error) if self.must_report(error))
    }

    fn clear(&self) -> Option<Panic> {
        debug_assert!(self.header.state().is_settled());
        match self.take() {
            Stage::Error(JoinError::Panicked(panic)) => Some(panic),
            Stage::Error(error) if self.must_report(&error) => {
                let (line, text) =
                    (self.header.info().location(), "a task of this scope never ran");
                Some(Panic::new(Box::new(format!("{text}: {error} (it was submitted at {line})"))))
            }
            unread => catch(|| drop(unread)).err().map(Panic::new),
        }
    }
}

impl<W: Work> Joinable<W::Output> for FutureTask<W> {
    #[inline]
    fn take_result(&self) -> Result<W::Output, JoinError> {
        match self.take() {
            Stage::Value(value) => Ok(value),
            Stage::Error(error) => Err(error),
            Stage::Empty => panic!("the task's result has been taken already"),
            Stage::Pending(_) => unreachable!("a settled task has no closure"),
        }
    }

    fn describe_result(&self) -> &'static str {
        match *self.stage.lock() {
            Stage::Value(_) => "succeeded",
            Stage::Error(JoinError::Panicked(_)) => "panicked",
            Stage::Error(JoinError::Discarded) => "discarded",
            Stage::Error(JoinError::Cancelled) => "cancelled",
            Stage::Error(JoinError::Expired) => "expired",
            Stage::Error(JoinError::Shed) => "shed",
            Stage::Error(JoinError::WouldDeadlock) => "deadlocked",
            Stage::Pending(_) | Stage::Empty => "taken",
        }
    }
}
