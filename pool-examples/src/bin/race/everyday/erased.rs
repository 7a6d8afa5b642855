//! A closure too large to be stored in place, through a pool whose types are erased.

use std::hint::black_box;

use pool_executors::fixed;

use super::numbered;
use crate::contestant::{Contestant, Entry};
use crate::peers::{self, Channel};

const TASKS: usize = 100_000;

pub(super) fn entries(workers: usize) -> Vec<Entry> {
    let pool = Box::leak(Box::new(fixed(workers).boxed().build().unwrap()));
    vec![
        entry("ours", pool.spawner()),
        entry("channel", Channel::unbounded(workers)),
        entry("rayon", peers::rayon(workers)),
        entry("threadpool", threadpool::ThreadPool::new(workers)),
    ]
}

fn entry(name: &'static str, pool: impl Contestant) -> Entry {
    numbered(name, TASKS, move |number, latch| {
        let captures = [number as u64; 12];
        let task = move || {
            black_box(captures);
            latch.count_down();
        };
        assert_eq!(size_of_val(&task), 104);
        pool.execute(task);
    })
}
