//! Helping among pools that share threads.
//!
//! A guest pool has no threads: each of its workers is a task on its host pool. If all the host's
//! threads waited for the guest, that task would never run. So a host's thread that waits for a
//! guest runs a queued worker of the guest itself, and that worker returns after one task. The
//! thread does so only if the host has no spare worker, because the guest's worker takes the
//! guest's next task, which may not be the awaited one.
//!
//! Since the awaited task may still be queued afterwards, `help_as_host` returns [`Help::NotYet`]
//! and not [`Help::Ran`] when it has run a guest's worker. The waiting thread is woken to try
//! again: every task that runs, and every worker that is queued on a host, notifies the listeners
//! of the whole [`Family`](crate::task::Family).

use std::convert::identity;
use std::task::Waker;
use std::time::Instant;

use super::Helping;
use crate::parts::{BlockingQueue, Hooks, Readiness, Reject};
use crate::task::owner::Owner;
use crate::task::{
    Binding, Help, Job, PoolId, Stuck, Wanted, WouldDeadlock, block_on_with_alarm, context,
};
use crate::util::time;

impl<Q: BlockingQueue, R: Reject, H: Hooks> Helping<'_, Q, R, H> {
    /// Tries to run one of the workers that this guest pool has queued on its host. Returns
    /// `NotNeeded` unless this pool is a guest and the calling thread is a worker of one of its
    /// hosts.
    pub(in crate::pool) fn help_as_host(&self) -> Help {
        let Some(host) = self.host_of_this_thread() else { return Help::NotNeeded };
        let mut due = None;
        for worker in self.pool.offer_queued_workers() {
            let help = if context::pool_id() == Some(host.id()) {
                host.help_guest_worker(&*worker)
            } else {
                context::as_outer_worker(host.id(), |host| host.help_guest_worker(&*worker))
                    // This thread is not a worker of the direct host. So the host is a guest too,
                    // and one of its own queued workers has to run first.
                    .unwrap_or_else(|| host.help_as_host())
            };
            match help {
                Help::Ran => break,
                Help::Never => return Help::Never,
                Help::NotYet(time) => due = time::earlier(due, time),
                Help::NotNeeded => {}
            }
        }
        Help::NotYet(due)
    }

    /// Whether the task may be with a worker that `shutdown_now` has missed, because that worker
    /// was just being sent to the host. A waiting thread of the host must still run such a worker.
    pub(super) fn may_have_late_worker(&self, job: &(dyn Job + 'static)) -> bool {
        self.host_of_this_thread().is_some()
            && job.binding_in(self.pool.id()) == Some(Binding::Queued)
    }

    fn host_of_this_thread(&self) -> Option<&dyn Owner> {
        let host = self.pool.host_pool()?;
        (self.pool.inline_joins && self.pool.family.borrows_this_thread()).then_some(host)
    }

    /// Runs `job`, a guest pool's worker, on the calling worker of this host pool, unless another
    /// worker will take it.
    ///
    /// The rule of [order](super::order) in a pool of one worker does not apply to `job`.
    pub(in crate::pool) fn help_guest_worker(&self, job: &(dyn Job + 'static)) -> Help {
        let is_coming = self.is_on_its_way_to_a_worker(job) && !self.pool.is_guest();
        let is_left_to_others =
            is_coming || self.has_spare_worker() && self.pool.queue.readiness() == Readiness::Ready;
        let task = if is_left_to_others { Err(Help::NotYet(None)) } else { self.check(job) };
        self.or_next_in_queue(task.map_or_else(identity, |task| self.run_if_released(job, task)))
    }

    /// [`help`](Self::help) for a worker of this pool that is running a guest's task.
    pub(in crate::pool) fn help_from_guest(&self, job: &(dyn Job + 'static)) -> Help {
        self.or_next_in_queue(self.check_and_help(job))
    }

    /// If `help` is `NotYet`, runs the next task in this pool's queue, because the awaited task may
    /// be behind it. Then, if this pool is a guest too, tries to run one of its queued workers. Any
    /// other answer is returned unchanged.
    ///
    /// The next task is run whenever no worker is spare, and not only when the pool is stuck. The
    /// check for a stuck pool can miss threads that wait for room or for a guest's tasks.
    fn or_next_in_queue(&self, help: Help) -> Help {
        let Help::NotYet(due) = help else { return help };
        let is_needed = due.is_none()
            && !self.pool.workers.limits().is_paused()
            && self.pool.queue.readiness() == Readiness::Ready
            && !self.has_spare_worker();
        if is_needed && self.run_next_in_queue().is_err() {
            return Help::Never;
        }
        match self.help_as_host() {
            Help::NotYet(other) => Help::NotYet(time::earlier(self.alarm(due), other)),
            _ => Help::NotYet(self.alarm(due)),
        }
    }

    /// Finds a stuck pool: this one, or else the innermost of the outer pools that this thread also
    /// works for.
    pub(super) fn find_stuck_pool(&self) -> Option<(PoolId, Stuck)> {
        let find_outer =
            || context::outer_pools().iter().find_map(|pool| Some((pool.id(), pool.stuck()?)));
        self.stuck().map(|stuck| (self.pool.id(), stuck)).or_else(find_outer)
    }

    /// [`resolve_stuck`](Self::resolve_stuck) in the pool that `find_stuck_pool` has found.
    pub(super) fn resolve_stuck_in(
        &self,
        pool: PoolId,
        stuck: Stuck,
        wanted: &mut dyn Wanted,
    ) -> Result<Option<Instant>, WouldDeadlock> {
        if pool == self.pool.id() {
            return self.resolve_stuck(stuck, wanted);
        }
        context::as_outer_worker(pool, |pool| pool.resolve_stuck(stuck, wanted)).unwrap_or(Ok(None))
    }

    /// Blocks until `is_over` returns true or the deadline passes, and returns whether the wait is
    /// over. `is_over` must register the waker that it is given. If this pool is a guest and the
    /// calling thread is a worker of one of its hosts, the thread runs the queued workers
    /// meanwhile.
    pub(in crate::pool) fn block_until(
        &self,
        deadline: Option<Instant>,
        is_over: &mut dyn FnMut(&Waker) -> bool,
    ) -> bool {
        let mut listener = self.host_of_this_thread().map(|_| self.notices().listener());
        block_on_with_alarm(deadline, is_over, &mut |waker| {
            self.notices().listen(listener.as_mut()?, waker);
            if let Help::NotYet(due) = self.help_as_host() { due } else { None }
        })
    }
}
