//! Records which pool the calling thread is a worker of, and whether it counts as blocked there.
//!
//! A guest pool's worker runs inside a task of its host, so a thread can be a worker of several
//! pools at once. The innermost is *its pool*, and the others are its *outer* pools.

use std::cell::{Cell, RefCell};
use std::mem;
use std::rc::Rc;
use std::sync::Arc;

use super::{Context, hide_frames, try_with, with};
use crate::task::owner::{Owner, PoolId};
use crate::util::unwind::Finally;

/// The pool of a worker. `with_pool` clones the `Rc` instead of keeping the `RefCell` borrowed,
/// because its caller may go on to run another pool's worker, which replaces the value.
type Pool = Option<Rc<Arc<dyn Owner>>>;

pub(super) struct Workers {
    /// The id of `pool`, and this worker's index in it.
    membership: Cell<Option<(PoolId, usize)>>,
    pool: RefCell<Pool>,
    status: Cell<Status>,
    /// This thread's workers in its outer pools, outermost first.
    outer: RefCell<Vec<Worker>>,
}

/// The saved first three fields of [`Workers`] for an outer pool.
struct Worker {
    membership: Option<(PoolId, usize)>,
    pool: Pool,
    status: Status,
}

/// How a pool under `Growth::WhenBlocked` counts this thread.
#[derive(Clone, Copy, PartialEq)]
enum Status {
    /// The thread's waits are not reported. It is not a worker of such a pool, or it is listed as
    /// idle. An idle worker can still wait, inside a hook or a waker that it calls.
    Uncounted,
    Awake,
    Blocked,
}

impl Worker {
    const NONE: Self = Self { membership: None, pool: None, status: Status::Uncounted };

    fn is_of(&self, pool: PoolId) -> bool {
        self.membership.is_some_and(|(id, _)| id == pool)
    }
}

impl Workers {
    pub(super) const fn new() -> Self {
        Self {
            membership: Cell::new(None),
            pool: RefCell::new(None),
            status: Cell::new(Status::Uncounted),
            outer: RefCell::new(Vec::new()),
        }
    }

    #[inline(always)]
    pub(super) fn is_worker(&self) -> bool {
        self.membership.get().is_some()
    }

    fn replace(&self, worker: Worker) -> Worker {
        Worker {
            membership: self.membership.replace(worker.membership),
            pool: self.pool.replace(worker.pool),
            status: self.status.replace(worker.status),
        }
    }

    /// Makes an outer pool this thread's pool until the result is dropped.
    fn step_out(&self, position: usize) -> impl Sized {
        let swap = move || {
            if let Some(outer) = self.outer.borrow_mut().get_mut(position) {
                *outer = self.replace(mem::replace(outer, Worker::NONE));
            }
        };
        swap();
        Finally(swap)
    }
}

#[inline]
pub(crate) fn worker_index() -> Option<usize> {
    with(|context| Some(context.workers.membership.get()?.1))
}

/// The pool of which this thread is a worker.
#[inline]
pub(crate) fn pool_id() -> Option<PoolId> {
    try_with(|context| Some(context.workers.membership.get()?.0))?
}

/// Calls `look` with the pool of which this thread is a worker. Returns `None` if there is none.
#[inline]
pub(crate) fn with_pool<T>(look: impl FnOnce(&Arc<dyn Owner>) -> T) -> Option<T> {
    let pool = try_with(|context| context.workers.pool.borrow().clone())??;
    Some(look(&pool))
}

/// Whether this is the thread's pool, or one of its outer pools.
pub(crate) fn is_worker_of(pool: PoolId) -> bool {
    let is_outer =
        |context: &Context| context.workers.outer.borrow().iter().any(|it| it.is_of(pool));
    pool_id() == Some(pool) || try_with(is_outer) == Some(true)
}

/// This thread's outer pools, innermost first. A pool is listed once for each of its workers that
/// this thread is running.
pub(crate) fn outer_pools() -> Vec<Arc<dyn Owner>> {
    with(|context| {
        let outer = context.workers.outer.borrow();
        outer.iter().rev().filter_map(|worker| worker.pool.as_deref().cloned()).collect()
    })
}

/// Runs `work` with this thread as a worker of `pool`. If the thread is a worker already, its
/// previous pool is an outer pool meanwhile.
pub(crate) fn as_worker<T>(pool: Arc<dyn Owner>, index: usize, work: impl FnOnce() -> T) -> T {
    let _worker = (become_worker(pool, index), hide_frames());
    work()
}

fn become_worker(pool: Arc<dyn Owner>, index: usize) -> impl Sized {
    let (membership, pool) = (Some((pool.id(), index)), Some(Rc::new(pool)));
    with(|Context { workers, .. }| {
        let before = workers.replace(Worker { membership, pool, ..Worker::NONE });
        workers.outer.borrow_mut().extend(before.membership.is_some().then_some(before));
    });
    Finally(|| {
        with(|context| {
            let outer = context.workers.outer.borrow_mut().pop();
            let _left = context.workers.replace(outer.unwrap_or(Worker::NONE));
            if !context.workers.is_worker() {
                context.workers.outer.take();
                context.stop_flags.free_unused();
            }
            context.free_unused_frames();
        });
    })
}

/// Runs `work` with `pool`, one of this thread's outer pools, as the thread's pool. Returns `None`
/// if `pool` is not an outer pool.
///
/// The thread counts as blocked in its own pool meanwhile, which frees a place under that pool's
/// target size. `work` may run another worker of that pool, which needs the place.
pub(crate) fn as_outer_worker<T>(pool: PoolId, work: impl FnOnce(&dyn Owner) -> T) -> Option<T> {
    with(|Context { workers, .. }| {
        let position = workers.outer.borrow().iter().rposition(|outer| outer.is_of(pool))?;
        let _blocked = change_status(Status::Awake, Status::Blocked);
        let _outside = (workers.step_out(position), hide_frames());
        with_pool(|pool| work(&**pool))
    })
}

/// Records whether this worker takes up a place under its pool's target size. Only then does
/// [`declare_blocked`] report a wait to the pool.
#[inline]
pub(crate) fn set_awake(is_awake: bool) {
    let status = if is_awake { Status::Awake } else { Status::Uncounted };
    with(|context| context.workers.status.set(status));
}

/// Counts this worker as blocked until the result is dropped, in its outer pools too. Call it with
/// no pool lock held.
#[must_use]
pub(crate) fn declare_blocked() -> impl Sized {
    let own = change_status(Status::Awake, Status::Blocked);
    let awake_outer = try_with(|context| {
        let outer = context.workers.outer.borrow();
        Vec::from_iter((0..outer.len()).filter(|&position| outer[position].status == Status::Awake))
    });
    let awake_outer = awake_outer.unwrap_or_default();
    report_to_outer(&awake_outer, Status::Blocked);
    (own, Finally(move || report_to_outer(&awake_outer, Status::Awake)))
}

/// Undoes [`declare_blocked`] in this thread's pool until the result is dropped, for a task that
/// runs inside a wait.
#[inline]
#[must_use]
pub(crate) fn declare_awake() -> Option<impl Sized> {
    change_status(Status::Blocked, Status::Awake)
}

#[inline]
fn change_status(from: Status, to: Status) -> Option<impl Sized> {
    (try_with(|context| context.workers.status.get()) == Some(from)).then(|| {
        let undo = Finally(move || report(from));
        report(to);
        undo
    })
}

#[cold]
fn report(status: Status) {
    // Set the status before telling the pool. The pool may call a thread factory or a waker, and a
    // wait in those must not report the worker as blocked a second time.
    with(|context| context.workers.status.set(status));
    with_pool(|pool| pool.set_blocked(status == Status::Blocked));
}

fn report_to_outer(positions: &[usize], status: Status) {
    for &position in positions {
        with(|context| {
            let _outside = context.workers.step_out(position);
            report(status);
        });
    }
}
