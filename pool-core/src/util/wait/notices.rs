//! A [`WaitList`] for events that are frequent, and seldom waited for. A *notice* is one call to
//! `notify`, which costs only a load while nobody listens.

use std::task::Waker;

use super::{Listener, WaitList};
use crate::util::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use crate::util::sync::atomic::{AtomicBool, AtomicU64};
use crate::util::sync::fence;

#[derive(Default)]
pub(crate) struct Notices {
    listeners: WaitList,
    /// Lets [`notify`](Self::notify) skip the list's lock.
    has_listeners: AtomicBool,
    count: AtomicU64,
}

impl Notices {
    pub(crate) fn listener(&self) -> Listener<'_> {
        self.listeners.listener()
    }

    /// Registers `waker` for the next notice, and returns the [`count`](Self::count) so far. The
    /// caller must check its condition again afterwards.
    pub(crate) fn listen(&self, listener: &mut Listener<'_>, waker: &Waker) -> u64 {
        listener.listen(waker);
        let count = self.count();
        self.has_listeners.store(true, Relaxed);
        fence();
        count
    }

    /// How often the listeners have been woken.
    pub(crate) fn count(&self) -> u64 {
        self.count.load(Acquire)
    }

    #[inline(always)]
    pub(crate) fn notify(&self) {
        if self.has_listeners.load(Relaxed) {
            self.wake_listeners();
        }
    }

    #[cold]
    fn wake_listeners(&self) {
        self.count.fetch_add(1, AcqRel);
        self.has_listeners.store(false, Relaxed);
        self.listeners.wake_all();
    }
}
