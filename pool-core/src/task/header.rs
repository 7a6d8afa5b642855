//! The part of a result cell that is the same for every closure: its state, pool and waiters.
//!
//! A worker, a joiner, a canceller and a destructor may all reach for one closure. Whoever wins the
//! claim decides the task's one fate (promise 3), stores the result and then
//! [publishes](Header::publish) it.

use std::num::NonZeroU64;
use std::panic::Location;
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use super::TaskInfo;
use super::info::Options;
use super::links::Links;
use crate::pool::PoolId;
use crate::sync::Mutex;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use crate::sync::atomic::{AtomicU8, AtomicU64};
use crate::unwind::{contain, dispose};
use crate::wait::Parker;

const RUNNING: u8 = 1;
const PREVENTED: u8 = 1 << 1;
const CLAIMED: u8 = RUNNING | PREVENTED;
const SETTLED: u8 = 1 << 2;
/// Someone has registered to be woken.
const WATCHED: u8 = 1 << 3;
const STOP_REQUESTED: u8 = 1 << 4;
/// Nobody will read the result.
const DETACHED: u8 = 1 << 5;
const SCOPED: u8 = 1 << 6;

/// The pool that had accepted a task, if any, and the task's options there.
pub(crate) struct Home {
    pub(crate) pool: Option<PoolId>,
    pub(crate) info: TaskInfo,
}

pub(crate) struct Header {
    state: AtomicU8,
    /// The number of the pool that has the task, or 0.
    pool: AtomicU64,
    /// The line that submitted the task, kept for hooks that hear of it through its handle.
    pub(super) location: &'static Location<'static>,
    links: Mutex<Links>,
}

impl Header {
    #[inline]
    pub(crate) fn new(scoped: bool, location: &'static Location<'static>) -> Self {
        let state = AtomicU8::new(if scoped { SCOPED } else { 0 });
        let (pool, links) = Default::default();
        Self { state, pool, location, links }
    }

    /// For whoever holds the task itself.
    #[inline]
    #[must_use]
    pub(crate) fn claim_to_run(&self) -> bool {
        self.claim(RUNNING)
    }

    /// For a worker of `pool` that joins the task.
    pub(crate) fn claim_to_run_inline(&self, pool: PoolId) -> Option<TaskInfo> {
        let mut links = self.links.lock();
        let may_run =
            self.pool() == Some(pool) && !links.options().is_some_and(Options::is_ordered);
        (may_run && self.claim(RUNNING)).then(|| self.take_info(&mut links))
    }

    pub(crate) fn claim_to_prevent(&self) -> Option<Home> {
        self.claim_with_home(&mut self.links.lock())
    }

    /// Fails unless `expiry` still applies. A series sheds it with its first run, and is then open
    /// to claims again.
    pub(crate) fn claim_to_expire(&self, expiry: Instant) -> Option<Home> {
        let mut links = self.links.lock();
        if links.options()?.expiry == Some(expiry) {
            self.claim_with_home(&mut links)
        } else {
            None
        }
    }

    fn claim_with_home(&self, links: &mut Links) -> Option<Home> {
        self.claim(PREVENTED).then(|| Home { pool: self.pool(), info: self.take_info(links) })
    }

    #[inline]
    fn claim(&self, fate: u8) -> bool {
        let take = |state| (state & CLAIMED == 0).then_some(state | fate);
        self.state.fetch_update(AcqRel, Acquire, take).is_ok()
    }

    /// Opens a series to its next claim, and says whether it was cancelled during its run.
    #[must_use]
    pub(crate) fn release_claim(&self) -> bool {
        self.state.fetch_and(!RUNNING, AcqRel) & STOP_REQUESTED != 0
    }

    /// Notes which pool has the task. Takes no lock for a task without options (promise 10).
    #[inline]
    pub(crate) fn bind(&self, pool: PoolId, info: &TaskInfo) {
        match &info.options {
            None => self.pool.store(pool.0.get(), Release),
            Some(options) => self.bind_with(pool, options.clone()),
        }
    }

    fn bind_with(&self, pool: PoolId, options: Arc<Options>) {
        let mut links = self.links.lock();
        self.pool.store(pool.0.get(), Release);
        let earlier = links.replace_options(options);
        drop(links);
        dispose(earlier);
    }

    /// Forgets the pool, and says whether the task is still unclaimed. Claims in a pool's name take
    /// the same lock, so a task is never both counted by a pool and handed back by it.
    pub(crate) fn unbind(&self) -> bool {
        let mut links = self.links.lock();
        self.pool.store(0, Release);
        let (options, claimed) = (links.take_options(), self.is_claimed());
        drop(links);
        dispose(options);
        !claimed
    }

    fn pool(&self) -> Option<PoolId> {
        NonZeroU64::new(self.pool.load(Acquire)).map(PoolId)
    }

    fn take_info(&self, links: &mut Links) -> TaskInfo {
        TaskInfo { location: self.location, options: links.take_options() }
    }

    pub(crate) fn expiry(&self) -> Option<Instant> {
        self.links.lock().options()?.expiry
    }

    /// Makes the stored result visible. Runs no user code; if it returns true, the caller must
    /// [`wake`](Self::wake) the waiters.
    #[inline]
    #[must_use]
    pub(crate) fn publish(&self) -> bool {
        self.state.fetch_or(SETTLED, AcqRel) & WATCHED != 0
    }

    pub(crate) fn wake(&self) {
        self.wake_watchers();
        let waker = self.links.lock().take_waker();
        if let Some(waker) = waker {
            contain(|| waker.wake());
        }
    }

    #[inline]
    pub(crate) fn settle(&self) {
        if self.publish() {
            self.wake();
        }
    }

    pub(crate) fn wake_watchers(&self) {
        // Outside the lock, which is the first thing that a woken watcher needs.
        let watchers = self.links.lock().watchers();
        watchers.for_each(|parker| parker.unpark());
    }

    /// Sets the waker, and says whether it is too late for it because the task has settled.
    #[must_use]
    pub(crate) fn set_waker(&self, waker: Waker) -> bool {
        let earlier = self.links.lock().replace_waker(waker);
        drop(earlier);
        self.state.fetch_or(WATCHED, AcqRel) & SETTLED != 0
    }

    /// Unparks `parker` on settling or a stop request, while the guard lives. Look again after this.
    pub(crate) fn watch(&self, parker: &Arc<Parker>) -> Watch<'_> {
        self.links.lock().add_watcher(parker.clone());
        self.state.fetch_or(WATCHED, AcqRel);
        Watch(self, parker.clone())
    }

    pub(crate) fn request_stop(&self) {
        self.state.fetch_or(STOP_REQUESTED, AcqRel);
    }

    pub(crate) fn detach(&self) {
        self.state.fetch_or(DETACHED, AcqRel);
    }

    #[inline]
    pub(crate) fn is_settled(&self) -> bool {
        self.has(SETTLED)
    }

    #[inline]
    pub(crate) fn is_claimed(&self) -> bool {
        self.has(CLAIMED)
    }

    pub(crate) fn is_running(&self) -> bool {
        self.state.load(Acquire) & (RUNNING | SETTLED) == RUNNING
    }

    pub(crate) fn is_prevented(&self) -> bool {
        self.has(PREVENTED)
    }

    pub(crate) fn is_stop_requested(&self) -> bool {
        self.has(STOP_REQUESTED)
    }

    #[inline]
    pub(crate) fn is_detached(&self) -> bool {
        self.has(DETACHED)
    }

    pub(crate) fn is_scoped(&self) -> bool {
        self.has(SCOPED)
    }

    #[inline]
    fn has(&self, flags: u8) -> bool {
        self.state.load(Acquire) & flags != 0
    }
}

pub(crate) struct Watch<'a>(&'a Header, Arc<Parker>);

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        self.0.links.lock().remove_watcher(&self.1);
    }
}
