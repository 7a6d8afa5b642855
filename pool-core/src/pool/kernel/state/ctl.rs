//! The control word: run state and worker counts, packed like Java's `ctl`.

use crate::config::MAX_WORKERS;
use crate::util::sync::atomic::AtomicU64;
use crate::util::sync::atomic::Ordering::{AcqRel, Acquire};

/// Whether a pool is running, ending or has ended, from
/// [`Executor::state`](crate::Executor::state). A pool never returns to an earlier state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RunState {
    /// Admits tasks and runs them.
    Running,
    /// Refuses tasks from outside, and finishes the backlog. What it still admits depends on [how
    /// it was ended](crate::Executor#ending-a-pool).
    Shutdown,
    /// Admits no task, has given up the backlog and has asked running tasks to stop.
    Stop,
    /// Has no workers left and is calling the `terminated` hook.
    Tidying,
    /// Has ended.
    Terminated,
}

/// The layout of the word, from the highest bit: the run state in 3 bits, the count of blocked
/// workers in 29, and the count of all workers in 32.
const STATE_SHIFT: u32 = 61;
const COUNTS_MASK: u64 = (1 << STATE_SHIFT) - 1;
const BLOCKED: u64 = 1 << 32;
const _: () = assert!(MAX_WORKERS as u64 <= COUNTS_MASK / BLOCKED);

/// The control word. Any thread may read it. It changes only under the main lock, except for the
/// count of blocked workers.
#[derive(Debug, Default)]
pub(super) struct Ctl(AtomicU64);

#[derive(Clone, Copy)]
pub(super) struct Snapshot(u64);

impl Snapshot {
    #[inline]
    pub(super) fn has_reached(self, state: RunState) -> bool {
        self.0 >= (state as u64) << STATE_SHIFT
    }

    pub(super) fn state(self) -> RunState {
        use RunState::{Running, Shutdown, Stop, Terminated, Tidying};
        [Running, Shutdown, Stop, Tidying, Terminated][(self.0 >> STATE_SHIFT) as usize]
    }

    #[inline]
    pub(super) fn workers(self) -> usize {
        self.0 as u32 as usize
    }

    /// How many of the workers are counted as blocked, for example in `current::blocking`.
    #[inline]
    pub(super) fn blocked(self) -> usize {
        ((self.0 & COUNTS_MASK) / BLOCKED) as usize
    }
}

impl Ctl {
    #[inline]
    pub(super) fn load(&self) -> Snapshot {
        Snapshot(self.0.load(Acquire))
    }

    /// Advances the run state to `state`, unless the pool has reached it. Returns the previous
    /// state.
    #[must_use]
    pub(super) fn advance(&self, state: RunState) -> RunState {
        let next = |word| Some(word & COUNTS_MASK | (state as u64) << STATE_SHIFT);
        let forward = |word| next(word).filter(|&next| next > word);
        let (Ok(before) | Err(before)) = self.0.fetch_update(AcqRel, Acquire, forward);
        Snapshot(before).state()
    }

    /// Counts one more worker, and returns the previous count.
    #[must_use]
    pub(super) fn add_worker(&self) -> usize {
        let before = Snapshot(self.0.fetch_add(1, AcqRel));
        debug_assert!(!before.has_reached(RunState::Tidying));
        before.workers()
    }

    pub(super) fn remove_worker(&self) {
        let before = Snapshot(self.0.fetch_sub(1, AcqRel));
        debug_assert!(before.workers() > before.blocked());
    }

    pub(super) fn add_blocked(&self) {
        let before = Snapshot(self.0.fetch_add(BLOCKED, AcqRel));
        debug_assert!(before.workers() > before.blocked());
    }

    pub(super) fn remove_blocked(&self) {
        let before = Snapshot(self.0.fetch_sub(BLOCKED, AcqRel));
        debug_assert!(before.blocked() > 0);
    }
}

#[cfg(all(test, not(pool_loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_state_only_moves_forward_and_keeps_the_counts() {
        let ctl = Ctl::default();
        assert_eq!([ctl.add_worker(), ctl.add_worker()], [0, 1]);
        ctl.add_blocked();
        assert_eq!(ctl.advance(RunState::Stop), RunState::Running);
        assert_eq!(ctl.advance(RunState::Shutdown), RunState::Stop);
        ctl.remove_worker();
        let now = ctl.load();
        assert_eq!((now.state(), now.workers(), now.blocked()), (RunState::Stop, 1, 1));
        assert!(now.has_reached(RunState::Shutdown) && !now.has_reached(RunState::Tidying));
    }
}
