//! What the calling thread is to a pool.

use std::cell::{Cell, RefCell};
use std::num::NonZeroU64;

use crate::util::sync::local;
use crate::util::unwind::Finally;

/// Tells a pool from every other that the process has had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PoolId(pub(crate) NonZeroU64);

local! {
    static WORKER_INDEX: Cell<Option<usize>> = Cell::new(None);
    /// Never cleared: the pool joins this thread, destructors of thread-locals and all.
    static THREAD_OF: Cell<Option<PoolId>> = Cell::new(None);
    /// The pools that cannot terminate until a callback on this thread returns.
    static CALLBACKS_OF: RefCell<Vec<PoolId>> = RefCell::new(Vec::new());
}

#[inline]
pub(crate) fn worker_index() -> Option<usize> {
    WORKER_INDEX.with(Cell::get)
}

/// Whether waiting for this pool would be waiting for ourselves (promise 8).
pub(crate) fn is_inside(pool: PoolId) -> bool {
    THREAD_OF.with(Cell::get) == Some(pool)
        || CALLBACKS_OF.try_with(|pools| pools.borrow().contains(&pool)).unwrap_or(false)
}

/// Marks this thread as one that the pool will join.
pub(crate) fn belong_to(pool: PoolId) {
    THREAD_OF.with(|owner| owner.set(Some(pool)));
}

pub(crate) fn as_worker(pool: PoolId, index: usize, work: impl FnOnce()) {
    belong_to(pool);
    WORKER_INDEX.with(|slot| slot.set(Some(index)));
    let _leave = Finally(|| _ = WORKER_INDEX.with(Cell::take));
    work();
}

/// Makes the caller a worker for the time of one call, whatever it was before.
#[cfg(feature = "testing")]
pub(crate) fn as_guest_worker(pool: PoolId, index: usize, work: impl FnOnce()) {
    let outer = WORKER_INDEX.with(|slot| slot.replace(Some(index)));
    let _leave = Finally(|| WORKER_INDEX.with(|slot| slot.set(outer)));
    as_callback(pool, work);
}

/// Runs user code that holds up the pool's termination.
pub(crate) fn as_callback<T>(pool: PoolId, callback: impl FnOnce() -> T) -> T {
    let _ = CALLBACKS_OF.try_with(|pools| pools.borrow_mut().push(pool));
    let _restore = Finally(|| _ = CALLBACKS_OF.try_with(|pools| pools.borrow_mut().pop()));
    callback()
}
