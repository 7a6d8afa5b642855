//! The production guide's set-up: a bound, a label, tracing, metrics and a watchdog.

use std::time::{Duration, Instant};

use metrics::{Counter, Histogram, counter, histogram};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use pool_executors::{Block, LinkedQueue, Metrics, Tracing, Watchdog, fixed};
use tracing::Span;

use super::numbered;
use crate::contestant::{Contestant, Entry};
use crate::peers::Channel;
use crate::workload::BOUND;

const TASKS: usize = 50_000;

/// Installs the process's recorder and subscriber, which no other workload uses.
pub(super) fn entries(workers: usize) -> Vec<Entry> {
    let recorder = PrometheusBuilder::new().set_buckets(&[0.001, 0.01, 0.1, 1.0]).unwrap();
    let recorder = recorder.build_recorder();
    let exporter = recorder.handle();
    metrics::set_global_recorder(recorder).unwrap();
    tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
    [ours(workers), by_hand(workers)].map(|entry| in_a_span(entry, exporter.clone())).into()
}

fn in_a_span(entry: Entry, exporter: PrometheusHandle) -> Entry {
    Entry::of(entry.name, move || {
        let figure = tracing::info_span!("request").in_scope(&entry.run);
        // Or the samples would pile up from round to round.
        exporter.run_upkeep();
        figure
    })
}

fn ours(workers: usize) -> Entry {
    let watchdog = Watchdog::new(Duration::from_secs(30), |stall| eprintln!("{stall}"));
    let pool = fixed(workers).queue(LinkedQueue::bounded(BOUND)).policy(Block::forever());
    let pool = pool.hooks(Tracing::new()).hooks(Metrics::new()).hooks(watchdog).build().unwrap();
    numbered("ours", TASKS, move |_, latch| {
        pool.task().label("resize").execute(|| latch.count_down()).unwrap();
    })
}

struct Series {
    queue_time: Histogram,
    run_time: Histogram,
    completed: Counter,
}

/// It has no watchdog, and no label.
fn by_hand(workers: usize) -> Entry {
    let pool = Channel::bounded(workers, BOUND);
    let series = &*Box::leak(Box::new(Series {
        queue_time: histogram!("channel_idle_seconds"),
        run_time: histogram!("channel_seconds"),
        completed: counter!("channel_completed_tasks_total"),
    }));
    numbered("channel", TASKS, move |_, latch| {
        let (span, submitted) = (Span::current(), Instant::now());
        pool.execute(move || {
            let started = Instant::now();
            span.in_scope(|| latch.count_down());
            series.run_time.record(started.elapsed());
            series.queue_time.record(started - submitted);
            series.completed.increment(1);
        });
    })
}
