//! An allocator that counts.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Meter;

#[global_allocator]
static METER: Meter = Meter;

// SAFETY: every request goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for Meter {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        LIVE_BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// How often this thread has allocated.
pub(crate) fn allocations() -> usize {
    ALLOCATIONS.get()
}

pub(crate) fn allocations_in(code: impl FnOnce()) -> usize {
    let before = allocations();
    code();
    allocations() - before
}

/// The heap of the whole process at some moment.
pub(crate) struct Heap(usize);

impl Heap {
    pub(crate) fn now() -> Self {
        Self(LIVE_BYTES.load(Relaxed))
    }

    /// By how many bytes it has grown since.
    pub(crate) fn growth(&self) -> usize {
        Self::now().0.saturating_sub(self.0)
    }
}

/// Runs a test that looks at the whole process, where no other test can disturb it.
pub(crate) fn alone(test: impl FnOnce() + Send + 'static) {
    crate::isolation::alone_in(Command::new, test);
}
