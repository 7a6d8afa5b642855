//! Keeps the panics of user code away from the pool (promise 6).

use std::any::Any;
use std::mem;
use std::panic::{self, AssertUnwindSafe};

pub(crate) type Payload = Box<dyn Any + Send>;

/// Runs `code`, and returns its panic as an error.
#[inline]
pub(crate) fn catch<T>(code: impl FnOnce() -> T) -> Result<T, Payload> {
    panic::catch_unwind(AssertUnwindSafe(code))
}

/// Runs `code` and swallows its panic, which the process's panic hook has already reported.
#[inline(always)]
pub(crate) fn contain(code: impl FnOnce()) {
    if let Err(payload) = catch(code) {
        drop_payload(payload);
    }
}

/// Drops a value whose destructor is user code, and swallows its panic.
#[inline]
pub(crate) fn dispose<T>(value: T) {
    contain(|| drop(value));
}

/// Drops a panic payload. Its destructor can panic with a new payload, and so on without end, so
/// the third payload is leaked.
#[cold]
fn drop_payload(payload: Payload) {
    if let Err(second) = catch(|| drop(payload))
        && let Err(third) = catch(|| drop(second))
    {
        mem::forget(third);
    }
}

/// Runs its closure when dropped, on return and on unwinding alike.
pub(crate) struct Finally<F: FnMut()>(pub(crate) F);

impl<F: FnMut()> Drop for Finally<F> {
    #[inline(always)]
    fn drop(&mut self) {
        (self.0)();
    }
}
