//! Tasks that will not run, and the entries that they leave in the queue (promises 3 and 11).
//!
//! A task that is claimed through its handle leaves a dead entry. Most queues remove it at once.
//! Otherwise it is counted, left out of every figure, and purged before it can cause a refusal.

use std::iter;
use std::time::Instant;

use crate::context;
use crate::parts::{BlockingQueue, Hooks, Reject, Rejected};
use crate::pool::Shared;
use crate::pool::state::{Due, Event};
use crate::task::{Job, JoinError, Task, TaskInfo};
use crate::util::memory::Counted;
use crate::util::sync::thread::{self, JoinHandle};
use crate::util::unwind::{contain, dispose};

impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    /// Drops a task that will never run, where the counters, the hooks and its handle show it.
    pub(in crate::pool) fn skip(&self, task: Task, why: JoinError) {
        match task.job() {
            None => self.count_skipped(&task.info, &why),
            Some(job) => match job.claim_to_skip() {
                Some(claim) => {
                    self.forget_expiry(&**job, &task.info);
                    self.count_skipped(&task.info, &why);
                    claim.fail(why).settle();
                }
                None => {
                    self.count_if_cancelled_unbound(&task);
                    self.bury(&task);
                }
            },
        }
        // Apart, since two panics in one drop would abort.
        dispose(task.body);
        dispose(task.info);
    }

    pub(in crate::pool) fn count_skipped(&self, info: &TaskInfo, why: &JoinError) {
        self.counters.add(Event::skipped(why), 1);
        contain(|| self.hooks.skipped(info, why));
    }

    /// A refused task is no pool's until its next try, so cancelling it then has told nobody.
    pub(super) fn count_if_cancelled_unbound(&self, spent: &Task) {
        let state = spent.job().map(|job| job.header().state());
        if state.is_some_and(|state| state.is_skipped() && state.pool().is_none()) {
            self.count_skipped(&spent.info, &JoinError::Cancelled);
        }
    }

    /// The queue's length without its dead entries.
    pub(in crate::pool) fn queued(&self) -> usize {
        self.dead.live_of(|| self.queue.len())
    }

    /// Deals with the entry of a task that has just been skipped through its handle.
    pub(in crate::pool) fn entry_died(&self, task: &TaskInfo) {
        if let Some(entry) = self.queue.tell(|queue| queue.remove_spent(task)) {
            self.dead.note_removed(usize::from(task.due().is_none()));
            dispose(entry);
            self.notice_removal(|| task.class());
        } else {
            self.count_dead_entry(task);
        }
    }

    /// The same for a task that its joiner runs. Its entry was ready, so a worker has been found
    /// for it, which will see to whatever follows from a shorter queue.
    #[inline(always)]
    pub(in crate::pool) fn entry_taken_inline(&self, task: &TaskInfo) {
        if let Some(entry) = self.queue.tell(|queue| queue.remove_spent(task)) {
            dispose(entry);
            self.slot_freed(task);
        } else {
            self.count_dead_entry(task);
        }
    }

    fn count_dead_entry(&self, task: &TaskInfo) {
        if self.dead.add() {
            self.drop_purged(self.dead.compact(self.queue.len(), || self.purge_queue()));
            self.room.appeared(self, || task.class());
        } else {
            self.room.appeared_unfenced(self, || task.class());
        }
    }

    /// Uncounts a spent task that the pool is about to drop.
    #[inline]
    pub(in crate::pool) fn bury(&self, task: &Task) {
        if task.job().is_some_and(|job| job.header().state().is_queued_in(self.id())) {
            self.dead.bury(1);
        }
    }

    /// Offers a task until it is queued, or has been refused by a queue without dead entries.
    pub(super) fn enqueue_among_the_living(&self, mut task: Task) -> Result<(), Rejected> {
        loop {
            let purges = self.dead.purges();
            match self.enqueue(task) {
                Err(full)
                    if full.is_saturated()
                        && (self.make_room() || self.dead.purges() != purges) =>
                {
                    task = full.into_task();
                }
                queued_or_refused => return queued_or_refused,
            }
        }
    }

    /// Frees the slots of tasks that are dead or should be, and says whether it has expired any.
    pub(super) fn make_room(&self) -> bool {
        let expired =
            iter::from_fn(|| self.clock.take_expired()).map(|job| self.expire(job)).count();
        self.drop_purged(self.dead.purge_if_dirty(|| self.purge_queue()));
        expired > 0
    }

    pub(crate) fn purge(&self) -> usize {
        self.make_room();
        while self.drop_purged(self.dead.purge(|| self.purge_queue())) > 0
            && self.queued() < self.queue.len()
        {}
        let removed = self.dead.take_removed();
        self.notice_shorter_queue();
        removed
    }

    /// Inside the gate, so that shutdown does not miss a live task that the queue is moving.
    fn purge_queue(&self) -> Vec<Task> {
        self.gate.enter().map(|_inside| self.queue.tell(Q::purge)).unwrap_or_default()
    }

    fn drop_purged(&self, purged: Vec<Task>) -> usize {
        let count = purged.into_iter().map(dispose).count();
        if count > 0 {
            self.dead.note_removed(count);
            self.notice_removal(|| None);
        }
        count
    }
}

/// Expiry.
impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    pub(super) fn watch_expiry(&self, job: &Counted<dyn Job>, expiry: Instant) {
        self.clock.add_expiry(job, expiry, || self.start_clock());
        if self.clock.is_manual() {
            self.keep_manual_time();
        }
    }

    /// Does what the clock's thread would have done by now.
    pub(crate) fn keep_manual_time(&self) {
        while let Some(job) = self.clock.take_expired() {
            self.expire(job);
        }
        if self.clock.take_room_alarm() {
            self.room.alarm_rang(self);
        }
    }

    #[inline(always)]
    pub(in crate::pool) fn forget_expiry(&self, job: &dyn Job, task: &TaskInfo) {
        task.expiry().inspect(|&expiry| self.clock.remove_expiry(job, expiry));
    }

    pub(super) fn start_clock(&self) -> Option<JoinHandle<()>> {
        let pool = self.me.upgrade()?;
        let keep_time = move || {
            context::belong_to(pool.id());
            while let Some(due) = pool.clock.next(|thread| pool.reaper.add(thread)) {
                match due {
                    Due::Expiry(job) => {
                        pool.expire(job);
                        pool.clock.end_expiry();
                        pool.notice_shorter_queue();
                    }
                    Due::RoomAlarm => pool.room.alarm_rang(&*pool),
                }
            }
        };
        thread::Builder::new().name(format!("{}-clock", self.name())).spawn(keep_time).ok()
    }

    fn expire(&self, job: Counted<dyn Job>) {
        job.expire_if_late_at(self.clock.now());
        dispose(job);
    }
}
