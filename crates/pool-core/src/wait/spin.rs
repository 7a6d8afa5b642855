//! Waiting without sleeping, for about as long as a sleep and a wake-up would cost.

use std::time::Duration;
use std::{hint, thread};

/// A worker spins only if its last sleep was shorter than this. Spinning wins when tasks come in
/// quick succession, and is wasted CPU when they trickle.
pub(crate) const SHORT_SLEEP: Duration = Duration::from_micros(60);

const BUSY_ROUNDS: u32 = if cfg!(pool_loom) { 1 } else { 8 };
const PAUSES_PER_ROUND: u32 = 16;
/// The thread that we wait for may need this very core.
const YIELDING_ROUNDS: u32 = if cfg!(pool_loom) { 0 } else { 4 };

/// Repeats an attempt that has just failed, for a few microseconds.
#[inline]
pub(crate) fn spin_until<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    (0..BUSY_ROUNDS + YIELDING_ROUNDS).find_map(|round| {
        if round < BUSY_ROUNDS {
            (0..PAUSES_PER_ROUND).for_each(|_| hint::spin_loop());
        } else {
            thread::yield_now();
        }
        attempt()
    })
}
