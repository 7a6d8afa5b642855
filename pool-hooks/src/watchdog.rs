//! Noticing tasks and backlogs that take too long.

use std::cmp::Reverse;
use std::panic::Location;
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{fmt, mem};

use pool_core::{ConfigError, Hooks, Outcome, PerWorker, PoolView, Readiness, TaskInfo};

use crate::lock::lock;
use crate::sampler::{Sampler, contain};

const SAMPLES_PER_LIMIT: u32 = 8;
const SHORTEST_PERIOD: Duration = Duration::from_millis(1);
const LONGEST_PERIOD: Duration = Duration::from_secs(1);

/// Reports, once each, a task that has run or a backlog that has stood longer than a limit.
///
/// One thread looks at the pool eight times per limit, but at least every second and at most every
/// millisecond. It makes the reports, and is joined when the pool terminates. The callback may
/// panic, and may call, close or drop the pool: like a worker, it never waits for the pool.
///
/// A limit of zero reports every task, and `Duration::MAX` none. Each clone serves one pool.
///
/// ```
/// use std::{sync::mpsc, time::Duration};
/// use pool_hooks::Watchdog;
///
/// let (log, logged) = mpsc::channel();
/// let watchdog = Watchdog::new(Duration::from_millis(20), move |stall| {
///     log.send(stall.to_string()).unwrap();
/// });
/// let pool = pool_executors::fixed(2).name("io").hooks(watchdog.clone()).build()?;
///
/// let (reply, replies) = mpsc::channel::<()>();
/// let fetch = pool.task().label("fetch").submit(move || replies.recv())?;
/// assert!(logged.recv()?.contains("\"fetch\""));
/// assert_eq!(watchdog.running()[0].worker, "io-thread-1");
/// reply.send(())?;
/// fetch.join()??;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Watchdog {
    task_limit: Duration,
    backlog_limit: Duration,
    report: Arc<dyn Fn(Stall) + Send + Sync>,
    sampler: Sampler<Watched>,
}

impl Watchdog {
    /// A hook that calls `report` for each task and each backlog that outlasts `limit`.
    pub fn new(limit: Duration, report: impl Fn(Stall) + Send + Sync + 'static) -> Self {
        let (report, sampler) = (Arc::new(report), Sampler::default());
        Self { task_limit: limit, backlog_limit: limit, report, sampler }
    }

    /// Gives backlogs a limit of their own.
    #[must_use]
    pub fn backlog_limit(mut self, limit: Duration) -> Self {
        self.backlog_limit = limit;
        self
    }

    /// What is running now in the pools of this hook and of all its clones, longest first. A worker
    /// that runs a task which it joins is in both tasks.
    pub fn running(&self) -> Vec<RunningTask> {
        longest_first(self.sampler.all().iter().flat_map(|watched| watched.running()))
    }
}

impl Hooks for Watchdog {
    fn validate(&self) -> Result<(), ConfigError> {
        self.sampler.validate()
    }

    fn started(&self, pool: &PoolView) {
        let Self { task_limit, backlog_limit, report, .. } = self.clone();
        let period = task_limit.min(backlog_limit) / SAMPLES_PER_LIMIT;
        let period = period.clamp(SHORTEST_PERIOD, LONGEST_PERIOD);
        let mut standing = None;
        self.sampler.start(pool, "watchdog", period, Watched::new(pool), move |watched| {
            let tasks = watched.overdue_tasks(task_limit);
            let backlog = watched.overdue_backlog(&mut standing, backlog_limit);
            for stall in tasks.into_iter().map(Stall::Task).chain(backlog.map(Stall::Backlog)) {
                contain(|| report(stall));
            }
        });
    }

    fn before_execute(&self, task: &TaskInfo) {
        if let Some(watched) = self.sampler.own() {
            watched.begin(task);
        }
    }

    fn after_execute(&self, task: &TaskInfo, _: &Outcome) {
        if let Some(watched) = self.sampler.own() {
            watched.end(task, self.task_limit);
        }
    }

    fn terminated(&self) {
        self.sampler.stop();
    }
}

impl fmt::Debug for Watchdog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watchdog")
            .field("task_limit", &self.task_limit)
            .field("backlog_limit", &self.backlog_limit)
            .finish_non_exhaustive()
    }
}

/// What a [`Watchdog`] reports. It displays as one line for a log.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Stall {
    /// A task has run longer than the limit. It may have ended since.
    Task(RunningTask),
    /// A backlog has stood longer than the limit.
    Backlog(Backlog),
}

/// A task on a worker, as a [`Watchdog`] saw it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunningTask {
    /// The pool's name.
    pub pool: String,
    /// The name of the worker's thread.
    pub worker: String,
    /// The task's [label](pool_core::TaskBuilder::label).
    pub label: Option<String>,
    /// The line that submitted it.
    pub location: &'static Location<'static>,
    /// How long it had run.
    pub elapsed: Duration,
}

/// Tasks that were waiting, for a worker or for their key, at every look that a [`Watchdog`] took.
///
/// Timers that are not yet due make no backlog. A backlog ends when a look finds none.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Backlog {
    /// The pool's name.
    pub pool: String,
    /// The queue's length.
    pub queued: usize,
    /// How long the backlog had stood.
    pub elapsed: Duration,
    /// What the workers were doing instead, longest first.
    pub running: Vec<RunningTask>,
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Task(task) => task.fmt(f),
            Self::Backlog(backlog) => backlog.fmt(f),
        }
    }
}

impl fmt::Display for RunningTask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { worker, label, location, elapsed, .. } = self;
        match label {
            Some(label) => write!(f, "task {label:?}")?,
            None => f.write_str("a task")?,
        }
        write!(f, " from {location} has run for {elapsed:.1?} on {worker:?}")
    }
}

impl fmt::Display for Backlog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pool, queued, elapsed, running } = self;
        write!(f, "pool {pool:?} has had a backlog for {elapsed:.1?}, now of {queued}")?;
        running.first().map_or(Ok(()), |longest| write!(f, "; {longest}"))
    }
}

/// What one pool's workers are doing.
struct Watched {
    pool: PoolView,
    /// A stack for each worker, since tasks nest when it runs one that it joins.
    runs: PerWorker<Mutex<Vec<Run>>>,
    /// Tasks that passed the limit and ended between two samples.
    ended_late: Mutex<Vec<RunningTask>>,
}

struct Run {
    task: TaskInfo,
    worker: Thread,
    timer: Timer,
}

/// Times something that is to be reported once.
struct Timer {
    began: Instant,
    reported: bool,
}

impl Timer {
    fn start() -> Self {
        Self { began: Instant::now(), reported: false }
    }

    /// True only at the first call after the limit.
    fn goes_off(&mut self, now: Instant, limit: Duration) -> bool {
        let goes_off = !self.reported && now - self.began >= limit;
        self.reported |= goes_off;
        goes_off
    }
}

impl Watched {
    fn new(pool: &PoolView) -> Self {
        Self { pool: pool.clone(), runs: PerWorker::default(), ended_late: Mutex::default() }
    }

    fn begin(&self, task: &TaskInfo) {
        let run = Run { task: task.clone(), worker: thread::current(), timer: Timer::start() };
        lock(self.runs_beside(task)).push(run);
    }

    fn end(&self, task: &TaskInfo, limit: Duration) {
        let Some(mut run) = lock(self.runs_beside(task)).pop() else { return };
        let now = Instant::now();
        if run.timer.goes_off(now, limit) {
            lock(&self.ended_late).push(self.describe(&run, now));
        }
    }

    fn runs_beside(&self, task: &TaskInfo) -> &Mutex<Vec<Run>> {
        self.runs.get(task.worker_index().unwrap_or(0))
    }

    fn running(&self) -> Vec<RunningTask> {
        self.select(|_, _| true)
    }

    fn overdue_tasks(&self, limit: Duration) -> Vec<RunningTask> {
        let mut overdue = mem::take(&mut *lock(&self.ended_late));
        overdue.extend(self.select(|timer, now| timer.goes_off(now, limit)));
        overdue
    }

    fn overdue_backlog(&self, standing: &mut Option<Timer>, limit: Duration) -> Option<Backlog> {
        let Some(queued) = self.backlog() else {
            *standing = None;
            return None;
        };
        let timer = standing.get_or_insert_with(Timer::start);
        timer.goes_off(Instant::now(), limit).then(|| Backlog {
            pool: self.pool.name().to_owned(),
            queued,
            elapsed: timer.began.elapsed(),
            running: longest_first(self.running()),
        })
    }

    /// The queue's length, if it holds a task that only other tasks keep from running.
    fn backlog(&self) -> Option<usize> {
        let stats = self.pool.stats()?;
        let held_up = match self.pool.readiness()? {
            Readiness::Ready => true,
            Readiness::At(_) => false,
            // Whatever is queued waits for a running task, as for its key.
            Readiness::Nothing => stats.active > 0,
        };
        (held_up && stats.queued > 0).then_some(stats.queued)
    }

    fn select(&self, mut wanted: impl FnMut(&mut Timer, Instant) -> bool) -> Vec<RunningTask> {
        // One reading of the clock for all, so that their times can be compared.
        let (now, mut selected) = (Instant::now(), Vec::new());
        for runs in self.runs.iter() {
            for run in lock(runs).iter_mut() {
                selected.extend(wanted(&mut run.timer, now).then(|| self.describe(run, now)));
            }
        }
        selected
    }

    fn describe(&self, run: &Run, now: Instant) -> RunningTask {
        RunningTask {
            pool: self.pool.name().to_owned(),
            worker: run.worker.name().unwrap_or("<unnamed>").to_owned(),
            label: run.task.label().map(str::to_owned),
            location: run.task.location(),
            elapsed: now - run.timer.began,
        }
    }
}

fn longest_first(tasks: impl IntoIterator<Item = RunningTask>) -> Vec<RunningTask> {
    let mut tasks = Vec::from_iter(tasks);
    tasks.sort_by_key(|task| Reverse(task.elapsed));
    tasks
}
