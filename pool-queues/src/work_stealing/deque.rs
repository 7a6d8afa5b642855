//! One worker's deque, which it can purge without stopping the thieves.
//!
//! It pops every task and pushes the live ones back. Meanwhile the deque must not look empty, or a
//! worker could go to sleep beside a task. So the owner first says how many tasks it may have out.

use std::iter;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicUsize, fence};

use crossbeam_deque::{Stealer, Worker};
use crossbeam_utils::CachePadded;
use pool_core::Task;

use crate::lock_free::until_decided;

/// In a [`Notice`], the bits below this count the tasks that are out, and the rest count purges.
const ONE_PURGE: usize = 1 << 12;

type Notice = Arc<CachePadded<AtomicUsize>>;

/// The owner's end, with the newest task.
#[derive(Debug)]
pub(super) struct NearEnd {
    tasks: Worker<Task>,
    notice: Notice,
}

/// The thieves' end, with the oldest task.
#[derive(Debug)]
pub(super) struct FarEnd {
    tasks: Stealer<Task>,
    notice: Notice,
}

impl NearEnd {
    pub(super) fn new() -> Self {
        Self { tasks: Worker::new_lifo(), notice: Notice::default() }
    }

    pub(super) fn far_end(&self) -> FarEnd {
        FarEnd { tasks: self.tasks.stealer(), notice: self.notice.clone() }
    }

    pub(super) fn is_of(&self, far_end: &FarEnd) -> bool {
        Arc::ptr_eq(&self.notice, &far_end.notice)
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.tasks.len()
    }

    #[inline(always)]
    pub(super) fn push(&self, task: Task) {
        self.tasks.push(task);
    }

    #[inline(always)]
    pub(super) fn pop(&self) -> Option<Task> {
        self.tasks.pop()
    }

    pub(super) fn purge(&self) -> Vec<Task> {
        let (purges, len) = (self.notice.load(Relaxed), self.len());
        debug_assert!(len < ONE_PURGE, "the queue limits its deques");
        self.notice.store(purges + len, Relaxed);
        fence(SeqCst);
        let mut tasks = Vec::with_capacity(len);
        tasks.extend(iter::from_fn(|| self.pop()));
        tasks.reverse();
        tasks.extract_if(.., |task| !task.is_spent()).for_each(|live| self.push(live));
        self.notice.store(purges.wrapping_add(ONE_PURGE), SeqCst);
        tasks
    }
}

impl FarEnd {
    #[inline]
    pub(super) fn steal(&self) -> Option<Task> {
        until_decided(|| self.tasks.steal())
    }

    pub(super) fn len(&self) -> usize {
        loop {
            let (notice, len) = (self.notice.load(SeqCst), self.tasks.len());
            if self.notice.load(SeqCst) == notice {
                return len.max(notice % ONE_PURGE);
            }
        }
    }
}
