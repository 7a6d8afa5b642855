//! Checksums.
fn main() {}
