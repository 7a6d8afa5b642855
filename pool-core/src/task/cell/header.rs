//! The part of a result cell that is the same for every closure: its state, options and waiters.

use std::mem;
use std::panic::Location;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use super::state::{Binding, Claimed, Kind, OptionFlags, Snapshot, State};
use super::waiters::Waiters;
use crate::task::TaskInfo;
use crate::task::options::{Options, Time};
use crate::task::owner::PoolId;
use crate::util::sync::{Mutex, fence_after_update};
use crate::util::unwind::dispose;

pub(in crate::task) struct Header {
    pub(super) state: State,
    /// The source line that submitted the task. Hooks need it when the task is reached through its
    /// handle, without the `Task`.
    location: &'static Location<'static>,
    /// The task's position in the queue, plus one. Zero means that no queue has recorded one.
    place: AtomicU32,
    pub(super) waiters: Mutex<Waiters>,
}

/// Aborts the process if the task is still running. The running thread keeps a pointer to this
/// header (`context/stop_flag.rs`), which would dangle. This can happen only if a run that borrows
/// the cell is suspended in a stackful coroutine, and the coroutine has been leaked.
#[cfg(not(pool_loom))]
impl Drop for Header {
    #[inline]
    fn drop(&mut self) {
        if self.state().is_running() {
            std::process::abort();
        }
    }
}

impl Header {
    #[inline]
    pub(super) fn new(kind: Kind, location: &'static Location<'static>) -> Self {
        let (place, waiters) = (AtomicU32::new(0), Mutex::new(Waiters::default()));
        Self { state: State::new(kind), location, place, waiters }
    }

    #[inline]
    pub(in crate::task) fn state(&self) -> Snapshot {
        self.state.load()
    }

    /// Records which pool has the task. Also copies the options into the cell, because a joiner or
    /// `cancel` has only the cell and not the `Task`. Returns false if the task is claimed already.
    /// Takes no lock for a task without options (promise 10).
    #[inline(always)]
    pub(in crate::task) fn bind(
        &self,
        pool: Option<PoolId>,
        binding: Binding,
        info: &TaskInfo,
    ) -> bool {
        self.share_options(info);
        let is_bound = self.state.bind(pool, binding, OptionFlags::of(info));
        // Drop the copy again if the task has settled. If it is only claimed, the thread that
        // claimed it may still need the copy.
        if !is_bound && self.state().is_settled() {
            dispose(self.take_info());
        }
        is_bound
    }

    #[inline]
    pub(in crate::task) fn share_options(&self, info: &TaskInfo) {
        if info.has_options() {
            self.set_options(info.options.clone());
        }
    }

    #[inline(never)]
    fn set_options(&self, options: Options) {
        let earlier = mem::replace(&mut self.waiters.lock().options, options);
        dispose(earlier);
    }

    /// Clears the pool and drops the copy of the options. Returns false, and does neither, if the
    /// task is claimed.
    pub(in crate::task) fn unbind(&self) -> bool {
        self.state.unbind().then(|| dispose(self.take_info())).is_some()
    }

    /// A copy of the options.
    #[inline(always)]
    pub(super) fn info(&self) -> TaskInfo {
        self.info_from(|options| options.clone())
    }

    #[inline(always)]
    pub(super) fn plain_info(&self) -> TaskInfo {
        TaskInfo::at(self.location)
    }

    /// Takes the options out of the cell. Leaves a copy of those that a later step inherits.
    #[inline(always)]
    pub(super) fn take_info(&self) -> TaskInfo {
        self.info_from(|options| mem::replace(options, options.inherited()))
    }

    #[inline(always)]
    fn info_from(&self, read: fn(&mut Options) -> Options) -> TaskInfo {
        let has_options = self.state().has_options();
        let options = if has_options { self.read_options(read) } else { Options::default() };
        TaskInfo { location: self.location, options }
    }

    #[inline(never)]
    fn read_options(&self, read: fn(&mut Options) -> Options) -> Options {
        read(&mut self.waiters.lock().options)
    }

    #[inline]
    pub(in crate::task) fn set_place(&self, place: u32) {
        self.place.store(place.wrapping_add(1), Relaxed);
    }

    #[inline]
    pub(super) fn place(&self) -> Option<u32> {
        self.place.load(Relaxed).checked_sub(1)
    }

    /// [`take_info`](Self::take_info), plus the task's position in the queue. Call it right after a
    /// claim, whose read-modify-write `fence_after_update` relies on.
    #[inline(always)]
    pub(super) fn take_info_of_entry(&self) -> TaskInfo {
        // A queue records the position and then checks for a claim. This thread has claimed the
        // task and reads the position next. With the fence, at least one of the two sees the
        // other's write.
        fence_after_update();
        let mut info = self.take_info();
        info.set_entry(self.place(), false);
        info
    }

    /// Records that a thread is spinning for the result. That tells the worker that the thread may
    /// soon submit another task.
    #[inline]
    pub(in crate::task) fn set_joined(&self) {
        self.state.set_joined();
    }

    pub(super) fn expiry(&self) -> Option<Instant> {
        self.state().can_expire().then(|| self.waiters.lock().options.time(Time::Expiry)).flatten()
    }

    /// Claims the task in order to expire it, if its expiry is still `expiry`. The check is needed
    /// for a series, which loses its expiry with its first run and can then be claimed again.
    pub(super) fn claim_to_expire(&self, expiry: Instant) -> Option<(Claimed, Snapshot)> {
        let waiters = self.waiters.lock();
        if waiters.options.time(Time::Expiry) == Some(expiry) {
            self.state.claim_to_skip()
        } else {
            None
        }
    }
}
