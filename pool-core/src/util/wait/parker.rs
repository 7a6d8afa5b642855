//! Like `thread::park` and `unpark`, but with a token of its own. The pool cannot use the thread's
//! token, because tasks may call `thread::park` themselves.

use std::sync::Arc;
use std::task::Wake;
use std::time::Instant;

use crate::util::sync::atomic::AtomicU8;
use crate::util::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use crate::util::sync::{Condvar, Mutex};
use crate::util::time;

const EMPTY: u8 = 0;
const PARKED: u8 = 1;
const TOKEN: u8 = 2;

/// Lets one thread, its owner, sleep until another wakes it. `unpark` leaves a *token*, so a
/// wake-up that comes before `park` is not lost.
#[derive(Debug, Default)]
pub(crate) struct Parker {
    state: AtomicU8,
    /// Held from setting `PARKED` until the owner sleeps, so that `unpark` cannot notify the
    /// condition variable in between.
    lock: Mutex<()>,
    unparked: Condvar,
}

impl Parker {
    /// Sleeps until there is a token or the deadline passes. Consumes the token.
    pub(crate) fn park(&self, deadline: Option<Instant>) {
        let mut lock = self.lock.lock();
        while self.state.swap(PARKED, Acquire) != TOKEN && !time::has_passed(deadline) {
            lock = self.unparked.wait(lock, deadline);
        }
        // This may consume a second token that has just arrived. No wake-up is lost: with
        // `Acquire`, the caller sees what was written before both calls to `unpark`.
        self.state.swap(EMPTY, Acquire);
    }

    pub(crate) fn unpark(&self) {
        if self.state.swap(TOKEN, AcqRel) == PARKED {
            drop(self.lock.lock());
            self.unparked.notify_all();
        }
    }

    /// Whether another thread holds the lock, as it does for a moment in [`unpark`](Self::unpark).
    pub(crate) fn is_being_unparked(&self) -> bool {
        self.lock.is_locked()
    }

    pub(crate) fn has_token(&self) -> bool {
        self.state.load(Relaxed) == TOKEN
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        self.unpark();
    }
}
