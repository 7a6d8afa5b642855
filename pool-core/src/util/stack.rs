//! Keeps the pool's own recursion off the end of the stack (promise 6).
//!
//! Running recurses when a task runs a task, by joining it or as its caller. That stops at a
//! [limit](LIMIT). Dropping recurses when a task owns the next one's handle, and becomes a loop.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ptr;

use super::os;
use super::sync::local;
use super::unwind::{Finally, contain};

/// The panic message of a task that [`nest`] refuses.
pub(crate) const LIMIT: &str = "the task was not started: the tasks that it is nested in have \
    reached the stack limit, three quarters of the thread's stack; nest less, or raise `stack_size`";

type Work = Box<dyn FnOnce()>;

local! {
    /// Where the last quarter of this thread's stack begins, and its length.
    static RESERVE: Cell<Option<(usize, usize)>> = Cell::new(None);
    static IS_NESTED: Cell<bool> = Cell::new(false);
    /// How many calls to [`relay`] are under way.
    static RELAYS: Cell<u32> = Cell::new(0);
    /// What each loop that is under way has yet to do, from the outermost in.
    static DEFERRED: RefCell<Vec<VecDeque<Work>>> = RefCell::new(Vec::new());
}

/// False on a stack that the system does not know, such as a coroutine's.
#[inline]
pub(crate) fn is_low() -> bool {
    let (start, length) = RESERVE.with(Cell::get).unwrap_or_else(find_reserve);
    let marker = 0_u8;
    ptr::from_ref(&marker).addr().wrapping_sub(start) < length
}

#[cold]
fn find_reserve() -> (usize, usize) {
    let stack = if cfg!(pool_loom) { None } else { os::stack() };
    let reserve = stack.map_or((0, 0), |stack| (stack.start, stack.len() / 4));
    RESERVE.with(|known| known.set(Some(reserve)));
    reserve
}

/// Permits a task to run inside the calling code, until the result is dropped. The outermost is
/// always permitted: whatever has filled the stack by then is not the pool.
#[inline]
pub(crate) fn nest() -> Option<impl Sized> {
    let was_nested = IS_NESTED.with(|nested| nested.replace(true));
    let leave = Finally(move || IS_NESTED.with(|nested| nested.set(was_nested)));
    (!was_nested || !is_low()).then_some(leave)
}

/// Does `work` now, unless the stack is low and this is inside another call. That one then does it.
pub(crate) fn flatten(work: impl FnOnce() + 'static) {
    if is_low() { defer_or_loop(work) } else { work() }
}

/// [`flatten`] for work that comes in long chains, which begins to loop after a few links.
pub(crate) fn relay(work: impl FnOnce() + 'static) {
    const NESTED_LINKS: u32 = 8;
    let outer = RELAYS.with(|relays| relays.replace(relays.get() + 1));
    let _leave = Finally(|| RELAYS.with(|relays| relays.set(outer)));
    if outer > NESTED_LINKS || is_low() {
        defer_or_loop(work);
    } else if outer == NESTED_LINKS {
        begin_loop(work);
    } else {
        work();
    }
}

/// Runs a task's own code outside the [`relay`] that has led to it. It may wait, by means that the
/// pool cannot see, for the chains that it starts, so those must not be put off until it returns.
pub(crate) fn apart<T>(code: impl FnOnce() -> T) -> T {
    let outer = RELAYS.with(|relays| relays.replace(0));
    let _leave = Finally(|| RELAYS.with(|relays| relays.set(outer)));
    code()
}

fn defer_or_loop(work: impl FnOnce() + 'static) {
    if DEFERRED.try_with(|loops| loops.borrow().is_empty()).unwrap_or(true) {
        return begin_loop(work);
    }
    DEFERRED.with(|loops| {
        loops.borrow_mut().last_mut().expect("one is under way").push_back(Box::new(work));
    });
}

fn begin_loop(work: impl FnOnce()) {
    let has_begun = DEFERRED.try_with(|loops| loops.borrow_mut().push(VecDeque::new())).is_ok();
    let _finish = has_begun.then(|| {
        Finally(|| {
            do_deferred(|loops| loops.last_mut()?.pop_front());
            DEFERRED.with(|loops| loops.borrow_mut().pop());
        })
    });
    work();
}

/// Does all the work that has been put off, which this thread may be about to wait for.
pub(super) fn catch_up() {
    do_deferred(|loops| loops.iter_mut().find_map(VecDeque::pop_front));
}

fn do_deferred(next: impl Fn(&mut [VecDeque<Work>]) -> Option<Work>) {
    while let Ok(Some(work)) = DEFERRED.try_with(|loops| next(&mut loops.borrow_mut())) {
        contain(work);
    }
}
