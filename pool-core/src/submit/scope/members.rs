//! The tasks of a scope, and the wait for their end.

use std::collections::VecDeque;
use std::sync::Arc;
use std::{mem, process};

use crate::context;
use crate::task::{Job, Panic};
use crate::util::memory::Counted;
use crate::util::sync::Mutex;
use crate::util::unwind::{catch, dispose};
use crate::util::wait::Parker;

#[derive(Default)]
pub(super) struct Members(Mutex<List>);

#[derive(Default)]
struct List {
    jobs: VecDeque<Counted<dyn Job>>,
    added: usize,
    /// The length at which all the jobs are next looked at.
    weed_at: usize,
    /// A worker that is ending the scope, and would run a new member itself.
    helper: Option<Arc<Parker>>,
}

const WEEDING_INTERVAL: usize = 16;

impl List {
    /// Lets go of members that are over, so that a long-lived scope stays small. Their cells hold
    /// nothing of the user's. Most end in order, so it seldom looks beyond the first that has not.
    fn weed(&mut self) {
        while self.jobs.front().is_some_and(is_over) {
            self.jobs.pop_front();
        }
        self.weed_at = self.weed_at.min(2 * self.jobs.len() + WEEDING_INTERVAL);
        if self.jobs.len() > self.weed_at {
            self.jobs.retain(|job| !is_over(job));
            self.weed_at = usize::MAX;
            self.weed();
        }
    }
}

impl Members {
    #[inline]
    pub(super) fn add(&self, job: Counted<dyn Job>) {
        let mut list = self.0.lock();
        list.jobs.push_back(job);
        list.added += 1;
        if list.added.is_multiple_of(WEEDING_INTERVAL) {
            list.weed();
        }
        if let Some(helper) = list.helper.take() {
            helper.unpark();
        }
    }

    /// Returns when every member has settled and its cell is empty, with the first panic that
    /// nobody joined.
    ///
    /// Never unwinds, which would free what running members borrow. All the user code that it
    /// reaches is contained, and the abort keeps the scope's soundness from resting on that.
    pub(super) fn finish(&self) -> Option<Panic> {
        catch(|| self.empty_all()).unwrap_or_else(|_| process::abort())
    }

    fn empty_all(&self) -> Option<Panic> {
        let mut first_panic = None;
        loop {
            // Until all have settled, one member may yet join another.
            let unread = self.settle_all();
            if unread.is_empty() {
                return first_panic;
            }
            // The destructor of a result can add members, hence the loop.
            for job in unread.into_iter().rev() {
                if let Some(panic) = job.clear() {
                    dispose(first_panic.replace(panic));
                }
                dispose(job);
            }
        }
    }

    /// Gives the members whose results have not been taken, oldest first.
    fn settle_all(&self) -> Vec<Counted<dyn Job>> {
        let is_worker = context::worker_index().is_some();
        let (mut unsettled, mut unread) = (Vec::new(), Vec::new());
        loop {
            let added = mem::take(&mut self.0.lock().jobs);
            added.iter().for_each(|job| job.run_if_ours());
            unsettled.extend(added);
            // The newest is likely to end last, so waiting for it saves wake-ups.
            let Some(job) = unsettled.pop() else {
                // Only an unsettled member can add another, and none was left.
                unread.reverse();
                return unread;
            };
            let has_news = |parker: &Arc<Parker>| is_worker && self.has_news_or_wakes(parker);
            if !job.header().state().is_settled() && !job.wait(None, has_news) {
                unsettled.push(job);
            } else if is_over(&job) {
                dispose(job);
            } else {
                unread.push(job);
            }
        }
    }

    fn has_news_or_wakes(&self, helper: &Arc<Parker>) -> bool {
        let mut list = self.0.lock();
        list.helper = Some(helper.clone());
        !list.jobs.is_empty()
    }
}

fn is_over(job: &Counted<dyn Job>) -> bool {
    let state = job.header().state();
    state.is_settled_empty() || state.is_settled() && job.is_empty()
}
