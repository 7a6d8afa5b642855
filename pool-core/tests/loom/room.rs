//! A submitter that waits for room is woken by room, and by shutdown (promises 8 and 9).

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use pool_core::{BlockingQueue, Pool, RejectReason, clock};
use pool_executors::{Block, SynchronousQueue};

use crate::harness::{Begin, Latch, arrange, explore, failing, meanwhile, occupy, sized};
use crate::queues::Fifo;

/// A pool whose one worker is busy until the latch opens.
fn busy(queue: impl BlockingQueue, policy: Block) -> (Arc<Pool>, Latch) {
    let pool = sized(queue, 1, 1).policy(policy).cold();
    let busy = occupy(&pool);
    (pool, busy)
}

/// Fills a queue of one with a task that blocks, so that room appears only once.
fn fill(pool: &Pool) -> Latch {
    let release = Latch::new(1);
    let released = release.clone();
    arrange(|| pool.execute(move || released.wait()).unwrap());
    release
}

#[test]
fn a_blocked_submitter_gets_the_slot_that_a_worker_frees() {
    explore(3, || {
        let (pool, first) = busy(Fifo::bounded(1), Block::forever());
        let second = fill(&pool);
        first.count_down();
        pool.execute(|| ()).unwrap();
        second.count_down();
        pool
    });
}

#[test]
fn a_blocked_submitter_gets_the_worker_that_becomes_idle() {
    explore(3, || {
        let (pool, busy) = busy(SynchronousQueue::new(), Block::forever());
        busy.count_down();
        pool.execute(|| ()).unwrap();
        pool
    });
}

#[test]
fn a_blocked_submitter_gets_the_worker_that_a_resize_allows() {
    explore(2, || {
        let (pool, busy) = busy(SynchronousQueue::new(), Block::forever());
        let resizer = meanwhile(&pool, |pool| pool.resize(1, 2).unwrap());
        pool.execute(busy.opener()).unwrap();
        resizer.join().unwrap();
        pool
    });
}

#[test]
fn a_blocked_submitter_gets_the_place_of_a_worker_that_fails_to_start() {
    explore(2, || {
        let builder = sized(SynchronousQueue::new(), 1, 1).policy(Block::forever());
        let pool = builder.thread_factory(failing(1)).cold();
        let other = meanwhile(&pool, |pool| pool.execute(|| ()).is_ok());
        let admitted = pool.execute(|| ()).is_ok();
        assert!(other.join().unwrap() || admitted, "only one spawn fails");
        pool
    });
}

#[test]
fn two_blocked_submitters_both_get_in() {
    explore(1, || {
        let (pool, busy) = busy(SynchronousQueue::new(), Block::forever());
        let other = meanwhile(&pool, |pool| pool.execute(|| ()).unwrap());
        busy.count_down();
        pool.execute(|| ()).unwrap();
        other.join().unwrap();
        pool
    });
}

#[test]
fn shutdown_frees_a_blocked_submitter() {
    explore(3, || {
        let (pool, busy) = busy(SynchronousQueue::new(), Block::forever());
        let closer = meanwhile(&pool, Pool::shutdown);
        assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::Shutdown);
        closer.join().unwrap();
        busy.count_down();
        pool
    });
}

#[test]
fn a_submitter_that_times_out_as_room_appears_is_admitted_or_refused() {
    const LIMIT: Duration = Duration::from_secs(1);
    explore(2, || {
        let (pool, busy) = busy(SynchronousQueue::new(), Block::up_to(LIMIT));
        let ran = Latch::new(1);
        let task = ran.opener();
        let submitter = meanwhile(&pool, |pool| pool.execute(task));
        busy.count_down();
        clock::advance(LIMIT);
        match submitter.join().unwrap() {
            Ok(()) => ran.wait(),
            Err(refused) => assert_eq!(refused.reason(), RejectReason::TimedOut),
        }
        pool
    });
}

#[test]
fn a_dropped_future_passes_its_wake_up_on() {
    explore(2, || {
        let (pool, busy) = busy(SynchronousQueue::new(), Block::forever());
        let mut future = pool.submit_async(|| ());
        let context = &mut Context::from_waker(Waker::noop());
        assert!(arrange(|| Pin::new(&mut future).poll(context)).is_pending());
        let second_in_line = meanwhile(&pool, |pool| pool.execute(|| ()).unwrap());
        busy.count_down();
        drop(future);
        second_in_line.join().unwrap();
        pool
    });
}
