//! What a timer costs among many.

use std::time::{Duration, Instant};

use pool_executors::{Schedule, scheduled};

use crate::heat::median;

const BATCH: u64 = 10_000;

pub(super) fn run(rounds: usize) {
    println!("| Pending timers | Schedule, ns | Cancel, ns |\n| ---: | ---: | ---: |");
    for pending in [100_000, 1_000_000] {
        let pool = scheduled(1).build().unwrap();
        // Scattered over the second hour from now, so that they land all over the queue.
        let schedule = |n: u64| {
            let scatter = n.wrapping_mul(0x9E37_79B9_7F4A_7C15) % 3_600_000_000;
            pool.schedule(Duration::from_hours(1) + Duration::from_micros(scatter), || ()).unwrap()
        };
        (0..pending).for_each(|n| drop(schedule(n)));

        let per_timer = |since: Instant| since.elapsed().as_nanos() as f64 / BATCH as f64;
        let round = |round: u64| {
            let (first, began) = (pending + round * BATCH, Instant::now());
            let timers: Vec<_> = (first..first + BATCH).map(schedule).collect();
            let (scheduling, began) = (per_timer(began), Instant::now());
            timers.into_iter().for_each(|timer| _ = timer.cancel());
            (scheduling, per_timer(began))
        };
        let (scheduling, cancelling) = (0..rounds as u64).map(round).unzip();
        println!("| {pending} | {:.0} | {:.0} |", median(scheduling), median(cancelling));
    }
}
