//! Who works for the pool, and which of them are idle.
//!
//! One lock guards every change: starting, sleeping, being woken and leaving. A busy pool never
//! takes it. The hot paths read only the three words that summarise it.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use crossbeam_utils::CachePadded;

use super::RunState;
use super::control::{Control, Snapshot};
use super::departure::Departed;
use super::seat::{Call, Seat};
use crate::Task;
use crate::config::Sizes;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use crate::sync::{Condvar, Mutex, MutexGuard};

/// Units of the idle word.
const SEARCHING: u64 = 1;
const CLAIMABLE: u64 = 1 << 32;

pub(super) struct Crew {
    control: Control,
    /// Core in the high half, max in the low.
    sizes: AtomicU64,
    idle: CachePadded<AtomicU64>,
    lists: CachePadded<Mutex<Lists>>,
    changed: Condvar,
}

#[derive(Clone, Copy)]
pub(super) struct Idle {
    /// Workers that are awake and about to poll the queue.
    pub(super) searching: usize,
    /// Sleepers and newcomers.
    pub(super) claimable: usize,
}

#[derive(Default)]
struct Lists {
    /// The most recently idle is at the back (promise 2).
    sleepers: VecDeque<Arc<Seat>>,
    /// Seats without a task whose threads are still starting.
    newcomers: Vec<Arc<Seat>>,
    /// The one sleeper that will wake for the queue's next due task, and when.
    timekeeper: Option<(Arc<Seat>, Instant)>,
    free_indices: BinaryHeap<Reverse<usize>>,
    /// Threads in [`Roster::wait`].
    observers: usize,
    progress: Progress,
}

/// What those who wait for idleness or termination look at.
#[derive(Default)]
pub(super) struct Progress {
    /// How often the pool has been found with nothing to do.
    pub(super) idle_moments: u64,
    /// The pool is shut down and its last offer has landed.
    pub(super) sealed: bool,
    /// Threads and calls that must end before the pool can terminate.
    pub(super) holds: usize,
    /// Workers started, after shutdown, for a backlog that had none.
    pub(super) last_resorts: u32,
    /// Threads that have left and that nobody has yet begun to join.
    pub(super) unjoined: Vec<Departed>,
    /// Someone who waits for termination is joining threads.
    pub(super) joining: bool,
}

impl Crew {
    pub(super) fn new(sizes: Sizes) -> Self {
        let (control, idle, lists, changed) = Default::default();
        let sizes = AtomicU64::new(pack(sizes));
        Self { control, sizes, idle, lists, changed }
    }

    #[inline]
    pub(super) fn status(&self) -> Snapshot {
        self.control.load()
    }

    #[inline]
    pub(super) fn workers(&self) -> usize {
        self.status().workers()
    }

    #[inline]
    pub(super) fn sizes(&self) -> Sizes {
        let (core, max) = halves(self.sizes.load(Acquire));
        Sizes { core, max }
    }

    /// Read this before [`workers`](Self::workers): a sleeper that retires lowers the two counts in
    /// the other order, so it is never missed in both.
    #[inline]
    pub(super) fn idle(&self) -> Idle {
        let (claimable, searching) = halves(self.idle.load(Acquire));
        Idle { searching, claimable }
    }

    /// Whether a worker must take no more tasks.
    #[inline]
    pub(super) fn is_stopped_or_oversized(&self) -> bool {
        let status = self.status();
        status.has_reached(RunState::Stop) || status.workers() > self.sizes().max
    }

    /// Makes the caller a searcher, unless there is one already.
    #[must_use]
    pub(super) fn begin_search(&self) -> bool {
        let join = |word| (halves(word).1 == 0).then_some(word + SEARCHING);
        self.idle.fetch_update(AcqRel, Acquire, join).is_ok()
    }

    /// Says whether the caller was the last searcher, which must pass the role on.
    #[must_use]
    pub(super) fn end_search(&self) -> bool {
        halves(self.idle.fetch_sub(SEARCHING, AcqRel)).1 == 1
    }

    pub(super) fn lock(&self) -> Roster<'_> {
        let lists = self.lists.lock();
        Roster { crew: self, lists }
    }
}

fn pack(sizes: Sizes) -> u64 {
    (sizes.core as u64) << 32 | sizes.max as u64
}

#[inline]
fn halves(word: u64) -> (usize, usize) {
    ((word >> 32) as usize, word as u32 as usize)
}

/// The crew, locked. Invariant: while the pool is above its maximum, nobody sleeps.
pub(super) struct Roster<'a> {
    crew: &'a Crew,
    lists: MutexGuard<'a, Lists>,
}

impl Roster<'_> {
    /// Moves on to `state` unless the pool is there or beyond, and gives the state before.
    #[must_use]
    pub(super) fn advance(&mut self, state: RunState) -> RunState {
        self.crew.control.advance(state)
    }

    pub(super) fn resize(&mut self, sizes: Sizes) {
        self.crew.sizes.store(pack(sizes), Release);
        while self.crew.workers() > sizes.max && self.dismiss_oldest() {}
    }

    /// Adds a seat, whose thread the caller must launch.
    pub(super) fn add_seat(&mut self, first_task: Option<Task>) -> Arc<Seat> {
        let others = self.crew.control.add_worker();
        let index = self.lists.free_indices.pop().map_or(others, |lowest| lowest.0);
        let seat = Arc::new(Seat::new(index, others + 1));
        match first_task {
            Some(task) => seat.put_call(Call::Run(task)),
            None => {
                self.lists.newcomers.push(seat.clone());
                self.crew.idle.fetch_add(CLAIMABLE, AcqRel);
            }
        }
        seat
    }

    /// Gives up a seat that is on no list.
    pub(super) fn remove_seat(&mut self, seat: &Seat) {
        self.crew.control.remove_worker();
        self.lists.free_indices.push(Reverse(seat.index));
    }

    /// Takes a seat off the list of newcomers, if it is there, for a thread that will not come.
    pub(super) fn strike_newcomer(&mut self, seat: &Arc<Seat>) {
        if self.remove_newcomer(seat) {
            self.crew.idle.fetch_sub(CLAIMABLE, AcqRel);
        }
    }

    /// Puts a worker among the sleepers. It must then fence and look at the queue again.
    pub(super) fn add_sleeper(&mut self, seat: &Arc<Seat>, was_searching: bool) {
        self.lists.sleepers.push_back(seat.clone());
        if !self.remove_newcomer(seat) {
            let change = CLAIMABLE - u64::from(was_searching) * SEARCHING;
            self.crew.idle.fetch_add(change, AcqRel);
        }
    }

    /// Gives a sleeper its call. Unless that is the caller, it must then be unparked.
    pub(super) fn call(&mut self, seat: &Arc<Seat>, call: Call) {
        let sleepers = &mut self.lists.sleepers;
        if sleepers.back().is_some_and(|last| Arc::ptr_eq(last, seat)) {
            sleepers.pop_back();
        } else {
            let position = sleepers.iter().position(|other| Arc::ptr_eq(other, seat));
            sleepers.remove(position.expect("only sleepers are called"));
        }
        self.release_timekeeper(seat);
        if matches!(call, Call::Leave) {
            self.remove_seat(seat);
        }
        let searches = matches!(call, Call::Search);
        let change = CLAIMABLE - u64::from(searches) * SEARCHING;
        self.crew.idle.fetch_sub(change, AcqRel);
        seat.put_call(call);
    }

    /// Hands a task to the newest sleeper or, without one, to a newcomer.
    pub(super) fn hand_over(&mut self, task: Task) -> Arc<Seat> {
        if let Some(seat) = self.newest_sleeper() {
            self.call(&seat, Call::Run(task));
            return seat;
        }
        let seat = self.lists.newcomers.last().expect("a worker is idle").clone();
        self.strike_newcomer(&seat);
        seat.put_call(Call::Run(task));
        seat
    }

    /// Sends away the sleeper that has been idle longest. False if nobody sleeps.
    pub(super) fn dismiss_oldest(&mut self) -> bool {
        let oldest = self.lists.sleepers.front().cloned();
        let dismiss = |seat: &Arc<Seat>| {
            self.call(seat, Call::Leave);
            seat.parker.unpark();
        };
        oldest.inspect(dismiss).is_some()
    }

    /// Makes every sleeper think again. They stay claimable meanwhile.
    pub(super) fn stir(&self) {
        self.lists.sleepers.iter().for_each(|seat| seat.parker.unpark());
    }

    /// Makes this sleeper the one that wakes at `due`, unless another will be up by then.
    pub(super) fn keep_time(&mut self, seat: &Arc<Seat>, due: Instant) -> bool {
        self.release_timekeeper(seat);
        if self.is_timed(due) {
            return false;
        }
        self.relieve_timekeeper();
        self.lists.timekeeper = Some((seat.clone(), due));
        true
    }

    /// Makes the timekeeper think again, so that it can retire.
    pub(super) fn relieve_timekeeper(&mut self) {
        if let Some((keeper, _)) = self.lists.timekeeper.take() {
            keeper.parker.unpark();
        }
    }

    pub(super) fn release_timekeeper(&mut self, seat: &Arc<Seat>) {
        self.lists.timekeeper.take_if(|(keeper, _)| Arc::ptr_eq(keeper, seat));
    }

    /// Whether a sleeper will wake by `due`.
    pub(super) fn is_timed(&self, due: Instant) -> bool {
        self.lists.timekeeper.as_ref().is_some_and(|(_, wakes)| *wakes <= due)
    }

    pub(super) fn newest_sleeper(&self) -> Option<Arc<Seat>> {
        self.lists.sleepers.back().cloned()
    }

    pub(super) fn sleepers(&self) -> usize {
        self.lists.sleepers.len()
    }

    pub(super) fn newcomers(&self) -> usize {
        self.lists.newcomers.len()
    }

    pub(super) fn progress(&mut self) -> &mut Progress {
        &mut self.lists.progress
    }

    /// Unlocks until [`tell_observers`](Self::tell_observers) or the deadline.
    pub(super) fn wait(self, deadline: Option<Instant>) -> Self {
        let Self { crew, mut lists } = self;
        lists.observers += 1;
        lists = crew.changed.wait(lists, deadline);
        lists.observers -= 1;
        Self { crew, lists }
    }

    pub(super) fn is_observed(&self) -> bool {
        self.lists.observers > 0
    }

    pub(super) fn tell_observers(&self) {
        if self.is_observed() {
            self.crew.changed.notify_all();
        }
    }

    fn remove_newcomer(&mut self, seat: &Arc<Seat>) -> bool {
        let newcomers = &mut self.lists.newcomers;
        let position = newcomers.iter().position(|other| Arc::ptr_eq(other, seat));
        position.map(|position| newcomers.swap_remove(position)).is_some()
    }
}
