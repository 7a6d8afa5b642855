//! Whether the cost of a task stays flat as things grow.

use std::time::Instant;

use pool_executors::fixed;

use crate::contestant::{Contestant, Entry, Trial};
use crate::heat::{median, take_turns};
use crate::latch::Latch;
use crate::workload::flood;

#[derive(Clone, Copy)]
struct Burst {
    tasks: usize,
    workers: usize,
    /// Whether the workers are held until every task is queued.
    backlog: bool,
}

pub(super) fn run(rounds: usize) {
    let base = Burst { tasks: 200_000, workers: 2, backlog: false };
    let held = Burst { backlog: true, ..base };
    let bursts = [
        ("200,000 tasks on 2 workers", base),
        ("ten times the tasks", Burst { tasks: 10 * base.tasks, ..base }),
        ("ten times the workers", Burst { workers: 10 * base.workers, ..base }),
        ("all queued before any runs", held),
        ("ten times that backlog", Burst { tasks: 10 * base.tasks, ..held }),
    ];
    let entries =
        bursts.map(|(name, burst)| Entry::new(name, burst, fixed(burst.workers).build().unwrap()));
    println!("| Burst of empty tasks | ns per task |\n| --- | ---: |");
    for (name, times) in take_turns("scale", &entries, rounds) {
        println!("| {name} | {:.0} |", median(times));
    }
}

impl Trial for Burst {
    /// Nanoseconds for each task.
    type Figure = f64;

    fn run(self, pool: &'static impl Contestant) -> f64 {
        let began = Instant::now();
        if self.backlog {
            let (gate, latch) = (Latch::new(1), Latch::new(self.tasks));
            (0..self.workers).for_each(|_| pool.execute(|| gate.wait()));
            (0..self.tasks).for_each(|_| pool.execute(|| latch.count_down()));
            gate.count_down();
            latch.wait();
        } else {
            flood(pool, self.tasks, 1, || ());
        }
        began.elapsed().as_nanos() as f64 / self.tasks as f64
    }
}
