//! The `service` program, run as its users run it, on a free loopback port.

#[path = "../../../pool-executors/tests/support/mod.rs"]
mod support;

mod client;
mod ending;
mod load;
mod metrics;
mod overload;
mod policies;
mod process;
mod reloading;
mod starting;
