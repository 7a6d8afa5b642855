//! Records which tasks the pool's workers are waiting for.
//!
//! The records have two uses. `shutdown_now` cancels the queued tasks that a worker waits for,
//! because that worker would otherwise never end (promise 8). And a worker that may not help uses
//! them to find out whether the pool is stuck.

use std::collections::BTreeMap;
use std::iter;
use std::sync::Arc;

use super::Helping;
use crate::parts::{BlockingQueue, Hooks, Reject};
use crate::pool::RunState;
use crate::task::owner::{self, Owner};
use crate::task::{Asleep, Awaited, Binding, JoinError, SharedJob, WaitKind, context};
use crate::util::unwind::{Finally, dispose};

#[derive(Default)]
pub(super) struct Waits {
    begun: u64,
    all: BTreeMap<u64, Wait>,
    /// One entry for each thread that sleeps in an untimed wait, with the number that `add_sleeper`
    /// returned. The thread is a worker, or a submitter that is running a task.
    pub(super) asleep: Vec<(u64, Asleep)>,
    /// Counts the changes to `asleep`.
    pub(super) version: u64,
}

#[derive(Clone)]
struct Wait {
    awaited: Awaited,
    /// Set if the wait is a future's: the index of the worker that polled it, and how many tasks
    /// that worker had completed by then. A different count later means that the polling task has
    /// ended.
    polled_by: Option<(usize, u64)>,
}

impl<Q: BlockingQueue, R: Reject, H: Hooks> Helping<'_, Q, R, H> {
    /// Records what the calling worker waits for. Returns the number to pass to `end_wait`.
    pub(in crate::pool) fn begin_wait(&self, awaited: Awaited, kind: WaitKind) -> u64 {
        let index = context::worker_index().filter(|_| matches!(kind, WaitKind::Future));
        let polled_by = index.map(|index| (index, self.pool.counters().worker(index).completed()));
        let mut waits = self.state.waits.lock();
        waits.begun += 1;
        let number = waits.begun;
        waits.all.insert(number, Wait { awaited: awaited.clone(), polled_by });
        drop(waits);
        // Check for `shutdown_now` after recording the wait. Then either `shutdown_now` sees the
        // record, or this thread sees the tasks that it has handed back.
        if self.pool.workers.has_reached(RunState::Stop) {
            self.cancel_if_handed_back(awaited.jobs());
        }
        number
    }

    pub(in crate::pool) fn end_wait(&self, number: u64) {
        let wait = self.state.waits.lock().all.remove(&number);
        dispose(wait);
    }

    /// Counts this thread as asleep until the returned guard is dropped. If the thread is also a
    /// worker of outer pools, such as this pool's host, it counts as asleep there too: it cannot
    /// work for them before this wait has ended.
    pub(super) fn fall_asleep(&self, sleeper: Asleep) -> impl Sized {
        let add = |pool: Arc<dyn Owner>| (pool.add_sleeper(sleeper.clone()), pool);
        let outer = Vec::from_iter(context::outer_pools().into_iter().map(add));
        let number = self.add_sleeper(sleeper);
        Finally(move || {
            self.remove_sleeper(number);
            outer.iter().for_each(|(number, pool)| pool.remove_sleeper(*number));
        })
    }

    /// Counts this thread as asleep in the other pools whose tasks it is running as a submitter,
    /// until the returned guard is dropped. Such a pool waits for this thread, so it may be stuck
    /// now. Its listeners are woken to check.
    pub(super) fn fall_asleep_as_caller(&self, awaited: &Awaited) -> impl Sized + use<Q, R, H> {
        let add = |pool: Arc<dyn Owner>| {
            let sleeper = Asleep { awaited: awaited.clone(), asked_at: None, due: None };
            let number = pool.add_sleeper(sleeper);
            pool.family().notices.notify();
            (number, pool)
        };
        let others = context::pools_served_as_caller().into_iter();
        let others = others.filter(|&pool| pool != self.pool.id()).filter_map(owner::find);
        let added = Vec::from_iter(others.map(add));
        Finally(move || added.iter().for_each(|(number, pool)| pool.remove_sleeper(*number)))
    }

    pub(in crate::pool) fn add_sleeper(&self, sleeper: Asleep) -> u64 {
        let mut waits = self.state.waits.lock();
        waits.version += 1;
        let number = waits.version;
        waits.asleep.push((number, sleeper));
        number
    }

    pub(in crate::pool) fn remove_sleeper(&self, number: u64) {
        let mut waits = self.state.waits.lock();
        waits.asleep.retain(|&(other, _)| other != number);
        waits.version += 1;
    }

    /// Cancels each task that `shutdown_now` hands back and that a worker is waiting for.
    pub(in crate::pool) fn cancel_handed_back(&self) {
        let waits: Vec<Wait> = self.state.waits.lock().all.values().cloned().collect();
        for Wait { awaited, polled_by } in waits {
            let mut jobs = awaited.jobs();
            if let Some((index, completed)) = polled_by {
                // Nothing tells the pool that a future will not be polled again. So the wait counts
                // for as long as the task that polled is running and the handle exists.
                let is_same_task = self.pool.counters().worker(index).completed() == completed;
                jobs.retain(|job| is_same_task && !job.is_detached());
            }
            self.cancel_if_handed_back(jobs);
        }
    }

    fn cancel_if_handed_back(&self, jobs: Vec<SharedJob>) {
        for job in jobs.iter().flat_map(|job| iter::once(job.clone()).chain(job.sources())) {
            if job.binding_in(self.pool.id()) == Some(Binding::HandedBack) {
                job.skip(JoinError::Cancelled);
            }
        }
    }
}
