//! Code that waits without a thread: whoever wakes it carries it on.

use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use crate::util::stack;
use crate::util::sync::Mutex;
use crate::util::unwind::contain;

type Code = Pin<Box<dyn Future<Output = ()> + Send>>;

/// Lives for as long as what it waits for keeps its waker.
struct Continuation(Mutex<State>);

enum State {
    Waiting(Code),
    /// Some thread is carrying it on, or it has ended.
    Taken {
        is_woken: bool,
    },
}

/// Gives the waker that begins `code`. Its panic is contained, and ends it.
pub(crate) fn continuation(code: impl Future<Output = ()> + Send + 'static) -> Waker {
    Waker::from(Arc::new(Continuation(Mutex::new(State::Waiting(Box::pin(code))))))
}

impl Wake for Continuation {
    fn wake(self: Arc<Self>) {
        let before = mem::replace(&mut *self.0.lock(), State::Taken { is_woken: true });
        if let State::Waiting(code) = before {
            // It may wake another, which wakes another.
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
