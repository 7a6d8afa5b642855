//! Tasks behind a lock, with a summary that is read without it.
//!
//! The summary is written under the lock, so it is never older than an offer that has returned. The
//! pool's own fences order it against a worker that is going idle.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crossbeam_utils::CachePadded;
use pool_core::{Eviction, Readiness, Task};

use crate::lock::lock;

/// What a locked queue keeps its tasks in.
pub(crate) trait Store {
    fn len(&self) -> usize;

    /// Whether a poll would give a task.
    fn is_ready(&self) -> bool;

    /// Gives spare memory back. It is called after each change, when no place is held outside.
    fn tidy(&mut self);
}

#[derive(Debug, Default)]
pub(crate) struct Locked<S> {
    /// The length changes with each task, so it travels with the lock.
    store: CachePadded<(AtomicUsize, Mutex<S>)>,
    /// Searching workers watch this. Under a backlog it is not written.
    is_ready: CachePadded<AtomicBool>,
}

impl<S: Store> Locked<S> {
    #[inline]
    pub(crate) fn with<T>(&self, change: impl FnOnce(&mut S) -> T) -> T {
        let (len, store) = &*self.store;
        let mut store = lock(store);
        let result = change(&mut store);
        store.tidy();
        len.store(store.len(), Release);
        if self.is_ready.load(Relaxed) != store.is_ready() {
            self.is_ready.store(store.is_ready(), Release);
        }
        result
    }

    /// Takes no lock if nothing is ready.
    #[inline]
    pub(crate) fn poll(&self, take: impl FnOnce(&mut S) -> Option<Task>) -> Option<Task> {
        if self.is_ready() { self.with(take) } else { None }
    }

    /// If there are tasks and `choose` gives up none, the newcomer is the one to drop.
    pub(crate) fn evict(&self, choose: impl FnOnce(&mut S) -> Option<Task>) -> Eviction {
        self.with(|store| match choose(store) {
            None if store.len() > 0 => Eviction::Newcomer,
            victim => victim.into(),
        })
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.store.0.load(Acquire)
    }

    #[inline]
    pub(crate) fn is_ready(&self) -> bool {
        self.is_ready.load(Acquire)
    }

    #[inline]
    pub(crate) fn readiness(&self) -> Readiness {
        if self.is_ready() { Readiness::Ready } else { Readiness::Nothing }
    }
}
