//! The way from claiming a task to publishing its result, as types that allow no other order.

use super::stage::{Step, Vacated};
use super::state::Claimed;
use super::{Header, Job};
use crate::task::running::run_as;
use crate::task::{JoinError, Outcome, TaskInfo, Tick};
use crate::util::unwind::dispose;

/// The sole right to run or skip one job.
#[must_use = "a claimed task must be run or skipped"]
pub(crate) struct Claim<'a>(pub(super) &'a (dyn Job + 'static), pub(super) Claimed);

#[must_use]
pub(crate) enum Ran<'a> {
    Finished(Finished<'a>),
    /// A series that goes on.
    Again(Claim<'a>, Tick),
}

impl<'a> Ran<'a> {
    /// For a runner that has no queue to put a series back in.
    #[inline]
    pub(crate) fn end_series(self) -> Finished<'a> {
        match self {
            Self::Finished(finished) => finished,
            Self::Again(claim, _) => claim.fail(JoinError::Cancelled),
        }
    }
}

impl<'a> Claim<'a> {
    /// Runs the closure with its own stop flag in place, and shows `after` how that ended.
    #[inline]
    pub(crate) fn run(self, after: impl FnOnce(&Outcome)) -> Ran<'a> {
        let Self(job, claimed) = self;
        let (outcome, step) = run_as(Some(job.header()), || job.perform(claimed));
        after(&outcome);
        match step {
            Step::Returned(vacated) => Ran::Finished(Finished(job.header(), vacated)),
            Step::Panicked(claimed) => {
                let panic = outcome.panic.expect("the outcome has the panic");
                Ran::Finished(Self(job, claimed).fail(JoinError::Panicked(panic)))
            }
            Step::Again(claimed, tick) => {
                dispose(outcome);
                Ran::Again(Self(job, claimed), tick)
            }
        }
    }

    /// Drops the closure and leaves an error in its place.
    pub(crate) fn fail(self, error: JoinError) -> Finished<'a> {
        Finished(self.0.header(), self.0.fail(self.1, error))
    }

    /// Opens a series to its next claim, and says whether it was cancelled during its run.
    #[must_use]
    pub(crate) fn release(self, next_run: &TaskInfo) -> bool {
        self.0.header().share_options(next_run);
        self.0.header().state.release(self.1)
    }

    pub(crate) fn job(&self) -> &'a (dyn Job + 'static) {
        self.0
    }
}

/// A job whose closure is gone, and whose result nobody can see yet.
#[must_use = "the task's handle settles only when this is published"]
pub(crate) struct Finished<'a>(&'a Header, Vacated);

impl<'a> Finished<'a> {
    /// Runs no user code, so a lock may be held.
    #[inline]
    pub(crate) fn publish(self) -> Option<Waiting<'a>> {
        self.0.state.publish(self.1).is_watched().then(|| Waiting(self.0))
    }

    /// Whether a thread or a future is waiting for this very result.
    #[inline]
    pub(crate) fn is_awaited(&self) -> bool {
        self.0.state().is_awaited()
    }

    /// Publishes, and wakes those who wait.
    #[inline]
    pub(crate) fn settle(self) {
        drop(self.publish());
    }
}

/// Those who wait for a result that has been published. Dropping this wakes them.
pub(crate) struct Waiting<'a>(&'a Header);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.wake();
    }
}
