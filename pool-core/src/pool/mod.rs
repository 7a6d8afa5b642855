//! The pool behind an [`Executor`](crate::Executor) and its spawners.
//!
//! The queue stores and orders; everything about sleeping is here. A task's path is [`admit`],
//! then [`wake`], [`worker`] and [`run`]. The [`crew`] records who is where.

mod admit;
mod control;
mod counters;
mod crew;
mod departure;
mod directory;
mod ending;
mod gate;
mod launch;
mod rest;
mod run;
mod seat;
mod service;
mod tuning;
mod wake;
mod worker;

use std::sync::{Arc, PoisonError, RwLock, Weak};

use crossbeam_utils::CachePadded;

pub use control::RunState;
pub(crate) use directory::PoolId;
pub(crate) use launch::{Factory, Threads};
pub(crate) use service::{Host, OnRefusal, Service};

use crate::config::{Retirement, Sizes};
use crate::unwind::contain;
use crate::wait::WaitList;
use crate::{BlockingQueue, Growth, Hooks, PoolView, Reject};
use counters::Counters;
use crew::Crew;
use gate::Gate;

/// What a builder decides, apart from the three parts.
pub(crate) struct Plan {
    pub(crate) id: PoolId,
    pub(crate) threads: Threads,
    pub(crate) sizes: Sizes,
    pub(crate) retirement: Retirement,
    pub(crate) growth: Growth,
    pub(crate) inline_joins: bool,
}

pub(crate) struct Shared<Q, R, H> {
    me: Weak<Self>,
    id: PoolId,
    threads: Threads,
    threads_first: bool,
    /// Whether tasks are meant to go straight to idle workers, which must then always be open to a
    /// claim (promise 7).
    hands_off: bool,
    inline_joins: bool,
    retirement: RwLock<Retirement>,
    queue: CachePadded<Q>,
    policy: R,
    hooks: H,
    crew: Crew,
    gate: Gate,
    /// Submitters that wait for room.
    room: CachePadded<WaitList>,
    /// Tasks in `current::sleep`.
    sleeping_tasks: WaitList,
    counters: Counters,
}

impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    pub(crate) fn start(plan: Plan, queue: Q, policy: R, hooks: H) -> Arc<Self> {
        let threads_first = plan.growth == Growth::ThreadsFirst;
        let pool = Arc::new_cyclic(|me: &Weak<Self>| Self {
            me: me.clone(),
            id: plan.id,
            threads: plan.threads,
            threads_first,
            hands_off: threads_first || queue.capacity() == Some(0),
            inline_joins: plan.inline_joins,
            retirement: RwLock::new(plan.retirement),
            queue: CachePadded::new(queue),
            policy,
            hooks,
            crew: Crew::new(plan.sizes),
            gate: Gate::default(),
            room: CachePadded::default(),
            sleeping_tasks: WaitList::default(),
            counters: Counters::default(),
        });
        pool.id.list(pool.me.clone());
        let name = pool.threads.name.clone();
        let view = PoolView { name, pool: pool.me.clone() };
        contain(|| pool.hooks.started(&view));
        pool
    }

    pub(crate) fn name(&self) -> &str {
        &self.threads.name
    }

    /// The size up to which the pool starts workers rather than let a task wait (promise 1).
    #[inline]
    fn eager_size(&self) -> usize {
        let sizes = self.crew.sizes();
        if self.threads_first { sizes.max } else { sizes.core.max(1) }
    }

    fn retirement(&self) -> Retirement {
        *self.retirement.read().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<Q, R, H> Drop for Shared<Q, R, H> {
    fn drop(&mut self) {
        self.id.unlist();
    }
}
