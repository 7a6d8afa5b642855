//! Tasks without options, on the queues that promise them an order.

use pool_core::BlockingQueue;
use pool_queues::{ArrayQueue, DelayQueue, KeyedQueue, LinkedQueue, PriorityQueue};

use crate::tasks::{labels, put, put_with, run_order};

fn queues() -> [Box<dyn BlockingQueue>; 6] {
    [
        Box::new(ArrayQueue::new(100)),
        Box::new(LinkedQueue::unbounded()),
        Box::new(LinkedQueue::bounded(100)),
        Box::new(PriorityQueue::unbounded()),
        Box::new(KeyedQueue::unbounded()),
        Box::new(DelayQueue::new()),
    ]
}

#[test]
fn tasks_leave_in_order_of_arrival() {
    let numbers: Vec<String> = (0..100).map(|number| number.to_string()).collect();
    for queue in queues() {
        numbers.iter().for_each(|number| put(&queue, &[number]));
        assert_eq!(run_order(&queue), numbers);
    }
}

#[test]
fn eviction_takes_the_oldest_and_drain_keeps_the_order() {
    for queue in queues() {
        put(&queue, &["a", "b", "c"]);
        assert_eq!(labels(queue.evict()), ["a"]);
        assert_eq!(labels(queue.drain()), ["b", "c"]);
    }
}

#[test]
fn the_lock_free_queues_ignore_priority() {
    for queue in queues().into_iter().take(3) {
        put(&queue, &["ordinary"]);
        put_with(&queue, "urgent", |task| task.priority(9));
        assert_eq!(run_order(&queue), ["ordinary", "urgent"]);
    }
}

#[test]
fn purges_keep_the_order_of_the_live() {
    for queue in queues() {
        let [_, b, _, d] = ["a", "b", "c", "d"].map(|label| put_with(&queue, label, |task| task));
        b.cancel();
        assert_eq!(labels(queue.purge()), ["b"]);
        let [e, _] = ["e", "f"].map(|label| put_with(&queue, label, |task| task));
        d.cancel();
        e.cancel();
        assert_eq!(queue.purge().len(), 2);
        put(&queue, &["g"]);
        assert_eq!(queue.len(), 4);
        assert_eq!(run_order(&queue), ["a", "c", "f", "g"]);
    }
}
