//! The thread that samples a pool while it has work, and applies the controller's decisions.

use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, fence};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use pool_core::{PoolView, Readiness, Stats};

use super::controller::Controller;
use super::cpu::{Accounts, Meter};
use super::usage::Usage;
use crate::lock::lock;

const PERIOD: Duration = Duration::from_millis(50);
/// Stretches the period of a large pool, so that reading it takes about 1% of the CPUs.
const PERIOD_PER_WORKER: Duration = Duration::from_micros(800);

/// What the thread shares with the workers.
#[derive(Default)]
pub(super) struct Link {
    pub(super) accounts: Accounts,
    /// Whether the thread waits for a task to start.
    is_dormant: AtomicBool,
    has_ended: Mutex<bool>,
    changed: Condvar,
}

impl Link {
    /// A backlog can only form behind a task that has started, so this is all that wakes the thread.
    #[inline]
    pub(super) fn task_started(&self) {
        // The thread sets the flag and then looks for active tasks, so one sees the other.
        fence(SeqCst);
        if self.is_dormant.load(Relaxed) && self.is_dormant.swap(false, Relaxed) {
            drop(lock(&self.has_ended));
            self.changed.notify_one();
        }
    }

    pub(super) fn end(&self) {
        *lock(&self.has_ended) = true;
        self.changed.notify_one();
    }

    /// `None` if the pool has ended.
    fn sleep(&self, period: Duration) -> Option<()> {
        let woken = self.changed.wait_timeout_while(lock(&self.has_ended), period, |ended| !*ended);
        (!*woken.unwrap_or_else(PoisonError::into_inner).0).then_some(())
    }

    fn await_task(&self, has_one: impl FnOnce() -> bool) {
        self.is_dormant.store(true, Relaxed);
        fence(SeqCst);
        if !has_one() {
            let is_still = |ended: &mut bool| !*ended && self.is_dormant.load(Relaxed);
            drop(self.changed.wait_while(lock(&self.has_ended), is_still));
        }
        self.is_dormant.store(false, Relaxed);
    }
}

pub(super) struct Sizer {
    pool: PoolView,
    cpus: usize,
    controller: Controller,
    meter: Meter,
    /// The latest reading, and its time.
    stats: Stats,
    read_at: Instant,
}

impl Sizer {
    /// Gives the pool its first target.
    pub(super) fn new(pool: PoolView, cpus: usize) -> Option<Self> {
        let stats = pool.stats()?;
        let controller = Controller::new(cpus, limits(&stats));
        pool.set_target_size(controller.size(), "one worker for each CPU");
        Some(Self { pool, cpus, controller, meter: Meter::new(), stats, read_at: Instant::now() })
    }

    /// Returns when the pool has ended.
    pub(super) fn run(mut self, link: &Link) -> Option<()> {
        loop {
            link.await_task(|| self.pool.stats().is_some_and(|now| self.has_worked(&now)));
            let rest = self.sample(link)?;
            self.apply(Usage { seconds: rest.seconds, ..Usage::default() });
            loop {
                let workers = self.stats.pool_size as f64 / self.cpus as f64;
                link.sleep(PERIOD.max(PERIOD_PER_WORKER.mul_f64(workers)))?;
                let sample = self.sample(link)?;
                self.apply(sample);
                if sample.completed == 0.0 && self.stats.active == 0 {
                    break;
                }
            }
        }
    }

    fn has_worked(&self, now: &Stats) -> bool {
        now.active > 0 || now.completed > self.stats.completed
    }

    fn sample(&mut self, link: &Link) -> Option<Usage> {
        let (before, now, read_at) = (self.stats, self.pool.stats()?, Instant::now());
        let seconds = (read_at - self.read_at).as_secs_f64();
        (self.stats, self.read_at) = (now, read_at);

        let wants_workers = self.pool.readiness()? == Readiness::Ready
            || now.waiting_submitters > 0
            || now.rejected > before.rejected;
        // A larger size is no cure if the pool cannot even have that many workers.
        let has_its_size = now.pool_size >= self.controller.size() + now.blocked;
        let running = |stats: &Stats| stats.active.saturating_sub(stats.blocked) as f64;
        let cpu = self.meter.read(&link.accounts);
        Some(Usage {
            seconds,
            backlog: if wants_workers && has_its_size { seconds } else { 0.0 },
            completed: (now.completed - before.completed) as f64,
            running: f64::midpoint(running(&before), running(&now)) * seconds,
            cpu: cpu.used.as_secs_f64(),
            cpu_denied: cpu.denied.as_secs_f64(),
            ..Usage::default()
        })
    }

    fn apply(&mut self, sample: Usage) {
        if let Some(decision) = self.controller.decide(sample, limits(&self.stats)) {
            self.pool.set_target_size(decision.size, decision.reason);
        }
    }
}

fn limits(stats: &Stats) -> RangeInclusive<usize> {
    stats.core_size.max(1)..=stats.max_size
}
