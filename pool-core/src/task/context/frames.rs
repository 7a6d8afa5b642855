//! The stack of tasks that the calling thread is running, with one *frame* for each. There are
//! several when a task runs inside another's wait.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;

use super::{Context, is_worker_of, pool_id, try_with, with, with_pool};
use crate::task::owner::{self, Owner, PoolId};
use crate::task::{Job, SharedJob, TaskInfo};
use crate::util::unwind::{Finally, dispose};

pub(super) struct Frames {
    /// Outermost first.
    all: RefCell<Vec<Frame>>,
    /// How many of `all` are [hidden](hide_frames).
    hidden: Cell<usize>,
    /// See [`enter_plain_task`].
    plain_task_of: Cell<Option<PoolId>>,
    /// See [`with_submitted`].
    submitted: RefCell<Vec<Submitted>>,
}

impl Frames {
    pub(super) const fn new() -> Self {
        Self {
            all: RefCell::new(Vec::new()),
            hidden: Cell::new(0),
            plain_task_of: Cell::new(None),
            submitted: RefCell::new(Vec::new()),
        }
    }
}

/// Whether this thread is a worker of the pool, or is running one of its tasks as a submitter.
pub(crate) fn works_for(pool: PoolId) -> bool {
    is_worker_of(pool) || is_running(|frame| frame.pool == pool)
}

/// The pools whose tasks this thread is running as a submitter, and not as a worker.
pub(crate) fn pools_served_as_caller() -> Vec<PoolId> {
    let mut pools = Vec::new();
    with(|context| {
        for Frame { pool, .. } in context.frames.all.borrow().iter() {
            if !is_worker_of(*pool) && !pools.contains(pool) {
                pools.push(*pool);
            }
        }
    });
    pools
}

/// The pool in which this thread helps while it waits. For a worker, that is its own pool. For a
/// submitter that is running a refused task, it is that task's pool.
#[inline]
pub(crate) fn helped_pool() -> Option<PoolId> {
    pool_id().or_else(|| with(|context| Some(context.frames.all.borrow().last()?.pool)))
}

/// Calls `look` with the pool of the innermost task on this thread that is not hidden. If there is
/// no such task, uses the pool of which this thread is a worker.
pub(crate) fn with_running_pool<T>(look: impl FnOnce(&Arc<dyn Owner>) -> T) -> Option<T> {
    let innermost = try_with(|Context { frames, .. }| {
        Some(frames.all.borrow().get(frames.hidden.get()..)?.last()?.pool)
    });
    match innermost? {
        Some(pool) if Some(pool) != pool_id() => owner::find(pool).as_ref().map(look),
        _ => with_pool(look),
    }
}

/// Makes [`with_running_pool`] ignore the frames that exist so far, until the result is dropped.
///
/// A worker calls this before it runs its pool's tasks inside another task. A [plain
/// task](enter_plain_task) adds no frame, so it would otherwise seem to belong to the outer task's
/// pool.
#[must_use]
pub(crate) fn hide_frames() -> impl Sized {
    let before = with(|Context { frames, .. }| frames.hidden.replace(frames.all.borrow().len()));
    Finally(move || with(|context| context.frames.hidden.set(before)))
}

/// A task that is running on this thread. It holds its key and a tenant's place, if it has those
/// options.
pub(crate) struct Frame {
    pub(crate) pool: PoolId,
    pub(crate) tenant: Option<u64>,
    pub(crate) key: Option<u64>,
    /// The [address](Job::address) of its result cell, or zero.
    pub(crate) job: usize,
}

/// Pushes a frame for a task of `pool`. Dropping the result pops it.
#[inline(always)]
#[must_use]
pub(crate) fn enter_task(
    pool: PoolId,
    task: &TaskInfo,
    job: Option<&(dyn Job + 'static)>,
) -> impl Sized + use<> {
    let job = job.map_or(0, <dyn Job>::address);
    let (tenant, key) = if task.has_options() { (task.tenant(), task.key()) } else { (None, None) };
    let frame = Frame { pool, tenant, key, job };
    with(|context| context.frames.all.borrow_mut().push(frame));
    Finally(|| with(|context| context.leave_task()))
}

/// A cheaper [`enter_task`] for a worker's task that has no options and no result cell. It pushes
/// no frame and records only the pool. [`is_running`] sees the task, but [`with_submitted`] does
/// not count it.
#[inline(always)]
#[must_use]
pub(crate) fn enter_plain_task(pool: PoolId) -> impl Sized {
    let outer = with(|context| context.frames.plain_task_of.replace(Some(pool)));
    Finally(move || with(|context| context.frames.plain_task_of.set(outer)))
}

/// Whether a task that is running on this thread passes the test.
#[inline]
pub(crate) fn is_running(test: impl Fn(&Frame) -> bool) -> bool {
    with(|context| {
        let is_plain = |pool| test(&Frame { pool, tenant: None, key: None, job: 0 });
        context.frames.all.borrow().iter().rev().any(&test)
            || context.frames.plain_task_of.get().is_some_and(is_plain)
    })
}

/// The tasks that one running task has submitted to its own one-worker pool, oldest first.
pub(crate) struct Submitted {
    /// How many frames there are while the submitter is the innermost task.
    pub(crate) depth: usize,
    pub(crate) tasks: VecDeque<SharedJob>,
}

/// Calls `access` with the [`Submitted`] lists, outermost first, and the present number of frames.
/// `access` must not run user code, because the lists are borrowed meanwhile.
///
/// When a nested task ends, the task around it takes over its list. When the outermost task ends,
/// the lists are dropped.
pub(crate) fn with_submitted<T>(access: impl FnOnce(&mut Vec<Submitted>, usize) -> T) -> T {
    with(|context| {
        access(&mut context.frames.submitted.borrow_mut(), context.frames.all.borrow().len())
    })
}

impl Context {
    #[inline(always)]
    fn leave_task(&self) {
        self.frames.all.borrow_mut().pop();
        if !self.workers.is_worker() || !self.frames.submitted.borrow().is_empty() {
            self.pass_submitted_on();
            self.free_unused_frames();
        }
    }

    #[inline(never)]
    fn pass_submitted_on(&self) {
        let (mut lists, depth) =
            (self.frames.submitted.borrow_mut(), self.frames.all.borrow().len());
        let Some(Submitted { tasks, .. }) = lists.pop_if(|list| list.depth > depth) else { return };
        match lists.last_mut().filter(|outer| outer.depth == depth) {
            Some(outer) => {
                // Remove the claimed tasks before the list has to grow. A submission does that too,
                // but the outer task may never submit: a host's task can run any number of a
                // guest's tasks, and take over all their lists.
                if outer.tasks.len() + tasks.len() > outer.tasks.capacity() {
                    outer.tasks.retain(|job| !job.is_claimed());
                    outer.tasks.reserve(outer.tasks.len());
                }
                outer.tasks.extend(tasks.into_iter().filter(|job| !job.is_claimed()));
            }
            None => lists.push(Submitted { depth, tasks }),
        }
    }

    /// If no task is running, drops the `Submitted` lists and frees the stack of frames. A worker
    /// keeps the stack's memory for its next task.
    #[inline(never)]
    pub(super) fn free_unused_frames(&self) {
        if self.frames.all.borrow().is_empty() {
            dispose(self.frames.submitted.take());
            if !self.workers.is_worker() {
                self.frames.all.take();
            }
        }
    }
}
