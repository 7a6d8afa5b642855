//! Threads and futures that wait for the same event, such as the end of a pool.
//!
//! A waiter registers and then checks its condition. Whoever makes the condition true calls
//! [`WaitList::wake_all`] afterwards. Both take the list's lock, so no wake-up is lost.

use std::collections::BTreeMap;
use std::task::{Poll, Waker};
use std::{future, mem};

use crate::util::sync::Mutex;
use crate::util::unwind::{contain, dispose};

#[derive(Debug, Default)]
pub(crate) struct WaitList(Mutex<Waiters>);

#[derive(Debug, Default)]
struct Waiters {
    arrivals: u64,
    wakers: BTreeMap<u64, Waker>,
}

/// One waiter of a [`WaitList`]. Dropping it takes its waker off the list.
pub(crate) struct Listener<'a> {
    list: &'a WaitList,
    number: Option<u64>,
}

impl WaitList {
    /// Adds a waker. Returns the number to pass to [`remove`](Self::remove).
    pub(crate) fn add(&self, waker: Waker) -> u64 {
        let mut waiters = self.0.lock();
        waiters.arrivals += 1;
        let number = waiters.arrivals;
        waiters.wakers.insert(number, waker);
        number
    }

    /// Does nothing if the waker has been woken since it was added.
    pub(crate) fn remove(&self, number: u64) {
        let unused = self.0.lock().wakers.remove(&number);
        dispose(unused);
    }

    /// Wakes every waiter once, and empties the list.
    pub(crate) fn wake_all(&self) {
        let wakers = mem::take(&mut self.0.lock().wakers);
        for waker in wakers.into_values() {
            contain(|| waker.wake());
        }
    }

    /// A waiter that has not registered yet.
    pub(crate) fn listener(&self) -> Listener<'_> {
        Listener { list: self, number: None }
    }

    /// Resolves once `condition` is true.
    pub(crate) async fn until(&self, mut condition: impl FnMut() -> bool) {
        let mut listener = self.listener();
        let held = future::poll_fn(|context| {
            let holds = listener.check(context.waker(), &mut condition);
            if holds { Poll::Ready(()) } else { Poll::Pending }
        });
        held.await;
    }
}

impl Listener<'_> {
    /// Registers `waker` for the next [`wake_all`](WaitList::wake_all). It replaces this listener's
    /// earlier waker.
    pub(crate) fn listen(&mut self, waker: &Waker) {
        self.stop();
        self.number = Some(self.list.add(waker.clone()));
    }

    /// Returns whether `condition` is true. If it is not, `waker` is registered for the next
    /// `wake_all`.
    pub(crate) fn check(&mut self, waker: &Waker, mut condition: impl FnMut() -> bool) -> bool {
        condition() || {
            self.listen(waker);
            condition()
        }
    }

    fn stop(&mut self) {
        if let Some(number) = self.number.take() {
            self.list.remove(number);
        }
    }
}

impl Drop for Listener<'_> {
    fn drop(&mut self) {
        self.stop();
    }
}
