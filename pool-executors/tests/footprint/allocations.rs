//! Allocations for each task.

use std::hint::black_box;

use pool_executors::{ArrayQueue, Pool, cached};

use crate::meter::{allocations, allocations_in};
use crate::support::*;
use crate::{busy_pool, lock_free_queues};

const TASKS: usize = 2_000;

/// A queue that grows takes one block for dozens of tasks.
const BLOCKS: usize = TASKS / 30;

fn closure_of<const WORDS: usize>() -> impl FnOnce() + Send {
    let captures = [7_usize; WORDS];
    move || _ = black_box(captures)
}

fn allocations_to_queue(queue: AnyQueue, submit: fn(&Pool)) -> usize {
    let (pool, gate) = busy_pool(queue);
    let count = allocations_in(|| (0..TASKS).for_each(|_| submit(&pool)));
    gate.open();
    count
}

#[track_caller]
fn assert_allocations_each(each: usize, submit: fn(&Pool)) {
    no_hang(move || {
        let counts = lock_free_queues(TASKS).map(|queue| allocations_to_queue(queue, submit));
        let [array, growing @ ..] = counts;
        assert_eq!(array, each * TASKS);
        assert!(growing.iter().all(|count| (array..=array + BLOCKS).contains(count)), "{counts:?}");
    });
}

#[test]
fn executing_a_closure_of_up_to_four_words_allocates_nothing() {
    assert_allocations_each(0, |pool| pool.execute(|| ()).unwrap());
    assert_allocations_each(0, |pool| pool.execute(closure_of::<4>()).unwrap());
    assert_allocations_each(0, |pool| pool.spawner().try_execute(closure_of::<4>()).unwrap());
}

#[test]
fn executing_a_larger_closure_allocates_once() {
    assert_allocations_each(1, |pool| pool.execute(closure_of::<5>()).unwrap());
}

#[test]
fn submitting_allocates_once_whatever_the_size_of_closure_and_result() {
    assert_allocations_each(1, |pool| _ = pool.submit(|| ()).unwrap());
    assert_allocations_each(1, |pool| _ = pool.submit(closure_of::<64>()).unwrap());
    assert_allocations_each(1, |pool| _ = pool.submit(|| [0_u8; 512]).unwrap());
}

#[test]
fn a_worker_allocates_nothing_to_run_a_backlog() {
    no_hang(|| {
        for queue in lock_free_queues(2 * TASKS + 2) {
            let (pool, gate) = busy_pool(queue);
            let before = pool.submit(allocations).unwrap();
            for _ in 0..TASKS {
                pool.execute(|| ()).unwrap();
                pool.submit(|| ()).unwrap();
            }
            let after = pool.submit(allocations).unwrap();
            gate.open();
            // Crossbeam registers a thread when it first steals.
            assert!(after.join().unwrap() - before.join().unwrap() <= 1);
        }
    });
}

#[test]
fn a_task_that_executes_children_allocates_only_the_blocks_of_the_queue() {
    no_hang(|| {
        for queue in lock_free_queues(TASKS) {
            let (pool, gate) = busy_pool(queue);
            let own = pool.spawner();
            let parent =
                move || allocations_in(|| (0..TASKS).for_each(|_| own.execute(|| ()).unwrap()));
            let count = pool.submit(parent).unwrap();
            gate.open();
            assert!(count.join().unwrap() <= BLOCKS);
        }
    });
}

#[test]
fn a_round_trip_allocates_once_even_when_both_sides_sleep() {
    no_hang(|| {
        let pool = cached(1).build().unwrap();
        let round_trip = || pool.submit(std::thread::yield_now).unwrap().join().unwrap();
        round_trip();
        // A thread makes its parker when it first has to sleep.
        let count = allocations_in(|| (0..500).for_each(|_| round_trip()));
        assert!((500..=501).contains(&count), "{count}");
    });
}

#[test]
fn a_refusal_allocates_nothing() {
    no_hang(|| {
        let (pool, gate) = busy_pool(Box::new(ArrayQueue::new(1)));
        pool.execute(|| ()).unwrap();
        let refusals = || (0..10_000).for_each(|_| _ = pool.execute(|| ()).unwrap_err());
        assert_eq!(allocations_in(refusals), 0);
        pool.shutdown();
        assert_eq!(allocations_in(refusals), 0);
        gate.open();
    });
}
