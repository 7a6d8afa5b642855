//! The tasks of a scope, and the wait for their end.

use std::sync::Arc;
use std::{mem, process};

use crate::context;
use crate::task::{Job, Panic};
use crate::util::sync::Mutex;
use crate::util::unwind::{catch, dispose};
use crate::util::wait::Parker;

#[derive(Default)]
pub(super) struct Members(Mutex<List>);

#[derive(Default)]
struct List {
    jobs: Vec<Arc<dyn Job>>,
    /// The length at which ended jobs are next weeded out, so a long-lived scope stays small.
    weed_at: usize,
    /// A worker that is ending the scope, and would run a new member itself.
    helper: Option<Arc<Parker>>,
}

impl Members {
    pub(super) fn add(&self, job: Arc<dyn Job>) {
        let mut list = self.0.lock();
        list.jobs.push(job);
        let mut weeds = Vec::new();
        if list.jobs.len() > list.weed_at {
            weeds.extend(list.jobs.extract_if(.., |job| is_over(job)));
            list.weed_at = 2 * list.jobs.len() + 32;
        }
        if let Some(helper) = list.helper.take() {
            helper.unpark();
        }
        drop(list);
        weeds.into_iter().for_each(dispose);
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
    fn settle_all(&self) -> Vec<Arc<dyn Job>> {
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
            } else if job.is_empty() {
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

fn is_over(job: &Arc<dyn Job>) -> bool {
    job.header().state().is_settled() && job.is_empty()
}
