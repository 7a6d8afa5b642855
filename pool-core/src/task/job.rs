//! What can be done with a result cell without knowing its types.

use std::sync::Arc;
use std::time::Instant;

use super::header::{Header, Home};
use super::running::run_as;
use super::{Cancellation, JoinError, Outcome, Panic, Tick};
use crate::pool::PoolId;
use crate::unwind::{contain, dispose};
use crate::wait::{Parker, block_on};
use crate::{current, time};

pub(crate) trait Job: Send + Sync {
    fn header(&self) -> &Header;

    /// Runs the closure and stores its value. A series gives its next tick. Needs the claim.
    fn perform(&self) -> (Outcome, Option<Tick>);

    /// Drops the closure, if it is still there, and stores an error. Needs the claim.
    fn fail(&self, error: JoinError);

    /// Gives up the result: it is dropped now, or as soon as there is one.
    fn detach(&self);

    /// Whether the cell holds neither closure nor result.
    fn is_empty(&self) -> bool;

    /// Empties a settled cell. Gives the task's panic, or that of the result's destructor.
    fn clear(&self) -> Option<Panic>;
}

impl dyn Job {
    /// Runs the closure with this task's stop flag in place. Needs the claim.
    #[inline]
    pub(crate) fn run(&self) -> (Outcome, Option<Tick>) {
        run_as(Some(self.header()), || self.perform())
    }

    /// Keeps the panic of a last run for the handle.
    #[inline]
    pub(crate) fn conclude(&self, outcome: Outcome) {
        if let Some(panic) = outcome.panic {
            self.fail(JoinError::Panicked(panic));
        }
    }

    /// Settles a task that has not started, and tells the pool that has it. False if too late.
    pub(crate) fn prevent(&self, why: JoinError) -> bool {
        self.header().claim_to_prevent().map(|home| self.settle_prevented(home, why)).is_some()
    }

    fn settle_prevented(&self, home: Home, why: JoinError) {
        if let Some(pool) = home.pool.and_then(PoolId::find) {
            // The claimed task must settle even if a faulty queue panics.
            contain(|| pool.withdraw(&home.info, &why));
            dispose(pool);
        }
        dispose(home);
        self.fail(why);
        self.header().settle();
    }

    pub(crate) fn cancel(&self) -> Cancellation {
        // First, so that a series between two runs cannot slip past both the flag and the claim.
        self.header().request_stop();
        if self.prevent(JoinError::Cancelled) {
            Cancellation::Prevented
        } else if self.header().is_settled() || self.header().is_prevented() {
            Cancellation::Finished
        } else {
            self.header().wake_watchers();
            Cancellation::Running
        }
    }

    /// On a worker of the task's own pool, runs the task if it has not started.
    pub(crate) fn run_if_ours(self: &Arc<Self>) {
        if !self.header().is_claimed()
            && let Some(pool) = current::pool()
        {
            self.expire_if_late();
            pool.run_joined(self);
        }
    }

    /// Expires the task if its time is up. Otherwise says when that will be.
    pub(crate) fn expire_if_late(&self) -> Option<Instant> {
        if self.header().is_claimed() {
            return None;
        }
        let expiry = self.header().expiry()?;
        if !time::has_passed(Some(expiry)) {
            return Some(expiry);
        }
        if let Some(home) = self.header().claim_to_expire(expiry) {
            self.settle_prevented(home, JoinError::Expired);
        }
        None
    }

    /// Blocks until the task settles, and then returns true, or until the deadline or `interrupted`
    /// says so. A waiter expires the task itself, since every worker may be busy.
    pub(crate) fn watch(
        &self,
        deadline: Option<Instant>,
        mut interrupted: impl FnMut(&Arc<Parker>) -> bool,
    ) -> bool {
        let mut wait = |deadline| {
            let mut watch = None;
            block_on(deadline, |parker| {
                watch.get_or_insert_with(|| self.header().watch(parker));
                (self.header().is_settled() || interrupted(parker)).then_some(())
            })
        };
        let expiry = self.expire_if_late();
        if expiry.is_none() || wait(time::earlier(deadline, expiry)).is_none() {
            self.expire_if_late();
            wait(deadline);
        }
        self.header().is_settled()
    }
}

/// A task's share of its cell. Dropping it settles a task that nobody has claimed (promise 5).
pub(crate) struct Ticket(pub(crate) Arc<dyn Job>);

impl Ticket {
    pub(crate) fn run_by_hand(self) {
        let job = &self.0;
        if job.header().claim_to_run() {
            match job.run() {
                (outcome, Some(_)) if !outcome.panicked() => job.fail(JoinError::Cancelled),
                (outcome, _) => job.conclude(outcome),
            }
            job.header().settle();
        }
    }
}

impl Drop for Ticket {
    #[inline]
    fn drop(&mut self) {
        if !self.0.header().is_claimed() {
            self.0.prevent(JoinError::Discarded);
        }
    }
}
