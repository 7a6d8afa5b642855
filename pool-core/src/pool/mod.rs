//! The pool behind an [`Executor`](crate::Executor) and its spawners.
//!
//! The queue only stores and orders tasks. Everything else has one owner here:
//!
//! | Owner | Duty |
//! | --- | --- |
//! | [`kernel`] | Java's algorithm: admission, the workers, and the run states |
//! | [`ledger`] | Which tasks the pool has accepted, and what became of each |
//! | [`room`] | Who waits for room, and whose turn it is |
//! | [`helping`] | When a waiting worker or a submitter may run a task itself |
//! | [`clock`] | What must happen on time though every worker may be stuck |
//!
//! The kernel is written as methods of [`Shared`]. It calls `ledger`, `room` and `helping` through
//! `self.ledger()`, `self.room()` and `self.helping()`, and each of those keeps its state private.
//! [`interfaces`] connects the rest of the crate to all of them.

mod clock;
mod guarded_queue;
mod helping;
mod interfaces;
mod kernel;
mod ledger;
mod room;

use std::sync::{Arc, Weak};
use std::time::Duration;

pub use kernel::RunState;
pub(crate) use kernel::{Factory, Group, Host, Limits, Threads};

use crate::background::{Background, BackgroundThreads};
use crate::config::Growth;
use crate::parts::{BlockingQueue, Hooks, PoolView, Reject};
use crate::task::owner::Registration;
use crate::task::{Family, PoolId};
use crate::util::time_source::TimeSource;
use crate::util::unwind::contain;
use crate::util::wait::{WaitList, Waiting};
use clock::Clock;
use guarded_queue::GuardedQueue;
use helping::HelpingState;
use kernel::{Gate, Guest, Workers};
use ledger::LedgerState;
use room::RoomState;

/// The settings from a builder, apart from the queue, the policy and the hooks.
pub(crate) struct Plan {
    pub(crate) threads: Threads,
    /// Present for a guest pool.
    pub(crate) host: Option<Host>,
    pub(crate) limits: Limits,
    pub(crate) spin_limit: Duration,
    pub(crate) cores: usize,
    pub(crate) inline_joins: bool,
    pub(crate) time_source: TimeSource,
}

/// The pool itself, shared by its executor, spawners and workers. The fields are never reassigned:
/// each does its own synchronisation.
pub(crate) struct Shared<Q, R, H> {
    me: Weak<Self>,
    registration: Registration,
    /// Whether tasks normally go straight to idle workers rather than through the queue. A worker
    /// must then be listed as idle as soon as it has no task (promise 7).
    uses_handoff: bool,
    inline_joins: bool,

    queue: GuardedQueue<Q>,
    policy: R,
    hooks: H,

    workers: Workers,
    threads: Threads,
    /// Present if the workers are tasks on a host.
    guest: Option<Box<Guest>>,
    family: Family,
    background: Arc<BackgroundThreads>,
    gate: Gate,
    clock: Clock,
    /// Woken by `shutdown_now`: tasks in `current::sleep`, or with an `on_cancel`.
    stop_listeners: WaitList,
    /// The steps for which no worker could be started. Woken when it is time to try again.
    retry_listeners: WaitList,

    ledger: LedgerState,
    room: RoomState,
    helping: HelpingState,
}

impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    pub(crate) fn start(plan: Plan, queue: Q, policy: R, hooks: H) -> Arc<Self> {
        let pool = Arc::new_cyclic(|me: &Weak<Self>| {
            let background = BackgroundThreads::new(me.clone(), plan.threads.name().clone());
            let host_pool = plan.host.as_ref().and_then(|host| host.pool.as_deref());
            let pool = me.clone();
            let run_due = Box::new(move || pool.upgrade()?.run_due());
            Self {
                me: me.clone(),
                registration: Registration::new(me.clone()),
                uses_handoff: plan.limits.threads_first() || queue.capacity() == Some(0),
                inline_joins: plan.inline_joins,
                queue: GuardedQueue::new(queue),
                policy,
                hooks,
                workers: Workers::new(plan.limits),
                threads: plan.threads,
                family: host_pool.map(Family::of_guest).unwrap_or_default(),
                guest: plan.host.map(Guest::new),
                gate: Gate::default(),
                clock: Clock::new(
                    plan.time_source,
                    Background::new(Some(&background), "clock", run_due),
                ),
                background,
                stop_listeners: WaitList::default(),
                retry_listeners: WaitList::default(),
                ledger: LedgerState::default(),
                room: RoomState::default(),
                helping: HelpingState::default(),
            }
        });
        pool.waiting().reset(plan.spin_limit, plan.cores);
        // The stats compute `queued` as offers minus removals. Tasks that are in the queue from the
        // start were never offered, so the count of removals starts below zero to make up for them.
        pool.counters().add_removed(pool.queue.len().wrapping_neg());
        let view = PoolView { name: pool.threads.name().clone(), pool: pool.me.clone() };
        contain(|| pool.hooks.started(&view));
        pool.join_host();
        pool
    }

    #[inline]
    pub(crate) fn id(&self) -> PoolId {
        self.registration.id()
    }

    pub(crate) fn background(&self) -> &Arc<BackgroundThreads> {
        &self.background
    }

    #[inline]
    fn waiting(&self) -> &'static Waiting {
        self.registration.waiting()
    }

    pub(crate) fn name(&self) -> &str {
        self.threads.name()
    }

    pub(crate) fn state(&self) -> RunState {
        self.workers.state()
    }

    #[inline]
    fn uses_handoff(&self) -> bool {
        (self.uses_handoff || self.queue.is_broken()) && !self.clock.is_manual()
    }

    /// Whether the pool runs other workers in place of blocked ones.
    #[inline]
    fn compensates(&self) -> bool {
        self.workers.limits().growth() == Growth::WhenBlocked
    }
}
