//! Waiting awake for a moment before going to sleep, for idle workers, joiners and blocked submitters
//! alike. This file observes and acts, and [`policy`] decides.
//!
//! Nothing here is needed for a wait to end: whoever gives up goes on to register and sleep.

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

/// The most workers of one pool that spin at once, each on a core of its own.
const MOST_SPINNING: usize = 2;

/// Who is waiting, and what it knows of the other side.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    Worker {
        /// A joiner or a submitter waits for this worker, and so may have a task for it soon.
        is_awaited: bool,
        /// How many tasks it has run since it last found the queue empty.
        streak: u32,
        /// How many other workers are watching the queue.
        others: usize,
    },
    Joiner,
    /// Behind a full queue of this many slots.
    Submitter {
        slots: usize,
    },
}

/// What a thread remembers of its waits in one role.
#[derive(Clone, Copy)]
struct History {
    waits: Record,
    /// Spins on a core that other threads want.
    spins: Record,
}

local! {
    static HAS_OWN_CORE: Cell<bool> = Cell::new(true);
    static SHARED_WAITS: Cell<u32> = Cell::new(0);
    static HISTORIES: [Cell<History>; 3] =
        [const { Cell::new(History { waits: Record::NEW, spins: Record::NEW }) }; 3];
}

/// How one pool's threads wait.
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

    /// `None` if this thread should go straight to sleep.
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
    /// Says whether `is_over` came true before it was time to sleep. `progress` is a count that rises
    /// whenever one of the pool's tasks is queued or completes.
    pub(crate) fn until(
        self,
        is_over: &mut dyn FnMut() -> bool,
        progress: &dyn Fn() -> u32,
    ) -> bool {
        let has_paid = if cfg!(pool_loom) { is_over() } else { self.wait(is_over, progress) };
        // A wait that only let other threads run has cost next to nothing.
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
        // A yield gives the other side its head start for free, so a shared core is not spun on for that.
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
            // With no more cores than that, the others cannot all be spinning.
            is_surplus: cores > MOST_SPINNING
                && matches!(self.role, Role::Worker { others: MOST_SPINNING.., .. }),
        }
    }

    /// Yields, tells the pool's guard how that went, and gives the time afterwards.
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
    fn time(self) -> Duration {
        match self {
            Self::Worker { is_awaited: false, .. } if self.head_start() < HEAD_START => SHORT_WAIT,
            _ => LONG_WAIT,
        }
    }

    /// How long to let the other side work before the first look at the queue. It is less than that
    /// side needs to fill or to empty the queue.
    fn head_start(self) -> Duration {
        let nanos = match self {
            Self::Worker { is_awaited: false, streak, .. } => {
                u64::from(streak.saturating_sub(1)) * 500
            }
            Self::Submitter { slots } => (slots as u64).saturating_mul(16),
            Self::Worker { .. } | Self::Joiner => 0,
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

/// Looks often at first, and then less often, since each look takes a cache line from the other side.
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

/// Waits for another thread to take a few steps that run no user code.
///
/// It sleeps in the end, because a yield does not let a thread of lower real-time priority run.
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
        let worker = Role::Worker { is_awaited: true, streak: 1, others: 0 };
        let waiting = Waiting::default();
        for role in [worker, Role::Joiner, Role::Submitter { slots: 1 }] {
            waiting.reset(Duration::ZERO, 2);
            assert!(waiting.linger(role).is_none());
            waiting.reset(Duration::from_nanos(1), 2);
            assert!(waiting.linger(role).is_some());
        }
    }
}
