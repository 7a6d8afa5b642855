//! The part of a result cell that is the same for every closure: its state, options and waiters.

use std::mem;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::task::Waker;
use std::time::Instant;

use super::state::{Binding, Claimed, Kind, Snapshot, State, Traits};
use super::waiters::Waiters;
use crate::context::PoolId;
use crate::task::TaskInfo;
use crate::task::options::{Number, Options, Time};
use crate::util::sync::{SpinLock, fence_after_update};
use crate::util::unwind::{contain, dispose};
use crate::util::wait::Parker;

pub(crate) struct Header {
    pub(super) state: State,
    /// The line that submitted the task, kept for hooks that hear of it through its handle.
    location: &'static Location<'static>,
    /// Where its queue has the task, plus one; or zero.
    place: AtomicU32,
    pub(super) waiters: SpinLock<Waiters>,
}

impl Header {
    #[inline]
    pub(super) fn new(kind: Kind, location: &'static Location<'static>) -> Self {
        let (place, waiters) = (AtomicU32::new(0), SpinLock::new(Waiters::default()));
        Self { state: State::new(kind), location, place, waiters }
    }

    #[inline]
    pub(crate) fn state(&self) -> Snapshot {
        self.state.load()
    }

    /// Notes which pool has the task, and shares its options with whoever may claim it through its
    /// handle. Takes no lock for a task without options (promise 10).
    #[inline]
    pub(crate) fn bind(&self, pool: PoolId, binding: Binding, info: &TaskInfo) -> bool {
        self.share_options(info);
        let is_bound = self.state.bind(pool, binding, Traits::of(info));
        // Whoever has claimed it may have yet to take them.
        if !is_bound && self.state().is_settled() {
            dispose(self.take_info());
        }
        is_bound
    }

    /// See [`State::leave_queue`].
    pub(crate) fn leave_queue(&self) -> bool {
        self.state.leave_queue()
    }

    #[inline]
    pub(crate) fn share_options(&self, info: &TaskInfo) {
        if info.has_options() {
            self.set_options(info.options.clone());
        }
    }

    fn set_options(&self, options: Options) {
        let earlier = mem::replace(&mut self.waiters.lock().options, options);
        dispose(earlier);
    }

    /// Forgets the pool, and says whether the task is still there to be run.
    pub(crate) fn unbind(&self) -> bool {
        self.state.unbind().then(|| dispose(self.take_info())).is_some()
    }

    #[inline]
    pub(crate) fn take_info(&self) -> TaskInfo {
        let options =
            self.state().has_options().then(|| mem::take(&mut self.waiters.lock().options));
        TaskInfo { location: self.location, options: options.unwrap_or_default() }
    }

    #[inline]
    pub(in crate::task) fn set_place(&self, place: u32) {
        self.place.store(place.wrapping_add(1), Relaxed);
    }

    /// With the task's place in its queue.
    #[inline]
    pub(crate) fn take_info_of_entry(&self) -> TaskInfo {
        // A queue that sets the place and then looks at the claim sees one or is seen.
        fence_after_update();
        let mut info = self.take_info();
        if let Some(place) = self.place.load(Relaxed).checked_sub(1) {
            info.options_mut().set_number(Number::Place, place.into());
        }
        info
    }

    pub(super) fn expiry(&self) -> Option<Instant> {
        self.waiters.lock().options.time(Time::Expiry)
    }

    /// Fails unless `expiry` still applies. A series sheds it with its first run, and is then open
    /// to claims again.
    pub(super) fn claim_to_expire(&self, expiry: Instant) -> Option<(Claimed, Snapshot)> {
        let waiters = self.waiters.lock();
        if waiters.options.time(Time::Expiry) == Some(expiry) {
            self.state.claim_to_skip()
        } else {
            None
        }
    }

    pub(crate) fn wake(&self) {
        let wakers = self.waiters.lock().take_wakers();
        contain(|| wakers.wake());
    }

    pub(crate) fn wake_watchers(&self) {
        // Outside the lock, which is the first thing that a woken watcher needs.
        let watchers = self.waiters.lock().threads();
        watchers.iter().for_each(|parker| parker.unpark());
    }

    /// Tells the worker that a thread spins for the result, and may have more for it soon.
    #[inline]
    pub(in crate::task) fn set_joined(&self) {
        self.state.set_joined();
    }

    /// Sets the waker, and says whether it is too late for it because the task has settled.
    #[must_use]
    pub(crate) fn set_waker(&self, waker: Waker) -> bool {
        let earlier = self.waiters.lock().replace_future(waker);
        drop(earlier);
        self.state.set_watched().is_settled()
    }

    /// Unparks `parker` on settling or a stop request, while the guard lives.
    pub(crate) fn watch(&self, parker: &Arc<Parker>) -> Watch<'_> {
        self.waiters.lock().add_thread(parker.clone());
        self.state.set_watched();
        Watch(self, parker.clone())
    }
}

pub(crate) struct Watch<'a>(&'a Header, Arc<Parker>);

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        self.0.waiters.lock().remove_thread(&self.1);
    }
}
