//! What the main lock guards, and every change that is made under it. The states of a worker are
//! drawn in [`workers`](super::workers).
//!
//! Invariants, which a debug build checks whenever the lock is taken:
//!
//! 1. `Idle::available` is the number of idle and starting workers. The `Ctl` counts them too.
//! 2. While the pool is above its maximum, no worker is idle.
//! 3. The leader, which is the worker that waits for the next delayed task, is on the idle list.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::mem;
use std::sync::Arc;
use std::time::Instant;

use super::ctl::RunState;
use super::termination::Termination;
use super::worker_handle::{Next, Searcher, WorkerHandle};
use super::workers::{AVAILABLE, SEARCHING, Workers};
use crate::config::{Retirement, Sizes};
use crate::task::{Task, TaskInfo};
use crate::util::sync::MutexGuard;
use crate::util::sync::atomic::Ordering::AcqRel;
use crate::util::wait::WaitList;

#[derive(Default)]
pub(super) struct Lists {
    /// The idle workers. The one that became idle last is at the back (promise 2).
    idle: VecDeque<Arc<WorkerHandle>>,
    /// The workers without a first task whose threads have not yet reached the worker loop.
    starting: Vec<Arc<WorkerHandle>>,
    /// The one idle worker that will wake for the queue's next due task, and when.
    leader: Option<(Arc<WorkerHandle>, Instant)>,
    free_indices: BinaryHeap<Reverse<usize>>,
    termination: Termination,
    /// How many calls to `pause` have not been undone.
    pauses: usize,
    /// How many [`Observer`]s there are.
    observers: usize,
    /// How often observers have been told that the pool has nothing to do.
    idle_moments: u64,
}

/// A worker that is counted, and has no thread yet.
#[must_use = "it must be started, or removed again"]
pub(crate) struct NewWorker {
    pub(crate) handle: Arc<WorkerHandle>,
    /// The pool's size, including this worker.
    pub(crate) pool_size: usize,
}

/// Wakes a worker when dropped. Drop it after the main lock where possible, so that the worker does
/// not wake only to wait for that lock.
pub(crate) struct Unpark(Arc<WorkerHandle>);

impl Drop for Unpark {
    fn drop(&mut self) {
        self.0.parker().unpark();
    }
}

pub(crate) struct MainLock<'a> {
    workers: &'a Workers,
    lists: MutexGuard<'a, Lists>,
    /// Wakes the observers when dropped. It is declared after `lists` so that the lock is released
    /// first, since wakers are user code.
    to_wake: WakeAll<'a>,
}

struct WakeAll<'a>(Option<&'a WaitList>);

impl Drop for WakeAll<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(observers) = self.0 {
            observers.wake_all();
        }
    }
}

impl Workers {
    pub(crate) fn lock(&self) -> MainLock<'_> {
        let lock = MainLock { workers: self, lists: self.lists.lock(), to_wake: WakeAll(None) };
        lock.check_invariants();
        lock
    }

    pub(crate) fn observe(&self) -> Observer<'_> {
        let mut lists = self.lists.lock();
        lists.observers += 1;
        Observer { workers: self, idle_moments: lists.idle_moments }
    }
}

/// The pool as a whole.
impl MainLock<'_> {
    /// Advances the run state to `state`, unless the pool has reached it. Returns the previous
    /// state.
    pub(crate) fn advance(&mut self, state: RunState) -> RunState {
        self.workers.ctl.advance(state)
    }

    pub(crate) fn termination(&mut self) -> &mut Termination {
        &mut self.lists.termination
    }

    /// Whether the run state lets this thread submit this task. A delayed task is admitted only
    /// while the pool is running, because `shutdown` and `close` cancel delayed tasks.
    pub(crate) fn admits(&mut self, task: &TaskInfo, is_step: bool) -> bool {
        task.due().is_none() && self.admits_work(is_step)
            || self.workers.state() == RunState::Running
    }

    /// [`admits`](Self::admits) for any task without a delay.
    pub(crate) fn admits_work(&mut self, is_step: bool) -> bool {
        match self.workers.state() {
            RunState::Running => true,
            RunState::Shutdown => self.lists.termination.admit(is_step),
            _ => false,
        }
    }

    /// Adds or removes one pause. Does nothing after shutdown, since a paused pool could not finish
    /// its queued tasks and terminate.
    pub(crate) fn set_paused(&mut self, is_paused: bool) {
        if self.workers.state() == RunState::Running {
            self.lists.pauses =
                self.lists.pauses.saturating_add_signed(if is_paused { 1 } else { -1 });
            self.workers.limits.set_paused(self.lists.pauses > 0);
        }
    }

    /// Removes every pause. Returns true if the pool was paused.
    pub(crate) fn end_pauses(&mut self) -> bool {
        let was_paused = mem::take(&mut self.lists.pauses) > 0;
        if was_paused {
            self.workers.limits.set_paused(false);
        }
        was_paused
    }

    pub(crate) fn set_sizes(&mut self, sizes: Sizes) {
        let workers = self.workers;
        workers.limits.set_sizes(sizes);
        while workers.limits.is_exceeded_by(workers.count()) && self.retire_oldest() {}
        self.wake_idle_workers();
    }

    pub(crate) fn set_target(&mut self, target: usize, reason: &'static str) {
        self.workers.limits.set_target(target, reason);
    }

    pub(crate) fn set_retirement(&mut self, retirement: Retirement) {
        self.workers.limits.set_retirement(retirement);
        self.wake_idle_workers();
    }

    /// Wakes the idle workers, so that each decides again whether to search, sleep or retire. They
    /// stay on the idle list meanwhile.
    fn wake_idle_workers(&self) {
        self.lists.idle.iter().for_each(|worker| worker.parker().unpark());
    }

    pub(crate) fn idle(&self) -> usize {
        self.lists.idle.len()
    }

    pub(crate) fn starting(&self) -> usize {
        self.lists.starting.len()
    }

    fn check_invariants(&self) {
        let Self { workers, lists, .. } = self;
        debug_assert_eq!(workers.idle().available, self.idle() + self.starting());
        debug_assert!(self.idle() + self.starting() <= workers.count());
        debug_assert!(self.idle() == 0 || !workers.limits.is_exceeded_by(workers.count()));
        debug_assert!(lists.leader.as_ref().is_none_or(|(leader, _)| {
            lists.idle.iter().any(|worker| Arc::ptr_eq(worker, leader))
        }));
    }
}

/// A worker's changes of state.
impl MainLock<'_> {
    pub(crate) fn add_worker(&mut self, first_task: Option<Task>) -> NewWorker {
        debug_assert!(!self.workers.limits.is_exceeded_by(self.workers.count() + 1));
        let others = self.workers.ctl.add_worker();
        let index = self.lists.free_indices.pop().map_or(others, |lowest| lowest.0);
        let handle = Arc::new(WorkerHandle::new(index));
        match first_task {
            Some(task) => handle.set_next(Next::Run(task)),
            None => {
                self.lists.starting.push(handle.clone());
                self.workers.idle.fetch_add(AVAILABLE, AcqRel);
            }
        }
        NewWorker { handle, pool_size: others + 1 }
    }

    /// Takes a worker off the starting list, if it is there, so that no task is handed to it.
    pub(crate) fn make_unavailable(&mut self, worker: &Arc<WorkerHandle>) {
        if self.remove_starting(worker) {
            self.workers.idle.fetch_sub(AVAILABLE, AcqRel);
        }
    }

    /// Removes a worker that failed to start from the pool's count. It must have been [made
    /// unavailable](Self::make_unavailable) first.
    pub(crate) fn remove_worker(&mut self, worker: NewWorker) {
        self.uncount(&worker.handle);
        if self.workers.limits.places().is_some() {
            // The removed worker took up a place under the target size. An idle worker may have
            // left a task in the queue because no place was free, so each must look again.
            self.wake_idle_workers();
        }
    }

    pub(crate) fn add_idle(&mut self, worker: &Arc<WorkerHandle>, searcher: Option<Searcher>) {
        self.lists.idle.push_back(worker.clone());
        if !self.remove_starting(worker) {
            let change = AVAILABLE - u64::from(searcher.is_some()) * SEARCHING;
            self.workers.idle.fetch_add(change, AcqRel);
        }
    }

    /// Takes a worker off the idle list, and makes it a searcher.
    pub(crate) fn resume_search(&mut self, worker: &Arc<WorkerHandle>) {
        self.remove_idle(worker, Next::Poll(Searcher(())));
    }

    /// Removes an idle worker from the pool, and tells it to exit.
    pub(crate) fn retire(&mut self, worker: &Arc<WorkerHandle>) {
        self.remove_idle(worker, Next::Exit);
    }

    /// Makes the newest idle worker a searcher, if the target size allows another awake worker.
    pub(crate) fn activate_newest(&mut self) -> Option<Unpark> {
        let worker = self.lists.idle.back().filter(|_| self.workers.has_free_place())?.clone();
        self.resume_search(&worker);
        Some(Unpark(worker))
    }

    /// Retires the worker that has been idle longest. False if none is idle.
    pub(crate) fn retire_oldest(&mut self) -> bool {
        let Some(oldest) = self.lists.idle.front().cloned().map(Unpark) else { return false };
        self.retire(&oldest.0);
        true
    }

    /// Hands a task to the worker that became idle last or, if none is idle, to a starting worker.
    /// `notice` is called with that worker's index before the worker can see the task.
    pub(crate) fn hand_over(&mut self, task: Task, notice: impl FnOnce(usize)) -> Unpark {
        let newest = self.lists.idle.back().or(self.lists.starting.last());
        let worker = Unpark(newest.expect("a worker is available").clone());
        notice(worker.0.index());
        if self.idle() > 0 {
            self.remove_idle(&worker.0, Next::Run(task));
        } else {
            self.make_unavailable(&worker.0);
            worker.0.set_next(Next::Run(task));
        }
        worker
    }

    fn remove_idle(&mut self, worker: &Arc<WorkerHandle>, next: Next) {
        let idle = &mut self.lists.idle;
        if idle.back().is_some_and(|last| Arc::ptr_eq(last, worker)) {
            idle.pop_back();
        } else {
            let position = idle.iter().position(|other| Arc::ptr_eq(other, worker));
            idle.remove(position.expect("the worker is idle"));
        }
        self.resign(worker);
        if matches!(next, Next::Exit) {
            self.uncount(worker);
        }
        let searches = matches!(next, Next::Poll(_));
        let change = AVAILABLE - u64::from(searches) * SEARCHING;
        self.workers.idle.fetch_sub(change, AcqRel);
        worker.set_next(next);
    }

    fn remove_starting(&mut self, worker: &Arc<WorkerHandle>) -> bool {
        let starting = &mut self.lists.starting;
        let position = starting.iter().position(|other| Arc::ptr_eq(other, worker));
        position.map(|position| starting.swap_remove(position)).is_some()
    }

    fn uncount(&mut self, worker: &WorkerHandle) {
        self.workers.ctl.remove_worker();
        self.lists.free_indices.push(Reverse(worker.index()));
    }
}

/// The leader, as in Java's `DelayQueue`: one idle worker sets an alarm for the next due task.
impl MainLock<'_> {
    /// Makes this idle worker the leader and returns true, unless another leader will wake by
    /// `due`.
    pub(crate) fn lead(&mut self, worker: &Arc<WorkerHandle>, due: Instant) -> bool {
        self.resign(worker);
        if self.leader_wakes_by(due) {
            return false;
        }
        self.depose_leader();
        self.lists.leader = Some((worker.clone(), due));
        true
    }

    /// Wakes the leader and ends its role, so that it can retire.
    pub(crate) fn depose_leader(&mut self) {
        if let Some((leader, _)) = self.lists.leader.take() {
            leader.parker().unpark();
        }
    }

    pub(crate) fn resign(&mut self, worker: &Arc<WorkerHandle>) {
        self.lists.leader.take_if(|(leader, _)| Arc::ptr_eq(leader, worker));
    }

    pub(crate) fn leader_wakes_by(&self, due: Instant) -> bool {
        self.lists.leader.as_ref().is_some_and(|(_, wakes)| *wakes <= due)
    }
}

/// Waking the [`Observer`]s.
impl MainLock<'_> {
    pub(crate) fn is_observed(&self) -> bool {
        self.lists.observers > 0
    }

    /// Wakes the observers once the lock is released.
    pub(crate) fn notify_observers(&mut self) {
        self.to_wake.0 = self.is_observed().then_some(&self.workers.observers);
    }

    /// Records that the pool is idle, and wakes the observers. The record is needed because the
    /// pool may be busy again before they are awake.
    pub(crate) fn notify_idle(&mut self) {
        self.lists.idle_moments += 1;
        self.notify_observers();
    }
}

/// A thread or future that waits for idleness or termination.
pub(crate) struct Observer<'a> {
    workers: &'a Workers,
    /// The value of `Lists::idle_moments` when the wait began.
    idle_moments: u64,
}

impl Observer<'_> {
    /// Woken when the pool becomes idle, and when it terminates.
    pub(crate) fn list(&self) -> &WaitList {
        &self.workers.observers
    }

    /// Whether the pool is idle, or has been since the wait began.
    pub(crate) fn has_seen_idle(&self, is_idle: impl FnOnce(&MainLock<'_>) -> bool) -> bool {
        let lock = self.workers.lock();
        lock.lists.idle_moments != self.idle_moments || is_idle(&lock)
    }
}

impl Drop for Observer<'_> {
    fn drop(&mut self) {
        self.workers.lists.lock().observers -= 1;
    }
}

#[cfg(all(test, not(pool_loom)))]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::config::Growth;
    use crate::pool::kernel::state::{Limits, workers::Idle};

    fn with_idle_workers(count: usize) -> (Workers, Vec<Arc<WorkerHandle>>) {
        let workers = Workers::new(Limits::of(count, count, Growth::QueueFirst));
        let handles: Vec<_> = (0..count).map(|_| workers.lock().add_worker(None).handle).collect();
        handles.iter().for_each(|handle| workers.lock().add_idle(handle, None));
        (workers, handles)
    }

    #[test]
    fn the_newest_idle_worker_is_activated_and_the_oldest_retires() {
        let (workers, handles) = with_idle_workers(3);
        assert!(workers.lock().activate_newest().is_some() && workers.lock().retire_oldest());
        let next: Vec<_> = handles.iter().map(|handle| handle.take_next()).collect();
        assert!(matches!(next[..], [Some(Next::Exit), None, Some(Next::Poll(_))]));
        assert_eq!((workers.count(), workers.idle()), (2, Idle { searching: 1, available: 1 }));
    }

    #[test]
    fn a_lower_maximum_retires_idle_workers_and_their_indices_are_used_again() {
        let (workers, _) = with_idle_workers(3);
        workers.lock().set_sizes(Sizes { core: 1, max: 1 });
        assert_eq!(workers.count(), 1);
        workers.lock().set_sizes(Sizes { core: 3, max: 3 });
        assert_eq!([(); 2].map(|()| workers.lock().add_worker(None).handle.index()), [0, 1]);
    }

    #[test]
    fn only_an_earlier_alarm_takes_the_lead() {
        let (workers, handles) = with_idle_workers(2);
        let (soon, mut lock) = (Instant::now(), workers.lock());
        let later = soon + Duration::from_secs(1);
        assert!(lock.lead(&handles[0], later) && !lock.lead(&handles[1], later));
        assert!(lock.lead(&handles[1], soon) && lock.leader_wakes_by(soon));
        lock.retire(&handles[1]);
        assert!(!lock.leader_wakes_by(later));
    }
}
