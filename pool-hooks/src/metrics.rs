//! Publishing a pool's figures through the `metrics` crate.

use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use metrics::{Counter, Gauge, Histogram, Unit, counter, gauge, histogram};
use pool_core::{ConfigError, Hooks, JoinError, Outcome, PoolView, RejectReason, Stats, TaskInfo};

use crate::lock::lock;
use crate::sampler::Sampler;
use crate::stopwatch;

const GAUGE_PERIOD: Duration = Duration::from_millis(100);

/// Publishes a pool's figures through the [`metrics`] crate, under Micrometer's names and labelled
/// with the pool's `name`.
///
/// | Kind | Names, after `executor_` |
/// | --- | --- |
/// | Gauges | `active_threads`, `pool_size_threads`, `pool_core_threads`, `pool_max_threads`, `queued_tasks`, `queue_remaining_tasks`, `waiting_submitters` |
/// | Counters | `completed_tasks_total`, `panicked_tasks_total`, `rejected_tasks_total` (by `reason`), `discarded_tasks_total`, `cancelled_tasks_total`, `expired_tasks_total`, `shed_tasks_total` |
/// | Histograms | `seconds` (running), `idle_seconds` (queued) |
///
/// Counters and histograms move with each task. The gauges are set every 100 ms by a thread that
/// ends with the pool, and by [`refresh`](Self::refresh).
///
/// A pool keeps to the recorder that is current, globally or on the thread, when it is built. If
/// there is none yet, it takes the first one that it meets. Each clone serves one pool.
///
/// ```
/// use pool_executors::{Metrics, fixed};
///
/// // Install a recorder, such as metrics-exporter-prometheus, then:
/// let metrics = Metrics::new();
/// let io = fixed(8).name("io").hooks(metrics.clone()).build()?;
/// let cpu = fixed(2).name("cpu").hooks(metrics.clone()).build()?;
///
/// // Before a scrape, if its gauges must be exact:
/// metrics.refresh();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Metrics(Sampler<Publisher>);

impl Metrics {
    /// A hook that has no pool yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the gauges now, for the pools of this hook and of all its clones.
    pub fn refresh(&self) {
        self.0.all().iter().for_each(|publisher| publisher.set_gauges());
    }

    fn publish(&self, update: impl FnOnce(&Series)) {
        if let Some(publisher) = self.0.own() {
            update(publisher.series());
        }
    }
}

impl Hooks for Metrics {
    fn validate(&self) -> Result<(), ConfigError> {
        self.0.validate()
    }

    fn started(&self, pool: &PoolView) {
        self.0.start(pool, "metrics", GAUGE_PERIOD, Publisher::new(pool), Publisher::set_gauges);
        self.0.own().inspect(|publisher| publisher.set_gauges());
    }

    fn submitted(&self, task: &mut TaskInfo) {
        stopwatch::submitted(task);
    }

    fn rejected(&self, _: &TaskInfo, reason: RejectReason) {
        let known = REASONS.iter().position(|&(known, _)| known == reason);
        self.publish(|series| match known {
            Some(index) => series.rejected[index].increment(1),
            None => rejections(&series.pool, "other").increment(1),
        });
    }

    fn skipped(&self, _: &TaskInfo, why: &JoinError) {
        self.publish(|series| match why {
            JoinError::Cancelled => series.cancelled.increment(1),
            JoinError::Expired => series.expired.increment(1),
            JoinError::Shed => series.shed.increment(1),
            _ => series.discarded.increment(1),
        });
    }

    fn before_execute(&self, _: &TaskInfo) {
        stopwatch::start();
    }

    fn after_execute(&self, task: &TaskInfo, outcome: &Outcome) {
        let times = stopwatch::stop(task);
        self.publish(|series| {
            series.queue_time.record(times.queued);
            series.run_time.record(times.ran);
            series.completed.increment(1);
            if outcome.panicked() {
                series.panicked.increment(1);
            }
        });
    }

    fn terminated(&self) {
        self.0.stop();
    }
}

/// One pool's link to a recorder.
struct Publisher {
    pool: PoolView,
    /// Registered by the thread that builds the pool, since no other may see its recorder.
    at_build: Series,
    /// Present if there was no recorder then, and set once there is one.
    later: Option<OnceLock<Series>>,
    /// Keeps older figures from overwriting newer ones.
    setting_gauges: Mutex<()>,
}

impl Publisher {
    fn new(pool: &PoolView) -> Self {
        let later = (!has_recorder()).then(OnceLock::new);
        let at_build = Series::register(pool.name());
        Self { pool: pool.clone(), at_build, later, setting_gauges: Mutex::default() }
    }

    fn series(&self) -> &Series {
        match &self.later {
            Some(later) if later.get().is_some() || has_recorder() => {
                later.get_or_init(|| Series::register(self.pool.name()))
            }
            _ => &self.at_build,
        }
    }

    fn set_gauges(&self) {
        let series = self.series();
        let _in_turn = lock(&self.setting_gauges);
        if let Some(stats) = self.pool.stats() {
            series.gauges.iter().for_each(|(gauge, read)| gauge.set(read(&stats)));
        }
    }
}

/// `metrics` has no call for this, but the recorder that stands in for a missing one is empty.
fn has_recorder() -> bool {
    metrics::with_recorder(|recorder| size_of_val(recorder) > 0)
}

type Reading = fn(&Stats) -> f64;

const GAUGES: [(&str, &str, Reading); 7] = [
    ("executor_active_threads", "Workers that are running a task", |s| s.active as f64),
    ("executor_pool_size_threads", "Workers, busy or idle", |s| s.pool_size as f64),
    ("executor_pool_core_threads", "The pool's core size", |s| s.core_size as f64),
    ("executor_pool_max_threads", "The pool's maximum size", |s| s.max_size as f64),
    ("executor_queued_tasks", "Tasks in the queue", |s| s.queued as f64),
    ("executor_queue_remaining_tasks", "Room left in the queue", |s| {
        s.queue_capacity.map_or(f64::INFINITY, |capacity| capacity.saturating_sub(s.queued) as f64)
    }),
    ("executor_waiting_submitters", "Threads and futures that wait for room", |s| {
        s.waiting_submitters as f64
    }),
];

/// Why a first try can fail. The other reasons come from policies, which run after the hook.
const REASONS: [(RejectReason, &str); 4] = [
    (RejectReason::Saturated, "saturated"),
    (RejectReason::Shutdown, "shutdown"),
    (RejectReason::SpawnFailed, "spawn_failed"),
    (RejectReason::Unsupported, "unsupported"),
];

/// A pool's handles in one recorder. All exist from the start, so the first event shows as a rise.
struct Series {
    pool: String,
    gauges: [(Gauge, Reading); GAUGES.len()],
    rejected: [Counter; REASONS.len()],
    completed: Counter,
    panicked: Counter,
    discarded: Counter,
    cancelled: Counter,
    expired: Counter,
    shed: Counter,
    run_time: Histogram,
    queue_time: Histogram,
}

impl Series {
    fn register(pool: &str) -> Self {
        let label = [("name", pool.to_owned())];
        let count =
            |name: &'static str, help: &'static str| counter!(description: help, name, &label);
        let time = |name: &'static str, help: &'static str| histogram!(description: help, unit: Unit::Seconds, name, &label);
        Self {
            pool: pool.to_owned(),
            gauges: GAUGES
                .map(|(name, help, read)| (gauge!(description: help, name, &label), read)),
            rejected: REASONS.map(|(_, reason)| rejections(pool, reason)),
            completed: count("executor_completed_tasks_total", "Tasks run, panics included"),
            panicked: count("executor_panicked_tasks_total", "Tasks that panicked"),
            discarded: count("executor_discarded_tasks_total", "Tasks dropped without running"),
            cancelled: count("executor_cancelled_tasks_total", "Tasks cancelled before they ran"),
            expired: count("executor_expired_tasks_total", "Tasks that expired before they ran"),
            shed: count("executor_shed_tasks_total", "Tasks that an overloaded queue gave up on"),
            run_time: time("executor_seconds", "How long tasks ran"),
            queue_time: time("executor_idle_seconds", "How long tasks waited for a worker"),
        }
    }
}

fn rejections(pool: &str, reason: &'static str) -> Counter {
    let labels = [("name", pool.to_owned()), ("reason", reason.to_owned())];
    let help = "Tasks not admitted at their first try, whatever the policy then did";
    counter!(description: help, "executor_rejected_tasks_total", &labels)
}
