//! Settles the race between an offer and shutdown (promise 3).
//!
//! Java offers, looks at the state again and takes the task back. A lock-free queue cannot give a
//! particular task back, so here submitters count themselves in for the length of an offer, and
//! shutdown closes the gate and waits for them. No user code runs inside, so that wait is brief.

use std::cell::Cell;

use crossbeam_utils::CachePadded;

use crate::sync::atomic::AtomicUsize;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::{local, thread};
use crate::unwind::Finally;

const CLOSED: usize = 1 << (usize::BITS - 1);

/// Threads are spread over several counters, so that submitters do not share a cache line. A power
/// of two.
const LANES: usize = if cfg!(pool_loom) { 1 } else { 16 };

#[derive(Debug, Default)]
pub(super) struct Gate([CachePadded<AtomicUsize>; LANES]);

impl Gate {
    /// Lets the caller in until the result is dropped, unless the gate is closed.
    #[inline]
    pub(super) fn enter(&self) -> Option<impl Sized> {
        let inside = &self.0[lane()];
        let open = inside.fetch_add(1, Acquire) & CLOSED == 0;
        let leave = Finally(|| {
            inside.fetch_sub(1, Release);
        });
        open.then_some(leave)
    }

    /// Returns when nobody is inside or can get in.
    pub(super) fn close(&self) {
        for inside in &self.0 {
            inside.fetch_or(CLOSED, AcqRel);
        }
        for inside in &self.0 {
            while inside.load(Acquire) != CLOSED {
                thread::yield_now();
            }
        }
    }
}

#[inline]
fn lane() -> usize {
    static THREADS: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
    local! {
        static LANE: Cell<Option<usize>> = Cell::new(None);
    }
    LANE.with(|lane| {
        let number = lane.get().unwrap_or_else(|| THREADS.fetch_add(1, Relaxed));
        lane.set(Some(number));
        number & (LANES - 1)
    })
}
