//! Waiting for tasks.
//!
//! A thread that is not a worker just sleeps. A worker may be the only thread that could run the
//! task. So it tells its pool what it waits for, as a [`Wait`]. In an untimed wait it also *helps*:
//! it runs the task itself if the pool allows that. The pool's side of this is in `pool/helping/`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Instant;

use super::cell::Watch;
use super::owner::{self, Owner};
use super::{Binding, Job, PoolId, SharedJob, block_on, context};
use crate::util::sync::Mutex;
use crate::util::time;

/// The result of a waiting thread's attempt to run the task itself.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Help {
    Ran,
    /// This thread need not run the task: it has started, is not in this thread's pool, or is left
    /// to other workers. If it is submitted to the pool later, its watchers are woken.
    NotNeeded,
    /// The task may not start yet. Ask again after a change in the pool, or at this time.
    NotYet(Option<Instant>),
    /// The task cannot end while this thread waits.
    Never,
}

/// The wait could never end.
pub(crate) struct WouldDeadlock;

/// The task or tasks that a helping worker waits for.
pub(crate) trait Wanted {
    /// Whether the wait is over. If not, registers `waker`, to be woken when the wait may be over
    /// or one of the tasks is submitted to a pool.
    fn is_over(&mut self, waker: &Waker) -> bool;

    /// Calls `help` on the tasks until one has run, and combines the answers. Tasks that got
    /// [`Help::NotYet`] before may be left out, unless `ask_again` is set.
    fn offer(&mut self, ask_again: bool, help: &dyn Fn(&(dyn Job + 'static)) -> Help) -> Help;

    fn awaited(&self) -> Awaited;

    /// Expires the task if its expiry has passed. Otherwise returns the expiry, if there is one.
    fn expire_if_late(&self) -> Option<Instant> {
        None
    }
}

/// The tasks of a wait, in a form that other threads can look at.
#[derive(Clone)]
pub(crate) enum Awaited {
    One(SharedJob),
    /// The members of a set, by their numbers.
    Any(Arc<Mutex<BTreeMap<usize, SharedJob>>>),
}

impl Awaited {
    pub(crate) fn jobs(&self) -> Vec<SharedJob> {
        match self {
            Self::One(job) => vec![job.clone()],
            Self::Any(members) => members.lock().values().cloned().collect(),
        }
    }
}

/// A thread that sleeps in an untimed wait.
#[derive(Clone)]
pub(crate) struct Asleep {
    pub(crate) awaited: Awaited,
    /// Set if the thread got [`Help::NotYet`]: the value of `Notices::count` just before it asked.
    /// A different count later means that the thread has been woken to ask again.
    pub(crate) asked_at: Option<u64>,
    /// When the thread will try to help again, even if nothing wakes it.
    pub(crate) due: Option<Instant>,
}

/// The state of the queue in a *stuck* pool: one whose threads are all idle or [`Asleep`].
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stuck {
    /// A task is ready, but no worker is free to poll it.
    WithReadyTask,
    /// No task is ready before this time.
    Until(Instant),
    /// No task is ready, and none will become ready just because time passes.
    WithNothing,
}

/// How a worker waits.
#[derive(Clone, Copy)]
pub(crate) enum WaitKind {
    /// Only the end of a task can end the wait.
    Untimed,
    Timed,
    /// The worker has polled a future, and may or may not poll it again.
    Future,
}

/// Keeps a worker's wait registered with its pool, until this is dropped.
pub(crate) struct Wait {
    pool: Arc<dyn Owner>,
    number: u64,
}

impl Wait {
    /// Registers a wait. Returns `None` on a thread that is not a worker.
    #[inline]
    pub(crate) fn begin(kind: WaitKind, awaited: impl FnOnce() -> Awaited) -> Option<Self> {
        context::with_pool(|pool| Self {
            number: pool.begin_wait(awaited(), kind),
            pool: pool.clone(),
        })
    }

    /// Wraps `waker` in a waker that owns this `Wait`. The wait then stays registered until the
    /// last clone of the new waker is consumed or dropped.
    pub(super) fn lasting_with(self, waker: Waker) -> Waker {
        struct Waiting {
            waker: Waker,
            _wait: Wait,
        }

        impl Wake for Waiting {
            fn wake(self: Arc<Self>) {
                self.waker.wake_by_ref();
            }
        }

        Waker::from(Arc::new(Waiting { waker, _wait: self }))
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        self.pool.end_wait(self.number);
    }
}

/// Whether this thread may be able to [`help`](Job::help) with any task.
#[inline]
pub(crate) fn can_help() -> bool {
    context::worker_index().is_some() || context::is_running(|_| true)
}

impl dyn Job {
    /// Runs the task on this thread, if its pool allows that now. Never waits.
    #[inline(always)]
    pub(crate) fn help(&self) -> Help {
        match self.pool() {
            Some(id) if context::pool_id() == Some(id) => {
                context::with_pool(|pool| pool.help(self)).unwrap_or(Help::NotNeeded)
            }
            Some(id) if can_help() => self.help_in_other_pool(id),
            _ => Help::NotNeeded,
        }
    }

    #[inline(never)]
    fn help_in_other_pool(&self, id: PoolId) -> Help {
        if let Some(help) = context::as_outer_worker(id, |pool| pool.help_from_guest(self)) {
            return help;
        }
        let is_waiting = || !self.is_claimed() && self.binding_in(id) != Some(Binding::HandedBack);
        let Some(pool) = owner::find(id) else { return Help::NotNeeded };
        let help = if context::is_running(|frame| frame.pool == id) {
            // A submitter that is running one of the pool's tasks can help too.
            pool.help_as_caller(self)
        } else {
            Help::NotNeeded
        };
        if help != Help::NotNeeded || !is_waiting() {
            return help;
        }
        // If the task's pool is a guest of this thread's pool, the task may need a guest worker
        // that is still queued on the host. Try to run that worker.
        let help = pool.help_as_host();
        if is_waiting() { help } else { Help::NotNeeded }
    }
}

/// Whether this thread may be able to help with the tasks of this pool.
pub(crate) fn can_help_in(pool: PoolId) -> bool {
    context::works_for(pool)
        || owner::find(pool).is_some_and(|pool| pool.family().borrows_this_thread())
}

impl SharedJob {
    /// Blocks until the task settles or the deadline passes, and returns whether it has settled.
    /// Never runs the task.
    pub(crate) fn wait(&self, deadline: Option<Instant>) -> bool {
        let _wait = Wait::begin(WaitKind::Timed, || Awaited::One(self.clone()));
        let mut one = One::new(self, &|_| false);
        let mut wait = |deadline| block_on(deadline, |waker| one.is_over(waker).then_some(()));
        // A waiter expires the task itself, since the pool's clock thread may be busy in user code.
        let expiry = self.expire_if_late();
        if expiry.is_none() || wait(time::earlier(deadline, expiry)).is_none() {
            self.expire_if_late();
            wait(deadline);
        }
        self.is_settled()
    }

    /// Blocks until the task settles. A worker helps with it, and with the tasks before it if it is
    /// a step. A worker also stops waiting once `is_interrupted` says so.
    pub(crate) fn join(
        &self,
        is_interrupted: &dyn Fn(&Waker) -> bool,
    ) -> Result<(), WouldDeadlock> {
        if !can_help() {
            self.wait(None);
            return Ok(());
        }
        let sources = self.sources_to_help();
        let mut chain = sources.iter().rev().chain([self]);
        chain.try_for_each(|job| help_until(&mut One::new(job, is_interrupted)))
    }
}

/// Blocks a thread that [can help](can_help) until the wait is over, and lets it help meanwhile.
pub(crate) fn help_until(wanted: &mut dyn Wanted) -> Result<(), WouldDeadlock> {
    context::with_pool(|pool| pool.help_until(wanted)).unwrap_or_else(|| {
        let pool = context::helped_pool().and_then(owner::find);
        pool.expect("the submitter of a running task holds its pool").help_until(wanted)
    })
}

/// A wait for one task.
struct One<'a> {
    job: &'a SharedJob,
    watch: Option<Watch<'a>>,
    is_interrupted: &'a dyn Fn(&Waker) -> bool,
}

impl<'a> One<'a> {
    fn new(job: &'a SharedJob, is_interrupted: &'a dyn Fn(&Waker) -> bool) -> Self {
        Self { job, watch: None, is_interrupted }
    }
}

impl Wanted for One<'_> {
    fn is_over(&mut self, waker: &Waker) -> bool {
        self.watch.get_or_insert_with(|| self.job.watch(waker));
        self.job.is_settled() || (self.is_interrupted)(waker)
    }

    fn offer(&mut self, _: bool, help: &dyn Fn(&(dyn Job + 'static)) -> Help) -> Help {
        help(&**self.job)
    }

    fn awaited(&self) -> Awaited {
        Awaited::One(self.job.clone())
    }

    fn expire_if_late(&self) -> Option<Instant> {
        self.job.expire_if_late()
    }
}
