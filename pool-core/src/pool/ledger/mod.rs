//! Which tasks the pool has accepted, and what became of each (promise 3).
//!
//! A task with a handle can be cancelled, expired or run by a joiner at any moment. So before the
//! pool does anything with a task, it [binds](Ledger::bind) the task: it records in the task's cell
//! which pool has the task, and where. A thread that claims the task through its handle reads that
//! record, and reports to the pool. A task that is claimed is *spent*. To *skip* a task is to drop
//! it without running it.
//!
//! | What happens to a task | Call |
//! | --- | --- |
//! | It comes to the pool, or moves within it | [`bind`](Ledger::bind) |
//! | It is refused, and goes back to its submitter | [`unbind_refused`](Ledger::unbind_refused) |
//! | It is evicted, or handed back by `shutdown_now` | [`bind_removed`](Ledger::bind_removed) |
//! | The pool drops it | [`skip`](Ledger::skip) |
//! | It is skipped through its handle | [`skipped`](Ledger::skipped) |
//! | The pool finds that another thread has claimed it | [`account_for_spent`](Ledger::account_for_spent) |
//!
//! [`entries`] deals with the queue entries that spent tasks leave behind, and with expiry.

mod counters;
mod dead_entries;
mod entries;

use std::time::Instant;

use crossbeam_utils::CachePadded;

use super::Shared;
use crate::parts::{BlockingQueue, Hooks, Reject, Rejected, Stats};
use crate::task::{Binding, Job, JoinError, SharedJob, Task, TaskInfo};
use crate::util::sync::atomic::AtomicUsize;
use crate::util::sync::atomic::Ordering::{AcqRel, Acquire};
use crate::util::sync::fence_after_update;
use crate::util::unwind::{contain, dispose};
pub(super) use counters::{Counters, Event, Tally};
use dead_entries::DeadEntries;

#[derive(Default)]
pub(super) struct LedgerState {
    counters: Counters,
    dead: DeadEntries,
    /// Indexed by [`Pending`].
    pending: CachePadded<[AtomicUsize; 2]>,
}

/// Work that belongs to the pool, though it is neither queued nor on a worker.
#[derive(Clone, Copy)]
pub(super) enum Pending {
    /// A dependent step that has been accepted, and will be submitted when its source ends.
    Step,
    /// An `on_complete` callback, or an expiry that is under way.
    Callback,
}

pub(super) struct Ledger<'a, Q, R, H> {
    pool: &'a Shared<Q, R, H>,
    state: &'a LedgerState,
}

impl<Q, R, H> Shared<Q, R, H> {
    #[inline(always)]
    pub(super) fn ledger(&self) -> Ledger<'_, Q, R, H> {
        Ledger { pool: self, state: &self.ledger }
    }

    #[inline(always)]
    pub(super) fn counters(&self) -> &Counters {
        &self.ledger.counters
    }
}

/// Recording where a task is, and how it ends.
impl<Q: BlockingQueue, R: Reject, H: Hooks> Ledger<'_, Q, R, H> {
    /// Records that this pool has the task, and where. Returns false if the task is spent. It has
    /// then been accounted for, and the caller only has to drop it.
    #[inline(always)]
    pub(super) fn bind(&self, task: &Task, binding: Binding) -> bool {
        let is_bound = task.bind(self.pool.id(), binding);
        if !is_bound {
            self.account_for_spent(task);
        }
        is_bound
    }

    /// Accounts for a spent task that the pool is about to drop. If the task was counted as a dead
    /// entry, lowers that count. If it was cancelled while bound to no pool, counts the
    /// cancellation.
    #[inline(never)]
    pub(super) fn account_for_spent(&self, task: &Task) {
        let Some(job) = task.job() else { return };
        if job.leave_queue(self.pool.id()) {
            self.state.dead.remove();
        } else if job.was_skipped_unbound() {
            // The task was cancelled before or between admission attempts, so `cancel` had no pool
            // to report to.
            self.count_skipped(task.info(), &JoinError::Cancelled);
        }
    }

    /// Starts watching the task's expiry, and wakes the workers that wait for the task, which may
    /// now be able to run it. Call it when the task has been queued or begins to wait for room.
    pub(super) fn arrived(&self, job: &SharedJob, expiry: Option<Instant>) {
        if let Some(expiry) = expiry {
            self.watch_expiry(job, expiry);
        }
        job.announce_arrival();
    }

    /// Unbinds a refused task, so that it can go back to its submitter as `Err`. Returns `Ok`
    /// instead if the task has meanwhile been claimed, for example by `cancel` or a joiner: a task
    /// must not count as both refused and cancelled or run.
    pub(super) fn unbind_refused(&self, rejected: Rejected) -> Result<(), Rejected> {
        let task = rejected.task();
        if let Some(job) = task.job() {
            self.forget_expiry(&**job, task.info());
        }
        if task.unbind() {
            return Err(rejected);
        }
        self.account_for_spent(task);
        Ok(())
    }

    /// Binds a task that has been taken out of the queue for a policy, or for the caller of
    /// `shutdown_now`. The task gets a cell if it has none, so that the pool can count it if the
    /// receiver drops it. Returns false if the task is spent.
    pub(super) fn bind_removed(&self, task: &mut Task, binding: Binding) -> bool {
        task.give_cell();
        if let Some(job) = task.job() {
            self.forget_expiry(&**job, task.info());
        }
        self.bind(task, binding)
    }

    /// Drops a task that will never run, and reports `why` to the counters, the hooks and the
    /// task's handle.
    pub(super) fn skip(&self, mut task: Task, why: JoinError) {
        task.give_cell();
        let is_alive = self.bind(&task, Binding::Outside);
        // Drop the task's own options first. The cell's copy is dropped during the skip, so no
        // attachment is left by the time that the handle settles.
        task.info.drop_options();
        if let Some(job) = task.job().filter(|_| is_alive) {
            job.skip(why);
        }
        dispose(task);
    }

    /// Counts a task that has just been claimed in order to be dropped, and tells the hooks.
    /// `leaves_entry` says that its entry is still in the queue.
    pub(super) fn skipped(
        &self,
        job: &(dyn Job + 'static),
        task: &TaskInfo,
        why: &JoinError,
        leaves_entry: bool,
    ) {
        // Count the task before removing its entry. The removal may let the pool become idle or
        // terminate, and the counters must be complete by then.
        self.count_skipped(task, why);
        if leaves_entry {
            self.entry_skipped(job, task);
        }
        // This comes last, because until here a submitter may need the list to find the dead entry.
        self.forget_expiry(job, task);
    }

    fn count_skipped(&self, task: &TaskInfo, why: &JoinError) {
        self.state.counters.add(Event::skipped(why), 1);
        contain(|| self.pool.hooks.skipped(task, why));
    }
}

/// Pending work, and statistics.
impl<Q: BlockingQueue, R: Reject, H: Hooks> Ledger<'_, Q, R, H> {
    /// Counts a step as pending before its source has ended. Returns false, and counts nothing, if
    /// the pool would not admit a task from this thread now.
    pub(super) fn accept_step(&self) -> bool {
        self.add_pending(Pending::Step);
        // A shutdown fences too, so either this sees the shutdown or the shutdown sees the step.
        fence_after_update();
        let is_accepted = self.pool.admits_work();
        if !is_accepted {
            self.remove_pending(Pending::Step);
        }
        is_accepted
    }

    pub(super) fn add_pending(&self, work: Pending) {
        self.state.pending[work as usize].fetch_add(1, AcqRel);
    }

    pub(super) fn remove_pending(&self, work: Pending) {
        if self.state.pending[work as usize].fetch_sub(1, AcqRel) == 1 {
            self.pool.notice_less_work();
        }
    }

    /// Whether any work of this kind is pending. Call it before looking at the queue: a step is
    /// queued before it stops being pending, so in that order one of the two checks sees it.
    pub(super) fn has_pending(&self, work: Pending) -> bool {
        self.state.pending[work as usize].load(Acquire) > 0
    }

    /// A count that rises whenever a task is queued or completes, and wraps around.
    pub(super) fn progress(&self) -> u32 {
        let completed = self.state.counters.read(Stats::default()).0.completed;
        self.pool.gate.offers().wrapping_add(completed as u32)
    }

    /// Fills in the counters, `active` and `queued`, and copies the other fields from `limits`.
    ///
    /// `queued` is worked out from how many tasks have entered and left the queue. The queue's own
    /// length would miss a task that a worker is just taking, and jumps during a purge.
    pub(super) fn stats(&self, limits: Stats) -> Stats {
        let Shared { queue, gate, workers, background, .. } = self.pool;
        // Read how many tasks have left the queue before how many have entered it. Then every task
        // that is counted as having left is also counted as having entered.
        let (stats, left) = self.state.counters.read(limits);
        let left = left.wrapping_add(self.state.dead.not_polled() as u32);
        let queued = gate.offers().wrapping_sub(left).cast_signed().max(0) as usize;
        // `queued` is too high if tasks passed through the queue between those reads, or if a
        // faulty queue has lost some. So cap it at the queue's length plus the number of workers
        // that may be taking a task right now. Read the length first: a worker that has taken a
        // task by then is still awake when the idle workers are counted.
        let length = queue.len();
        let being_taken = workers.count().saturating_sub(workers.idle().available + stats.active);
        let spawn_failures = stats.spawn_failures + background.failures();
        Stats { queued: queued.min(length + being_taken), spawn_failures, ..stats }
    }
}
