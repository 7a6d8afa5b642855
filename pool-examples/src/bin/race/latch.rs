//! What an empty task does: count down.

use std::sync::atomic::{AtomicUsize, Ordering::AcqRel};
use std::sync::{Condvar, Mutex};

/// On a cache line of its own, so that no contestant is unlucky in its neighbours.
#[repr(align(128))]
pub(crate) struct Latch {
    left: AtomicUsize,
    open: Mutex<bool>,
    opened: Condvar,
}

impl Latch {
    /// Leaked, so that tasks share it without a reference count for the race to measure.
    pub(crate) fn new(count: usize) -> &'static Self {
        let (open, opened) = Default::default();
        Box::leak(Box::new(Self { left: AtomicUsize::new(count), open, opened }))
    }

    #[inline]
    pub(crate) fn count_down(&self) {
        if self.left.fetch_sub(1, AcqRel) == 1 {
            *self.open.lock().unwrap() = true;
            self.opened.notify_all();
        }
    }

    pub(crate) fn wait(&self) {
        drop(self.opened.wait_while(self.open.lock().unwrap(), |open| !*open));
    }
}
