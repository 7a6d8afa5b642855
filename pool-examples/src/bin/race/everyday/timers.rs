//! Timers that come due while more are being set. Both pools give a handle that can cancel one.

use std::time::Duration;

use pool_executors::{Schedule, scheduled};
use scheduled_thread_pool::ScheduledThreadPool;

use super::numbered;
use crate::contestant::Entry;

const TIMERS: usize = 100_000;

pub(super) fn entries(workers: usize) -> Vec<Entry> {
    let (pool, peer) = (scheduled(workers).build().unwrap(), ScheduledThreadPool::new(workers));
    vec![
        numbered("ours", TIMERS, move |number, latch| {
            pool.schedule(delay(number), || latch.count_down()).unwrap();
        }),
        numbered("scheduled-thread-pool", TIMERS, move |number, latch| {
            peer.execute_after(delay(number), || latch.count_down());
        }),
    ]
}

/// Scattered over 2 ms, so that timers do not come due in the order in which they were set.
fn delay(number: usize) -> Duration {
    Duration::from_nanos((number as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) % 2_000_000)
}
