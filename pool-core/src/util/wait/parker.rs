//! Sleeping on a private token, since tasks are free to use `thread::park` themselves.

use std::cell::Cell;
use std::mem;
use std::sync::Arc;
use std::task::Wake;
use std::time::{Duration, Instant};

use super::blocking;
use crate::util::sync::atomic::AtomicBool;
use crate::util::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::util::sync::{Condvar, Mutex, local};
use crate::util::{stack, time};

/// A wake-up that is remembered until its one owner parks.
#[derive(Debug, Default)]
pub(crate) struct Parker {
    token: AtomicBool,
    owner: Mutex<Owner>,
    unparked: Condvar,
}

#[derive(Debug, Default)]
enum Owner {
    #[default]
    Awake,
    Parked,
    WakingSince(Instant),
}

impl Parker {
    /// Sleeps until there is a token, and takes it, or until the deadline. If the thread had to be
    /// woken, says how long that took.
    pub(crate) fn park(&self, deadline: Option<Instant>) -> Option<Duration> {
        let mut owner = self.owner.lock();
        while !self.token.swap(false, Acquire) && !time::has_passed(deadline) {
            *owner = Owner::Parked;
            owner = self.unparked.wait(owner, deadline);
        }
        match mem::take(&mut *owner) {
            Owner::WakingSince(unparked) => Some(time::now() - unparked),
            Owner::Awake | Owner::Parked => None,
        }
    }

    pub(crate) fn unpark(&self) {
        self.token.swap(true, Release);
        let mut owner = self.owner.lock();
        if matches!(*owner, Owner::Parked) {
            *owner = Owner::WakingSince(time::now());
            drop(owner);
            self.unparked.notify_all();
        }
    }

    pub(crate) fn has_token(&self) -> bool {
        self.token.load(Relaxed)
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        self.unpark();
    }
}

local! {
    /// Taken out while in use, so that a nested wait cannot swallow the outer one's token.
    static SPARE: Cell<Option<Arc<Parker>>> = Cell::new(None);
}

/// Calls `poll`, which registers the parker where it needs to, until it gives a value. `None` means
/// that a last call after the deadline gave none. A worker that sleeps here counts as blocked.
pub(crate) fn block_on<T>(
    deadline: Option<Instant>,
    mut poll: impl FnMut(&Arc<Parker>) -> Option<T>,
) -> Option<T> {
    stack::catch_up();
    let spare = SPARE.try_with(Cell::take).ok().flatten();
    let parker = spare.unwrap_or_default();
    let value = loop {
        let timed_out = time::has_passed(deadline);
        let value = poll(&parker);
        if value.is_some() || timed_out {
            break value;
        }
        let _blocked = blocking::declare();
        parker.park(deadline);
    };
    let _ = SPARE.try_with(|spare| spare.set(Some(parker)));
    value
}
