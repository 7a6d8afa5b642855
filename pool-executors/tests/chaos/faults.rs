//! Hooks that panic and a thread factory that fails.

use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::{io, panic};

use fastrand::Rng;
use pool_executors::{Hooks, JoinError, Outcome, PoolView, RejectReason, TaskInfo};

use crate::chain::is_step;
use crate::ledger::{Event, Ledger};
use crate::recipe::MOST_WORKERS;

/// The payload of every panic that is meant.
struct Injected;

pub(crate) fn inject_panic() -> ! {
    panic::resume_unwind(Box::new(Injected))
}

/// Runs code that an injected panic may reach, as it does a caller that runs or drops a task.
pub(crate) fn survive<T>(code: impl FnOnce() -> T) -> Option<T> {
    match panic::catch_unwind(panic::AssertUnwindSafe(code)) {
        Ok(value) => Some(value),
        Err(payload) if payload.is::<Injected>() => None,
        Err(payload) => panic::resume_unwind(payload),
    }
}

/// Counts each call. Now and then it calls the pool, and then panics.
pub(crate) struct FaultyHooks {
    ledger: Arc<Ledger>,
    pool: OnceLock<PoolView>,
    panic_interval: u64,
    sets_targets: bool,
}

impl FaultyHooks {
    pub(crate) fn new(ledger: &Arc<Ledger>, dice: &mut Rng) -> Self {
        let (panic_interval, sets_targets) = (dice.u64(20..200), dice.u8(..4) == 0);
        Self { ledger: ledger.clone(), pool: OnceLock::new(), panic_interval, sets_targets }
    }

    fn note(&self, event: Event) {
        // Once-only hooks must get their turn too, so half the pools begin with a panic.
        let count = self.ledger.note(event);
        if count % self.panic_interval == self.panic_interval % 2 {
            self.pool.get().and_then(PoolView::stats);
            if let Some(pool) = self.pool.get().filter(|_| self.sets_targets) {
                pool.set_target_size(
                    (count / self.panic_interval) as usize % MOST_WORKERS,
                    "chaos",
                );
            }
            inject_panic();
        }
    }
}

impl Hooks for FaultyHooks {
    fn started(&self, pool: &PoolView) {
        self.pool.get_or_init(|| pool.clone());
    }

    fn submitted(&self, task: &mut TaskInfo) {
        if is_step(task) {
            self.note(Event::StepSubmitted);
        }
    }

    fn rejected(&self, _: &TaskInfo, _: RejectReason) {
        self.note(Event::RejectedHook);
    }

    fn skipped(&self, _: &TaskInfo, why: &JoinError) {
        self.note(match why {
            JoinError::Cancelled => Event::CancelledHook,
            JoinError::Expired => Event::ExpiredHook,
            JoinError::Shed => Event::ShedHook,
            _ => Event::DiscardedHook,
        });
    }

    fn worker_started(&self) {
        self.note(Event::WorkerStartedHook);
    }

    fn worker_stopped(&self) {
        self.note(Event::WorkerStoppedHook);
    }

    fn before_execute(&self, _: &TaskInfo) {
        self.note(Event::BeforeHook);
    }

    fn after_execute(&self, _: &TaskInfo, outcome: &Outcome) {
        if outcome.panicked() {
            self.ledger.note(Event::AfterHookSawPanic);
        }
        self.note(Event::AfterHook);
    }

    fn shutdown(&self) {
        self.note(Event::ShutdownHook);
    }

    fn terminated(&self) {
        self.note(Event::TerminatedHook);
    }
}

/// Fails in each way that a factory can, but never more than twice running: a pool that is refused
/// for longer may leave its backlog until the next submission, and a client could wait for ever.
pub(crate) struct FaultyFactory {
    ledger: Arc<Ledger>,
    dice_and_streak: Mutex<(Rng, u32)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Failure {
    Error,
    Panic,
    RunDropped,
}

impl FaultyFactory {
    pub(crate) fn new(ledger: &Arc<Ledger>, dice: Rng) -> Self {
        Self { ledger: ledger.clone(), dice_and_streak: Mutex::new((dice, 0)) }
    }

    pub(crate) fn spawn(
        &self,
        thread: thread::Builder,
        run: Box<dyn FnOnce() + Send>,
    ) -> io::Result<JoinHandle<()>> {
        let failure = self.next_failure();
        match failure {
            Some(Failure::Error) => return Err(io::Error::other("injected")),
            Some(Failure::Panic) => inject_panic(),
            Some(Failure::RunDropped) | None => {}
        }
        let ledger = self.ledger.clone();
        ledger.note(Event::ThreadSpawned);
        thread.spawn(move || {
            if failure.is_none() {
                run()
            } else {
                drop(run)
            }
            ledger.note(Event::ThreadEnded);
        })
    }

    fn next_failure(&self) -> Option<Failure> {
        let (dice, streak) = &mut *self.dice_and_streak.lock().unwrap();
        if *streak == 2 || dice.u8(..5) > 0 {
            *streak = 0;
            return None;
        }
        *streak += 1;
        self.ledger.note(Event::SpawnFailed);
        dice.choice([Failure::Error, Failure::Panic, Failure::RunDropped])
    }
}
