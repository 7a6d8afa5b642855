//! Joining threads as they end, so that their handles and stacks never pile up (promise 8).

use std::mem;

use super::Shared;
use crate::sync::thread::{self, JoinHandle};
use crate::unwind::dispose;
use crate::{BlockingQueue, Hooks, Reject, current};

/// A thread that the pool is done with.
pub(super) struct Departed {
    pub(super) thread: JoinHandle<()>,
    /// If so, its tasks may have left thread-locals whose destructors block.
    pub(super) worked: bool,
}

impl Departed {
    /// Whether a submitter can join it without waiting. Loom cannot tell.
    fn is_quick_to_join(&self) -> bool {
        #[cfg(not(pool_loom))]
        let has_ended = self.thread.is_finished();
        #[cfg(pool_loom)]
        let has_ended = false;
        has_ended && !self.worked
    }
}

impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    /// Ends a launch and its hold on termination. A thread that leaves joins those before it.
    pub(super) fn see_off(&self, departed: Option<Departed>) {
        let is_this_thread = |it: &Departed| it.thread.thread().id() == thread::current().id();
        let leaving = departed.as_ref().is_some_and(is_this_thread);
        if leaving {
            current::belong_to(self.id);
        } else if !current::is_inside(self.id) {
            self.join_failed_threads();
        }
        let mut roster = self.crew.lock();
        let progress = roster.progress();
        let earlier = if leaving { mem::take(&mut progress.unjoined) } else { Vec::new() };
        progress.unjoined.extend(departed);
        progress.holds -= 1;
        drop(roster);
        self.try_terminate();
        join_all(earlier);
    }

    /// While launches keep failing, no thread gets as far as leaving.
    fn join_failed_threads(&self) {
        let mut roster = self.crew.lock();
        let ended = roster.progress().unjoined.extract_if(.., |it| it.is_quick_to_join()).collect();
        drop(roster);
        join_all(ended);
    }
}

pub(super) fn join_all(threads: Vec<Departed>) {
    for departed in threads {
        dispose(departed.thread.join());
    }
}
