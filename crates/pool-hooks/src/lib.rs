//! Hooks for [`pool_core::Executor`].
//!
//! Each is a handle: give the builder a clone and keep one. For a hook of your own, see
//! [`pool_core::Hooks`].
#![forbid(unsafe_code)]

#[cfg(feature = "latency")]
mod latency;
mod lock;
#[cfg(feature = "metrics")]
mod metrics;
mod pause;
#[cfg(feature = "metrics")]
mod sampler;
#[cfg(any(feature = "latency", feature = "metrics"))]
mod stopwatch;
#[cfg(feature = "tracing")]
mod tracing;

#[cfg(feature = "latency")]
pub use latency::{Latency, Percentiles};
#[cfg(feature = "metrics")]
pub use metrics::Metrics;
pub use pause::Pause;
#[cfg(feature = "tracing")]
pub use tracing::Tracing;
