//! Percentiles of each task's time in the queue and on a worker.

use std::cell::RefCell;
use std::time::Instant;

use hdrhistogram::Histogram;
use pool_executors::{Latency, fixed};

use super::Empty;
use crate::contestant::{Contestant, Entry};
use crate::peers::Channel;

const TRIAL: Empty = Empty(100_000);

pub(super) fn entries(workers: usize) -> Vec<Entry> {
    vec![
        Entry::new("ours", TRIAL, fixed(workers).hooks(Latency::new()).build().unwrap()),
        Entry::new("channel", TRIAL, SelfTiming(Channel::unbounded(workers))),
    ]
}

/// Each task times itself. It takes no lock, so unlike the hook's, its figures could not be read
/// while the workers live.
struct SelfTiming(Channel);

thread_local! {
    /// Queue time and run time, as precise as the hook's.
    static TIMES: RefCell<[Histogram<u64>; 2]> =
        RefCell::new([(); 2].map(|()| Histogram::new(2).unwrap()));
}

impl Contestant for SelfTiming {
    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        let submitted = Instant::now();
        self.0.execute(move || {
            let started = Instant::now();
            task();
            let ran = started.elapsed();
            TIMES.with_borrow_mut(|[queue_time, run_time]| {
                queue_time.record((started - submitted).as_nanos() as u64).unwrap();
                run_time.record(ran.as_nanos() as u64).unwrap();
            });
        });
    }
}
