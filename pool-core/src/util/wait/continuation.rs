//! A future that needs no executor: the thread that wakes it also polls it.

use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use crate::util::stack;
use crate::util::sync::Mutex;
use crate::util::unwind::contain;

type Code = Pin<Box<dyn Future<Output = ()> + Send>>;

/// The future and its state. Only its wakers own it, so it is dropped with the last of them.
struct Continuation(Mutex<State>);

enum State {
    Waiting(Code),
    /// A thread is polling the future or is about to, or the future has ended. `is_woken` tells
    /// that thread to poll it again.
    Taken {
        is_woken: bool,
    },
}

/// Returns a waker that polls `code` whenever it is woken. The caller must wake it once to start
/// it. A panic in `code` is contained, and ends the future.
pub(crate) fn continuation(code: impl Future<Output = ()> + Send + 'static) -> Waker {
    Waker::from(Arc::new(Continuation(Mutex::new(State::Waiting(Box::pin(code))))))
}

impl Wake for Continuation {
    fn wake(self: Arc<Self>) {
        let before = mem::replace(&mut *self.0.lock(), State::Taken { is_woken: true });
        if let State::Waiting(code) = before {
            // The future may wake another continuation, and so on. `relay` limits that recursion.
            stack::relay(move || contain(|| self.carry_on(code)));
        }
    }
}

impl Continuation {
    fn carry_on(self: Arc<Self>, mut code: Code) {
        let waker = Waker::from(self.clone());
        loop {
            let mut state = self.0.lock();
            if let State::Taken { is_woken: false } = *state {
                *state = State::Waiting(code);
                return;
            }
            *state = State::Taken { is_woken: false };
            drop(state);
            if code.as_mut().poll(&mut Context::from_waker(&waker)).is_ready() {
                return;
            }
        }
    }
}
