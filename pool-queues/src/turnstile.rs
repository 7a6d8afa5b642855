//! Taking turns at one end of a lock-free queue.
//!
//! Two cores that hammer the same end pass its cache line back and forth, and together get less done
//! than either would alone. So a thread that runs into such a rival gives way for a moment. This is
//! only a hint: nobody waits for anybody, and the queue is correct without it.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::{hint, thread};

use crossbeam_utils::CachePadded;

/// How long to watch a rival: a few hundred nanoseconds.
const WATCH_PAUSES: u32 = 16;
/// The entries and exits in that time that show a rival to be doing little else.
const HAMMERING: u32 = 4;

/// How long to leave a rival alone: about ten microseconds.
const GIVE_WAY_PAUSES: u32 = 400;

/// Counts entries and exits, roughly. It is odd while someone is inside.
#[derive(Debug, Default)]
pub(crate) struct Turnstile(CachePadded<AtomicU32>);

pub(crate) struct Inside<'a> {
    steps: &'a AtomicU32,
    entered_at: u32,
}

impl Turnstile {
    #[inline(always)]
    pub(crate) fn enter(&self) -> Inside<'_> {
        let mut steps = self.0.load(Relaxed);
        if steps % 2 == 1 {
            steps = self.watch_rival(steps);
        }
        self.0.store(steps | 1, Relaxed);
        Inside { steps: &self.0, entered_at: steps | 1 }
    }

    #[cold]
    fn watch_rival(&self, steps: u32) -> u32 {
        pause(WATCH_PAUSES);
        if self.0.load(Relaxed).wrapping_sub(steps) >= HAMMERING {
            give_way();
        }
        self.0.load(Relaxed)
    }
}

impl Drop for Inside<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.steps.store(self.entered_at.wrapping_add(1), Relaxed);
    }
}

/// Leaves the queue to a rival, and this core to any thread that has other work.
#[cold]
pub(crate) fn give_way() {
    thread::yield_now();
    pause(GIVE_WAY_PAUSES);
}

fn pause(times: u32) {
    (0..times).for_each(|_| hint::spin_loop());
}
