//! Waiting without sleeping, for about as long as a sleep and a wake-up would cost.
//!
//! Spinning never yields. On a busy machine a yield gives away a whole time slice, where a sleeper
//! is woken at once.

use std::hint;
use std::sync::LazyLock;
use std::time::Duration;

/// A worker spins only if its last sleep was shorter than this. Spinning wins when tasks come in
/// quick succession, and is wasted CPU when they trickle.
pub(crate) const SHORT_SLEEP: Duration = Duration::from_micros(60);

const ROUNDS: u32 = if cfg!(pool_loom) { 1 } else { 20 };
const PAUSES_PER_ROUND: u32 = 16;

/// On one core, the thread that we wait for cannot run while we spin.
static SEVERAL_CORES: LazyLock<bool> = LazyLock::new(|| cfg!(pool_loom) || num_cpus::get() > 1);

/// Lets a fraction of a microsecond pass for each round, without touching memory.
#[inline]
pub(crate) fn pause(rounds: u32) {
    if *SEVERAL_CORES {
        (0..rounds * PAUSES_PER_ROUND).for_each(|_| hint::spin_loop());
    }
}

/// Looks at a condition that has just been false, for a few microseconds.
#[inline]
pub(crate) fn spin_until(mut condition: impl FnMut() -> bool) -> bool {
    let after_a_pause = |_| {
        pause(1);
        condition()
    };
    *SEVERAL_CORES && (0..ROUNDS).any(after_a_pause)
}
