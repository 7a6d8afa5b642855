//! Decides whether a waiting thread spins, yields or sleeps. These are pure functions of what the
//! thread has observed.
//!
//! A sleep and a wake-up cost several microseconds, which is more than many tasks take. Spinning
//! avoids them, but only if the awaited thread is running on another core. Yielding lets that
//! thread have this core, but on a busy machine it gives a whole time slice to an unrelated thread.
//! No fixed choice suits an idle machine, a single core and a busy machine. So each wait depends on
//! three observations. Spinning or yielding *pays* if the wait ends without a sleep, and is
//! otherwise a *miss*.
//!
//! | Observation | Kept by | If not |
//! | --- | --- | --- |
//! | Spinning or yielding has paid recently | a [`Record`] for each thread | it sleeps at once |
//! | The last yield came straight back, so the thread has its core to itself | each thread | it spins once at most, and then yields |
//! | No yield has lately stalled the pool | a [`YieldGuard`] for each pool | it does not yield |
//!
//! The constants, with what the `race` benchmark showed on two cores. Names such as `steady-25` are
//! its workloads, and "the mean" is that of its sweep (see `docs/performance.md`):
//!
//! | Constant | Evidence |
//! | --- | --- |
//! | [`LONG_WAIT`] | It must outlast a wake-up, or a worker and a joiner that have both slept once keep missing each other. It is below the gap of `steady-25`. |
//! | [`SHORT_WAIT`] | One spin. With 5 µs a second spin followed, and `steady-10` used 1.5 times the CPU. |
//! | [`SPIN_PAUSES`] | With 48, queues of a few slots ran about a sixth slower. |
//! | [`HEAD_START`] | Without it, `results` and `scope` ran at about 0.6 of the speed. When a worker took it while a submitter was waiting, queues of a few slots ran at 0.6 of the speed. |
//! | [`QUICK_YIELD`] | A yield with nobody to switch to takes 0.9 µs. 2.5 µs did no better. |
//! | [`MOST_SWITCHES`] | With 0, the mean on one core was 0.96 rather than 1.12. 2 and 8 did about as well as 4. |
//! | [`SHARED_WAITS`] | Without such a sleep, `round-trip` was 1.0, 1.7 and 6.2 times as fast as the best peer in three runs. With it, 6.1 to 7.8 times. No other value was tried. |
//! | [`MOST_SKIPPED`] | When tasks arrive far apart, misses then waste under 0.2 µs for each task. |
//! | [`SLOW_YIELD`] | Below a time slice. 0.2 ms and 1.5 ms did about as well. |
//! | [`SLEEP_COST`] | With 40 µs, the mean on busy cores was 0.89 rather than 0.96. |
//! | [`YieldGuard`]'s pauses | They keep the time lost to probing near a sixteenth at first, and under 1% on cores that stay busy. |

use std::time::Duration;

/// The most CPU time for a wait that is likely to end soon. That is a joiner's, a submitter's, or
/// that of a worker which another thread waits for or which has just run a long streak of tasks.
pub(super) const LONG_WAIT: Duration = Duration::from_micros(20);
/// The most CPU time for any other worker's wait.
pub(super) const SHORT_WAIT: Duration = Duration::from_micros(4);

/// The length of one spin, in the processor's pause instructions: 4 µs at 32 ns each.
pub(super) const SPIN_PAUSES: u32 = 128;
/// The longest that a thread waits before its first look at the queue. That lets the thread at the
/// queue's other end get ahead. A thread that follows it closely would take each cache line away
/// while it is still being written.
pub(super) const HEAD_START: Duration = Duration::from_micros(12);

/// A yield that returns within this time has let no other thread run.
pub(super) const QUICK_YIELD: Duration = Duration::from_nanos(1_500);
/// How often one wait lets other threads run before it sleeps.
const MOST_SWITCHES: u32 = 4;
/// On a shared core, one wait in this many goes straight to sleep. The scheduler chooses a core
/// when it wakes a thread, so two threads that only yield to each other may never move to an idle
/// one.
const SHARED_WAITS: u32 = 256;
/// The most waits that go straight to sleep after a miss.
const MOST_SKIPPED: u8 = 31;

/// A yield that takes longer than this has waited for another thread's time slice.
const SLOW_YIELD: Duration = Duration::from_micros(500);
/// A pool that made less than one step of progress in this time would have done better to sleep.
const SLEEP_COST: Duration = Duration::from_micros(10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Step {
    Spin,
    Yield,
    Sleep,
}

/// What a thread has observed so far in one wait.
#[derive(Clone, Copy)]
pub(super) struct Situation {
    pub(super) last_step: Option<Step>,
    /// How much longer the wait may go on. Only time with a core to itself counts.
    pub(super) time_left: Duration,
    /// How many of its yields have let another thread run.
    pub(super) switches: u32,
    pub(super) has_own_core: bool,
    /// How many of this thread's waits have begun on a shared core, this one included.
    pub(super) shared_waits: u32,
    /// There is another core, on which the awaited thread may be running.
    pub(super) has_other_cores: bool,
    /// A spin is worth a try even though other threads want this core.
    pub(super) spin_may_pay: bool,
    pub(super) may_yield: bool,
    /// Enough other workers are watching the queue already.
    pub(super) is_surplus: bool,
}

pub(super) fn next_step(now: Situation) -> Step {
    let is_first = now.last_step.is_none();
    if now.time_left.is_zero() || now.switches >= MOST_SWITCHES {
        Step::Sleep
    } else if now.is_surplus && now.has_own_core {
        // Nobody else wants this core, so the worker would only burn it.
        Step::Sleep
    } else if now.has_other_cores
        && is_first
        && !now.has_own_core
        && now.shared_waits.is_multiple_of(SHARED_WAITS)
    {
        Step::Sleep
    } else if now.has_other_cores && is_first && now.spin_may_pay {
        Step::Spin
    } else if !now.may_yield {
        Step::Sleep
    } else if now.has_other_cores && now.has_own_core && now.last_step != Some(Step::Spin) {
        Step::Spin
    } else {
        // A thread also yields between two spins, to learn whether it still has its core to itself.
        Step::Yield
    }
}

/// Exponential back-off for a way of waiting, such as spinning. After repeated misses it is skipped
/// for a number of waits, which doubles with each further miss.
#[derive(Clone, Copy)]
pub(super) struct Record {
    to_skip: u8,
    penalty: u8,
}

impl Record {
    pub(super) const NEW: Self = Self { to_skip: 0, penalty: 0 };

    /// Returns whether to try this way of waiting this time.
    pub(super) fn begin(&mut self) -> bool {
        let tries = self.to_skip == 0;
        self.to_skip = self.to_skip.saturating_sub(1);
        tries
    }

    pub(super) fn end(&mut self, has_paid: bool) {
        if has_paid {
            self.penalty /= 4;
        } else {
            self.to_skip = self.penalty / 2;
            self.penalty = (2 * self.penalty).clamp(1, 2 * MOST_SKIPPED);
        }
    }
}

/// Stops a pool's threads from yielding while that gives their time to threads outside the pool.
/// Such a period is called a *pause* here. It is unrelated to pausing the pool.
///
/// A slow yield alone shows nothing, because the time may have gone to the pool's own threads. So
/// it only starts a series of *sampled* yields, around which the pool's progress is measured. A
/// sampled yield that is slow and sees little progress starts a pause.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct YieldGuard {
    pause_ends: Duration,
    /// The length of the latest pause. It is reset to zero once a whole series of samples has
    /// passed without a slow yield.
    pause: Duration,
    samples_left: u8,
}

impl YieldGuard {
    const SAMPLES: u8 = 64;
    /// The first pause, as a multiple of the time lost. Each further one is four times as long.
    const FIRST_PAUSE: u32 = 16;
    const LONGEST_PAUSE: Duration = Duration::from_secs(2);

    /// Whether no pause is in force. All times here count from the same fixed moment.
    pub(super) fn allows_yield(self, now: Duration) -> bool {
        self.pause_ends <= now
    }

    /// Whether a pause is in force, which shows that other threads keep the cores busy. A pool that
    /// has had no pause lately does not read the clock.
    #[inline]
    pub(super) fn is_paused(self, now: impl FnOnce() -> Duration) -> bool {
        !self.pause.is_zero() && !self.allows_yield(now())
    }

    pub(super) fn wants_sample(self) -> bool {
        self.samples_left > 0
    }

    /// Returns the guard's state after a yield that lasted `took` and ended at `now`. For a sampled
    /// yield, `progress` returns how many tasks were queued or completed meanwhile.
    pub(super) fn after_yield(
        self,
        now: Duration,
        took: Duration,
        progress: impl FnOnce() -> Option<u32>,
    ) -> Self {
        if took <= SLOW_YIELD {
            let samples_left = self.samples_left.saturating_sub(1);
            let pause = if samples_left == 0 { Duration::ZERO } else { self.pause };
            return Self { samples_left, pause, ..self };
        }
        // Several threads may report the same stall. Only the first starts a pause.
        if self.allows_yield(now) && progress().is_some_and(|tasks| SLEEP_COST * tasks < took) {
            let pause = (took * Self::FIRST_PAUSE).max(self.pause * 4).min(Self::LONGEST_PAUSE);
            Self { pause_ends: now + pause, pause, samples_left: Self::SAMPLES }
        } else {
            Self { samples_left: Self::SAMPLES, ..self }
        }
    }

    /// Packs the guard into one word. From the highest bit: the end of the pause in 44 bits and its
    /// length in 12, both in milliseconds, and `samples_left` in 8.
    pub(super) fn to_bits(self) -> u64 {
        let [ends, length] = [self.pause_ends, self.pause].map(|time| time.as_millis() as u64);
        ends << 20 | length << 8 | u64::from(self.samples_left)
    }

    #[inline]
    pub(super) fn from_bits(bits: u64) -> Self {
        let [pause_ends, pause] = [bits >> 20, bits >> 8 & 0xFFF].map(Duration::from_millis);
        Self { pause_ends, pause, samples_left: bits as u8 }
    }
}

#[cfg(test)]
mod tests;
