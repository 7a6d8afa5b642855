//! Threads and futures that wait for the same thing, such as room in the queue.

use std::collections::BTreeMap;
use std::task::{Poll, Waker};
use std::time::Instant;
use std::{future, mem};

use super::block_on;
use crate::util::sync::atomic::AtomicBool;
use crate::util::sync::atomic::Ordering::Relaxed;
use crate::util::sync::{Mutex, fence};
use crate::util::unwind::{Finally, contain, dispose};

/// Waiters in order of arrival. Waking an empty list takes no lock.
#[derive(Debug, Default)]
pub(crate) struct WaitList {
    occupied: AtomicBool,
    waiters: Mutex<Waiters>,
}

#[derive(Debug, Default)]
struct Waiters {
    arrivals: u64,
    wakers: BTreeMap<u64, Waker>,
}

/// A waiter's registration, if it has one. It must end in [`WaitList::leave`].
#[derive(Debug, Default)]
pub(crate) struct Place(Option<u64>);

impl WaitList {
    /// Makes an attempt and, if that fails, arranges for `waker` to be woken for the next.
    pub(crate) fn poll<T>(
        &self,
        place: &mut Place,
        waker: &Waker,
        mut attempt: impl FnMut() -> Option<T>,
    ) -> Option<T> {
        // A wake-up that has come by now is put to use by the attempt.
        self.withdraw(place);
        attempt().or_else(|| {
            self.register(place, waker.clone());
            attempt().inspect(|_| self.leave(place))
        })
    }

    /// Blocks until an attempt succeeds or the deadline passes.
    pub(crate) fn wait<T>(
        &self,
        deadline: Option<Instant>,
        mut attempt: impl FnMut() -> Option<T>,
    ) -> Option<T> {
        let place = std::cell::RefCell::new(Place::default());
        let _leave = Finally(|| self.leave(&mut place.borrow_mut()));
        block_on(deadline, |parker| {
            let waker = Waker::from(parker.clone());
            self.poll(&mut place.borrow_mut(), &waker, &mut attempt)
        })
    }

    /// [`wait`](Self::wait) as a future.
    pub(crate) async fn until(&self, mut holds: impl FnMut() -> bool) {
        struct Waiter<'a>(&'a WaitList, Place);

        impl Drop for Waiter<'_> {
            fn drop(&mut self) {
                self.0.leave(&mut self.1);
            }
        }

        let mut waiter = Waiter(self, Place::default());
        let held = future::poll_fn(|context| {
            let held = self.poll(&mut waiter.1, context.waker(), || holds().then_some(()));
            held.map_or(Poll::Pending, Poll::Ready)
        });
        held.await;
    }

    /// Stops waiting. A wake-up that came and was not used goes to the next waiter.
    pub(crate) fn leave(&self, place: &mut Place) {
        if self.withdraw(place) {
            self.wake_one();
        }
    }

    /// Call after making the change that one waiter can use.
    #[inline]
    pub(crate) fn wake_one(&self) {
        fence();
        if self.occupied.load(Relaxed)
            && let Some((_, waker)) = self.update(|waiters| waiters.wakers.pop_first())
        {
            contain(|| waker.wake());
        }
    }

    pub(crate) fn wake_all(&self) {
        let wakers = self.update(|waiters| mem::take(&mut waiters.wakers));
        for waker in wakers.into_values() {
            contain(|| waker.wake());
        }
    }

    fn register(&self, place: &mut Place, waker: Waker) {
        place.0 = self.update(|waiters| {
            waiters.arrivals += 1;
            waiters.wakers.insert(waiters.arrivals, waker);
            Some(waiters.arrivals)
        });
        fence();
    }

    /// Ends a registration, and says whether it had been woken.
    fn withdraw(&self, place: &mut Place) -> bool {
        place.0.take().is_some_and(|arrival| {
            let unused = self.update(|waiters| waiters.wakers.remove(&arrival));
            unused.map(dispose).is_none()
        })
    }

    fn update<T>(&self, change: impl FnOnce(&mut Waiters) -> T) -> T {
        let mut waiters = self.waiters.lock();
        let value = change(&mut waiters);
        self.occupied.store(!waiters.wakers.is_empty(), Relaxed);
        value
    }
}
