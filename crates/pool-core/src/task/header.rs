//! The part of a result cell that is the same for every closure: its state, pool and waiters.
//!
//! A worker, a joiner, a canceller and a destructor may all reach for one closure. Whoever wins the
//! [claim](Header::claim) decides the task's one fate (promise 3), stores the result and then
//! [publishes](Header::publish) it.

use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use super::links::{Home, Links};
use crate::sync::Mutex;
use crate::sync::atomic::AtomicU8;
use crate::sync::atomic::Ordering::{AcqRel, Acquire};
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

/// What the winner of a claim will do with the closure.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(crate) enum Claim {
    Run = RUNNING,
    Prevent = PREVENTED,
}

pub(crate) struct Header {
    state: AtomicU8,
    links: Mutex<Links>,
}

impl Header {
    #[inline]
    pub(crate) fn new(scoped: bool) -> Self {
        let state = AtomicU8::new(if scoped { SCOPED } else { 0 });
        let links = Mutex::default();
        Self { state, links }
    }

    #[inline]
    #[must_use]
    pub(crate) fn claim(&self, claim: Claim) -> bool {
        let take = |state| (state & CLAIMED == 0).then_some(state | claim as u8);
        self.state.fetch_update(AcqRel, Acquire, take).is_ok()
    }

    /// Claims the task if `agree` does, given its home. This and [`unbind`](Self::unbind) exclude
    /// each other, so a task is never both claimed in a pool's name and handed back by that pool.
    pub(crate) fn claim_at_home(
        &self,
        claim: Claim,
        agree: impl FnOnce(Option<&Home>) -> bool,
    ) -> Option<Option<Home>> {
        let mut links = self.links.lock();
        let home = links.take_home();
        if agree(home.as_ref()) && self.claim(claim) {
            return Some(home);
        }
        home.into_iter().for_each(|home| links.put_home(home));
        None
    }

    /// Opens a series to its next claim, and says whether it was cancelled during its run.
    #[must_use]
    pub(crate) fn release_claim(&self) -> bool {
        self.state.fetch_and(!RUNNING, AcqRel) & STOP_REQUESTED != 0
    }

    #[inline]
    pub(crate) fn bind(&self, home: Home) {
        let mut links = self.links.lock();
        let earlier = links.take_home();
        links.put_home(home);
        drop(links);
        dispose(earlier);
    }

    /// Forgets the home, and says whether the task is still unclaimed.
    pub(crate) fn unbind(&self) -> bool {
        let mut links = self.links.lock();
        let (home, claimed) = (links.take_home(), self.is_claimed());
        drop(links);
        dispose(home);
        !claimed
    }

    pub(crate) fn expiry(&self) -> Option<Instant> {
        self.links.lock().expiry()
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
        self.links.lock().watchers().for_each(|parker| parker.unpark());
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
