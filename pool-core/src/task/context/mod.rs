//! The thread-local record of how the calling thread is involved with pools and their tasks.
//!
//! | Module | Records |
//! | --- | --- |
//! | this one | which pools must wait for this thread before they can end |
//! | [`worker`] | which pool it is a worker of, and whether it counts as blocked there |
//! | [`frames`] | which tasks it is running |
//! | [`stop_flag`] | which task's stop flag the running code sees |

mod frames;
mod stop_flag;
mod worker;

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

use super::owner::PoolId;
use crate::util::sync::{local, with_local};
use crate::util::unwind::Finally;
use frames::Frames;
pub(crate) use frames::{
    Submitted, enter_plain_task, enter_task, helped_pool, hide_frames, is_running,
    pools_served_as_caller, with_running_pool, with_submitted, works_for,
};
use stop_flag::StopFlags;
pub(crate) use stop_flag::without_stop_flag;
pub(super) use stop_flag::{run_as, with_running};
use worker::Workers;
pub(crate) use worker::{
    as_outer_worker, as_worker, declare_awake, declare_blocked, is_worker_of, outer_pools, pool_id,
    set_awake, with_pool, worker_index,
};

struct Context {
    workers: Workers,
    frames: Frames,
    stop_flags: StopFlags,
    /// The pool that will join this thread. Never cleared, because the join also waits for the
    /// destructors of thread-locals.
    joined_by: Cell<Option<PoolId>>,
    /// The pools that cannot terminate until a callback on this thread returns.
    callbacks_of: RefCell<Vec<PoolId>>,
    /// The pool for which this thread last failed to start a background thread.
    short_of_threads: Cell<Option<PoolId>>,
}

local! {
    /// Has no destructor, so that the destructors of other thread-locals can still use it. To avoid
    /// a leak, code that adds an entry must remove it again, and free the memory.
    static CONTEXT: ManuallyDrop<Context> = ManuallyDrop::new(Context {
        workers: Workers::new(),
        frames: Frames::new(),
        stop_flags: StopFlags::new(),
        joined_by: Cell::new(None),
        callbacks_of: RefCell::new(Vec::new()),
        short_of_threads: Cell::new(None),
    });
}

#[inline(always)]
fn with<T>(access: impl FnOnce(&Context) -> T) -> T {
    with_local(&CONTEXT, |context| access(context))
}

/// [`with`] for code that may run while its thread ends. Returns `None` only under loom, where the
/// thread-local is gone by then.
#[inline(always)]
fn try_with<T>(access: impl FnOnce(&Context) -> T) -> Option<T> {
    if cfg!(pool_loom) {
        CONTEXT.try_with(|context| access(context)).ok()
    } else {
        Some(with(access))
    }
}

/// Whether the pool cannot end until the calling thread has ended or returned from a callback. Such
/// a thread must not wait for the pool (promise 8).
pub(crate) fn is_inside(pool: PoolId) -> bool {
    with(|context| {
        context.joined_by.get() == Some(pool) || context.callbacks_of.borrow().contains(&pool)
    })
}

/// A number that no other live thread has. Unlike a `ThreadId`, it can be read at any point of a
/// thread's exit.
pub(crate) fn thread_key() -> usize {
    with(|context| std::ptr::from_ref(context).addr())
}

/// Marks this thread as one that the pool will join.
pub(crate) fn belong_to(pool: PoolId) {
    with(|context| context.joined_by.set(Some(pool)));
}

/// Records the pool for which this thread has failed to start a background thread, so that this
/// thread tries again while it waits. Returns the previous value.
pub(crate) fn set_short_of_threads(pool: Option<PoolId>) -> Option<PoolId> {
    try_with(|context| context.short_of_threads.replace(pool))?
}

/// Runs `callback`, which may call user code, while the pool's termination waits for it.
/// [`is_inside`] is true meanwhile, so that the user code cannot wait for the pool.
pub(crate) fn as_callback<T>(pool: PoolId, callback: impl FnOnce() -> T) -> T {
    with(|context| {
        context.callbacks_of.borrow_mut().push(pool);
        let _restore = Finally(|| {
            let mut pools = context.callbacks_of.borrow_mut();
            pools.pop();
            pools.shrink_to_fit();
        });
        callback()
    })
}
