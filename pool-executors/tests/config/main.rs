//! Pools from a TOML file: the format, bad files, reloading, and draining.

mod draining;
mod errors;
mod format;
mod half_saved;
mod policies;
mod queue_options;
mod reload;
mod support;
