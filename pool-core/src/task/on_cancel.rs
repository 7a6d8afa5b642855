//! A callback for the moment at which the running task is asked to stop.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::{fmt, mem};

use super::{owner, with_running};
use crate::context::PoolId;
use crate::util::sync::{Condvar, Mutex, thread};
use crate::util::unwind::contain;
use crate::util::wait::Place;

/// Keeps the callback of [`on_cancel`](crate::current::on_cancel) armed.
///
/// Dropping it disarms the callback, and waits for it if another thread is in the middle of it.
#[must_use = "dropping the guard disarms the callback"]
pub struct CancelGuard {
    callback: Arc<Callback>,
    /// Rings the callback, and identifies it in the task's cell.
    waker: Waker,
    pool: Option<(PoolId, Place)>,
}

struct Callback {
    state: Mutex<State>,
    returned: Condvar,
}

enum State {
    Armed(Box<dyn FnOnce() + Send>),
    RunningOn(thread::ThreadId),
    Over,
}

impl CancelGuard {
    /// Listens to the running task and to its pool. Each is listened to first and asked second, so
    /// that no request to stop falls between the two.
    pub(crate) fn arm(f: Box<dyn FnOnce() + Send>) -> Self {
        let state = Mutex::new(State::Armed(f));
        let callback = Arc::new(Callback { state, returned: Condvar::default() });
        let waker = Waker::from(callback.clone());
        let mut is_cancelled =
            with_running(|task| task.is_some_and(|task| task.add_stop_waker(waker.clone())));
        let pool = owner::with_current(|pool| {
            let (mut place, stopped) = (Place::default(), || pool.is_stopped().then_some(()));
            is_cancelled |= pool.sleeping_tasks().poll(&mut place, &waker, stopped).is_some();
            (pool.id(), place)
        });
        if is_cancelled {
            waker.wake_by_ref();
        }
        Self { callback, waker, pool }
    }
}

impl Drop for CancelGuard {
    fn drop(&mut self) {
        let unused = self.callback.disarm();
        // A guard that has left its task leaves a harmless waker there, until the task ends.
        with_running(|task| task.map(|task| task.remove_stop_waker(&self.waker)));
        if let Some((pool, place)) = &mut self.pool {
            owner::find(*pool).inspect(|pool| pool.sleeping_tasks().leave(place));
        }
        drop(unused);
    }
}

impl Callback {
    fn disarm(&self) -> State {
        let mut state = self.state.lock();
        // The callback may drop its own guard, and must not wait for itself.
        while matches!(*state, State::RunningOn(caller) if caller != thread::current().id()) {
            state = self.returned.wait(state, None);
        }
        mem::replace(&mut state, State::Over)
    }
}

impl Wake for Callback {
    fn wake(self: Arc<Self>) {
        let mut state = self.state.lock();
        match mem::replace(&mut *state, State::RunningOn(thread::current().id())) {
            State::Armed(f) => {
                drop(state);
                contain(f);
                *self.state.lock() = State::Over;
                self.returned.notify_all();
            }
            spent => *state = spent,
        }
    }
}

// The callback is used once, so nobody can see what its panic left half done.
impl UnwindSafe for CancelGuard {}
impl RefUnwindSafe for CancelGuard {}

impl fmt::Debug for CancelGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancelGuard").finish_non_exhaustive()
    }
}
