//! How quickly a pool grows.

use std::thread;
use std::time::{Duration, Instant};

use pool_executors::{Block, cached, elastic};

use crate::contestant::Contestant;
use crate::heat::median;
use crate::peers;
use crate::workload::flood;

const MAX_THREADS: usize = 256;
const SLEEP: Duration = Duration::from_millis(10);

pub(super) fn run(rounds: usize) {
    println!("Milliseconds for a burst of {SLEEP:?} sleeps, on up to {MAX_THREADS} new threads.\n");
    println!("| Tasks | elastic | cached, blocking | tokio | rusty_pool |");
    println!("| ---: | ---: | ---: | ---: | ---: |");
    for tasks in [MAX_THREADS, 8 * MAX_THREADS] {
        let round = |_| {
            let rusty_pool = peers::rusty_pool(0, MAX_THREADS);
            let times = [
                time(&elastic(MAX_THREADS).build().unwrap(), tasks),
                time(&cached(MAX_THREADS).policy(Block::forever()).build().unwrap(), tasks),
                time(&peers::tokio(MAX_THREADS), tasks),
                time(&rusty_pool, tasks),
            ];
            rusty_pool.shutdown_join();
            // Its threads are detached, and must be gone before the next contestant starts.
            thread::sleep(5 * SLEEP);
            times
        };
        let times: Vec<[f64; 4]> = (0..=rounds).map(round).skip(1).collect();
        let column = |pool: usize| median(times.iter().map(|round| round[pool]).collect());
        let [elastic, cached, tokio, rusty_pool] = [0, 1, 2, 3].map(column);
        println!("| {tasks} | {elastic:.1} | {cached:.1} | {tokio:.1} | {rusty_pool:.1} |");
    }
}

fn time(pool: &impl Contestant, tasks: usize) -> f64 {
    let began = Instant::now();
    flood(pool, tasks, 1, || thread::sleep(SLEEP));
    began.elapsed().as_secs_f64() * 1e3
}
