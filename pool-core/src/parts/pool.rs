//! A pool as the layers above it see it, without its three type parameters.

use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Instant;

use super::{Eviction, Readiness, Rejected, Stats};
use crate::background::BackgroundThreads;
use crate::task::{Class, JoinError, PoolId, Settings, Task, TaskInfo};
use crate::util::time;

/// Who is submitting a new task. That decides what becomes of it if it is not admitted.
#[derive(Clone, Copy)]
pub(crate) enum Submitter {
    /// A refused task goes to the policy, whose wait for room ends at the deadline at the latest.
    WithPolicy { deadline: Option<Instant> },
    /// A refused task is returned to the caller.
    WithoutPolicy,
    /// A dependent step that the pool has accepted in advance. A refused step is returned too.
    Step,
    /// A dependent step that was chained after the pool had begun to refuse new tasks. It is refused.
    LateStep,
}

impl Submitter {
    pub(crate) const WITH_POLICY: Self = Self::WithPolicy { deadline: None };

    pub(crate) fn is_step(self) -> bool {
        matches!(self, Self::Step)
    }
}

/// A task that waits for room.
pub(crate) struct Waiter {
    /// Present until the wait has ended.
    pub(crate) task: Option<Task>,
    /// Its number in the line of waiting submitters, once it has entered that line.
    pub(crate) number: Option<u64>,
    /// It may not answer when it is woken, so its turn has a time limit.
    pub(crate) is_future: bool,
    /// See [`Submitter::Step`].
    pub(crate) is_step: bool,
    /// Whether it counts in `Stats::waiting_submitters`. It does from when it first has to wait.
    pub(crate) is_counted: bool,
}

impl Waiter {
    pub(crate) fn new(task: Task, is_future: bool, is_step: bool) -> Self {
        Self { task: Some(task), number: None, is_future, is_step, is_counted: false }
    }
}

/// What a spawner needs of its pool.
pub(crate) trait Submit: Send + Sync {
    /// Submits a new task. Every way of submitting calls this.
    fn execute(&self, task: Task, submitter: Submitter) -> Result<(), Rejected>;

    /// Passes to the policy a task that [`execute`](Self::execute) refused without asking the
    /// policy.
    fn ask_policy(&self, rejected: Rejected) -> Result<(), Rejected>;

    /// Admits the waiter's task if it is its turn. Otherwise registers `waker`, to be woken then.
    fn poll_room(&self, waiter: &mut Waiter, waker: &Waker) -> Poll<Result<(), Rejected>>;

    /// Removes the waiter from the line, if it is in it.
    fn stop_waiting(&self, waiter: &mut Waiter);

    /// `Ready` if a new task would find room. Otherwise registers `waker` under `number`, which the
    /// caller must later pass to [`stop_polling_ready`](Self::stop_polling_ready).
    fn poll_ready(&self, number: &mut Option<u64>, waker: &Waker) -> Poll<()>;

    fn stop_polling_ready(&self, number: u64);

    /// `None` for a spawner that has no pool behind it.
    fn pool_id(&self) -> Option<PoolId>;

    /// Drops a task and accounts for it.
    fn skip(&self, task: Task, why: JoinError);

    /// The sizes and the queue's capacity. The counters, which cost more to read, are left at zero.
    fn limits(&self) -> Stats;

    fn stats(&self) -> Stats;

    /// The time on the pool's clock.
    fn now(&self) -> Instant {
        time::now()
    }

    /// If this only adds options to the tasks of another pool: that pool, and the options.
    fn as_wrapper(&self) -> Option<(&Arc<dyn Submit>, &Settings)> {
        None
    }
}

/// What policies and hooks need of their pool as well.
pub(crate) trait Control: Submit {
    fn id(&self) -> PoolId;

    fn readiness(&self) -> Readiness;

    fn set_target_size(&self, size: usize, reason: &'static str);

    fn background(&self) -> &Arc<BackgroundThreads>;

    fn set_paused(&self, is_paused: bool);

    /// Waits awake for a moment, and calls `try_admit` whenever there is room. Returns true as soon
    /// as `try_admit` does, and false if the moment ends first.
    fn linger_for_room(&self, try_admit: &mut dyn FnMut() -> bool) -> bool;

    /// Blocks until `is_over` returns true, or until the deadline. `is_over` must register the
    /// waker.
    fn block_until(&self, deadline: Option<Instant>, is_over: &mut dyn FnMut(&Waker) -> bool);

    /// Tries again to admit a refused task, without calling hooks or the policy, or counting it
    /// again.
    fn retry(&self, task: Task, has_made_room: bool) -> Result<(), Rejected>;

    /// Makes a refusal final, and unbinds the task from the pool. Returns `Ok` instead if the task
    /// was claimed meanwhile, for example by `cancel`.
    fn unbind_refused(&self, rejected: Rejected) -> Result<(), Rejected>;

    /// Runs a refused task on this thread, or gives it back if a limit forbids that now.
    fn run_on_caller(&self, task: Task) -> Result<(), Task>;

    /// Evicts a task. The caller must pass the victim's class to [`offer_slot`](Self::offer_slot),
    /// because the policy may leave the slot unused.
    fn evict(&self, newcomer: Option<&TaskInfo>) -> Eviction;

    /// Tells those who wait for room that a task of this class has been evicted.
    fn offer_slot(&self, class: Class);
}
