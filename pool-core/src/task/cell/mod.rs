//! The result cell, Java's `FutureTask`: the one allocation of a `submit`.
//!
//! It holds the closure and later the result ([`stage`]), a [`state`] word and its [`waiters`].
//! This file has what can be done with one without knowing its types.

mod chain;
mod claim;
mod header;
mod job;
mod stage;
mod state;
mod waiters;

use std::sync::Arc;
use std::time::Instant;

pub(crate) use chain::Origin;
pub(crate) use claim::{Claim, Finished, Ran};
pub(crate) use header::Header;
pub(crate) use job::Job;
pub(crate) use stage::{FutureTask, Joinable, Once, Progress, Work};
pub(crate) use state::{Binding, Kind};

use super::{Cancellation, JoinError, owner};
use crate::context::{self, PoolId};
use crate::util::memory::Counted;
use crate::util::unwind::{Finally, contain, dispose};
use crate::util::wait::{Parker, block_on};
use crate::util::{stack, time};
use state::{Claimed, Snapshot};

/// Claiming.
impl dyn Job {
    /// For whoever holds the task itself.
    #[inline]
    pub(crate) fn claim_to_run(&self) -> Option<Claim<'_>> {
        Some(Claim(self, self.header().state.claim_to_run()?))
    }

    /// For a worker of `pool` that joins the task. Also says whether that leaves a dead entry.
    #[inline]
    pub(crate) fn claim_to_run_inline(&self, pool: PoolId) -> Option<(Claim<'_>, bool)> {
        let (claimed, before) = self.header().state.claim_to_run_inline(pool)?;
        Some((Claim(self, claimed), before.is_queued_in(pool)))
    }

    /// For a pool that holds the task itself, and does its own accounts.
    pub(crate) fn claim_to_skip(&self) -> Option<Claim<'_>> {
        let (claimed, _) = self.header().state.claim_to_skip()?;
        dispose(self.header().take_info());
        Some(Claim(self, claimed))
    }
}

/// What becomes of the [`Ticket`] of a task that is skipped.
#[derive(PartialEq)]
enum Entry {
    Stays,
    IsDropped,
}

/// Skipping: ending a task that has not started.
impl dyn Job {
    /// Settles the task and tells the pool that has it, unless it is too late.
    pub(crate) fn skip(&self, why: JoinError) {
        if let Some(claim) = self.header().state.claim_to_skip() {
            self.skip_claimed(claim, Entry::Stays, why);
        }
    }

    fn skip_claimed(&self, (claimed, before): (Claimed, Snapshot), entry: Entry, why: JoinError) {
        let info = self.header().take_info_of_entry();
        if let Some(pool) = before.pool().and_then(owner::find) {
            let leaves_entry = entry == Entry::Stays && before.is_queued_in(pool.id());
            contain(|| pool.skipped(self, &info, &why, leaves_entry));
            dispose(pool);
        }
        dispose(info);
        Claim(self, claimed).fail(why).settle();
    }

    pub(crate) fn cancel(job: &Counted<Self>) -> Cancellation {
        // First, so that a series between two runs cannot slip past both the flag and the claim.
        job.header().state.request_stop();
        if let Some(claim) = job.header().state.claim_to_skip() {
            let job = job.clone();
            stack::flatten(move || job.skip_claimed(claim, Entry::Stays, JoinError::Cancelled));
            return Cancellation::Prevented;
        }
        let state = job.header().state();
        if state.is_settled() || state.is_skipped() {
            return Cancellation::Finished;
        }
        job.header().wake_watchers();
        job.header().wake_stop_wakers();
        Cancellation::Running
    }

    /// The half of cancelling that leaves the task where it is.
    pub(crate) fn ask_to_stop(&self) {
        self.header().state.request_stop();
        self.header().wake_watchers();
        self.header().wake_stop_wakers();
    }

    /// The other half, which a scope leaves to the submitter that is waiting with its task.
    pub(crate) fn skip_if_scope_is_cancelled(&self) {
        let state = self.header().state();
        if state.is_scoped() && state.is_stop_requested() {
            self.skip(JoinError::Cancelled);
        }
    }

    /// Expires the task if its time is up. Otherwise says when that will be.
    #[inline]
    pub(crate) fn expire_if_late(&self) -> Option<Instant> {
        if self.header().state().can_expire() { self.check_expiry() } else { None }
    }

    fn check_expiry(&self) -> Option<Instant> {
        let expiry = self.header().expiry()?;
        if !time::has_passed(Some(expiry)) {
            return Some(expiry);
        }
        if !self.header().state().pool().is_some_and(|pool| owner::is_behind(pool, expiry)) {
            self.expire(expiry);
        }
        None
    }

    /// For a pool, which may have a time of its own.
    pub(crate) fn expire_if_late_at(&self, now: Instant) {
        let expiry = self.header().state().can_expire().then(|| self.header().expiry()).flatten();
        expiry.filter(|&expiry| expiry <= now).inspect(|&expiry| self.expire(expiry));
    }

    fn expire(&self, expiry: Instant) {
        if let Some(claim) = self.header().claim_to_expire(expiry) {
            self.skip_claimed(claim, Entry::Stays, JoinError::Expired);
        }
    }
}

/// Waiting.
impl dyn Job {
    /// On a worker of the task's own pool, runs the task if it has not started.
    #[inline]
    pub(crate) fn run_if_ours(&self) {
        if context::worker_index().is_some() && !self.header().state().is_claimed() {
            self.expire_if_late();
            owner::with_current(|pool| pool.run_inline(self));
        }
    }

    /// Notes that the calling thread waits for the task. If it is a worker of the task's pool, that
    /// pool cannot terminate before the wait ends. So for `shutdown_now` to hand the task back would
    /// be a deadlock: it is cancelled instead.
    #[inline]
    pub(crate) fn mark_needed(&self) {
        // Unlike `wait`, the caller cannot look again when the task has come to a pool.
        let may_come = context::worker_index().is_some() && self.header().destination().is_none();
        self.mark_chain_needed();
        if may_come || self.is_ours() {
            self.set_needed_by_worker();
        }
    }

    fn set_needed_by_worker(&self) {
        if self.header().state.set_needed_by_worker() {
            self.skip(JoinError::Cancelled);
        }
    }

    /// Whether the calling thread is a worker of the task's pool.
    #[inline]
    fn is_ours(&self) -> bool {
        let pool = context::worker_index().and_then(|_| self.header().state().pool());
        pool.is_some() && owner::with_current(|current| current.id()) == pool
    }

    /// For a worker whose mark is missing: it began to wait before the task came to its pool, or
    /// another has stopped waiting and cleared it.
    pub(crate) fn announce_hand_back(&self) {
        if self.header().state().is_watched() {
            self.header().wake_watchers();
        }
    }

    /// Blocks until the task settles, and then returns true, or until the deadline or `interrupted`
    /// says so. A waiter expires the task itself, since every worker may be busy.
    pub(crate) fn wait(
        &self,
        deadline: Option<Instant>,
        mut interrupted: impl FnMut(&Arc<Parker>) -> bool,
    ) -> bool {
        let header = self.header();
        self.mark_chain_needed();
        let _needed = self.is_ours().then(|| {
            self.set_needed_by_worker();
            Finally(|| header.state.clear_needed_by_worker())
        });
        let mut wait = |deadline| {
            let mut watch = None;
            block_on(deadline, |parker| {
                watch.get_or_insert_with(|| header.watch(parker));
                if header.state().is_handed_back() && self.is_ours() {
                    self.skip(JoinError::Cancelled);
                }
                (header.state().is_settled() || interrupted(parker)).then_some(())
            })
        };
        let expiry = self.expire_if_late();
        if expiry.is_none() || wait(time::earlier(deadline, expiry)).is_none() {
            self.expire_if_late();
            wait(deadline);
        }
        header.state().is_settled()
    }
}

/// A task's share of its cell. Dropping it settles a task that nobody has claimed (promise 5).
pub(crate) struct Ticket(pub(crate) Counted<dyn Job>);

impl Ticket {
    pub(super) fn run_by_hand(self) {
        let Some(claim) = self.0.claim_to_run() else { return };
        let state = self.0.header().state();
        if state.pool().is_some() {
            dispose(self.0.header().take_info());
        }
        match stack::nest() {
            Some(_nested) => stack::apart(|| claim.run(|_| ())).end_series().settle(),
            None => claim.fail(JoinError::stack_limit()).settle(),
        }
        if let Some(panic) = state.is_plain().then(|| self.0.clear()).flatten() {
            std::panic::resume_unwind(panic.into_payload());
        }
    }
}

impl Drop for Ticket {
    #[inline]
    fn drop(&mut self) {
        if !self.0.header().state().is_claimed() {
            discard(self.0.clone());
        }
    }
}

#[cold]
fn discard(job: Counted<dyn Job>) {
    stack::flatten(move || {
        if let Some(claim) = job.header().state.claim_to_skip() {
            job.skip_claimed(claim, Entry::IsDropped, JoinError::Discarded);
        }
    });
}
