//! The pool that has a task, and how the task's handle finds it.
//!
//! A pointer in every result cell would have its count raised and lowered for every task, so a cell
//! keeps only a [`PoolId`]. That is the number of a slot in a table, and of that slot's tenure.

use std::cell::RefCell;
use std::num::NonZeroU64;
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, PoisonError, RwLock, Weak};
use std::time::Instant;

use super::{Job, JoinError, TaskInfo};
use crate::context::PoolId;
use crate::util::per_worker::{self, PerWorker};
use crate::util::sync::local;
use crate::util::time;
use crate::util::unwind::Finally;
use crate::util::wait::{SpinLimit, WaitList};

/// What a task and its handle need of their pool.
pub(crate) trait Owner: Send + Sync {
    fn id(&self) -> PoolId;

    /// Accounts for a task that was skipped through its handle, or dropped.
    fn skipped(&self, job: &dyn Job, task: &TaskInfo, why: &JoinError, leaves_entry: bool);

    /// Runs a job that the calling worker joins, if the pool allows that and nobody has begun it.
    fn run_inline(&self, job: &(dyn Job + 'static));

    /// The time that its tasks go by.
    fn now(&self) -> Instant;

    /// See [`Expected`].
    fn expect(&self);

    fn stop_expecting(&self);

    /// Whether `shutdown_now` has been called.
    fn is_stopped(&self) -> bool;

    /// Those in `current::sleep` or with an `on_cancel`. Woken by `shutdown_now`.
    fn sleeping_tasks(&self) -> &WaitList;
}

/// A step or a callback that is still to come. Its pool is not idle until this is dropped.
pub(crate) struct Expected(Arc<dyn Owner>);

impl Expected {
    pub(crate) fn by(pool: PoolId) -> Option<Self> {
        find(pool).inspect(|pool| pool.expect()).map(Self)
    }
}

impl Drop for Expected {
    fn drop(&mut self) {
        self.0.stop_expecting();
    }
}

/// A [`PoolId`] has at most this many bits.
pub(super) const ID_BITS: u32 = 48;
const TENURE: u64 = per_worker::CAPACITY as u64;

static SLOTS: LazyLock<PerWorker<Slot>> = LazyLock::new(PerWorker::default);
static VACANCIES: Mutex<Vacancies> = Mutex::new(Vacancies { slots: 0, next_ids: Vec::new() });

#[derive(Default)]
struct Slot {
    owner: RwLock<Option<Weak<dyn Owner>>>,
    spin_limit: AtomicU32,
}

struct Vacancies {
    slots: u64,
    next_ids: Vec<u64>,
}

fn slot(pool: PoolId) -> &'static Slot {
    SLOTS.get((pool.0.get() % TENURE) as usize)
}

/// A pool's entry in the table.
pub(crate) struct Registration(PoolId);

impl Registration {
    pub(crate) fn new(owner: Weak<dyn Owner>, spin_limit: SpinLimit) -> Self {
        let mut vacancies = VACANCIES.lock().unwrap_or_else(PoisonError::into_inner);
        let id = vacancies.next_ids.pop().unwrap_or_else(|| {
            vacancies.slots += 1;
            TENURE + vacancies.slots - 1
        });
        let id = PoolId(NonZeroU64::new(id).expect("tenures count from 1"));
        *slot(id).owner.write().unwrap_or_else(PoisonError::into_inner) = Some(owner);
        slot(id).spin_limit.store(spin_limit.to_bits(), Relaxed);
        Self(id)
    }

    #[inline]
    pub(crate) fn id(&self) -> PoolId {
        self.0
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        *slot(self.0).owner.write().unwrap_or_else(PoisonError::into_inner) = None;
        let next_id = Some(self.0.0.get() + TENURE).filter(|id| id >> ID_BITS == 0);
        VACANCIES.lock().unwrap_or_else(PoisonError::into_inner).next_ids.extend(next_id);
    }
}

/// The pool, unless it is gone.
pub(super) fn find(pool: PoolId) -> Option<Arc<dyn Owner>> {
    let owner = slot(pool).owner.read().unwrap_or_else(PoisonError::into_inner).as_ref()?.upgrade();
    owner.filter(|owner| owner.id() == pool)
}

/// For those who wait for the pool's tasks.
pub(super) fn spin_limit(pool: PoolId) -> SpinLimit {
    SpinLimit::from_bits(slot(pool).spin_limit.load(Relaxed))
}

local! {
    /// Lent out by the `Rc`, so that a task can run those of a manual pool in its turn.
    static CURRENT: RefCell<Option<Rc<Arc<dyn Owner>>>> = RefCell::new(None);
}

pub(crate) fn work_for(owner: Arc<dyn Owner>, work: impl FnOnce()) {
    let mut outer = CURRENT.with(|current| current.replace(Some(Rc::new(owner))));
    let _leave = Finally(|| drop(CURRENT.with(|current| current.replace(outer.take()))));
    work();
}

/// Lends out the pool of which this thread is a worker.
#[inline]
pub(crate) fn with_current<T>(look: impl FnOnce(&(dyn Owner + 'static)) -> T) -> Option<T> {
    let owner = CURRENT.try_with(|current| current.borrow().clone()).ok()??;
    Some(look(&**owner))
}

/// The time in the pool of which this thread is a worker.
pub(super) fn current_time() -> Instant {
    let in_pool = cfg!(feature = "testing").then(|| with_current(|pool| pool.now()));
    in_pool.flatten().unwrap_or_else(time::now)
}

/// Whether a time that has passed for the system has yet to come in this pool.
pub(super) fn is_behind(pool: PoolId, time: Instant) -> bool {
    cfg!(feature = "testing") && find(pool).is_some_and(|pool| pool.now() < time)
}
