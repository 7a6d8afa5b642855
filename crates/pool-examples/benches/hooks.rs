//! Benchmarks of the hooks.
fn main() {}
