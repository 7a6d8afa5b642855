//! The pool that has a task, and how the task's handle finds it.
//!
//! A pointer in every result cell would have its reference count raised and lowered for every task.
//! So a cell keeps only a [`PoolId`]: the number of a slot in a table, and that slot's generation.

use std::any::Any;
use std::num::NonZeroU64;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, PoisonError, RwLock, Weak};
use std::time::Instant;

use crossbeam_utils::CachePadded;
use once_cell::race::OnceBox;

use super::{
    Asleep, Awaited, Family, Help, Job, JoinError, Stuck, TaskInfo, WaitKind, Wanted,
    WouldDeadlock, context,
};
use crate::util::time;
use crate::util::wait::{WaitList, Waiting};

/// Tells a pool from every other that the process has had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PoolId(pub(super) NonZeroU64);

/// What a task and its handle need of their pool.
pub(crate) trait Owner: Send + Sync {
    fn id(&self) -> PoolId;

    /// Puts the pool in `slot`, which is an `Option<Arc<dyn Submit>>`. That trait belongs to a later
    /// layer, so it cannot be named here.
    fn share_for_spawner(self: Arc<Self>, slot: &mut dyn Any);

    /// The time that its tasks go by.
    fn now(&self) -> Instant;

    /// A count that rises whenever a task is queued or completes, and wraps around.
    fn progress(&self) -> u32;

    /// Whether it has begun to end, in any way.
    fn is_closing(&self) -> bool;

    /// Whether its run state lets this thread submit a task that has no delay.
    fn admits_work(&self) -> bool;

    fn family(&self) -> &Family;

    /// Whether `shutdown_now` has been called.
    fn is_stopped(&self) -> bool;

    /// Tries to start the background threads that could not be started before.
    fn retry_background_threads(&self);

    /// Woken by `shutdown_now`: tasks in `current::sleep`, or with an `on_cancel`.
    fn stop_listeners(&self) -> &WaitList;

    /// Tells the pool that the calling worker has begun or ended a declared wait.
    fn set_blocked(&self, is_blocked: bool);

    /// Accounts for a task that will never run. `leaves_entry` says whether it is still in the queue.
    fn skipped(
        &self,
        job: &(dyn Job + 'static),
        task: &TaskInfo,
        why: &JoinError,
        leaves_entry: bool,
    );

    /// Begins a [`Reservation`], unless the pool does not grant it.
    fn reserve(&self, what: Reserved) -> bool;

    fn release(&self, what: Reserved);

    /// Lets one of its workers run a task that the worker waits for, if that is allowed now.
    fn help(&self, job: &(dyn Job + 'static)) -> Help;

    /// The same for a submitter that is running one of the pool's tasks, as under `CallerRuns`.
    fn help_as_caller(&self, job: &(dyn Job + 'static)) -> Help;

    /// The same for a worker that is running a guest pool's task, and so does not wait in this pool.
    fn help_from_guest(&self, job: &(dyn Job + 'static)) -> Help;

    /// Lets a worker of this pool's host run the workers that this pool has queued there.
    fn help_as_host(&self) -> Help;

    /// Lets one of its workers run `job`, which is a guest pool's worker.
    fn help_guest_worker(&self, job: &(dyn Job + 'static)) -> Help;

    /// Blocks one of its workers until the wait is over, and lets it help meanwhile.
    fn help_until(&self, wanted: &mut dyn Wanted) -> Result<(), WouldDeadlock>;

    /// Notes what the calling worker waits for, and gives the number with which to end that.
    fn begin_wait(&self, awaited: Awaited, kind: WaitKind) -> u64;

    fn end_wait(&self, number: u64);

    /// Counts one of its workers as asleep, and gives the number with which to end that.
    fn add_sleeper(&self, sleeper: Asleep) -> u64;

    fn remove_sleeper(&self, number: u64);

    /// `None` if a thread is left that could run one of its tasks.
    fn stuck(&self) -> Option<Stuck>;

    /// Lets one of its workers make progress in the stuck pool. May give a time to try again.
    fn resolve_stuck(
        &self,
        stuck: Stuck,
        wanted: &mut dyn Wanted,
    ) -> Result<Option<Instant>, WouldDeadlock>;
}

/// What a chain can reserve in a pool.
#[derive(Clone, Copy)]
pub(crate) enum Reserved {
    /// The right to submit a step later. Until then the pool is not idle, and does not terminate.
    Step,
    /// The same for a guest pool's worker, which a pool that is ending in order still grants.
    GuestWorker,
    /// Time for a callback. Until it has returned, the pool is not idle.
    Callback,
    /// One of the pool's slots, for a step that waits for room in the given pool.
    Slot(PoolId),
}

/// Holds what has been reserved until it is dropped.
pub(crate) struct Reservation(Arc<dyn Owner>, Reserved);

impl Reservation {
    /// `None` if the pool is gone, or does not grant it.
    pub(crate) fn new(pool: PoolId, what: Reserved) -> Option<Self> {
        find(pool).filter(|pool| pool.reserve(what)).map(|pool| Self(pool, what))
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.release(self.1);
    }
}

/// A [`PoolId`] has at most this many bits.
pub(super) const ID_BITS: u32 = 48;
/// How many slots there can be. An id is its slot's number, plus this for each generation from 1.
const GENERATION: u64 = 1 << 24;

// A child process inherits the table, with any lock that one of its parent's threads held. So a new
// pool waits for nothing here: the table grows and lists its vacancies without a lock.

/// Block `n` holds `2^n` slots.
static BLOCKS: [OnceBox<Vec<CachePadded<Slot>>>; GENERATION.ilog2() as usize + 1] =
    [const { OnceBox::new() }; GENERATION.ilog2() as usize + 1];
static SLOTS_USED: AtomicU64 = AtomicU64::new(0);
/// The top of a stack of ids for vacant slots, or zero. No id is ever pushed twice, so while the top
/// stays the same, the id below it does too.
static FIRST_VACANCY: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
struct Slot {
    owner: RwLock<Option<Weak<dyn Owner>>>,
    waiting: Waiting,
    /// While the slot is vacant, the id below its own in the stack, or zero.
    next_vacancy: AtomicU64,
}

fn slot(pool: PoolId) -> &'static Slot {
    let position = (pool.0.get() % GENERATION) as usize + 1;
    let block = position.ilog2() as usize;
    let new_slots = || Box::new((0..1 << block).map(|_| CachePadded::default()).collect());
    &BLOCKS[block].get_or_init(new_slots)[position - (1 << block)]
}

/// An id that no pool has had, for a slot that no pool has now.
fn take_vacancy() -> PoolId {
    let pop = |top| Some(slot(PoolId(NonZeroU64::new(top)?)).next_vacancy.load(Relaxed));
    let id = FIRST_VACANCY.fetch_update(Acquire, Acquire, pop).unwrap_or_else(|_| {
        let number = SLOTS_USED.fetch_add(1, Relaxed);
        assert!(number < GENERATION, "the process has too many pools");
        GENERATION + number
    });
    PoolId(NonZeroU64::new(id).expect("generations count from 1"))
}

/// Gives the slot to a later pool, unless its generations are used up.
fn vacate(pool: PoolId) {
    let next_id = pool.0.get() + GENERATION;
    let _ = FIRST_VACANCY.fetch_update(Release, Relaxed, |top| {
        slot(pool).next_vacancy.store(top, Relaxed);
        (next_id >> ID_BITS == 0).then_some(next_id)
    });
}

/// A pool's entry in the table.
pub(crate) struct Registration {
    id: PoolId,
    slot: &'static Slot,
}

impl Registration {
    pub(crate) fn new(owner: Weak<dyn Owner>) -> Self {
        // The first use of each of these allocates, which no submission should (promise 10).
        let _ = (TaskInfo::short_hash_of(()), time::epoch());
        let id = take_vacancy();
        let slot = slot(id);
        if let Ok(mut entry) = slot.owner.try_write() {
            *entry = Some(owner);
            return Self { id, slot };
        }
        // A thread is looking for the slot's last pool, or was at a fork and will never finish.
        let other = Self::new(owner);
        vacate(id);
        other
    }

    #[inline]
    pub(crate) fn id(&self) -> PoolId {
        self.id
    }

    #[inline]
    pub(crate) fn waiting(&self) -> &'static Waiting {
        &self.slot.waiting
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        *self.slot.owner.write().unwrap_or_else(PoisonError::into_inner) = None;
        vacate(self.id);
    }
}

/// The pool, unless it is gone.
pub(crate) fn find(pool: PoolId) -> Option<Arc<dyn Owner>> {
    let owner = slot(pool).owner.read().unwrap_or_else(PoisonError::into_inner).as_ref()?.upgrade();
    owner.filter(|owner| owner.id() == pool)
}

/// How the pool's threads wait. It is kept in the table, so that a joiner need not find the pool.
pub(crate) fn waiting(pool: PoolId) -> &'static Waiting {
    &slot(pool).waiting
}

/// The time in the pool of which this thread is a worker.
pub(super) fn current_time() -> Instant {
    let in_pool = cfg!(feature = "testing").then(|| context::with_pool(|pool| pool.now()));
    in_pool.flatten().unwrap_or_else(time::now)
}

/// Whether a time that has passed for the system has yet to come in this pool.
pub(super) fn is_behind(pool: PoolId, time: Instant) -> bool {
    cfg!(feature = "testing") && find(pool).is_some_and(|pool| pool.now() < time)
}
