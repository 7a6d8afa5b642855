//! Recursion in which each call gives one half to the pool, does the other, and joins.

use pool_executors::{Abort, Executor, WorkStealingQueue, work_stealing};

use super::time;
use crate::contestant::Entry;
use crate::peers;

const N: u32 = 25;
const ANSWER: u64 = 75_025;
/// One for each call that forks, and the first.
const TASKS: usize = 121_393;

pub(super) fn entries(workers: usize) -> Vec<Entry> {
    let pool = &*Box::leak(Box::new(work_stealing(workers).build().unwrap()));
    let rayon = peers::rayon(workers);
    vec![
        entry("ours", move || pool.submit(move || by_handles(pool, N)).unwrap().join().unwrap()),
        entry("rayon", move || rayon.install(|| by_scopes(N))),
    ]
}

fn entry(name: &'static str, fib: impl Fn() -> u64 + 'static) -> Entry {
    Entry::of(name, move || time(TASKS, || assert_eq!(fib(), ANSWER)))
}

fn by_handles(pool: &'static Executor<WorkStealingQueue, Abort>, n: u32) -> u64 {
    if n < 2 {
        return n.into();
    }
    let forked = pool.submit(move || by_handles(pool, n - 1)).unwrap();
    by_handles(pool, n - 2) + forked.join().unwrap()
}

/// `rayon::join` is faster, but it is another kind of call: its halves cannot outlive it, so they
/// stay on the stack.
fn by_scopes(n: u32) -> u64 {
    if n < 2 {
        return n.into();
    }
    let mut forked = 0;
    let own = rayon::scope(|scope| {
        scope.spawn(|_| forked = by_scopes(n - 1));
        by_scopes(n - 2)
    });
    own + forked
}
