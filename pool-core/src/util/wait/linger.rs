//! *Lingering*: an idle worker, a joiner or a blocked submitter spins or yields for a moment before
//! it sleeps. This file measures, spins and yields, and [`policy`] decides which to do.
//!
//! Lingering is only for speed. A thread that gives up goes on to register a waker and sleep.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{hint, mem, thread};

use super::policy::{
    self, HEAD_START, LONG_WAIT, QUICK_YIELD, Record, SHORT_WAIT, SPIN_PAUSES, Situation, Step,
    YieldGuard,
};
use crate::util::sync::local;
use crate::util::time::epoch;

/// A worker with a core to itself sleeps instead of spinning if this many others are searching.
const MOST_SPINNING: usize = 2;

/// Who is waiting, with the facts that decide how long it lingers.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    Worker {
        awaited_by: AwaitedBy,
        /// How many tasks it has run since it last found the queue empty.
        streak: u32,
        /// How many other workers are watching the queue.
        others: usize,
    },
    Joiner,
    /// A submitter that waits for room in a queue of this many slots.
    Submitter {
        slots: usize,
    },
}

/// Who waits for a worker, and so may have a task for it soon.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum AwaitedBy {
    Nobody,
    /// A thread or a future that has to be woken first, so its next task takes some microseconds.
    Sleeper,
    /// A joiner or a submitter that may be spinning, so its next task can come at once.
    Spinner,
}

/// What a thread remembers of its waits in one role.
#[derive(Clone, Copy)]
struct History {
    /// Whether lingering has ended the wait, so that the thread did not have to sleep.
    waits: Record,
    /// Whether a first spin has ended the wait, when other threads wanted the core.
    spins: Record,
}

local! {
    /// Whether this thread's latest yield returned at once, so that no other thread wants its core.
    static HAS_OWN_CORE: Cell<bool> = Cell::new(true);
    /// How many of this thread's waits have begun without a core to itself.
    static SHARED_WAITS: Cell<u32> = Cell::new(0);
    static HISTORIES: [Cell<History>; 3] =
        [const { Cell::new(History { waits: Record::NEW, spins: Record::NEW }) }; 3];
}

/// The settings and state for lingering that one pool's threads share.
#[derive(Default)]
pub(crate) struct Waiting {
    /// The pool's `spin_limit`, in nanoseconds.
    limit: AtomicU32,
    cores: AtomicU32,
    /// A [`YieldGuard`]. Threads may overwrite each other's changes, since it is only a hint.
    guard: AtomicU64,
}

impl Waiting {
    pub(crate) fn reset(&self, spin_limit: Duration, cores: usize) {
        self.limit.store(spin_limit.min(LONG_WAIT).subsec_nanos(), Relaxed);
        self.cores.store(u32::try_from(cores).unwrap_or(u32::MAX), Relaxed);
        self.guard.store(YieldGuard::default().to_bits(), Relaxed);
    }

    /// Begins a wait. Returns `None` if this thread should go straight to sleep.
    #[inline]
    pub(crate) fn linger(&self, role: Role) -> Option<Linger<'_>> {
        let tries = self.limit.load(Relaxed) > 0 && role.remember(|history| history.waits.begin());
        tries.then_some(Linger { pool: self, role })
    }

    /// Whether threads outside the pool have lately kept its threads waiting for a core.
    #[inline]
    pub(crate) fn has_busy_cores(&self) -> bool {
        self.guard().is_paused(clock)
    }

    #[inline]
    fn guard(&self) -> YieldGuard {
        YieldGuard::from_bits(self.guard.load(Relaxed))
    }
}

/// One wait.
pub(crate) struct Linger<'a> {
    pool: &'a Waiting,
    role: Role,
}

impl Linger<'_> {
    /// Spins or yields until `is_over` returns true, or it is time to sleep. Returns true in the
    /// first case. `progress` is a count that rises whenever one of the pool's tasks is queued or
    /// completes.
    pub(crate) fn until(
        self,
        is_over: &mut dyn FnMut() -> bool,
        progress: &dyn Fn() -> u32,
    ) -> bool {
        let has_paid = if cfg!(pool_loom) { is_over() } else { self.wait(is_over, progress) };
        // Record a miss only if the thread had its core to itself. On a shared core its yields let
        // other threads run, so the miss has wasted almost no CPU time.
        if has_paid || HAS_OWN_CORE.with(Cell::get) {
            self.role.remember(|history| history.waits.end(has_paid));
        }
        has_paid
    }

    fn wait(&self, is_over: &mut dyn FnMut() -> bool, progress: &dyn Fn() -> u32) -> bool {
        let (mut time, mut head_start) = (clock(), self.role.head_start());
        let mut now = self.first_situation(time);
        loop {
            let (step, began) = (policy::next_step(now), time);
            match step {
                Step::Sleep => return false,
                Step::Spin => {
                    pause(mem::take(&mut head_start));
                    let has_paid = spin(is_over);
                    if now.spin_may_pay && now.last_step.is_none() {
                        self.role.remember(|history| history.spins.end(has_paid));
                    }
                    if has_paid {
                        return true;
                    }
                    time = clock();
                }
                Step::Yield => {
                    time = self.yield_now(began, progress);
                    now.has_own_core = time - began < QUICK_YIELD;
                    now.switches += u32::from(!now.has_own_core);
                    now.may_yield = self.pool.guard().allows_yield(time);
                    HAS_OWN_CORE.with(|has_own_core| has_own_core.set(now.has_own_core));
                    if is_over() {
                        return true;
                    }
                }
            }
            now.last_step = Some(step);
            if now.has_own_core {
                now.time_left = now.time_left.saturating_sub(time - began);
            }
        }
    }

    fn first_situation(&self, time: Duration) -> Situation {
        let (cores, has_own_core) =
            (self.pool.cores.load(Relaxed) as usize, HAS_OWN_CORE.with(Cell::get));
        let may_yield = self.pool.guard().allows_yield(time);
        // Consider a trial spin if yields are paused, or if the core is shared and the head start
        // is short. A long head start is not worth spinning for on a shared core, since a yield
        // lets the other thread get ahead too.
        let wants_trial = !may_yield || !has_own_core && self.role.head_start() < SHORT_WAIT;
        Situation {
            last_step: None,
            time_left: self
                .role
                .time()
                .min(Duration::from_nanos(self.pool.limit.load(Relaxed).into())),
            switches: 0,
            has_own_core,
            shared_waits: SHARED_WAITS.with(|waits| {
                waits.update(|count| count.wrapping_add((!has_own_core).into()));
                waits.get()
            }),
            has_other_cores: cores > 1,
            spin_may_pay: wants_trial && self.role.remember(|history| history.spins.begin()),
            may_yield,
            // With at most `MOST_SPINNING` cores, the other searchers cannot all be spinning while
            // this thread runs, so it is never surplus.
            is_surplus: cores > MOST_SPINNING
                && matches!(self.role, Role::Worker { others: MOST_SPINNING.., .. }),
        }
    }

    /// Yields, and reports to the pool's `YieldGuard` how long that took. Returns the time
    /// afterwards.
    fn yield_now(&self, began: Duration, progress: &dyn Fn() -> u32) -> Duration {
        let before = self.pool.guard().wants_sample().then(progress);
        thread::yield_now();
        let (time, guard) = (clock(), self.pool.guard());
        let made = || before.map(|before| progress().wrapping_sub(before));
        let updated = guard.after_yield(time, time - began, made);
        if updated != guard {
            self.pool.guard.store(updated.to_bits(), Relaxed);
        }
        time
    }
}

impl Role {
    /// The longest that a thread in this role lingers on a core of its own.
    fn time(self) -> Duration {
        match self {
            Self::Worker { awaited_by: AwaitedBy::Nobody, .. }
                if self.head_start() < HEAD_START =>
            {
                SHORT_WAIT
            }
            _ => LONG_WAIT,
        }
    }

    /// How long to spin before the first look at the queue, so that the threads at its other end
    /// get ahead: submitters for a worker, and workers for a submitter. It is less than they need
    /// to fill or to empty the queue.
    fn head_start(self) -> Duration {
        let nanos = match self {
            Self::Worker { awaited_by: AwaitedBy::Spinner, .. } | Self::Joiner => 0,
            Self::Worker { streak, .. } => u64::from(streak.saturating_sub(1)) * 500,
            Self::Submitter { slots } => (slots as u64).saturating_mul(16),
        };
        Duration::from_nanos(nanos).min(HEAD_START)
    }

    fn remember<T>(self, change: impl FnOnce(&mut History) -> T) -> T {
        let index = match self {
            Self::Worker { .. } => 0,
            Self::Joiner => 1,
            Self::Submitter { .. } => 2,
        };
        HISTORIES.with(|histories| {
            let mut history = histories[index].get();
            let value = change(&mut history);
            histories[index].set(history);
            value
        })
    }
}

/// Spins for `length` without touching shared memory. It goes by the clock, because the length of a
/// pause instruction differs between processors.
fn pause(length: Duration) {
    if !length.is_zero() {
        let end = clock() + length;
        while clock() < end {
            hint::spin_loop();
        }
    }
}

/// Spins for about `SPIN_PAUSES` pause instructions, and returns true as soon as `is_over` does.
/// The checks get less frequent, since each takes a cache line from the thread that writes it.
fn spin(is_over: &mut dyn FnMut() -> bool) -> bool {
    let (mut pauses, mut total) = (1, 0);
    while total < SPIN_PAUSES {
        (0..pauses).for_each(|_| hint::spin_loop());
        if is_over() {
            return true;
        }
        (total, pauses) = (total + pauses, (2 * pauses).min(SPIN_PAUSES / 8));
    }
    false
}

fn clock() -> Duration {
    epoch().elapsed()
}

/// Yields until `is_done` returns true. Use it only to wait for a short piece of another thread's
/// work that runs no task, hook or waker.
///
/// After some yields it sleeps between checks instead, because a yield does not let a thread of
/// lower real-time priority run.
pub(crate) fn wait_briefly(mut is_done: impl FnMut() -> bool) {
    const YIELDS: u32 = 64;
    let mut yields = 0;
    while !is_done() {
        if yields < YIELDS || cfg!(pool_loom) {
            yields += 1;
            crate::util::sync::thread::yield_now();
        } else {
            thread::sleep(LONG_WAIT);
        }
    }
}

#[cfg(all(test, not(pool_loom)))]
mod tests {
    use super::*;

    #[test]
    fn with_a_spin_limit_of_zero_nobody_spins_or_yields() {
        let worker = Role::Worker { awaited_by: AwaitedBy::Spinner, streak: 1, others: 0 };
        let waiting = Waiting::default();
        for role in [worker, Role::Joiner, Role::Submitter { slots: 1 }] {
            waiting.reset(Duration::ZERO, 2);
            assert!(waiting.linger(role).is_none());
            waiting.reset(Duration::from_nanos(1), 2);
            assert!(waiting.linger(role).is_some());
        }
    }
}
