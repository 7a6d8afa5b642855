//! The bare calls that the pools are asked to make. `Race.java` does the first seven with the same numbers.

use std::hint::black_box;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use clap::ValueEnum;
use cpu_time::ProcessTime;
use pool_executors::{ArrayQueue, Block, fixed, work_stealing};

use crate::contestant::{Contestant, Entry, Trial};
use crate::latch::Latch;
use crate::peers;

pub(crate) const BOUND: usize = 1024;
const TREE_DEPTH: u32 = 17;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Workload {
    /// One thread executes empty tasks
    Burst,
    /// Four threads do
    FanIn,
    /// Eight threads do, on eight times the workers
    Crowd,
    /// Four threads do, waiting for room in a queue of 1,024
    Bounded,
    /// One thread submits tasks, then joins them all
    Results,
    /// One thread submits and joins, one task at a time
    RoundTrip,
    /// Tasks spawn a binary tree
    Nested,
    /// Tasks compute for a few microseconds
    Work,
    /// Tasks sleep for 1 ms, on 32 times the workers
    Sleepers,
    /// One task comes every 500 µs, and the process's CPU time is measured
    Trickle,
}

impl Workload {
    pub(crate) fn tasks(self) -> usize {
        match self {
            Self::Burst | Self::FanIn | Self::Crowd | Self::Bounded => 200_000,
            Self::Results => 100_000,
            Self::RoundTrip => 5_000,
            Self::Nested => (2 << TREE_DEPTH) - 1,
            Self::Work => 20_000,
            Self::Sleepers => 4_096,
            Self::Trickle => 400,
        }
    }

    pub(crate) fn producers(self) -> usize {
        match self {
            Self::FanIn | Self::Bounded => 4,
            Self::Crowd => 8,
            _ => 1,
        }
    }

    pub(crate) fn workers(self, usual: usize) -> usize {
        match self {
            Self::Crowd => 8 * usual,
            Self::Sleepers => 32 * usual,
            _ => usual,
        }
    }

    /// Ours first.
    pub(crate) fn entries(self, workers: usize) -> Vec<Entry> {
        let workers = self.workers(workers);
        let ours = match self {
            Self::Bounded => {
                let pool = fixed(workers).queue(ArrayQueue::new(BOUND)).policy(Block::forever());
                Entry::new("ours", self, pool.build().unwrap())
            }
            Self::Nested => Entry::new("ours", self, work_stealing(workers).build().unwrap()),
            _ => Entry::new("ours", self, fixed(workers).build().unwrap()),
        };
        let peers = match self {
            Self::Bounded => peers::bounded(self, workers, BOUND),
            _ => peers::unbounded(self, workers),
        };
        [ours].into_iter().chain(peers).collect()
    }
}

impl Trial for Workload {
    /// Nanoseconds for each task.
    type Figure = f64;

    fn run(self, pool: &'static impl Contestant) -> f64 {
        let (tasks, producers) = (self.tasks(), self.producers());
        let (began, cpu) = (Instant::now(), ProcessTime::now());
        match self {
            Self::Burst | Self::FanIn | Self::Crowd | Self::Bounded => {
                flood(pool, tasks, producers, || ());
            }
            Self::Results => {
                let joins: Vec<_> = (0..tasks).map(|n| pool.submit(move || n)).collect();
                assert!(joins.into_iter().map(|join| join()).eq(0..tasks));
            }
            Self::RoundTrip => assert!((0..tasks).all(|n| pool.submit(move || n)() == n)),
            Self::Nested => {
                let latch = Latch::new(tasks);
                spawn_tree(pool, TREE_DEPTH, latch);
                latch.wait();
            }
            Self::Work => flood(pool, tasks, producers, || compute(2_000)),
            Self::Sleepers => {
                flood(pool, tasks, producers, || thread::sleep(Duration::from_millis(1)));
            }
            Self::Trickle => trickle(pool, tasks),
        }
        let time = if self == Self::Trickle { cpu.elapsed() } else { began.elapsed() };
        time.as_nanos() as f64 / tasks as f64
    }
}

/// Executes `tasks` copies of `body` from several threads, as fast as they can, and waits for all.
pub(crate) fn flood(
    pool: &impl Contestant,
    tasks: usize,
    producers: usize,
    body: impl Fn() + Copy + Send + Sync + 'static,
) {
    let latch = Latch::new(tasks / producers * producers);
    let produce = || {
        for _ in 0..tasks / producers {
            pool.execute(move || {
                body();
                latch.count_down();
            });
        }
    };
    thread::scope(|scope| {
        (1..producers).for_each(|_| drop(scope.spawn(produce)));
        produce();
    });
    latch.wait();
}

fn spawn_tree(pool: &'static impl Contestant, depth: u32, latch: &'static Latch) {
    pool.execute(move || {
        if depth > 0 {
            spawn_tree(pool, depth - 1, latch);
            spawn_tree(pool, depth - 1, latch);
        }
        latch.count_down();
    });
}

fn trickle(pool: &impl Contestant, tasks: usize) {
    let latch = Latch::new(tasks);
    for _ in 0..tasks {
        thread::sleep(Duration::from_micros(500));
        pool.execute(|| latch.count_down());
    }
    latch.wait();
}

/// Never inlined, so that every contestant runs the very same instructions.
#[inline(never)]
pub(crate) fn compute(steps: u64) {
    let mix =
        |hash: u64, step: u64| (hash ^ (hash >> 29) ^ step).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    black_box((0..black_box(steps)).fold(1, mix));
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().expect("none is hidden").get_name())
    }
}
