//! A thread pool with the behaviour of Java's `ThreadPoolExecutor`, built from three
//! interchangeable parts: a [`BlockingQueue`], a [`Reject`] policy and [`Hooks`].
//!
//! This crate has the [`Executor`] and those three traits. Ready-made parts are in `pool-queues`,
//! `pool-policies` and `pool-hooks`; `pool-executors` re-exports everything and adds presets.
//!
//! ```
//! use pool_executors::{ArrayQueue, CallerRuns, Executor};
//!
//! let pool = Executor::builder(ArrayQueue::new(64), CallerRuns)
//!     .core_size(2)
//!     .max_size(8)
//!     .build()?;
//! assert_eq!(pool.submit(|| 6 * 7)?.join()?, 42);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Promises
//!
//! The code and the tests cite these by number.
//!
//! 1. **Admission is Java's.** Below the core size a task starts a worker. Otherwise it is offered
//!    to the queue; if that is full it goes to an idle worker or, below the maximum, a new one;
//!    failing that, to the policy. [`Growth::ThreadsFirst`] tries workers before the queue. A
//!    maximum that could never be reached is a [`ConfigError`]. A pool may instead have a
//!    [target](Stats::target_size), as under [`Growth::WhenBlocked`]: a task then gets a worker only
//!    while fewer than that are running and not [blocked](current::blocking), and else the queue or
//!    the policy.
//! 2. **Workers are reused.** No thread is "core": any worker's wait is timed while the pool is
//!    above its core size, or when core time-out is on. The worker that became idle last is woken
//!    first, so spare ones do retire.
//! 3. **One fate per task.** It runs once, or comes back in [`Rejected`] or from
//!    [`shutdown_now`](Executor::shutdown_now), or is discarded, cancelled, expired or shed where a
//!    counter and its handle show it, as is one that is dropped from that list.
//!    Races with shutdown, resizing and retirement change nothing
//!    about this, nor does a thread that cannot be created.
//! 4. **No ready task waits while a worker sleeps,** or for want of a worker that promise 1 would
//!    have started. N tasks that meet at a barrier on N workers always meet. A pool that is at its
//!    target lets its spare workers sleep, but a task that blocks is made up for at once.
//! 5. **Every handle settles.** Dropping a task that has not run settles its handle.
//! 6. **User code cannot hurt the pool.** Tasks, hooks, policies, thread factories, wakers and
//!    destructors run with no pool lock held and may call the pool. On a worker their panics are
//!    contained, and the after hook sees each task once, with its panic. A task that its submitter
//!    runs skips the execution hooks, and its panic under `execute` reaches the submitter. A waker
//!    should not block: the worker that calls it may have been given its next task already. Tasks
//!    that run or cancel tasks never overflow a stack: one that is nested too deeply fails instead.
//! 7. **A finished task's worker is free.** When `join` returns, that worker can be handed the next
//!    task, unless the joiner ran the task itself.
//! 8. **Ending is clean.** States only move forward, and `Terminated` comes whether or not anyone
//!    waits for it. Shutdown frees blocked submitters. Only `shutdown_now` and `cancel` signal a
//!    running task. `close`, `Drop` and a successful `await_termination` join every thread, with
//!    the exceptions for `Drop` that [`Executor`] lists. No call waits for the pool from inside it,
//!    no thread's exit waits for another's, and a worker that waits for a task that `shutdown_now`
//!    hands back finds it cancelled.
//! 9. **Limits change together,** under load too. Workers above the maximum leave after their
//!    current task, those above the core size after their keep-alive. A target stays between the two
//!    sizes, and workers above it go idle after their current task.
//! 10. **You pay for what you use.** On the array, linked and work-stealing queues, when no worker
//!     has to be woken or started, `execute` of a closure of up to four words takes no lock, reads
//!     no clock and allocates nothing but the queue's blocks. (After a purge, the tasks that were
//!     queued then leave under a lock.) Larger closures, options, attachments
//!     and result cells of up to 496 bytes take recycled memory, of which the process keeps at most
//!     3 MiB, and 75 KiB for each thread. A queued small task takes 64 bytes, and an idle pool no
//!     CPU. `Duration::MAX` means never.
//! 11. **Dead tasks weigh nothing.** A task that was cancelled, has expired or was run by its joiner
//!     drops its captures at once, is not counted as queued, and causes no refusal, wait or eviction.
//!     The others keep their order. This holds for every queue that can
//!     [`purge`](BlockingQueue::purge), as all that we ship can. Expiry reaches every waiter on time,
//!     even when every worker is stuck.
//! 12. **Waiting for room is fair.** Threads and futures are served in order of arrival. Newcomers
//!     overtake them for about a millisecond at most, unless there is room for all, or room that only
//!     the newcomer can use. Nobody waits for room that is there for them: a future that is woken and
//!     not polled loses its turn after 5 ms, or after 100 ms while the workers have enough to do.

// The layers, lowest first. Each imports only from those before it, which `.ci/layers` checks.
mod util;

mod config;

mod context;

mod task;

mod parts;

mod pool;

mod submit;

mod executor;

mod builder;

pub mod current;

#[cfg(feature = "testing")]
pub mod testing;

pub use builder::Builder;
pub use config::{ConfigError, Growth, MAX_STACK_SIZE, MAX_WORKERS};
pub use executor::{Executor, Pool};
pub use parts::{
    Admission, BlockingQueue, Eviction, Hooks, NoHooks, PoolView, Readiness, Reject, RejectReason,
    Rejected, Stats, policy_fn,
};
pub use pool::RunState;
pub use submit::{
    AnyError, Failure, Map, MapError, RepeatError, Scope, ScopedHandle, ScopedMap,
    ScopedTaskBuilder, Spawner, SubmitAsync, TaskBuilder, TaskSet, WhenReady,
};
pub use task::{
    Cancellation, JoinError, MissedTicks, Outcome, Panic, Repeat, Task, TaskHandle, TaskInfo,
};
pub use util::per_worker::PerWorker;
#[cfg(pool_loom)]
pub use util::sync::simulated::clock;
pub use util::time_source::queue_time;
pub use util::worker_local::WorkerLocal;
