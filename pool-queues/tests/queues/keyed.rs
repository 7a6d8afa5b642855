use pool_core::{BlockingQueue, Readiness, Task, TaskHandle};
use pool_queues::KeyedQueue;

use crate::tasks::{catch, fill, labels, put, put_with, run_order};

/// A task's key is the first letter of its label.
fn put_keyed<const N: usize>(queue: &KeyedQueue, labels: [&str; N]) -> [TaskHandle<()>; N] {
    labels.map(|label| put_with(queue, label, |task| task.key(&label[..1])))
}

fn keyed(key: &str) -> Task {
    catch(|task| task.key(key).execute(|| ())).0
}

#[test]
fn a_busy_key_holds_back_only_its_own_tasks() {
    let queue = KeyedQueue::unbounded();
    put_keyed(&queue, ["a1", "a2", "b1"]);
    put(&queue, &["free"]);
    let running = queue.poll().unwrap();
    assert_eq!(run_order(&queue), ["b1", "free"]);
    assert_eq!((queue.len(), queue.readiness()), (1, Readiness::Nothing));
    queue.finished(running.info());
    assert_eq!(run_order(&queue), ["a2"]);
}

#[test]
fn a_hot_key_takes_turns_with_the_others() {
    let queue = KeyedQueue::unbounded();
    put_keyed(&queue, ["a1", "a2", "a3", "b1", "b2", "c1"]);
    assert_eq!(run_order(&queue), ["a1", "b1", "c1", "a2", "b2", "a3"]);
}

#[test]
fn a_task_that_bypasses_the_queue_holds_its_key() {
    let queue = KeyedQueue::unbounded();
    let running = keyed("a");
    assert!(queue.bypass(running.info()));
    assert!(!queue.bypass(keyed("a").info()));
    put_keyed(&queue, ["a2"]);
    assert!(queue.poll().is_none());
    queue.finished(running.info());
    assert_eq!(run_order(&queue), ["a2"]);
    assert!(queue.bypass(keyed("a").info()));
}

#[test]
fn evicting_a_ready_task_passes_its_key_on() {
    let queue = KeyedQueue::unbounded();
    put_keyed(&queue, ["a1", "a2", "a3"]);
    assert_eq!(labels(queue.evict()), ["a1"]);
    assert_eq!(run_order(&queue), ["a2", "a3"]);
}

#[test]
fn evicting_a_waiting_task_leaves_its_key_busy() {
    let queue = KeyedQueue::unbounded();
    put_keyed(&queue, ["a1", "a2", "a3"]);
    let running = queue.poll().unwrap();
    assert_eq!(labels(queue.evict()), ["a2"]);
    assert!(queue.poll().is_none());
    queue.finished(running.info());
    assert_eq!(run_order(&queue), ["a3"]);
}

#[test]
fn purge_frees_slots_anywhere_in_a_line_and_stalls_no_key() {
    let queue = KeyedQueue::bounded(5);
    let [a1, _, a3, _, b1] = put_keyed(&queue, ["a1", "a2", "a3", "a4", "b1"]);
    for handle in [a1, a3, b1] {
        handle.cancel();
    }
    assert_eq!(labels(queue.purge()), ["a1", "a3", "b1"]);
    put_keyed(&queue, ["b2"]);
    assert_eq!(run_order(&queue), ["a2", "b2", "a4"]);
}

#[test]
fn the_bound_counts_tasks_that_wait_for_their_key() {
    let queue = KeyedQueue::bounded(4);
    put_keyed(&queue, ["a1", "a2", "a3"]);
    assert_eq!(fill(&queue), 1);
}

#[test]
fn a_key_is_forgotten_with_its_last_task() {
    let queue = KeyedQueue::unbounded();
    let key = keyed("a").info().key().unwrap().to_string();
    put_keyed(&queue, ["a1"]);
    assert!(format!("{queue:?}").contains(&key));
    run_order(&queue);
    assert!(!format!("{queue:?}").contains(&key));
}

#[test]
fn with_a_limit_for_each_key_only_the_stuck_one_is_refused() {
    let queue = KeyedQueue::bounded(100).per_key(2);
    put_keyed(&queue, ["a1", "a2"]);
    assert!(queue.offer(keyed("a")).is_err());
    let _stuck = queue.poll().unwrap();
    // This takes the place that the running task had.
    put_keyed(&queue, ["b1"]);
    put_keyed(&queue, ["a3"]);
    assert!(queue.offer(keyed("a")).is_err());
    put_keyed(&queue, ["b2"]);
    assert_eq!(fill(&queue), 96);
}

#[test]
fn eviction_for_a_key_at_its_limit_takes_the_oldest_of_that_key() {
    let queue = KeyedQueue::bounded(3).per_key(2);
    put_keyed(&queue, ["b1", "a1", "a2"]);
    assert_eq!(labels(queue.evict_for(keyed("a").info()).into_victim()), ["a1"]);
    put_keyed(&queue, ["a3"]);
    assert_eq!(labels(queue.evict_for(keyed("c").info()).into_victim()), ["b1"]);
    assert_eq!(run_order(&queue), ["a2", "a3"]);
}

#[test]
fn a_long_line_is_purged() {
    let queue = KeyedQueue::unbounded();
    let put = |_| put_with(&queue, "", |task| task.key("a"));
    let handles: Vec<_> = (0..200_000).map(put).collect();
    handles.iter().step_by(2).for_each(|handle| _ = handle.cancel());
    assert_eq!((queue.purge().len(), queue.len()), (100_000, 100_000));
}
