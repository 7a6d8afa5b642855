//! Waiting without sleeping, for about as long as a sleep and a wake-up would cost.
//!
//! Spinning never yields. On a busy machine a yield gives away a whole time slice, where a sleeper
//! is woken at once.

use std::hint;
use std::time::{Duration, Instant};

const SHORTEST_SPIN: Duration = Duration::from_micros(10);
/// A slower wake-up means a wait for a core, which spinning would only make scarcer.
const LONGEST_SPIN: Duration = Duration::from_micros(60);

const PAUSES_PER_ROUND: u32 = 16;

/// Whether a pool's workers and joiners spin.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Spin {
    Allowed,
    Never,
}

impl Spin {
    /// On one core, the thread that we wait for cannot run while we spin.
    pub(crate) fn on(cpus: usize) -> Self {
        if cpus > 1 || cfg!(pool_loom) { Self::Allowed } else { Self::Never }
    }

    /// Looks at a condition that has just been false, for a few microseconds.
    #[inline]
    pub(crate) fn until(self, condition: impl FnMut() -> bool) -> bool {
        self == Self::Allowed && spin_for(SHORTEST_SPIN, condition)
    }
}

/// Lets a fraction of a microsecond pass for each round, without touching memory.
#[inline]
pub(crate) fn pause(rounds: u32) {
    (0..rounds * PAUSES_PER_ROUND).for_each(|_| hint::spin_loop());
}

fn spin_for(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    loop {
        pause(1);
        let met = condition();
        if met || cfg!(pool_loom) || began.elapsed() >= limit {
            return met;
        }
    }
}

/// What a worker's last sleep says about spinning, which wins when tasks come in quick succession
/// and is wasted CPU when they trickle.
pub(crate) struct Spinner {
    /// Two wake-ups, whose length depends on the machine. It must outlast one, or a worker and
    /// its joiner that have both slept once would go on missing each other.
    limit: Duration,
    pays: bool,
    spin: Spin,
}

impl Spinner {
    pub(crate) fn new(spin: Spin) -> Self {
        Self { limit: SHORTEST_SPIN, pays: false, spin }
    }

    /// Takes the whole length of a rest and, if the thread had to be woken, how long that took.
    pub(crate) fn learn(&mut self, rest: Duration, wake_up: Option<Duration>) {
        if let Some(wake_up) = wake_up {
            self.limit = (2 * wake_up).clamp(SHORTEST_SPIN, LONGEST_SPIN);
        }
        self.pays = rest.saturating_sub(wake_up.unwrap_or_default()) < self.limit;
    }

    /// Whether spinning would have spared the last sleep.
    pub(crate) fn pays(&self) -> bool {
        self.pays && self.spin == Spin::Allowed
    }

    pub(crate) fn spin_until(&self, condition: impl FnMut() -> bool) -> bool {
        spin_for(self.limit, condition)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_a_rest(until_called: u64, wake_up: u64) -> Spinner {
        let [until_called, wake_up] = [until_called, wake_up].map(Duration::from_micros);
        let mut spinner = Spinner::new(Spin::Allowed);
        spinner.learn(until_called + wake_up, Some(wake_up));
        spinner
    }

    #[test]
    fn a_spin_outlasts_a_joiners_wake_up_on_quick_and_slow_machines() {
        for wake_up in [2, 8, 30, 50] {
            let spinner = after_a_rest(wake_up, wake_up);
            assert!(spinner.pays());
            assert!(spinner.limit > Duration::from_micros(wake_up));
        }
    }

    #[test]
    fn spinning_does_not_pay_where_sleeping_is_cheaper() {
        assert!(!after_a_rest(40, 3).pays());
        assert!(!after_a_rest(500, 30).pays());
    }

    #[test]
    fn a_wait_for_a_core_does_not_make_a_long_spin() {
        assert!(!after_a_rest(500, 4_000).pays());
        assert_eq!(after_a_rest(1, 4_000).limit, LONGEST_SPIN);
    }
}
