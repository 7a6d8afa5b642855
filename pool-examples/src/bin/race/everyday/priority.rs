//! Tasks at several priorities, in order of arrival within each.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::sync::{Condvar, Mutex};
use std::thread;

use pool_executors::{PriorityQueue, fixed};

use super::numbered;
use crate::contestant::Entry;
use crate::peers::Boxed;

const TASKS: usize = 50_000;

pub(super) fn entries(workers: usize) -> Vec<Entry> {
    let priority = |number: usize| (number % 8) as i32;
    let pool = fixed(workers).queue(PriorityQueue::unbounded()).build().unwrap();
    let heap = HeapPool::start(workers);
    vec![
        numbered("ours", TASKS, move |number, latch| {
            pool.task().priority(priority(number)).execute(|| latch.count_down()).unwrap();
        }),
        numbered("heap", TASKS, move |number, latch| {
            heap.execute(priority(number), Box::new(|| latch.count_down()));
        }),
    ]
}

/// Threads on a locked binary heap.
#[derive(Default)]
struct HeapPool {
    state: Mutex<State>,
    has_tasks: Condvar,
}

#[derive(Default)]
struct State {
    tasks: BinaryHeap<Ranked>,
    arrivals: u64,
    /// Sleepers that nobody has notified, which spares most submissions a system call.
    idle: usize,
}

impl HeapPool {
    fn start(workers: usize) -> &'static Self {
        let pool = &*Box::leak(Box::<Self>::default());
        for _ in 0..workers {
            thread::spawn(|| {
                loop {
                    pool.take()();
                }
            });
        }
        pool
    }

    fn execute(&self, priority: i32, task: Boxed) {
        let mut state = self.state.lock().unwrap();
        state.arrivals += 1;
        let rank = (priority, Reverse(state.arrivals));
        state.tasks.push(Ranked { rank, task });
        if state.idle > 0 {
            state.idle -= 1;
            drop(state);
            self.has_tasks.notify_one();
        }
    }

    fn take(&self) -> Boxed {
        let mut state = self.state.lock().unwrap();
        loop {
            if let Some(next) = state.tasks.pop() {
                return next.task;
            }
            state.idle += 1;
            state = self.has_tasks.wait(state).unwrap();
        }
    }
}

struct Ranked {
    rank: (i32, Reverse<u64>),
    task: Boxed,
}

impl Ord for Ranked {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank.cmp(&other.rank)
    }
}

impl PartialOrd for Ranked {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ranked {
    fn eq(&self, other: &Self) -> bool {
        self.rank == other.rank
    }
}

impl Eq for Ranked {}
