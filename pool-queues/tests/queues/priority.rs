use pool_core::{BlockingQueue, TaskHandle};
use pool_queues::PriorityQueue;

use crate::tasks::{catch, fill, labels, put_with, run_order};

const TASKS: [(&str, i32); 7] = [
    ("low 1", i32::MIN),
    ("normal 1", 0),
    ("high 1", i32::MAX),
    ("low 2", i32::MIN),
    ("high 2", i32::MAX),
    ("normal 2", 0),
    ("normal 3", 0),
];

fn full_queue() -> (PriorityQueue, [TaskHandle<()>; 7]) {
    let queue = PriorityQueue::bounded(TASKS.len());
    let put = |(label, priority)| put_with(&queue, label, |task| task.priority(priority));
    let handles = TASKS.map(put);
    (queue, handles)
}

#[test]
fn higher_goes_first_and_equals_go_in_order_of_arrival() {
    let expected = ["high 1", "high 2", "normal 1", "normal 2", "normal 3", "low 1", "low 2"];
    assert_eq!(run_order(&full_queue().0), expected);
    assert_eq!(labels(full_queue().0.drain()), expected);
}

#[test]
fn eviction_takes_the_oldest_of_the_least_urgent() {
    let (queue, _) = full_queue();
    assert_eq!(labels((0..3).flat_map(|_| queue.evict())), ["low 1", "low 2", "normal 1"]);
    assert_eq!(run_order(&queue), ["high 1", "high 2", "normal 2", "normal 3"]);
}

#[test]
fn purge_frees_the_slots_of_cancelled_tasks_and_keeps_the_order() {
    let (queue, handles) = full_queue();
    for cancelled in [2, 4, 5] {
        handles[cancelled].cancel();
    }
    assert_eq!(labels(queue.purge()), ["normal 2", "high 1", "high 2"]);
    assert_eq!(fill(&queue), 3);
    assert_eq!(labels((0..2).flat_map(|_| queue.poll())), ["normal 1", "normal 3"]);
}

#[test]
fn nothing_is_evicted_for_a_newcomer_that_is_less_urgent_than_all() {
    let queue = PriorityQueue::bounded(1);
    put_with(&queue, "urgent", |task| task.priority(100));
    let evict_for = |priority| {
        let (newcomer, _) = catch(|task| task.priority(priority).execute(|| ()));
        labels(queue.evict_for(newcomer.info()).into_victim())
    };
    assert!(evict_for(-100).is_empty() && evict_for(99).is_empty());
    assert_eq!(evict_for(100), ["urgent"]);
}
