//! Hooks for [`pool_core::Executor`].
//!
//! Each is a handle: give the builder a clone and keep one. For a hook of your own, see
//! [`pool_core::Hooks`].
#![forbid(unsafe_code)]

#[cfg(feature = "latency")]
mod latency;
mod lock;
mod pause;
#[cfg(feature = "latency")]
mod stopwatch;

#[cfg(feature = "latency")]
pub use latency::{Latency, Percentiles};
pub use pause::Pause;
