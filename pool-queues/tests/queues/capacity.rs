//! Bounds: bad ones, changing ones, and races at them.

use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use pool_core::{BlockingQueue, Task};
use pool_queues::{
    ArrayQueue, DelayQueue, KeyedQueue, LinkedQueue, PriorityQueue, SynchronousQueue,
    WorkStealingQueue,
};

use crate::tasks::{fill, put, run_order};

fn resizable(capacity: usize) -> [Box<dyn BlockingQueue>; 3] {
    [
        Box::new(LinkedQueue::bounded(capacity)),
        Box::new(PriorityQueue::bounded(capacity)),
        Box::new(KeyedQueue::bounded(capacity)),
    ]
}

#[test]
fn a_capacity_of_zero_is_an_error_that_names_the_way_out() {
    let errors = resizable(0).map(|queue| queue.validate()).into_iter();
    for error in errors.chain([ArrayQueue::new(0).validate()]).map(Result::unwrap_err) {
        assert_eq!(error.setting(), "capacity");
        assert!(error.to_string().contains("SynchronousQueue"), "{error}");
    }
}

#[test]
fn an_array_too_large_to_allocate_is_an_error() {
    for capacity in [ArrayQueue::MAX_CAPACITY + 1, usize::MAX] {
        let error = ArrayQueue::new(capacity).validate().unwrap_err();
        assert!(error.to_string().contains("LinkedQueue"), "{error}");
    }
}

#[test]
fn a_huge_bound_costs_nothing_on_the_other_queues() {
    for queue in resizable(usize::MAX - 1) {
        queue.validate().unwrap();
        put(&queue, &["a"]);
        assert_eq!(run_order(&queue), ["a"]);
    }
}

#[test]
fn shrinking_drops_nothing_and_admits_nothing_until_there_is_room() {
    for queue in resizable(10) {
        put(&queue, &["a", "b", "c", "d"]);
        queue.set_capacity(2).unwrap();
        for _ in 0..3 {
            assert_eq!(fill(&queue), 0);
            queue.poll().unwrap();
        }
        put(&queue, &["e"]);
        assert_eq!(fill(&queue), 0);
        assert_eq!(run_order(&queue), ["d", "e"]);
    }
}

#[test]
fn growing_makes_room_at_once() {
    for queue in resizable(2) {
        assert_eq!(fill(&queue), 2);
        queue.set_capacity(5).unwrap();
        assert_eq!(fill(&queue), 3);
    }
}

#[test]
fn a_bounded_queue_cannot_become_a_handoff_or_lose_its_bound() {
    for queue in resizable(2) {
        queue.set_capacity(0).unwrap_err();
        assert_eq!(queue.capacity(), Some(2));
        queue.set_capacity(usize::MAX).unwrap();
        assert!(queue.capacity().is_some());
    }
}

#[test]
fn a_fixed_capacity_says_which_queues_can_change() {
    let fixed: [&dyn BlockingQueue; 4] = [
        &ArrayQueue::new(2),
        &SynchronousQueue::new(),
        &WorkStealingQueue::new(),
        &DelayQueue::new(),
    ];
    for queue in fixed {
        let error = queue.set_capacity(5).unwrap_err();
        assert!(error.to_string().contains("linked, priority, keyed or fair"), "{error}");
    }
}

const THREADS: usize = 6;

/// Runs `step` many times on each of several threads at once.
fn contend(step: impl Fn() + Sync) {
    let start = Barrier::new(THREADS);
    thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                start.wait();
                (0..20_000).for_each(|_| step());
            });
        }
    });
}

#[test]
fn the_linked_queue_never_passes_its_bound_under_contention() {
    for capacity in [1, 2, 33] {
        let queue = LinkedQueue::bounded(capacity);
        let stored = AtomicUsize::new(0);
        // Polling only after a refusal keeps the queue at its bound.
        contend(|| {
            if queue.offer(Task::new(|| ())).is_ok() {
                stored.fetch_add(1, SeqCst);
                assert!(queue.len() <= capacity);
            } else if queue.poll().is_some() {
                stored.fetch_sub(1, SeqCst);
            }
        });
        assert_eq!(stored.into_inner() + fill(&queue), capacity);
    }
}

#[test]
fn the_linked_queue_never_refuses_below_its_bound_under_contention() {
    // Each thread has at most one task inside, so there is always room, and none to spare.
    let queue = LinkedQueue::bounded(THREADS);
    contend(|| {
        queue.offer(Task::new(|| ())).unwrap();
        queue.poll().unwrap();
    });
    assert_eq!(fill(&queue), THREADS);
}
