//! The CPU time that a pool spends on a steady stream of empty tasks, its spinning included.

use std::time::{Duration, Instant};
use std::{hint, thread};

use cpu_time::{ProcessTime, ThreadTime};
use pool_executors::fixed;

use crate::contestant::{Contestant, Entry, Trial};
use crate::latch::Latch;
use crate::peers::{self, Channel};

const ROUND: Duration = Duration::from_millis(40);
/// For the workers to fall asleep. The system adds up a running thread's time only now and then.
const SETTLING: Duration = Duration::from_millis(2);

pub(super) fn entries(workers: usize, gap_in_micros: u64) -> Vec<Entry> {
    let trial = Steady { gap: Duration::from_micros(gap_in_micros) };
    vec![
        Entry::new("ours", trial, fixed(workers).build().unwrap()),
        Entry::new("channel", trial, Channel::unbounded(workers)),
        Entry::new("threadpool", trial, threadpool::ThreadPool::new(workers)),
        Entry::new("tokio", trial, peers::tokio(workers)),
    ]
}

#[derive(Clone, Copy)]
struct Steady {
    gap: Duration,
}

impl Trial for Steady {
    /// Nanoseconds of CPU for each task: all of the workers', and the sender's inside `execute`.
    type Figure = f64;

    fn run(self, pool: &'static impl Contestant) -> f64 {
        let tasks = (ROUND.as_nanos() / self.gap.as_nanos()) as usize;
        let (latch, mut sending) = (Latch::new(tasks), Duration::ZERO);
        let (sender, process) = (ThreadTime::now(), ProcessTime::now());
        for _ in 0..tasks {
            // From this task and not from the first, so that a delay is not made up by a burst.
            let next = Instant::now() + self.gap;
            // Not the wall clock: the worker that is woken may take this thread's core.
            let call = ThreadTime::now();
            pool.execute(|| latch.count_down());
            sending += call.elapsed();
            while Instant::now() < next {
                hint::spin_loop();
            }
        }
        latch.wait();
        thread::sleep(SETTLING);
        let workers = process.elapsed().saturating_sub(sender.elapsed());
        (workers + sending).as_nanos() as f64 / tasks as f64
    }
}
