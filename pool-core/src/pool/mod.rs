//! The pool behind an [`Executor`](crate::Executor) and its spawners.
//!
//! The queue stores and orders; everything about sleeping is here. The [`state`] is plain structs.
//! The code that is generic over the three parts is in three places:
//!
//! | Here | In `ThreadPoolExecutor` |
//! | --- | --- |
//! | [`execute`] | `execute`, and the queue's `notEmpty` |
//! | [`worker`] | `runWorker`, `getTask` |
//! | [`lifecycle`] | `addWorker`, `processWorkerExit`, the setters, `shutdown`, `tryTerminate` |

mod execute;
mod guarded_queue;
mod lifecycle;
mod state;
mod worker;

use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;

pub use state::RunState;
pub(crate) use state::{Factory, Limits, Threads};

use crate::config::Growth;
use crate::context::PoolId;
use crate::parts::{BlockingQueue, Hooks, Observe, PoolView, Readiness, Reject, Stats};
use crate::task::owner::Registration;
use crate::util::sync::atomic::AtomicUsize;
use crate::util::time_source::TimeSource;
use crate::util::unwind::contain;
use crate::util::wait::{SpinLimit, WaitList};
use guarded_queue::GuardedQueue;
use state::{Clock, Counters, DeadEntries, Gate, Reaper, Room, Workers};

/// What a builder decides, apart from the three parts.
pub(crate) struct Plan {
    pub(crate) threads: Threads,
    pub(crate) limits: Limits,
    pub(crate) spin_limit: SpinLimit,
    pub(crate) inline_joins: bool,
    pub(crate) time_source: TimeSource,
}

/// The parts and the state, side by side. Its own fields never change.
pub(crate) struct Shared<Q, R, H> {
    me: Weak<Self>,
    registration: Registration,
    /// Whether tasks are meant to go straight to idle workers, which must then always be available
    /// (promise 7).
    hands_off: bool,
    inline_joins: bool,
    spin_limit: SpinLimit,

    queue: GuardedQueue<Q>,
    policy: R,
    hooks: H,

    workers: Workers,
    threads: Threads,
    reaper: Reaper,
    gate: Gate,
    counters: Counters,
    dead: DeadEntries,
    clock: Clock,
    room: Room,
    /// Tasks in `current::sleep`, or with an `on_cancel`.
    sleeping_tasks: WaitList,
    /// Dependent steps and callbacks that are still to come.
    expected: CachePadded<AtomicUsize>,
}

impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    pub(crate) fn start(plan: Plan, queue: Q, policy: R, hooks: H) -> Arc<Self> {
        let pool = Arc::new_cyclic(|me: &Weak<Self>| Self {
            me: me.clone(),
            registration: Registration::new(me.clone(), plan.spin_limit),
            hands_off: plan.limits.threads_first() || queue.capacity() == Some(0),
            inline_joins: plan.inline_joins,
            spin_limit: plan.spin_limit,
            queue: GuardedQueue::new(queue),
            policy,
            hooks,
            workers: Workers::new(plan.limits),
            reaper: Reaper::new(plan.threads.name()),
            threads: plan.threads,
            gate: Gate::default(),
            counters: Counters::default(),
            dead: DeadEntries::default(),
            clock: Clock::new(plan.time_source),
            room: Room::default(),
            sleeping_tasks: WaitList::default(),
            expected: CachePadded::default(),
        });
        let view = PoolView { name: pool.threads.name().clone(), pool: pool.me.clone() };
        contain(|| pool.hooks.started(&view));
        pool
    }

    #[inline]
    pub(crate) fn id(&self) -> PoolId {
        self.registration.id()
    }

    pub(crate) fn name(&self) -> &str {
        self.threads.name()
    }

    pub(crate) fn state(&self) -> RunState {
        self.workers.state()
    }

    #[inline]
    fn hands_off(&self) -> bool {
        (self.hands_off || self.queue.is_broken()) && !self.clock.is_manual()
    }

    /// Whether it makes up for blocked workers.
    #[inline]
    fn compensates(&self) -> bool {
        self.workers.limits().growth() == Growth::WhenBlocked
    }
}

impl<Q: BlockingQueue, R: Reject, H: Hooks> Observe for Shared<Q, R, H> {
    fn id(&self) -> PoolId {
        self.id()
    }

    fn stats(&self) -> Stats {
        let limits = self.workers.limits();
        let ((sizes, target_size), retirement) = (limits.sizes_and_target(), limits.retirement());
        Stats {
            pool_size: self.workers.count(),
            blocked: self.workers.blocked(),
            target_size,
            target_reason: limits.target_reason(),
            core_size: sizes.core,
            max_size: sizes.max,
            keep_alive: retirement.keep_alive,
            core_timeout: retirement.core_timeout,
            queue_capacity: self.queue.capacity(),
            waiting_submitters: self.room.waiting(),
            ..self.counters.read(|| self.queued())
        }
    }

    fn readiness(&self) -> Readiness {
        self.queue.readiness()
    }

    fn set_target_size(&self, size: usize, reason: &'static str) {
        self.set_target_size(size, reason);
    }
}
