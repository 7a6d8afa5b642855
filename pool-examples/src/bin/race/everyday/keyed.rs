//! Tasks that belong to one of many keys or tenants.

use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;
use std::time::Duration;

use pool_executors::{BlockingQueue, FairQueue, KeyedQueue, LinkedQueue, SheddingQueue, fixed};

use super::numbered;
use crate::contestant::{Contestant, Entry};
use crate::peers::{Boxed, Channel};

const TASKS: usize = 50_000;
const KEYS: usize = 1_000;

pub(super) fn entries(workers: usize) -> Vec<Entry> {
    let pool = fixed(workers).queue(KeyedQueue::unbounded()).build().unwrap();
    let ours = numbered("ours", TASKS, move |number, latch| {
        pool.task().key(number % KEYS).execute(|| latch.count_down()).unwrap();
    });
    vec![ours, by_hand(workers)]
}

pub(super) fn fair(workers: usize) -> Vec<Entry> {
    with_tenants(FairQueue::unbounded(), workers)
}

/// The target is never missed, so that every task runs, as the peer's do.
pub(super) fn shedding(workers: usize) -> Vec<Entry> {
    with_tenants(SheddingQueue::new(LinkedQueue::unbounded(), Duration::from_secs(60)), workers)
}

fn with_tenants(queue: impl BlockingQueue, workers: usize) -> Vec<Entry> {
    let pool = fixed(workers).queue(queue).build().unwrap();
    let ours = numbered("ours", TASKS, move |number, latch| {
        pool.task().tenant(number % KEYS).execute(|| latch.count_down()).unwrap();
    });
    vec![ours, by_hand(workers)]
}

fn by_hand(workers: usize) -> Entry {
    let (pool, lines) = (Channel::unbounded(workers), &*Box::leak(Box::<Lines>::default()));
    numbered("channel", TASKS, move |number, latch| {
        lines.execute(&pool, number % KEYS, || latch.count_down());
    })
}

/// For each key that has a task on the pool, those that wait behind it.
#[derive(Default)]
struct Lines(Mutex<HashMap<usize, VecDeque<Boxed>>>);

impl Lines {
    fn execute(&'static self, pool: &Channel, key: usize, task: impl FnOnce() + Send + 'static) {
        match self.0.lock().unwrap().entry(key) {
            Occupied(line) => return line.into_mut().push_back(Box::new(task)),
            Vacant(place) => _ = place.insert(VecDeque::new()),
        }
        // The worker keeps to the key until its line is empty, which is fast, if unfair to others.
        pool.execute(move || {
            task();
            while let Some(next) = self.next(key) {
                next();
            }
        });
    }

    fn next(&self, key: usize) -> Option<Boxed> {
        let mut lines = self.0.lock().unwrap();
        let Occupied(mut line) = lines.entry(key) else { unreachable!("its worker removes it") };
        let next = line.get_mut().pop_front();
        if next.is_none() {
            line.remove();
        }
        next
    }
}
