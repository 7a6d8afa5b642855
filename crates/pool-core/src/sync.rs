//! The primitives of the protocols: std's, or loom's under `--cfg pool_loom`.

use std::sync::PoisonError;
use std::time::Instant;

#[cfg(pool_loom)]
use loom as base;
#[cfg(not(pool_loom))]
use std as base;

pub(crate) use base::sync::{MutexGuard, atomic};
pub(crate) use base::{hint, thread};

/// Declares a thread-local with a constant initial value.
macro_rules! local {
    ($($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr;)+) => {$(
        #[cfg(not(pool_loom))]
        std::thread_local!($(#[$doc])* static $name: $type = const { $value });
        #[cfg(pool_loom)]
        loom::thread_local!($(#[$doc])* static $name: $type = $value);
    )+};
}
pub(crate) use local;

/// Orders "write mine" before "read theirs". When both sides of a race do this, at least one sees
/// the other.
#[inline]
pub(crate) fn fence() {
    atomic::fence(atomic::Ordering::SeqCst);
}

/// A mutex without poisoning: no user code runs under the pool's locks (promise 6).
#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(base::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(base::sync::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Condvar(base::sync::Condvar);

impl Condvar {
    /// Waits for a notification or the deadline. May return early.
    pub(crate) fn wait<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        deadline: Option<Instant>,
    ) -> MutexGuard<'a, T> {
        let Some(deadline) = deadline else {
            return self.0.wait(guard).unwrap_or_else(PoisonError::into_inner);
        };
        let left = deadline.saturating_duration_since(crate::time::now());
        let woken = self.0.wait_timeout(guard, left);
        woken.unwrap_or_else(PoisonError::into_inner).0
    }

    pub(crate) fn notify_all(&self) {
        self.0.notify_all();
    }
}
