//! Claiming a task, running it and publishing its result.
//!
//! Each stage is a type that only the stage before can produce, so the order is enforced:
//! [`Claim`], then [`Finished`], then [`WakeOnDrop`].

use std::panic;

use super::stage::{Performed, Vacated};
use super::state::Claimed;
use super::{Binding, Header, Job, Kind, Ticket};
use crate::task::context::run_as;
use crate::task::owner::PoolId;
use crate::task::{JoinError, Outcome, Panic, TaskInfo, Tick};
use crate::util::stack;
use crate::util::unwind::dispose;
use crate::util::wait::AwaitedBy;

impl dyn Job {
    /// Claims the job for the thread that owns its `Task`. `info` is that task's options. Returns
    /// `None` if the job is claimed already.
    #[inline]
    pub(crate) fn claim_to_run(&self, info: &TaskInfo) -> Option<Claim<'_>> {
        let claimed = self.header().state.claim_to_run()?;
        if info.has_block() {
            // Drop the cell's copy of the options now, or the attachments would live as long as the
            // handle.
            dispose(self.header().take_info());
        }
        Some(Claim(self, claimed))
    }

    /// Claims the job for a thread that waits for it, if `pool` has it. Also returns the task's
    /// binding before the claim.
    #[inline(always)]
    pub(crate) fn claim_to_help(&self, pool: PoolId) -> Option<(Claim<'_>, Binding)> {
        let (claimed, before) = self.header().state.claim_to_help(pool)?;
        let binding = before.binding_in(pool).unwrap_or(Binding::Outside);
        Some((Claim(self, claimed), binding))
    }
}

impl Ticket {
    /// See [`Task::run`](crate::Task::run).
    pub(in crate::task) fn run_by_hand(self, info: &TaskInfo) {
        self.0.expire_if_late();
        let Some(claim) = self.0.claim_to_run(info) else { return };
        stack::apart(|| claim.run_nested(|_| ())).end_series().settle();
        let is_plain = self.0.header().state().kind() == Kind::Plain;
        if let Some(panic) = is_plain.then(|| self.0.clear()).flatten() {
            panic::resume_unwind(panic.into_payload());
        }
    }
}

/// The sole right to run or skip one job.
#[must_use = "a claimed task must be run or skipped"]
pub(crate) struct Claim<'a>(pub(super) &'a (dyn Job + 'static), pub(super) Claimed);

#[must_use]
pub(crate) enum Ran<'a> {
    Finished(Finished<'a>),
    /// The task is a series, and has another run to come.
    Again(Claim<'a>, Tick),
}

impl<'a> Ran<'a> {
    /// Cancels a series that would run again. For callers that have no queue to put it back in.
    #[inline]
    pub(crate) fn end_series(self) -> Finished<'a> {
        match self {
            Self::Finished(finished) => finished,
            Self::Again(claim, _) => claim.fail(JoinError::Cancelled),
        }
    }
}

impl<'a> Claim<'a> {
    /// Takes the task's options out of its cell, along with its position in the queue. Call it
    /// right after the claim, because its fence relies on the claim's read-modify-write.
    #[inline(always)]
    pub(crate) fn take_info(&self) -> TaskInfo {
        self.0.header().take_info_of_entry()
    }

    /// Runs the closure, and then calls `after` with the outcome. While the closure runs,
    /// `current::is_cancelled` reads this task's stop flag.
    #[inline(always)]
    pub(crate) fn run(self, after: impl FnOnce(&Outcome)) -> Ran<'a> {
        let Self(job, claimed) = self;
        let (outcome, performed) = run_as(Some(job.header()), || job.perform(claimed));
        after(&outcome);
        match performed {
            Performed::Returned(vacated) => Ran::Finished(Finished(job.header(), vacated)),
            Performed::Panicked(claimed) => {
                let panic = outcome.panic.expect("the outcome has the panic");
                Ran::Finished(Self(job, claimed).fail(JoinError::Panicked(panic)))
            }
            Performed::Again(claimed, tick) => {
                dispose(outcome);
                Ran::Again(Self(job, claimed), tick)
            }
        }
    }

    /// [`run`](Self::run) for a task that runs inside other code, such as a joiner. If too little
    /// stack is left, the closure is dropped instead, and the task counts as having run and
    /// panicked.
    #[inline(always)]
    pub(crate) fn run_nested(self, after: impl FnOnce(&Outcome)) -> Ran<'a> {
        if let Some(_nested) = stack::nest() {
            return self.run(after);
        }
        let too_deep = || Panic::new(Box::new(stack::LIMIT));
        let finished = self.fail(JoinError::Panicked(too_deep()));
        after(&Outcome { panic: Some(too_deep()) });
        Ran::Finished(finished)
    }

    /// Drops the closure and stores `error` as the result.
    pub(super) fn fail(self, error: JoinError) -> Finished<'a> {
        Finished(self.0.header(), self.0.fail(self.1, error))
    }

    /// Gives up the claim on a series, so that its next run can be claimed. Returns true if the
    /// series was cancelled during this run.
    #[must_use]
    pub(crate) fn release(self, next_run: &TaskInfo) -> bool {
        self.0.header().share_options(next_run);
        self.0.header().state.release(self.1)
    }
}

/// A job whose closure has been run or dropped, and whose result is not published yet.
#[must_use = "the task's handle settles only when this is published"]
pub(crate) struct Finished<'a>(&'a Header, Vacated);

impl<'a> Finished<'a> {
    /// Marks the cell as settled, but wakes no waiter until the returned value is dropped. Runs no
    /// user code, so the caller may hold a lock.
    #[inline]
    pub(crate) fn publish(self) -> Option<WakeOnDrop<'a>> {
        self.0.state.publish(self.1).is_watched().then(|| WakeOnDrop(self.0))
    }

    /// Who has started to wait for this result.
    #[inline]
    pub(crate) fn awaited_by(&self) -> AwaitedBy {
        match self.0.state() {
            state if state.is_joined() => AwaitedBy::Spinner,
            state if state.is_watched() => AwaitedBy::Sleeper,
            _ => AwaitedBy::Nobody,
        }
    }

    /// Publishes, and wakes those who wait.
    #[inline]
    pub(crate) fn settle(self) {
        drop(self.publish());
    }
}

/// Wakes the waiters of a settled cell when it is dropped.
pub(crate) struct WakeOnDrop<'a>(&'a Header);

impl Drop for WakeOnDrop<'_> {
    fn drop(&mut self) {
        self.0.wake_all();
    }
}
