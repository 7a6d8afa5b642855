//! One worker's deque. Its owner can purge it while other workers go on stealing from it.
//!
//! To purge, the owner pops every task and pushes the live ones back. Meanwhile the deque must not
//! look empty, or another worker could go to sleep although there is a task. So the owner first
//! publishes the deque's length in a [`Notice`], and [`StealEnd::len`] reports at least that
//! length.

use std::iter;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;
use pool_core::Task;

use crate::lock_free::steal_with_retry;
use crate::sync::{AtomicUsize, Stealer, Worker, fence};

/// A [`Notice`] holds two counts. `notice % ONE_PURGE` is the most tasks that the owner may have
/// taken out, and `notice / ONE_PURGE` is the number of purges so far.
const ONE_PURGE: usize = 1 << 12;

type Notice = Arc<CachePadded<AtomicUsize>>;

/// The end that the owner uses. It has the newest task.
#[derive(Debug)]
pub(crate) struct OwnerEnd {
    tasks: Worker<Task>,
    notice: Notice,
}

/// The end that other threads steal from. It has the oldest task.
#[derive(Debug)]
pub(crate) struct StealEnd {
    tasks: Stealer<Task>,
    notice: Notice,
}

impl OwnerEnd {
    pub(crate) fn new() -> Self {
        Self { tasks: Worker::new_lifo(), notice: Notice::default() }
    }

    pub(crate) fn steal_end(&self) -> StealEnd {
        StealEnd { tasks: self.tasks.stealer(), notice: self.notice.clone() }
    }

    pub(crate) fn is_of(&self, steal_end: &StealEnd) -> bool {
        Arc::ptr_eq(&self.notice, &steal_end.notice)
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.tasks.len()
    }

    #[inline(always)]
    pub(crate) fn push(&self, task: Task) {
        self.tasks.push(task);
    }

    #[inline(always)]
    pub(crate) fn pop(&self) -> Option<Task> {
        self.tasks.pop()
    }

    /// Removes the newest task if it is spent. That is the usual case after a task has joined the
    /// child that it submitted last.
    #[inline]
    pub(crate) fn pop_spent(&self) -> Option<Task> {
        self.with_tasks_out(|| {
            let mut newest = self.pop();
            if let Some(live) = newest.take_if(|task| !task.is_spent()) {
                self.push(live);
            }
            newest
        })
    }

    pub(crate) fn purge(&self) -> Vec<Task> {
        let mut tasks = Vec::with_capacity(self.len());
        self.with_tasks_out(|| {
            tasks.extend(iter::from_fn(|| self.pop()));
            tasks.reverse();
            tasks.extract_if(.., |task| !task.is_spent()).for_each(|live| self.push(live));
        });
        tasks
    }

    #[inline(always)]
    fn with_tasks_out<T>(&self, work: impl FnOnce() -> T) -> T {
        let (purges, len) = (self.notice.load(Relaxed), self.len());
        debug_assert!(len < ONE_PURGE, "the queue limits its deques");
        self.notice.store(purges + len, Relaxed);
        fence(Release);
        let result = work();
        self.notice.store(purges.wrapping_add(ONE_PURGE), Release);
        result
    }
}

impl StealEnd {
    #[inline]
    pub(crate) fn steal(&self) -> Option<Task> {
        steal_with_retry(|| self.tasks.steal())
    }

    pub(crate) fn len(&self) -> usize {
        loop {
            let (before, len) = (self.notice.load(Acquire), self.tasks.len());
            fence(Acquire);
            let after = self.notice.load(Relaxed);
            // Return any length above zero at once: only "empty" has to be exact, and a busy owner
            // could make this loop retry for ever. Zero is certain only if the notice is unchanged.
            let len = len.max(before % ONE_PURGE).max(after % ONE_PURGE);
            if len > 0 || before == after {
                return len;
            }
        }
    }
}
