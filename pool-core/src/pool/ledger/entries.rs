//! Dead entries in the queue, and expiry (promise 11).
//!
//! A queued task that is claimed through its handle leaves a *dead entry* in the queue. Most queues
//! remove the entry at once. If the queue cannot, the pool counts the entry, leaves it out of the
//! statistics, and purges it before it can cause a refusal.

use std::time::Instant;
use std::{iter, mem};

use super::{Ledger, Pending};
use crate::parts::{BlockingQueue, Eviction, Hooks, Readiness, Reject};
use crate::pool::kernel::Pass;
use crate::task::{Binding, Class, Job, SharedJob, Task, TaskInfo};
use crate::util::sync::fence;
use crate::util::unwind::dispose;

/// Tasks that leave the queue without being polled by a free worker.
impl<Q: BlockingQueue, R: Reject, H: Hooks> Ledger<'_, Q, R, H> {
    /// Takes tasks out of the queue with `take`, such as `drain`, and counts them as removed.
    pub(in crate::pool) fn take_from_queue(&self, take: impl FnOnce(&Q) -> Vec<Task>) -> Vec<Task> {
        let tasks = self.pool.queue.tell(take);
        self.state.counters.add_removed(tasks.len());
        tasks
    }

    /// Asks the queue to evict a task: one that makes room for `newcomer` if that is given, and
    /// otherwise any task.
    pub(in crate::pool) fn evict(&self, newcomer: Option<&TaskInfo>) -> Eviction {
        self.make_room();
        let evict = |queue: &Q| match newcomer {
            None => queue.evict().into(),
            // The capacity has been lowered below the queue's length, so one eviction would not
            // make room. Choose the newcomer as the victim, rather than evict many tasks for it.
            Some(_) if queue.capacity().is_some_and(|all| self.queued() > all) => {
                Eviction::Newcomer
            }
            Some(newcomer) => queue.evict_for(newcomer),
        };
        let mut eviction = self.inside_gate(evict);
        if let Eviction::Victim(victim) = &mut eviction {
            self.state.counters.add_removed(1);
            self.bind_removed(victim, Binding::Outside);
            self.pool.notice_removal();
        }
        eviction
    }

    /// Calls the queue from inside the gate, or returns the default value if the gate refuses
    /// entry. `shutdown_now` waits for the call to end, so it cannot miss a live task that the
    /// queue is moving.
    fn inside_gate<T: Default>(&self, call: impl FnOnce(&Q) -> T) -> T {
        let inside = self.pool.gate.enter(Pass::Late);
        inside.map(|_inside| self.pool.queue.tell(call)).unwrap_or_default()
    }
}

/// Dead entries.
impl<Q: BlockingQueue, R: Reject, H: Hooks> Ledger<'_, Q, R, H> {
    /// The queue's length without its dead entries.
    pub(in crate::pool) fn queued(&self) -> usize {
        let dead = self.state.dead.count();
        self.pool.queue.len().saturating_sub(dead)
    }

    /// How many dead entries the latest purge has left in the queue. Zero if another entry has died
    /// since, because a new purge may then succeed.
    pub(in crate::pool) fn unpurged(&self) -> usize {
        if self.state.dead.has_left_overs() { self.state.dead.count() } else { 0 }
    }

    /// Deals with the entry of a task that has just been skipped through its handle.
    pub(super) fn entry_skipped(&self, job: &(dyn Job + 'static), task: &TaskInfo) {
        // Remove the entry at once if it keeps attachments alive, or if the pool is paused. During
        // a pause no worker polls the entry, so it would keep the pool from being idle.
        let is_urgent = task.has_attachments() || self.pool.workers.limits().is_paused();
        if self.remove_entry(job, task, is_urgent) {
            self.state.dead.note_freed(usize::from(task.due().is_none()));
            self.pool.room().appeared(Class::of(task));
            self.pool.notice_removal();
        }
        self.purge_if_only_dead_are_held_back();
    }

    /// Purges the queue if its entries are all dead and none is ready before some later time. The
    /// queue does not know that they are dead, so no worker would poll them before that time. Until
    /// then they would keep the pool from being idle or terminating.
    pub(in crate::pool) fn purge_if_only_dead_are_held_back(&self) {
        if let Readiness::At(_) = self.pool.queue.readiness() {
            // One thread may remove the last live task while another cancels a task. With the
            // fence, at least one of them sees both changes, and purges.
            fence();
            if self.state.dead.count() > 0 && self.queued() == 0 {
                self.drop_purged(self.state.dead.purge(|| self.inside_gate(Q::purge)));
            }
        }
    }

    /// Removes the entry of a task that its joiner is about to run, or counts the entry as dead.
    /// Does not signal the workers: the joiner does that afterwards.
    ///
    /// If the submitter has attached a value to the task, the entry is removed even if that takes a
    /// purge, so that the value is dropped at once. A value that a hook has attached may stay until
    /// the entry is polled. Otherwise such a hook would make nearly every join purge the queue.
    #[inline(always)]
    pub(in crate::pool) fn entry_joined(&self, job: &(dyn Job + 'static), task: &TaskInfo) {
        if self.remove_entry(job, task, task.is_opaque()) {
            self.pool.room().slot_freed(task);
        }
    }

    /// Asks the queue to remove one dead entry, which may be another task's, and returns whether it
    /// did. If it did not, counts one more dead entry.
    ///
    /// With `is_urgent`, this task's own entry must be removed now, even if that takes a purge.
    #[inline(always)]
    fn remove_entry(&self, job: &(dyn Job + 'static), task: &TaskInfo, is_urgent: bool) -> bool {
        let (mut is_removed, mut must_purge) = (false, is_urgent);
        // The entry is dropped inside the call, which saves moving it and contains any panic.
        self.pool.queue.tell(|queue| {
            if let Some(entry) = &queue.remove_spent(task) {
                (is_removed, must_purge) = (true, is_urgent && !is_of(job, entry));
                self.state.counters.add_removed(1);
            }
        });
        if !is_removed {
            self.count_dead_entry(task);
        }
        if must_purge {
            self.purge_until_found(job);
        }
        is_removed
    }

    fn count_dead_entry(&self, task: &TaskInfo) {
        if self.state.dead.add() {
            let purge = || self.inside_gate(Q::purge);
            self.drop_purged(self.state.dead.compact(self.pool.queue.len(), purge));
        }
        self.pool.room().appeared_unfenced(|| Class::of(task));
    }

    /// Purges until this task's entry is removed, or a purge removes nothing.
    #[cold]
    fn purge_until_found(&self, job: &(dyn Job + 'static)) {
        loop {
            let purged = self.state.dead.purge(|| self.inside_gate(Q::purge));
            let is_found = purged.iter().any(|entry| is_of(job, entry));
            if self.drop_purged(purged) == 0 || is_found {
                return;
            }
        }
    }

    /// Calls `offer`, which returns a refused task as `Err`. After a refusal that dead or expired
    /// entries may have caused, removes them and calls `offer` again.
    pub(in crate::pool) fn offer_purging(
        &self,
        mut task: Task,
        offer: impl Fn(Task) -> Result<(), Task>,
    ) -> Result<(), Task> {
        // If there may be dead entries, retry once even if the purge removes nothing. A worker may
        // have polled them between the refusal and the purge.
        let mut had_dead_entries = !self.state.dead.is_clean();
        loop {
            let purges = self.state.dead.purges();
            match offer(task) {
                Err(refused)
                    if self.make_room()
                        || self.state.dead.purges() != purges
                        || mem::take(&mut had_dead_entries) =>
                {
                    task = refused
                }
                result => return result,
            }
        }
    }

    /// Expires the tasks whose expiry has passed, and purges the dead entries. Returns whether it
    /// found a task to expire.
    pub(in crate::pool) fn make_room(&self) -> bool {
        let has_expired = self.expire_all_late();
        self.purge_dead();
        has_expired
    }

    /// Removes the dead entries, if there are any.
    pub(in crate::pool) fn purge_dead(&self) {
        self.drop_purged(self.state.dead.purge_if_dirty(|| self.inside_gate(Q::purge)));
    }

    /// See [`Executor::purge`](crate::Executor::purge).
    pub(in crate::pool) fn purge(&self) -> usize {
        self.make_room();
        while self.drop_purged(self.state.dead.purge(|| self.inside_gate(Q::purge))) > 0
            && self.queued() < self.pool.queue.len()
        {}
        let freed = self.state.dead.take_freed();
        self.pool.notice_less_work();
        freed
    }

    /// Resets the count of freed slots that [`purge`](Self::purge) returns. A worker calls this
    /// when it goes idle, so `purge` reports only the slots freed since a worker last went idle.
    pub(in crate::pool) fn backlog_ended(&self) {
        self.state.dead.take_freed();
    }

    fn drop_purged(&self, purged: Vec<Task>) -> usize {
        let count = purged.into_iter().map(dispose).count();
        if count > 0 {
            self.state.dead.note_freed(count);
            self.pool.room().appeared(Class::UNKNOWN);
            self.pool.notice_removal();
        }
        count
    }
}

/// Expiry.
impl<Q: BlockingQueue, R: Reject, H: Hooks> Ledger<'_, Q, R, H> {
    pub(super) fn watch_expiry(&self, job: &SharedJob, expiry: Instant) {
        self.pool.clock.add_expiry(job, expiry);
        if self.pool.clock.is_manual() {
            self.pool.keep_manual_time();
        }
    }

    #[inline(always)]
    pub(in crate::pool) fn forget_expiry(&self, job: &(dyn Job + 'static), task: &TaskInfo) {
        if let Some(expiry) = task.expiry() {
            self.pool.clock.remove_expiry(job, expiry);
        }
    }

    /// Expires every task whose time is up, and says whether there was one.
    ///
    /// A task stays on the clock's list until its slot can be freed. So a submitter that needs the
    /// slot finds the task there, even while another thread is in the middle of expiring it.
    pub(in crate::pool) fn expire_all_late(&self) -> bool {
        let late = iter::from_fn(|| self.pool.clock.first_expired());
        late.map(|(job, expiry)| self.expire(job, expiry)).count() > 0
    }

    fn expire(&self, job: SharedJob, expiry: Instant) {
        // Count the expiry as pending work, so that the pool does not seem idle after the task is
        // claimed and before it is counted as expired.
        self.add_pending(Pending::Callback);
        job.expire_at(self.pool.clock.now());
        if !job.is_settled() {
            // Another thread, or an outer call on this one, is expiring the task and will count the
            // dead entry later. Request a purge, so that the slot can be freed before then.
            self.state.dead.mark_dirty();
        }
        self.pool.clock.remove_expiry(&*job, expiry);
        dispose(job);
        self.remove_pending(Pending::Callback);
    }
}

fn is_of(job: &(dyn Job + 'static), entry: &Task) -> bool {
    entry.job().is_some_and(|other| other.address() == job.address())
}
