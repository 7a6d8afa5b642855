//! A dependent step's way back to the tasks before it, for a worker that waits for the step.
//!
//! A step is in no pool until its source has ended. So the worker must see to the whole chain: run
//! what its pool has of it, and keep `shutdown_now` from handing any of that back.

use std::iter;
use std::task::Waker;

use super::{Header, Job};
use crate::context::{self, PoolId};
use crate::task::owner;
use crate::util::memory::Counted;

/// What a step's cell knows of its making, until it settles.
pub(crate) struct Origin {
    pub(crate) source: Counted<dyn Job>,
    /// The pool that the step is meant for.
    pub(crate) pool: Option<PoolId>,
    /// Woken when the step settles, which is how a cancellation passes up.
    pub(crate) link: Waker,
}

impl Header {
    /// The pool that has the task, or will get it once its source has ended.
    pub(crate) fn destination(&self) -> Option<PoolId> {
        self.state().pool().or_else(|| self.with_origin(|origin| origin.pool).flatten())
    }

    fn source(&self) -> Option<Counted<dyn Job>> {
        // Spares most tasks the lock, since a step is watched from its making.
        let state = self.state();
        let may_have_one = state.is_watched() && !state.is_claimed();
        may_have_one.then(|| self.with_origin(|origin| origin.source.clone())).flatten()
    }
}

impl dyn Job {
    /// [`run_if_ours`](Self::run_if_ours) for a step and all before it, as far as that needs no wait.
    pub(crate) fn run_chain_if_ours(&self) {
        self.for_our_part_of_chain(|job| job.run_and_see());
    }

    /// The same, waiting in between for the steps that others run.
    pub(crate) fn join_chain_if_ours(&self) {
        // A step's link wakes its watchers when it has brought the step to the pool.
        self.for_our_part_of_chain(|job| job.wait(None, |_| job.run_and_see()));
    }

    pub(super) fn mark_chain_needed(&self) {
        self.for_our_part_of_chain(|job| {
            job.set_needed_by_worker();
            true
        });
    }

    fn run_and_see(&self) -> bool {
        self.run_if_ours();
        self.header().state().is_settled()
    }

    /// If this is a step and the caller a worker, visits the unfinished tasks of the chain that are
    /// for the caller's pool, from first to last, while `visit` says to go on.
    #[inline]
    fn for_our_part_of_chain(&self, mut visit: impl FnMut(&Self) -> bool) {
        let Some(source) = context::worker_index().and_then(|_| self.header().source()) else {
            return;
        };
        let pool = owner::with_current(|pool| pool.id());
        let sources: Vec<_> = iter::successors(Some(source), |job| job.header().source()).collect();
        let chain = sources.iter().rev().map(|job| &**job).chain([self]);
        let is_ours = |job: &&Self| {
            pool.is_some()
                && !job.header().state().is_settled()
                && job.header().destination() == pool
        };
        chain.filter(is_ours).all(&mut visit);
    }
}
