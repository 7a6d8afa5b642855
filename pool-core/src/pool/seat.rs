//! A worker's place in the pool, through which the others call on it.

use crate::Task;
use crate::sync::Mutex;
use crate::wait::Parker;

/// What a worker is to do next.
pub(super) enum Call {
    Run(Task),
    /// Poll the queue. When this comes through a seat, the worker has been made a searcher.
    Search,
    /// Its place has been given up already.
    Leave,
}

/// A seat exists before its thread does, so a first task survives a failed spawn here (promise 3).
pub(super) struct Seat {
    pub(super) index: usize,
    /// The pool's size when this seat was added.
    pub(super) pool_size: usize,
    pub(super) parker: Parker,
    /// Written only by whoever takes the seat off the roster's lists, so never twice.
    call: Mutex<Option<Call>>,
}

impl Seat {
    pub(super) fn new(index: usize, pool_size: usize) -> Self {
        let (parker, call) = Default::default();
        Self { index, pool_size, parker, call }
    }

    pub(super) fn put_call(&self, call: Call) {
        *self.call.lock() = Some(call);
    }

    pub(super) fn take_call(&self) -> Option<Call> {
        self.call.lock().take()
    }

    pub(super) fn has_call(&self) -> bool {
        self.call.lock().is_some()
    }

    /// The task of a seat whose thread never came.
    pub(super) fn take_task(&self) -> Option<Task> {
        match self.take_call() {
            Some(Call::Run(task)) => Some(task),
            _ => None,
        }
    }
}
