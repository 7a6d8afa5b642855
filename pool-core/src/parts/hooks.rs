//! Callbacks along the lives of a pool, its workers and its tasks.

use std::fmt;
use std::sync::Arc;

use super::{PoolView, RejectReason};
use crate::config::ConfigError;
use crate::task::{JoinError, Outcome, TaskInfo};
use crate::util::unwind::contain;

/// Callbacks for the events of a pool, its workers and its tasks. Every method does nothing by
/// default, and then costs nothing.
///
/// Hooks run with no pool lock held, so they may block or call the pool. The pool catches their
/// panics ([promise 6](crate::promises)). A tuple of up to four hooks is a hook too. Its members
/// are called in order, and in reverse order for `after_execute`, `worker_stopped` and
/// `terminated`.
///
/// To carry state from a task's submission to its run, [attach](TaskInfo::attach) it to the task.
/// Calls to `before_execute` and `after_execute` nest when a worker runs a task that it joins, so
/// keep per-thread state on a stack.
///
/// ```
/// use std::sync::mpsc::{self, Sender};
/// use pool_core::{Hooks, Outcome, TaskInfo};
///
/// struct ReportPanics(Sender<String>);
///
/// impl Hooks for ReportPanics {
///     fn after_execute(&self, task: &TaskInfo, outcome: &Outcome) {
///         if let Some(panic) = outcome.panic() {
///             let _ = self.0.send(format!("{}: {panic}", task.label().unwrap_or("a task")));
///         }
///     }
/// }
///
/// let (log, logged) = mpsc::channel();
/// let pool = pool_executors::fixed(2).hooks(ReportPanics(log)).build()?;
/// pool.task().label("backup").execute(|| panic!("the disk is full"))?;
/// assert_eq!(logged.recv()?, "backup: the disk is full");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a hook",
    note = "implement `Hooks` for a type of your own; to add several hooks, call `hooks` once for each"
)]
pub trait Hooks: Send + Sync + 'static {
    /// Checks that the hook can serve a pool that is about to be built.
    ///
    /// # Errors
    ///
    /// If it cannot. `build` returns that error.
    fn validate(&self) -> Result<(), ConfigError> {
        Ok(())
    }

    /// The pool has been built. Called from `build`, before any of the hooks below.
    fn started(&self, _pool: &PoolView) {}

    /// A task is about to be admitted or rejected. Called on the submitting thread.
    fn submitted(&self, _task: &mut TaskInfo) {}

    /// A task was not admitted at its first try. Called before the policy, which may still admit or
    /// run the task.
    fn rejected(&self, _task: &TaskInfo, _reason: RejectReason) {}

    /// A task was discarded, cancelled, expired or shed, and will never run.
    fn skipped(&self, _task: &TaskInfo, _why: &JoinError) {}

    /// Called on a new worker's thread, before its first task.
    fn worker_started(&self) {}

    /// Called on a worker's thread after it has left the pool. Its index may already belong to
    /// another worker, so [`worker_index`](crate::current::worker_index) is `None` here. In a
    /// guest pool the thread is the host's worker again, and has its index in the host.
    fn worker_stopped(&self) {}

    /// Called on the worker, just before a task. The task runs even if this panics.
    fn before_execute(&self, _task: &TaskInfo) {}

    /// Called on the worker, after the task's closure has been dropped and before its handle gets
    /// the result.
    fn after_execute(&self, _task: &TaskInfo, _outcome: &Outcome) {}

    /// The pool has begun to close or shut down. Called once, by the thread that began it.
    fn shutdown(&self) {}

    /// The last worker has stopped. Called once, just before the state becomes `Terminated`.
    fn terminated(&self) {}
}

/// The hooks of a pool that has none.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoHooks;

impl Hooks for NoHooks {}

/// Implements every event method of `Hooks`. `$each` is a macro that forwards one call, and is told
/// whether to call the members of a tuple forwards or backwards.
macro_rules! pass_on {
    ($each:ident) => {
        fn started(&self, pool: &PoolView) {
            $each!(self, forwards, started(pool));
        }
        fn submitted(&self, task: &mut TaskInfo) {
            $each!(self, forwards, submitted(task));
        }
        fn rejected(&self, task: &TaskInfo, reason: RejectReason) {
            $each!(self, forwards, rejected(task, reason));
        }
        fn skipped(&self, task: &TaskInfo, why: &JoinError) {
            $each!(self, forwards, skipped(task, why));
        }
        fn worker_started(&self) {
            $each!(self, forwards, worker_started());
        }
        fn worker_stopped(&self) {
            $each!(self, backwards, worker_stopped());
        }
        fn before_execute(&self, task: &TaskInfo) {
            $each!(self, forwards, before_execute(task));
        }
        fn after_execute(&self, task: &TaskInfo, outcome: &Outcome) {
            $each!(self, backwards, after_execute(task, outcome));
        }
        fn shutdown(&self) {
            $each!(self, forwards, shutdown());
        }
        fn terminated(&self) {
            $each!(self, backwards, terminated());
        }
    };
}

macro_rules! to_pointee {
    ($pointer:ident, $order:ident, $($call:tt)+) => { (**$pointer).$($call)+ };
}

impl<H: Hooks + ?Sized> Hooks for Box<H> {
    fn validate(&self) -> Result<(), ConfigError> {
        (**self).validate()
    }

    pass_on!(to_pointee);
}

impl<H: Hooks + ?Sized> Hooks for Arc<H> {
    fn validate(&self) -> Result<(), ConfigError> {
        (**self).validate()
    }

    pass_on!(to_pointee);
}

macro_rules! if_some {
    ($option:ident, $order:ident, $($call:tt)+) => {
        if let Some(hooks) = $option {
            hooks.$($call)+;
        }
    };
}

/// Hooks that can be left out at run time. `None` does nothing.
///
/// ```
/// use pool_executors::{Pause, fixed};
///
/// let can_pause = std::env::var_os("CAN_PAUSE").is_some();
/// let pool = fixed(2).hooks(can_pause.then(Pause::new)).build()?;
/// assert_eq!(pool.submit(|| 42)?.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
impl<H: Hooks> Hooks for Option<H> {
    fn validate(&self) -> Result<(), ConfigError> {
        self.as_ref().map_or(Ok(()), H::validate)
    }

    pass_on!(if_some);
}

/// Implements `Hooks` for a tuple. Each call is contained, so one member's panic skips no other
/// member.
macro_rules! tuple {
    ($($member:ident)+, [$($up:tt)+], [$($down:tt)+]) => {
        const _: () = {
            macro_rules! to_members {
                ($tuple:ident, forwards, $hook:ident $arguments:tt) => {
                    $(contain(|| $tuple.$up.$hook $arguments);)+
                };
                ($tuple:ident, backwards, $hook:ident $arguments:tt) => {
                    $(contain(|| $tuple.$down.$hook $arguments);)+
                };
            }
            impl<$($member: Hooks),+> Hooks for ($($member),+) {
                fn validate(&self) -> Result<(), ConfigError> {
                    $(self.$up.validate()?;)+
                    Ok(())
                }

                pass_on!(to_members);
            }
        };
    };
}

tuple!(A B, [0 1], [1 0]);
tuple!(A B C, [0 1 2], [2 1 0]);
tuple!(A B C D, [0 1 2 3], [3 2 1 0]);

impl fmt::Debug for dyn Hooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hooks").finish_non_exhaustive()
    }
}
