//! Keeps the pool's own recursion from overflowing the stack (promise 6). There are two kinds:
//!
//! - A task runs another task, by joining it or under `CallerRuns`. [`nest`] refuses that once
//!   three quarters of the stack are used.
//! - Dropping or waking one task of a chain drops or wakes the next. [`flatten`] and [`relay`] turn
//!   that into a loop: the inner call defers its work, and an outer call does it.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::ptr;

use super::os;
use super::sync::{local, with_local};
use super::unwind::{Finally, contain};

/// The panic message of a task that [`nest`] refuses.
pub(crate) const LIMIT: &str = "the task was not started: the tasks that it is nested in have \
    reached the stack limit, three quarters of the thread's stack; nest less, or raise `stack_size`";

type Deferred = Box<dyn FnOnce()>;

struct Stack {
    /// The lowest address and the length of the last quarter of this thread's stack. `None` until
    /// `find_reserve` has run.
    reserve: Cell<Option<(usize, usize)>>,
    /// Whether a guard from [`nest`] is alive on this thread.
    is_nested: Cell<bool>,
    /// How many calls to [`relay`] are under way.
    relays: Cell<u32>,
    /// The deferred work of each *loop* that is under way, outermost first. A loop is a call to
    /// `begin_loop`, which does its own work and then all that was deferred meanwhile.
    loops: RefCell<Vec<VecDeque<Deferred>>>,
}

local! {
    /// Has no destructor, so that the destructors of other thread-locals can still use it. It holds
    /// no memory once the outermost loop has ended.
    static STACK: ManuallyDrop<Stack> = ManuallyDrop::new(Stack {
        reserve: Cell::new(None),
        is_nested: Cell::new(false),
        relays: Cell::new(0),
        loops: RefCell::new(Vec::new()),
    });
}

/// Whether the caller is in the last quarter of its thread's stack. False if the stack's bounds are
/// unknown, or if the caller runs on another stack, such as a coroutine's.
#[inline(always)]
pub(crate) fn is_low() -> bool {
    let (start, length) =
        with_local(&STACK, |stack| stack.reserve.get()).unwrap_or_else(find_reserve);
    let marker = 0_u8;
    ptr::from_ref(&marker).addr().wrapping_sub(start) < length
}

#[cold]
fn find_reserve() -> (usize, usize) {
    let bounds = if cfg!(pool_loom) { None } else { os::stack() };
    let reserve = bounds.map_or((0, 0), |bounds| (bounds.start, bounds.len() / 4));
    with_local(&STACK, |stack| stack.reserve.set(Some(reserve)));
    reserve
}

/// Checks that a task may run inside the calling code, and returns a guard to hold while it runs.
/// Returns `None` if the stack is low. The first level of nesting is always allowed: if the stack
/// is low by then, the user's own code has used it, not the pool's recursion.
#[inline(always)]
pub(crate) fn nest() -> Option<impl Sized> {
    let was_nested = with_local(&STACK, |stack| stack.is_nested.replace(true));
    let leave = Finally(move || with_local(&STACK, |stack| stack.is_nested.set(was_nested)));
    (!was_nested || !is_low()).then_some(leave)
}

/// Does `work` now, unless the stack is low and an outer call is running a loop. In that case
/// `work` is deferred to that loop.
pub(crate) fn flatten(work: impl FnOnce() + 'static) {
    if is_low() { defer_or_loop(work) } else { work() }
}

/// [`flatten`] for work that often comes in long chains. It starts deferring after a few nested
/// calls, even if the stack is not low.
pub(crate) fn relay(work: impl FnOnce() + 'static) {
    const NESTED_CALLS: u32 = 8;
    let outer = with_local(&STACK, |stack| stack.relays.get());
    let _restore = set_relays(outer + 1);
    if outer > NESTED_CALLS || is_low() {
        defer_or_loop(work);
    } else if outer == NESTED_CALLS {
        begin_loop(work);
    } else {
        work();
    }
}

/// Runs a task's own code with the [`relay`] depth reset to zero. The task may start a chain and
/// wait for it in a way that the pool cannot see. Deferring that chain until the task returns would
/// deadlock.
pub(crate) fn apart<T>(code: impl FnOnce() -> T) -> T {
    let _restore = set_relays(0);
    code()
}

fn set_relays(relays: u32) -> impl Sized {
    let outer = with_local(&STACK, |stack| stack.relays.replace(relays));
    Finally(move || with_local(&STACK, |stack| stack.relays.set(outer)))
}

fn defer_or_loop(work: impl FnOnce() + 'static) {
    if with_loops(|loops| loops.is_empty()) {
        return begin_loop(work);
    }
    let work = Box::new(work);
    with_loops(|loops| loops.last_mut().expect("a loop is under way").push_back(work));
}

fn begin_loop(work: impl FnOnce()) {
    with_loops(|loops| loops.push(VecDeque::new()));
    let _finish = Finally(|| {
        do_deferred(|loops| loops.last_mut()?.pop_front());
        with_loops(|loops| {
            loops.pop();
            loops.shrink_to_fit();
        });
    });
    work();
}

/// Does all the deferred work now, because this thread may be about to wait for it.
pub(crate) fn catch_up() {
    do_deferred(|loops| loops.iter_mut().find_map(VecDeque::pop_front));
}

fn do_deferred(next: impl Fn(&mut [VecDeque<Deferred>]) -> Option<Deferred>) {
    // Under loom, a thread-local is gone while its thread ends.
    while let Ok(Some(work)) = STACK.try_with(|stack| next(&mut stack.loops.borrow_mut())) {
        contain(work);
    }
}

fn with_loops<T>(access: impl FnOnce(&mut Vec<VecDeque<Deferred>>) -> T) -> T {
    with_local(&STACK, |stack| access(&mut stack.loops.borrow_mut()))
}
