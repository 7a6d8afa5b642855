//! Who works for the pool, and which of them are idle: Java's `workers` and `mainLock`.
//!
//! ```text
//!                 add_worker
//!       with a task |     | without
//!                   |     v
//!                   |  starting ---- its thread is up ----+
//!                   |     |                               |
//!                   |     | Next::Run                     v
//!                   v     v     <------ Next::Run ------ idle ---- Next::Exit ---> gone
//!                   running     --- the queue is empty -> | ^
//!                    |   ^                     Next::Poll | | nothing came
//!    spinning pays   |   +---- takes a task ----+         v |
//!                    +----------------------->  +---- searching
//! ```
//!
//! One lock guards every arrow but those between running and searching, so a busy pool never takes
//! it. The hot paths read two words that summarise it: the [`Ctl`] and the [`Idle`] counts.
//!
//! A pool may have a target: a limit on the workers that are *awake*, which is to say running or
//! searching, and not blocked. At the target, idle workers stay idle whatever is queued, and it
//! falls to those awake to look at the queue when they finish or block.
//!
//! Invariants, checked whenever the lock is taken:
//!
//! 1. `Idle::available` is the number of idle and starting workers, and the `Ctl` counts them all.
//! 2. While the pool is above its maximum, no worker is idle.
//! 3. The leader is idle.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::ctl::{Ctl, RunState};
use super::limits::{Demand, Limits};
use super::termination::Termination;
use super::worker_handle::{Next, Searcher, WorkerHandle};
use crate::config::{Retirement, Sizes};
use crate::task::Task;
use crate::util::sync::atomic::AtomicU64;
use crate::util::sync::atomic::Ordering::{AcqRel, Acquire};
use crate::util::sync::{Condvar, Mutex, MutexGuard};
use crate::util::unwind::Finally;
use crate::util::wait::WaitList;

/// Units of the idle word.
const SEARCHING: u64 = 1;
const AVAILABLE: u64 = 1 << 32;

pub(crate) struct Workers {
    ctl: Ctl,
    limits: Limits,
    idle: CachePadded<AtomicU64>,
    lists: CachePadded<Mutex<Lists>>,
    changed: Condvar,
    futures: WaitList,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Idle {
    /// Workers that hold a [`Searcher`].
    pub(crate) searching: usize,
    /// Workers that can be handed a task.
    pub(crate) available: usize,
}

impl Idle {
    #[inline]
    fn unpack(word: u64) -> Self {
        Self { searching: word as u32 as usize, available: (word >> 32) as usize }
    }
}

#[derive(Default)]
struct Lists {
    /// The most recently idle is at the back (promise 2).
    idle: VecDeque<Arc<WorkerHandle>>,
    starting: Vec<Arc<WorkerHandle>>,
    /// The one idle worker that will wake for the queue's next due task, and when.
    leader: Option<(Arc<WorkerHandle>, Instant)>,
    free_indices: BinaryHeap<Reverse<usize>>,
    termination: Termination,
    /// Threads in [`MainLock::wait`].
    observers: usize,
    /// Futures in [`Workers::until`].
    observing_futures: usize,
    /// How often observers have been told that the pool has nothing to do.
    idle_moments: u64,
}

impl Workers {
    pub(crate) fn new(limits: Limits) -> Self {
        let (ctl, idle, lists, changed, futures) = Default::default();
        Self { ctl, limits, idle, lists, changed, futures }
    }

    #[inline]
    pub(crate) fn limits(&self) -> &Limits {
        &self.limits
    }

    pub(crate) fn state(&self) -> RunState {
        self.ctl.load().state()
    }

    #[inline]
    pub(crate) fn has_reached(&self, state: RunState) -> bool {
        self.ctl.load().has_reached(state)
    }

    #[inline]
    pub(crate) fn count(&self) -> usize {
        self.ctl.load().workers()
    }

    pub(crate) fn blocked(&self) -> usize {
        self.ctl.load().blocked()
    }

    /// For a worker that is awake.
    pub(crate) fn begin_blocking(&self) {
        self.ctl.add_blocked();
    }

    pub(crate) fn end_blocking(&self) {
        self.ctl.remove_blocked();
    }

    /// Without the lock, too high only while a starting worker has yet to look at the queue.
    fn awake(&self) -> usize {
        // In this order, for the reason given in `can_supply`.
        let (idle, ctl) = (self.idle(), self.ctl.load());
        ctl.workers().saturating_sub(ctl.blocked() + idle.available)
    }

    /// How many more workers may be awake.
    #[inline]
    pub(crate) fn free_places(&self) -> usize {
        self.limits.target().map_or(usize::MAX, |target| target.saturating_sub(self.awake()))
    }

    #[inline]
    pub(crate) fn has_free_place(&self) -> bool {
        self.free_places() > 0
    }

    /// Only a hint without the lock.
    #[inline]
    pub(crate) fn may_grow(&self, demand: Demand) -> bool {
        let ctl = self.ctl.load();
        self.limits.may_grow(ctl.workers(), ctl.blocked(), demand)
    }

    pub(crate) fn keep_alive(&self) -> Option<Duration> {
        self.limits.keep_alive(self.count())
    }

    /// Whether a worker that is awake may take another task. If not, it decides under the lock.
    #[inline]
    pub(crate) fn may_go_on(&self) -> bool {
        let ctl = self.ctl.load();
        !ctl.has_reached(RunState::Stop) && self.limits.allow(ctl.workers(), || self.awake())
    }

    /// Whether a worker must leave.
    pub(crate) fn must_shrink(&self) -> bool {
        let ctl = self.ctl.load();
        ctl.has_reached(RunState::Stop) || self.limits.is_exceeded_by(ctl.workers())
    }

    #[inline]
    pub(crate) fn idle(&self) -> Idle {
        Idle::unpack(self.idle.load(Acquire))
    }

    /// Whether a worker is available or may be started.
    #[inline]
    pub(crate) fn can_supply(&self, demand: Demand) -> bool {
        // A worker that retires lowers the two counts in the other order, so it is in one of them.
        (self.idle().available > 0 && self.has_free_place()) || self.may_grow(demand)
    }

    /// Makes the caller a searcher, unless there is one already.
    pub(crate) fn begin_search(&self) -> Option<Searcher> {
        let join = |word| (Idle::unpack(word).searching == 0).then_some(word + SEARCHING);
        self.idle.fetch_update(AcqRel, Acquire, join).ok().map(|_| Searcher(()))
    }

    /// Says whether the caller was the last searcher, which must pass the role on.
    #[must_use]
    pub(crate) fn end_search(&self, _: Searcher) -> bool {
        Idle::unpack(self.idle.fetch_sub(SEARCHING, AcqRel)).searching == 1
    }

    pub(crate) fn lock(&self) -> MainLock<'_> {
        let lock = MainLock { workers: self, lists: self.lists.lock(), to_wake: WakeAll(None) };
        lock.check_invariants();
        lock
    }

    /// Waits as an observer, without blocking.
    pub(crate) async fn until(&self, mut holds: impl FnMut(&MainLock<'_>) -> bool) {
        self.lock().lists.observing_futures += 1;
        let _leave = Finally(|| self.lock().lists.observing_futures -= 1);
        self.futures.until(|| holds(&self.lock())).await;
    }
}

/// A worker that is counted, and has no thread yet.
#[must_use = "it must be started, or removed again"]
pub(crate) struct NewWorker {
    pub(crate) handle: Arc<WorkerHandle>,
    /// The pool's size with it.
    pub(crate) pool_size: usize,
}

/// A worker that has been told what to do next. Dropping this wakes it, best after the lock.
pub(crate) struct Unpark(Arc<WorkerHandle>);

impl Drop for Unpark {
    fn drop(&mut self) {
        self.0.parker().unpark();
    }
}

pub(crate) struct MainLock<'a> {
    workers: &'a Workers,
    lists: MutexGuard<'a, Lists>,
    /// Dropped after the guard, since wakers are user code.
    to_wake: WakeAll<'a>,
}

struct WakeAll<'a>(Option<&'a WaitList>);

impl Drop for WakeAll<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.inspect(|futures| futures.wake_all());
    }
}

/// The pool as a whole.
impl MainLock<'_> {
    /// Moves on to `state` unless the pool is there or beyond, and gives the state before.
    pub(crate) fn advance(&mut self, state: RunState) -> RunState {
        self.workers.ctl.advance(state)
    }

    pub(crate) fn termination(&mut self) -> &mut Termination {
        &mut self.lists.termination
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

    /// Makes them think again. They stay available meanwhile.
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

/// The arrows of the diagram.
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

    /// Keeps further tasks from a worker whose thread has not come.
    pub(crate) fn make_unavailable(&mut self, worker: &Arc<WorkerHandle>) {
        if self.remove_starting(worker) {
            self.workers.idle.fetch_sub(AVAILABLE, AcqRel);
        }
    }

    /// Gives up on a worker that has been [made unavailable](Self::make_unavailable).
    pub(crate) fn remove_worker(&mut self, worker: NewWorker) {
        self.uncount(&worker.handle);
        if self.workers.limits.target().is_some() {
            // It held a place, for want of which they may have left a task in the queue.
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

    /// For an idle worker that has seen a task in the queue.
    pub(crate) fn resume_search(&mut self, worker: &Arc<WorkerHandle>) {
        self.remove_idle(worker, Next::Poll(Searcher(())));
    }

    /// For an idle worker whose time is up.
    pub(crate) fn retire(&mut self, worker: &Arc<WorkerHandle>) {
        self.remove_idle(worker, Next::Exit);
    }

    /// Makes the newest idle worker a searcher, if there is a place for it.
    pub(crate) fn activate_newest(&mut self) -> Option<Unpark> {
        let worker = self.lists.idle.back().filter(|_| self.workers.has_free_place())?.clone();
        self.resume_search(&worker);
        Some(Unpark(worker))
    }

    /// Retires the worker that has been idle longest. False if none is idle.
    pub(crate) fn retire_oldest(&mut self) -> bool {
        let oldest = self.lists.idle.front().cloned();
        oldest.inspect(|worker| self.retire(worker)).map(Unpark).is_some()
    }

    /// Hands a task to the newest idle worker or, without one, to one that is starting. `notice`
    /// hears of its index before it can see the task.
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
    /// Makes this idle worker the leader, unless another will be up by `due`.
    pub(crate) fn lead(&mut self, worker: &Arc<WorkerHandle>, due: Instant) -> bool {
        self.resign(worker);
        if self.leader_wakes_by(due) {
            return false;
        }
        self.depose_leader();
        self.lists.leader = Some((worker.clone(), due));
        true
    }

    /// Makes the leader think again, so that it can retire.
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

/// Observers: the threads and futures that wait for idleness or termination.
impl MainLock<'_> {
    /// Unlocks until observers are notified, or the deadline.
    #[must_use]
    pub(crate) fn wait(self, deadline: Option<Instant>) -> Self {
        let Self { workers, mut lists, to_wake } = self;
        lists.observers += 1;
        lists = workers.changed.wait(lists, deadline);
        lists.observers -= 1;
        Self { workers, lists, to_wake }
    }

    pub(crate) fn is_observed(&self) -> bool {
        self.lists.observers + self.lists.observing_futures > 0
    }

    pub(crate) fn notify_observers(&mut self) {
        if self.lists.observers > 0 {
            self.workers.changed.notify_all();
        }
        if self.lists.observing_futures > 0 {
            self.to_wake.0 = Some(&self.workers.futures);
        }
    }

    /// Leaves a trace, since the pool may be busy again before the observers are awake.
    pub(crate) fn notify_idle(&mut self) {
        self.lists.idle_moments += 1;
        self.notify_observers();
    }

    pub(crate) fn idle_moments(&self) -> u64 {
        self.lists.idle_moments
    }
}

#[cfg(all(test, not(pool_loom)))]
mod tests {
    use super::*;
    use crate::config::Growth;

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
        assert!(workers.begin_search().is_none());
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
