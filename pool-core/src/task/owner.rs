//! How a task's handle finds the pool that has the task, its [`Owner`].
//!
//! A result cell holds only a [`PoolId`], which [`find`] looks up in a process-wide table of pools.
//! An `Arc` in each cell would make every task write to the pool's reference count. An id is the
//! number of a slot in the table, and that slot's *generation*, which rises when the slot is
//! reused.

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

/// Identifies a pool. No two pools of a process ever have the same id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PoolId(pub(super) NonZeroU64);

/// A pool as its tasks and their handles see it. `pool/interfaces.rs` implements it.
pub(crate) trait Owner: Send + Sync {
    fn id(&self) -> PoolId;

    /// Puts the pool in `slot`, which is an `Option<Arc<dyn Submit>>`. That trait belongs to a
    /// later layer, so it cannot be named here.
    fn share_for_spawner(self: Arc<Self>, slot: &mut dyn Any);

    /// The time on the pool's clock, which is a manual one in some tests.
    fn now(&self) -> Instant;

    /// A count that rises whenever a task is queued or completes, and wraps around.
    fn progress(&self) -> u32;

    /// Whether the pool, or one of its hosts, has begun any kind of shutdown.
    fn is_closing(&self) -> bool;

    /// Whether the pool's run state lets this thread submit a task that has no delay.
    fn admits_work(&self) -> bool;

    fn family(&self) -> &Family;

    /// Whether `shutdown_now` has been called.
    fn is_stopped(&self) -> bool;

    /// Tries to start the background threads that could not be started before.
    fn retry_background_threads(&self);

    /// Woken by `shutdown_now`: tasks in `current::sleep`, or with an `on_cancel`.
    fn stop_listeners(&self) -> &WaitList;

    /// Counts the calling worker as blocked, or as no longer blocked.
    fn set_blocked(&self, is_blocked: bool);

    /// Accounts for a task that will never run. `leaves_entry` says whether its entry is still in
    /// the queue.
    fn skipped(
        &self,
        job: &(dyn Job + 'static),
        task: &TaskInfo,
        why: &JoinError,
        leaves_entry: bool,
    );

    /// Begins a [`Reservation`]. Returns false if the pool does not grant it.
    fn reserve(&self, what: Reserved) -> bool;

    fn release(&self, what: Reserved);

    /// Runs a task that the calling worker waits for, if that is allowed now.
    fn help(&self, job: &(dyn Job + 'static)) -> Help;

    /// [`help`](Self::help) for a submitter that is running one of the pool's tasks, as under
    /// `CallerRuns`.
    fn help_as_caller(&self, job: &(dyn Job + 'static)) -> Help;

    /// [`help`](Self::help) for a worker that is running a guest pool's task. That thread waits in
    /// the guest's `help_until`, not in this pool's.
    fn help_from_guest(&self, job: &(dyn Job + 'static)) -> Help;

    /// Called on a guest pool by a worker of its host. Tries to run one of the workers that the
    /// guest has queued on the host.
    fn help_as_host(&self) -> Help;

    /// Called on a host by one of its workers. Tries to run `job`, which is a guest pool's worker.
    fn help_guest_worker(&self, job: &(dyn Job + 'static)) -> Help;

    /// Blocks the calling worker until the wait is over, and lets it help meanwhile.
    fn help_until(&self, wanted: &mut dyn Wanted) -> Result<(), WouldDeadlock>;

    /// Records what the calling worker waits for. Returns the number to pass to `end_wait`.
    fn begin_wait(&self, awaited: Awaited, kind: WaitKind) -> u64;

    fn end_wait(&self, number: u64);

    /// Counts one of the pool's workers as asleep. Returns the number to pass to `remove_sleeper`.
    fn add_sleeper(&self, sleeper: Asleep) -> u64;

    fn remove_sleeper(&self, number: u64);

    /// Returns the state of the queue if the pool is stuck, and `None` if a thread is left that
    /// could run its tasks.
    fn stuck(&self) -> Option<Stuck>;

    /// Has the calling worker run a task in the stuck pool, or fails if the wait can never end.
    /// Returns the time until which to sleep, or `None` to check the wait again at once.
    fn resolve_stuck(
        &self,
        stuck: Stuck,
        wanted: &mut dyn Wanted,
    ) -> Result<Option<Instant>, WouldDeadlock>;
}

/// What a [`Reservation`] holds in a pool.
#[derive(Clone, Copy)]
pub(crate) enum Reserved {
    /// The right to submit a step later. Until then the pool is not idle, and does not terminate.
    Step,
    /// Like `Step`, for a guest pool's worker that waits to be admitted by this host. Unlike
    /// `Step`, it is granted during a shutdown too.
    GuestWorker,
    /// An `on_complete` callback. Until it has returned, the pool is not idle.
    Callback,
    /// One slot of the pool's queue, for a step that waits for room in the given pool.
    Slot(PoolId),
}

/// Holds what has been reserved until it is dropped.
pub(crate) struct Reservation(Arc<dyn Owner>, Reserved);

impl Reservation {
    /// Returns `None` if the pool is gone, or does not grant the reservation.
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
/// The most slots that the table can have. An id is `generation * GENERATION + slot number`, and
/// generations count from 1.
const GENERATION: u64 = 1 << 24;

// Creating a pool never waits for a lock here: the table grows, and lists its vacant slots, without
// one. A forked child inherits the table, and a lock that another of the parent's threads held
// would never be released.

/// The table of pools. Block `n` holds `2^n` slots, and is allocated on first use.
static BLOCKS: [OnceBox<Vec<CachePadded<Slot>>>; GENERATION.ilog2() as usize + 1] =
    [const { OnceBox::new() }; GENERATION.ilog2() as usize + 1];
static SLOTS_USED: AtomicU64 = AtomicU64::new(0);
/// The top of a lock-free stack with the next id for each vacant slot, or zero if it is empty. No
/// id is ever pushed twice, so the stack has no ABA problem: if the top is unchanged, so is the id
/// below it.
static FIRST_VACANCY: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
struct Slot {
    owner: RwLock<Option<Weak<dyn Owner>>>,
    waiting: Waiting,
    /// While the slot is vacant, the next id down in the stack of `FIRST_VACANCY`, or zero.
    next_vacancy: AtomicU64,
}

fn slot(pool: PoolId) -> &'static Slot {
    let position = (pool.0.get() % GENERATION) as usize + 1;
    let block = position.ilog2() as usize;
    let new_slots = || Box::new((0..1 << block).map(|_| CachePadded::default()).collect());
    &BLOCKS[block].get_or_init(new_slots)[position - (1 << block)]
}

/// Takes a vacant slot, or else a new one, and returns an id for it that no pool has had.
fn take_vacancy() -> PoolId {
    let pop = |top| Some(slot(PoolId(NonZeroU64::new(top)?)).next_vacancy.load(Relaxed));
    let id = FIRST_VACANCY.fetch_update(Acquire, Acquire, pop).unwrap_or_else(|_| {
        let number = SLOTS_USED.fetch_add(1, Relaxed);
        assert!(number < GENERATION, "the process has too many pools");
        GENERATION + number
    });
    PoolId(NonZeroU64::new(id).expect("generations count from 1"))
}

/// Makes the slot available to a later pool, unless its generations are used up.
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
        // Initialize these two statics here. Their first use allocates, which a submission must not
        // do (promise 10).
        let _ = (TaskInfo::short_hash_of(()), time::epoch());
        let id = take_vacancy();
        let slot = slot(id);
        if let Ok(mut entry) = slot.owner.try_write() {
            *entry = Some(owner);
            return Self { id, slot };
        }
        // The slot is locked by a thread that is looking up its previous pool. In a forked child
        // that thread is gone and will never unlock it. So take another slot instead of waiting,
        // and only then put this one back.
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

/// The pool's settings and state for spinning and yielding. They are kept in the table, so that a
/// joiner can read them without the cost of [`find`].
pub(crate) fn waiting(pool: PoolId) -> &'static Waiting {
    &slot(pool).waiting
}

/// The time on the clock of this thread's pool, or the system's time if the thread is not a worker.
/// The two differ only under a manual clock.
pub(super) fn current_time() -> Instant {
    let in_pool = cfg!(feature = "testing").then(|| context::with_pool(|pool| pool.now()));
    in_pool.flatten().unwrap_or_else(time::now)
}

/// Whether the pool's clock has not reached `time`, which has passed on the system's clock. That
/// can happen only under a manual clock.
pub(super) fn is_behind(pool: PoolId, time: Instant) -> bool {
    cfg!(feature = "testing") && find(pool).is_some_and(|pool| pool.now() < time)
}
