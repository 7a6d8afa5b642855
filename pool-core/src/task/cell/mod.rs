//! The result cell, Java's `FutureTask`: the one allocation of a `submit`.
//!
//! It holds the closure and later the result ([`stage`]), a [`state`] word and its [`waiters`]. The
//! handle points to the cell, and so does the [`Ticket`] that goes into the queue.
//!
//! A thread must *claim* the cell before it may run the closure, or *skip* the task, which means to
//! drop the closure without running it. That thread then stores a value or an error and publishes
//! it. From then on the cell is *settled*. A *series* is a periodic task: it uses one cell for all
//! its runs, and settles only after the last.
//!
//! Code outside `task/` sees the cell as a `dyn Job`, and uses these groups of methods:
//!
//! | To | Use | In |
//! | --- | --- | --- |
//! | read its state | `is_settled`, `pool` and the like | this file |
//! | run it | `claim_to_run`, and the [`Claim`] | [`claim`] |
//! | end it without running it | `cancel`, `skip`, `expire_if_late` | [`skip`] |
//! | be woken when it ends | `subscribe`, `watch` | [`waiters`] |
//! | wait for it | `help`, `wait`, `join` | [`wait`](super::wait) |

mod chain;
mod claim;
mod header;
mod job;
mod skip;
mod stage;
mod state;
mod waiters;

use std::ptr;

use chain::Origin;
pub(crate) use claim::{Claim, Finished, Ran};
pub(super) use header::Header;
pub(crate) use job::Job;
pub(crate) use skip::Ticket;
pub(crate) use stage::{FutureTask, Joinable, Once, Progress, Work};
pub(crate) use state::{Binding, Kind};
pub(super) use waiters::{Interest, Watch};

use super::TaskInfo;
use super::owner::PoolId;
use crate::util::memory::Counted;

/// A reference-counted pointer to a result cell.
pub(crate) type SharedJob = Counted<dyn Job>;

impl dyn Job {
    /// Identifies the cell for as long as it lives.
    #[inline]
    pub(crate) fn address(&self) -> usize {
        ptr::from_ref(self).addr()
    }

    /// Whether someone has taken the closure, to run it or to drop it.
    #[inline]
    pub(crate) fn is_claimed(&self) -> bool {
        self.header().state().is_claimed()
    }

    /// Whether someone has taken the closure to drop it.
    pub(crate) fn is_skipped(&self) -> bool {
        self.header().state().is_skipped()
    }

    /// Whether the result can be read.
    #[inline]
    pub(crate) fn is_settled(&self) -> bool {
        self.header().state().is_settled()
    }

    /// Whether the cell has settled and is empty, with no error to report and no value to drop.
    #[inline]
    pub(crate) fn is_over(&self) -> bool {
        let state = self.header().state();
        state.is_settled_empty() || state.is_settled() && self.is_empty()
    }

    /// Whether nobody holds its handle.
    pub(crate) fn is_detached(&self) -> bool {
        self.header().state().is_detached()
    }

    /// Whether a waker has been registered with it.
    #[inline]
    pub(crate) fn is_watched(&self) -> bool {
        self.header().state().is_watched()
    }

    /// The pool that accounts for the task.
    #[inline]
    pub(crate) fn pool(&self) -> Option<PoolId> {
        self.header().state().pool()
    }

    /// Where the task is, if `pool` accounts for it.
    #[inline]
    pub(crate) fn binding_in(&self, pool: PoolId) -> Option<Binding> {
        self.header().state().binding_in(pool)
    }

    /// Records that a spent task's entry has left the queue of `pool`. Returns true if it still
    /// counted as queued until this call.
    pub(crate) fn leave_queue(&self, pool: PoolId) -> bool {
        self.binding_in(pool) == Some(Binding::Queued) && self.header().state.leave_queue()
    }

    /// Whether the task was skipped while it was bound to no pool. No pool has counted such a skip.
    pub(crate) fn was_skipped_unbound(&self) -> bool {
        let state = self.header().state();
        state.is_skipped() && state.pool().is_none()
    }

    /// A copy of the options of a task that is in a pool and has not been claimed.
    #[inline]
    pub(crate) fn info(&self) -> TaskInfo {
        self.header().info()
    }

    /// [`info`](Self::info), if the task has no options, and is unclaimed in the queue of `pool`.
    #[inline(always)]
    pub(crate) fn info_if_plain(&self, pool: PoolId) -> Option<TaskInfo> {
        self.header().state().is_plain_in_queue_of(pool).then(|| self.header().plain_info())
    }

    /// The task's position in the queue, as a queue last gave it to
    /// [`Task::set_place`](crate::Task::set_place).
    #[inline]
    pub(crate) fn place(&self) -> Option<u32> {
        self.header().place()
    }

    /// What a pool would pass to `remove_spent` for this task, if it had these options.
    #[cfg(feature = "testing")]
    pub(crate) fn info_of_entry(&self, options: &TaskInfo) -> TaskInfo {
        self.header().share_options(options);
        self.header().take_info_of_entry()
    }
}
