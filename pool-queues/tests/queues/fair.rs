//! Room, limits and eviction. Shares of time are tested on a simulated clock, inside the crate.

use pool_core::{BlockingQueue, Readiness, Task};
use pool_queues::FairQueue;

use crate::tasks::{catch, labels, run_order};

fn task_of(tenant: &str) -> Task {
    catch(|task| task.tenant(tenant).label(tenant).execute(|| ())).0
}

/// Offers at most `tasks`, and says how many were taken.
fn flood(queue: &FairQueue, tenant: &str, tasks: usize) -> usize {
    (0..tasks).take_while(|_| queue.offer(task_of(tenant)).is_ok()).count()
}

#[test]
fn flooders_that_come_one_after_another_leave_room_for_a_quiet_tenant() {
    let queue = FairQueue::bounded(160);
    let taken: Vec<_> = (0..12).map(|tenant| flood(&queue, &tenant.to_string(), 160)).collect();
    assert_eq!(taken, [80, 40, 4, 4, 3, 3, 3, 3, 2, 2, 2, 2]);
    assert_eq!(flood(&queue, "quiet", 2), 2);
}

#[test]
fn a_tenant_at_its_limit_holds_back_only_its_own_tasks() {
    let queue = FairQueue::unbounded().max_running(2);
    let bypassed = task_of("a");
    assert!(queue.bypass(bypassed.info()));
    flood(&queue, "a", 3);
    let _running = queue.poll().unwrap();
    assert!(!queue.bypass(task_of("a").info()));
    flood(&queue, "b", 2);
    assert_eq!(run_order(&queue), ["b", "b"]);
    assert_eq!((queue.len(), queue.readiness()), (2, Readiness::Nothing));
    queue.finished(bypassed.info());
    assert_eq!(run_order(&queue), ["a", "a"]);
}

#[test]
fn eviction_takes_from_the_tenant_that_holds_most() {
    let queue = FairQueue::unbounded();
    flood(&queue, "a", 2);
    flood(&queue, "b", 4);
    assert_eq!(labels((0..2).flat_map(|_| queue.evict())), ["b", "b"]);
    flood(&queue, "a", 1);
    assert_eq!(labels(queue.evict()), ["a"]);
}

#[test]
fn a_flooder_evicts_its_own_tasks_and_a_newcomer_the_flooders() {
    let queue = FairQueue::bounded(8);
    for tenant in ["flooder", "a", "b", "c", "d"] {
        flood(&queue, tenant, if tenant == "flooder" { 8 } else { 1 });
    }
    assert!(
        queue.evict_for(task_of("flooder").info()).into_victim().is_none(),
        "no one task would make room"
    );
    assert_eq!(labels(queue.evict_for(task_of("e").info()).into_victim()), ["flooder"]);
    assert_eq!(flood(&queue, "e", 2), 1);

    queue.drain();
    assert_eq!((flood(&queue, "quiet", 1), flood(&queue, "flooder", 8)), (1, 4));
    assert_eq!(labels(queue.evict_for(task_of("flooder").info()).into_victim()), ["flooder"]);
    assert_eq!(flood(&queue, "flooder", 2), 1);
}

#[test]
fn drain_takes_the_tenants_in_turn() {
    let queue = FairQueue::unbounded();
    flood(&queue, "a", 3);
    flood(&queue, "b", 2);
    assert_eq!(labels(queue.drain()), ["a", "b", "a", "b", "a"]);
}
