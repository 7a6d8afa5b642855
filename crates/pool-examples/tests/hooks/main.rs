//! The shipped hooks, on real pools, with a real recorder and subscriber.

mod latency;
mod metrics;
mod pause;
mod scrape;
#[path = "../support/mod.rs"]
mod support;
mod tracing;
mod watchdog;
mod watchdog_thread;
