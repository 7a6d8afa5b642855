//! The heavy work.

use pool_executors::current;

/// Bounds the work of one request.
pub(crate) const LIMIT: u32 = 50_000_000;

/// Counts the primes below `bound`, the slow way. Gives `None` as soon as the task is cancelled.
pub(crate) fn count_below(bound: u32) -> Option<u32> {
    (2..bound).map(|n| (!current::is_cancelled()).then(|| u32::from(is_prime(n)))).sum()
}

fn is_prime(n: u32) -> bool {
    (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor))
}
