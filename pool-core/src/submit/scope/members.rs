//! The tasks of a scope, its *members*, and the wait for them when the scope ends.

use std::collections::VecDeque;
use std::process;
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};

use crate::task::{JoinError, Panic, SharedJob, can_help};
use crate::util::stack;
use crate::util::sync::Mutex;
use crate::util::sync::atomic::AtomicBool;
use crate::util::sync::atomic::Ordering::Relaxed;
use crate::util::unwind::{Finally, catch, dispose};

#[derive(Default)]
pub(super) struct Members {
    lists: Mutex<Lists>,
    /// Whether `cancel_all` has been called. It is written only under the lock of `lists`. So
    /// either `cancel_all` finds a new member in a list, or `add` sees this flag and cancels the
    /// member.
    is_cancelled: AtomicBool,
    /// A pointer to this struct in a `try_scope`, and `None` in a `scope`. A `try_scope` cancels
    /// its members as soon as one fails in a way that will make the scope panic.
    fails_fast: Option<Weak<Self>>,
}

#[derive(Default)]
struct Lists {
    /// Members that `settle_all` has not seen yet.
    new: Roster,
    /// Members that `settle_all` has begun to wait for. They stay listed, so that cancelling finds
    /// them.
    awaited: Roster,
    /// Refused tasks that are with the policy, and are not members yet.
    with_policy: Vec<SharedJob>,
    /// Wakes the worker that waits at the end of the scope, so that it can run a new member itself.
    helper: Option<Waker>,
}

/// A list of members, oldest first. A member is removed once it has settled and its cell is empty,
/// so the list stays about as long as the number of live tasks. Such a cell holds no user value, so
/// it may be dropped under a lock.
#[derive(Default)]
struct Roster {
    jobs: VecDeque<SharedJob>,
    added: usize,
    /// Above this length, `prune` checks every job.
    prune_at: usize,
}

const PRUNING_INTERVAL: usize = 16;

impl Roster {
    #[inline]
    fn push(&mut self, job: SharedJob) {
        self.jobs.push_back(job);
        self.added += 1;
        if self.added.is_multiple_of(PRUNING_INTERVAL) {
            self.prune();
        }
    }

    /// Removes finished members from the front, since most end in order. Checks the whole list only
    /// when it has about doubled.
    fn prune(&mut self) {
        // Count first, and drop afterwards. A worker wrote each of these cells last, and a short
        // loop lets the processor fetch many of them at once.
        let finished = self.jobs.iter().take_while(|job| job.is_over()).count();
        self.jobs.drain(..finished);
        if self.jobs.len() > self.prune_at {
            self.jobs.retain(|job| !job.is_over());
            self.prune_at = usize::MAX;
        }
        self.prune_at = self.prune_at.min(2 * self.jobs.len() + PRUNING_INTERVAL);
    }
}

impl Lists {
    /// Moves the oldest member of `new` to `awaited`, and returns it.
    fn next_to_help(&mut self) -> Option<SharedJob> {
        let job = self.new.jobs.pop_front()?;
        self.awaited.push(job.clone());
        Some(job)
    }

    /// Returns the oldest or the newest member that has not settled. The settled members that the
    /// search passes over move to `settled`.
    fn next_to_await(&mut self, oldest_first: bool, settled: &mut Roster) -> Option<SharedJob> {
        while self.next_to_help().is_some() {}
        let jobs = &mut self.awaited.jobs;
        loop {
            let job = if oldest_first { jobs.front() } else { jobs.back() }?;
            if !job.is_settled() {
                return Some(job.clone());
            }
            settled.push(if oldest_first { jobs.pop_front() } else { jobs.pop_back() }?);
        }
    }
}

/// Cancels a `try_scope` if this member has failed, and no handle is left to take the error. It is
/// run when the member settles, and when its handle is dropped.
pub(super) struct FailureCheck {
    members: Weak<Members>,
    job: SharedJob,
}

impl FailureCheck {
    pub(super) fn run(&self) {
        if self.job.is_settled()
            && self.job.is_detached()
            && self.job.has_failed()
            && let Some(members) = self.members.upgrade()
        {
            stack::flatten(move || members.cancel_all());
        }
    }
}

impl Wake for FailureCheck {
    fn wake(self: Arc<Self>) {
        self.run();
    }
}

impl Members {
    pub(super) fn failing_fast() -> Arc<Self> {
        Arc::new_cyclic(|me| Self { fails_fast: Some(me.clone()), ..Self::default() })
    }

    /// `None` unless this is a `try_scope`.
    #[inline]
    pub(super) fn failure_check(&self, job: &SharedJob) -> Option<FailureCheck> {
        Some(FailureCheck { members: self.fails_fast.clone()?, job: job.clone() })
    }

    #[inline]
    pub(super) fn add(&self, job: SharedJob) {
        if let Some(check) = self.failure_check(&job) {
            job.subscribe(Waker::from(Arc::new(check)));
        }
        let mut lists = self.lists.lock();
        let latecomer = self.is_cancelled().then(|| job.clone());
        lists.new.push(job);
        let helper = lists.helper.take();
        drop(lists);
        if let Some(helper) = helper {
            helper.wake();
        }
        if let Some(job) = latecomer {
            cancel(job);
        }
    }

    /// Calls `ask`, which gives a refused job to the policy, and lets `cancel_all` find the job
    /// meanwhile.
    ///
    /// `cancel_all` only sets the job's stop flag, and does not skip it. A refused job is bound to
    /// no pool, so no pool would count the skip.
    #[cold]
    pub(super) fn while_with_policy<T>(&self, job: &SharedJob, ask: impl FnOnce() -> T) -> T {
        self.lists.lock().with_policy.push(job.clone());
        let is_another = |other: &SharedJob| other.address() != job.address();
        let _leave = Finally(|| self.lists.lock().with_policy.retain(is_another));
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
        let lists = self.lists.lock();
        self.is_cancelled.store(true, Relaxed);
        let all = lists.awaited.jobs.iter().chain(&lists.new.jobs);
        let unsettled = all.filter(|job| !job.is_settled()).cloned();
        let (started, unstarted): (Vec<_>, Vec<_>) = unsettled.partition(|job| job.is_claimed());
        let with_policy = lists.with_policy.clone();
        drop(lists);
        // Cancel the running members last. Otherwise one of them could stop early, and its worker
        // could start a member that is not cancelled yet.
        for job in with_policy {
            job.ask_to_stop();
            dispose(job);
        }
        unstarted.into_iter().chain(started).for_each(cancel);
    }

    /// Returns when every member has settled and its cell is empty, with the first panic that
    /// nobody joined. A member without a handle that never ran counts as such a panic.
    ///
    /// This must not unwind, because that would free data that running members borrow. Panics in
    /// the user code that it calls are contained. If one escapes anyway, the process aborts, so the
    /// scope's soundness does not depend on that containment.
    pub(super) fn finish(&self) -> Option<Panic> {
        catch(|| self.empty_all()).unwrap_or_else(|_| process::abort())
    }

    fn empty_all(&self) -> Option<Panic> {
        let mut first_panic = None;
        loop {
            // Clear no result until all members have settled: a running member may still join
            // another, and take its result.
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

    /// Waits until every member has settled. Returns those whose results have not been taken,
    /// oldest first.
    ///
    /// A thread that can help tries to run the members in order. It then waits for the oldest,
    /// because the others may be queued behind that one. Any other thread waits for the newest,
    /// which is likely to end last, so that the thread is woken less often.
    fn settle_all(&self) -> Vec<SharedJob> {
        let (is_helper, mut settled) = (can_help(), Roster::default());
        loop {
            let mut lists = self.lists.lock();
            if is_helper && let Some(job) = lists.next_to_help() {
                drop(lists);
                job.help();
            } else if let Some(job) = lists.next_to_await(is_helper, &mut settled) {
                drop(lists);
                if job.join(&|waker| self.has_new_members(waker)).is_err() {
                    // The member can never run. An ordinary task would stay in the queue, but this
                    // closure borrows from the scope, so it must be dropped before the scope ends.
                    job.skip(JoinError::WouldDeadlock);
                }
            } else {
                // Only an unsettled member can add another, and none was left.
                break;
            }
        }
        let unread = settled.jobs.into_iter().filter(|job| !job.is_over());
        if is_helper { unread.collect() } else { unread.rev().collect() }
    }

    /// Returns whether there are members that `settle_all` has not seen. Also registers `helper`,
    /// to be woken when the next one is added.
    fn has_new_members(&self, helper: &Waker) -> bool {
        let mut lists = self.lists.lock();
        lists.helper = Some(helper.clone());
        !lists.new.jobs.is_empty()
    }
}

fn cancel(job: SharedJob) {
    // A member that was dropped unrun is left alone. Raising its stop flag would hide that loss
    // from the scope, which must report it.
    if !job.is_skipped() {
        job.cancel();
    }
    dispose(job);
}
