//! Tracks which task's stop flag `current::is_cancelled` reads on this thread. The flag is in the
//! task's [`Header`], and each call to [`run_as`] adds an entry that points to one.
//!
//! Those calls normally return in the reverse order of their starts. A task can break that order by
//! suspending a stackful coroutine inside another task. So a call that returns does not restore a
//! saved pointer, which may dangle by then. It searches for its own entry, and removes that.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::ptr;

use super::with;
use crate::task::Header;
use crate::util::unwind::Finally;

/// Invariant: each entry belongs to a call to [`run_as`] that has not returned.
pub(super) struct StopFlags {
    innermost: Cell<Entry>,
    /// The entries other than `innermost`, outermost first. So a task that is not nested allocates
    /// nothing.
    outer: RefCell<Vec<Entry>>,
}

#[derive(Clone, Copy)]
struct Entry {
    /// Null for code without a stop flag.
    header: *const Header,
    /// Identifies the call to [`run_as`]: the address of one of its local variables. No two calls
    /// that are under way have the same.
    call: usize,
}

const NONE: Entry = Entry { header: ptr::null(), call: 0 };

impl StopFlags {
    pub(super) const fn new() -> Self {
        Self { innermost: Cell::new(NONE), outer: RefCell::new(Vec::new()) }
    }

    #[inline(always)]
    fn push(&self, entry: Entry) {
        let before = self.innermost.replace(entry);
        if before.call != NONE.call {
            self.outer.borrow_mut().push(before);
        }
    }

    /// Removes the call's entry, and those of the suspended calls inside it.
    #[inline(always)]
    fn remove(&self, call: usize) {
        let mut outer = self.outer.borrow_mut();
        if self.innermost.get().call != call {
            let Some(position) = outer.iter().position(|entry| entry.call == call) else { return };
            outer.truncate(position);
        }
        self.innermost.set(outer.pop().unwrap_or(NONE));
    }

    #[inline(never)]
    pub(super) fn free_unused(&self) {
        if self.innermost.get().call == NONE.call {
            self.outer.take();
        }
    }
}

/// Runs `code` so that it sees the stop flag of `task`, or no flag, instead of the outer task's.
/// The caller must have claimed `task` in order to run it.
#[inline(always)]
pub(in crate::task) fn run_as<T>(task: Option<&Header>, code: impl FnOnce() -> T) -> T {
    debug_assert!(task.is_none_or(|task| task.state().is_running()));
    let marker = 0_u8;
    let (header, call) = (task.map_or(ptr::null(), ptr::from_ref), ptr::from_ref(&marker).addr());
    with(|context| context.stop_flags.push(Entry { header, call }));
    let _remove = Finally(|| {
        with(|context| {
            context.stop_flags.remove(call);
            if !context.workers.is_worker() {
                context.stop_flags.free_unused();
            }
        });
    });
    code()
}

/// Runs code that must not see the stop flag of the task around it.
#[inline]
pub(crate) fn without_stop_flag<T>(code: impl FnOnce() -> T) -> T {
    run_as(None, code)
}

/// Calls `look` with the header of the innermost running task, if that task has one. `look` must
/// not run user code, which could resume a coroutine and so end that task.
pub(in crate::task) fn with_running<T>(look: impl FnOnce(Option<&Header>) -> T) -> T {
    // SAFETY: by the invariant of `StopFlags`, the entry's call to `run_as` has not returned. That
    // call borrows the header, so the cell has not been freed. The borrow can end early only if the
    // call is suspended in a coroutine that is leaked. The task then still counts as running, so
    // `Header`'s destructor aborts the process before the cell is freed.
    look(unsafe { with(|context| context.stop_flags.innermost.get().header).as_ref() })
}
