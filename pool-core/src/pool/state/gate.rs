//! Settles the race between an offer and shutdown (promise 3).
//!
//! Java offers, looks at the state again and takes the task back. A lock-free queue cannot give a
//! particular task back, so here submitters count themselves in for the length of an offer, and
//! shutdown closes the gate and waits for them. No user code runs inside, so that wait is brief.

use std::cell::Cell;

use crossbeam_utils::CachePadded;

use crate::util::sync::atomic::AtomicUsize;
use crate::util::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::util::sync::{local, thread};

const CLOSED: usize = 1 << (usize::BITS - 1);

/// Threads are spread over several counters, so that submitters do not share a cache line. A power
/// of two.
const LANES: usize = if cfg!(pool_loom) { 1 } else { 16 };

#[derive(Debug, Default)]
pub(crate) struct Gate([CachePadded<AtomicUsize>; LANES]);

/// Keeps shutdown waiting until it is dropped, which is an atomic read-modify-write.
pub(crate) struct Inside<'a>(&'a AtomicUsize);

impl Drop for Inside<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.fetch_sub(1, Release);
    }
}

impl Gate {
    /// Lets the caller in, unless the gate is closed.
    #[inline]
    pub(crate) fn enter(&self) -> Option<Inside<'_>> {
        let lane = &self.0[lane()];
        let open = lane.fetch_add(1, Acquire) & CLOSED == 0;
        open.then_some(Inside(lane))
    }

    /// Returns when nobody is inside or can get in.
    pub(crate) fn close(&self) {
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

#[cfg(all(test, not(pool_loom)))]
mod tests {
    use super::*;

    #[test]
    fn closing_keeps_newcomers_out_and_waits_for_those_inside() {
        let gate = Gate::default();
        let inside = gate.enter().unwrap();
        thread::scope(|threads| {
            let closer = threads.spawn(|| gate.close());
            while gate.enter().is_some() {
                thread::yield_now();
            }
            assert!(!closer.is_finished());
            drop(inside);
        });
    }
}
