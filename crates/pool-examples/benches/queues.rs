//! Benchmarks of the queues.
fn main() {}
