//! The pools' metrics as Prometheus text.

use std::time::Duration;

use metrics::{
    Counter, Gauge, Histogram, Key, KeyName, Label, Metadata, Recorder, SharedString, Unit,
};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle, PrometheusRecorder};
use pool_executors::Metrics;

const BUCKETS_IN_SECONDS: &[f64] = &[0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0];
const UPKEEP_PERIOD: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Prometheus {
    hook: Metrics,
    exporter: PrometheusHandle,
}

impl Prometheus {
    /// Becomes the process's recorder.
    pub(crate) fn install() -> anyhow::Result<Self> {
        let recorder = PrometheusBuilder::new().set_buckets(BUCKETS_IN_SECONDS)?.build_recorder();
        let exporter = recorder.handle();
        tokio::spawn(keep_up(recorder.handle()));
        metrics::set_global_recorder(KeepBackslashes(recorder))?;
        Ok(Self { hook: Metrics::new().by_label(), exporter })
    }

    /// The hook for one more pool.
    pub(crate) fn hook(&self) -> Metrics {
        self.hook.clone()
    }

    pub(crate) fn render(&self) -> String {
        self.hook.refresh();
        self.exporter.render()
    }
}

/// Without this, timings would pile up for as long as nobody scrapes.
async fn keep_up(exporter: PrometheusHandle) {
    loop {
        tokio::time::sleep(UPKEEP_PERIOD).await;
        exporter.run_upkeep();
    }
}

/// The exporter takes a backslash in a label for the start of an escape, so the pools `a\b` and
/// `a\\b` would share their series. Given each backslash escaped, it passes them all on.
struct KeepBackslashes(PrometheusRecorder);

fn escaped(key: &Key) -> Key {
    let escape =
        |label: &Label| Label::new(label.key().to_owned(), label.value().replace('\\', r"\\"));
    Key::from_parts(key.name_shared(), key.labels().map(escape).collect::<Vec<_>>())
}

impl Recorder for KeepBackslashes {
    fn describe_counter(&self, name: KeyName, unit: Option<Unit>, help: SharedString) {
        self.0.describe_counter(name, unit, help);
    }

    fn describe_gauge(&self, name: KeyName, unit: Option<Unit>, help: SharedString) {
        self.0.describe_gauge(name, unit, help);
    }

    fn describe_histogram(&self, name: KeyName, unit: Option<Unit>, help: SharedString) {
        self.0.describe_histogram(name, unit, help);
    }

    fn register_counter(&self, key: &Key, metadata: &Metadata<'_>) -> Counter {
        self.0.register_counter(&escaped(key), metadata)
    }

    fn register_gauge(&self, key: &Key, metadata: &Metadata<'_>) -> Gauge {
        self.0.register_gauge(&escaped(key), metadata)
    }

    fn register_histogram(&self, key: &Key, metadata: &Metadata<'_>) -> Histogram {
        self.0.register_histogram(&escaped(key), metadata)
    }
}
