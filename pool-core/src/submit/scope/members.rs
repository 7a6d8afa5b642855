//! The tasks of a scope, and the wait for their end.

use std::collections::VecDeque;
use std::sync::Arc;
use std::{process, ptr};

use crate::context;
use crate::task::{Job, Panic};
use crate::util::memory::Counted;
use crate::util::sync::Mutex;
use crate::util::sync::atomic::AtomicBool;
use crate::util::sync::atomic::Ordering::Relaxed;
use crate::util::unwind::{Finally, catch, dispose};
use crate::util::wait::Parker;

#[derive(Default)]
pub(super) struct Members {
    list: Mutex<List>,
    /// Set under the lock, so each member is either in the list by then or sees this as it is added.
    is_cancelled: AtomicBool,
}

#[derive(Default)]
struct List {
    jobs: VecDeque<Counted<dyn Job>>,
    /// Those that the end of the scope has come to. They stay here, where cancelling finds them.
    awaited: Vec<Counted<dyn Job>>,
    /// Members to be, which a policy may be running or waiting with.
    with_policy: Vec<Counted<dyn Job>>,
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

    /// The oldest member that the end of the scope has not come to.
    fn next_to_run(&mut self) -> Option<Counted<dyn Job>> {
        dispose(self.awaited.pop_if(|job| is_over(job)));
        self.jobs.pop_front().inspect(|job| self.awaited.push(job.clone()))
    }

    /// The newest member that has not settled, which is likely to end last: waiting for it saves
    /// wake-ups. Those after it leave the list, for `unread` if they have a result.
    fn next_to_await(&mut self, unread: &mut Vec<Counted<dyn Job>>) -> Option<Counted<dyn Job>> {
        self.awaited.extend(self.jobs.drain(..));
        while let Some(job) = self.awaited.pop_if(|job| job.header().state().is_settled()) {
            if is_over(&job) { dispose(job) } else { unread.push(job) }
        }
        self.awaited.last().cloned()
    }
}

impl Members {
    #[inline]
    pub(super) fn add(&self, job: Counted<dyn Job>) {
        let mut list = self.list.lock();
        let latecomer = self.is_cancelled().then(|| job.clone());
        list.jobs.push_back(job);
        list.added += 1;
        if list.added.is_multiple_of(WEEDING_INTERVAL) {
            list.weed();
        }
        if let Some(helper) = list.helper.take() {
            helper.unpark();
        }
        drop(list);
        latecomer.into_iter().for_each(cancel);
    }

    /// Lets cancelling reach a job that is yet to be added. It is only asked to stop, since the pool
    /// could not account for a task that was taken from under its policy.
    #[cold]
    pub(super) fn while_with_policy<T>(
        &self,
        job: &Counted<dyn Job>,
        ask: impl FnOnce() -> T,
    ) -> T {
        self.list.lock().with_policy.push(job.clone());
        let is_another = |other: &Counted<dyn Job>| !ptr::eq(other.header(), job.header());
        let _leave = Finally(|| self.list.lock().with_policy.retain(is_another));
        if self.is_cancelled() {
            job.ask_to_stop();
        }
        ask()
    }

    #[inline]
    pub(super) fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }

    pub(super) fn cancel_all(&self) {
        let list = self.list.lock();
        self.is_cancelled.store(true, Relaxed);
        let all = list.awaited.iter().chain(&list.jobs);
        let unsettled = all.filter(|job| !job.header().state().is_settled()).cloned();
        let (started, unstarted): (Vec<_>, Vec<_>) =
            unsettled.partition(|job| job.header().state().is_claimed());
        let with_policy = list.with_policy.clone();
        drop(list);
        // In this order, so that a worker that stops early finds no other member to start.
        for job in with_policy {
            job.ask_to_stop();
            dispose(job);
        }
        unstarted.into_iter().chain(started).for_each(cancel);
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
        let has_news = |parker: &Arc<Parker>| is_worker && self.has_news_or_wakes(parker);
        let mut unread = Vec::new();
        loop {
            let mut list = self.list.lock();
            if is_worker && let Some(job) = list.next_to_run() {
                drop(list);
                job.run_if_ours();
            } else if let Some(job) = list.next_to_await(&mut unread) {
                drop(list);
                job.wait(None, has_news);
            } else {
                // Only an unsettled member can add another, and none was left.
                unread.reverse();
                return unread;
            }
        }
    }

    fn has_news_or_wakes(&self, helper: &Arc<Parker>) -> bool {
        let mut list = self.list.lock();
        list.helper = Some(helper.clone());
        !list.jobs.is_empty()
    }
}

fn cancel(job: Counted<dyn Job>) {
    <dyn Job>::cancel(&job);
    dispose(job);
}

fn is_over(job: &Counted<dyn Job>) -> bool {
    let state = job.header().state();
    state.is_settled_empty() || state.is_settled() && job.is_empty()
}
