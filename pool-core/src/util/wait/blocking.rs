//! Tells a pool that its worker waits, so that another can run tasks meanwhile.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use crate::util::sync::local;
use crate::util::unwind::Finally;

/// A pool that makes up for its blocked workers.
pub(crate) trait Compensate {
    fn begin_blocking(&self);

    fn end_blocking(&self);
}

/// How such a pool counts the calling thread.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    /// It is not a worker of one, or it is listed as idle, though it may still call a hook or waker.
    Uncounted,
    Awake,
    Blocked,
}

local! {
    static POOL: RefCell<Option<Arc<dyn Compensate>>> = RefCell::new(None);
    static STANDING: Cell<Standing> = Cell::new(Standing::Uncounted);
}

/// Reports this thread's waits to `pool`, until the result is dropped.
pub(crate) fn report_to(pool: Arc<dyn Compensate>) -> impl Sized {
    POOL.with(|slot| slot.replace(Some(pool)));
    Finally(|| drop(POOL.with(RefCell::take)))
}

/// Notes whether this worker holds one of the places that a wait would free.
#[inline]
pub(crate) fn set_awake(is_awake: bool) {
    STANDING.with(|standing| {
        standing.set(if is_awake { Standing::Awake } else { Standing::Uncounted });
    });
}

/// Counts this worker as blocked until the result is dropped. Call it with no pool lock held.
#[inline]
#[must_use]
pub(crate) fn declare() -> Option<impl Sized> {
    change(Standing::Awake, Standing::Blocked)
}

/// Undoes a [`declare`] until the result is dropped, for a task that runs inside a declared wait.
#[inline]
#[must_use]
pub(crate) fn suspend() -> Option<impl Sized> {
    change(Standing::Blocked, Standing::Awake)
}

#[inline]
fn change(from: Standing, to: Standing) -> Option<impl Sized> {
    // Loom's thread-locals, unlike these, are gone while a thread ends.
    (STANDING.try_with(Cell::get).ok() == Some(from)).then(|| {
        let undo = Finally(move || report(from));
        report(to);
        undo
    })
}

#[cold]
fn report(standing: Standing) {
    // First, since the pool calls a thread factory and wakers, which may wait too.
    STANDING.with(|slot| slot.set(standing));
    POOL.with(|pool| match (pool.borrow().as_deref(), standing) {
        (Some(pool), Standing::Blocked) => pool.begin_blocking(),
        (Some(pool), _) => pool.end_blocking(),
        (None, _) => {}
    });
}
