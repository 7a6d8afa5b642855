//! A submitter that waits for room is woken by room, and by shutdown (promises 8, 9 and 12).

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use pool_core::{BlockingQueue, Pool, RejectReason, clock};
use pool_executors::{Block, SynchronousQueue};

use crate::harness::{Begin, Latch, arrange, explore, failing, meanwhile, occupy, sized};
use crate::queues::{Fifo, Purging};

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
    explore(2, || {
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
    explore(2, || {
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
    explore(2, || {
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

#[test]
fn a_future_that_is_set_aside_does_not_strand_the_thread_behind_it() {
    explore(1, || {
        let (pool, busy) = busy(SynchronousQueue::new(), Block::forever());
        let mut future = pool.submit_async(|| ());
        let woken = Latch::new(1);
        let waker = Waker::from(Arc::new(woken.clone()));
        assert!(
            arrange(|| Pin::new(&mut future).poll(&mut Context::from_waker(&waker))).is_pending()
        );
        let behind = meanwhile(&pool, |pool| pool.execute(|| ()).unwrap());
        busy.count_down();
        woken.wait();
        clock::advance(Duration::from_secs(1));
        behind.join().unwrap();
        pool
    });
}

#[test]
fn a_waiter_gets_the_slot_that_only_its_tenant_can_use() {
    explore(2, || {
        let (pool, first) = busy(Purging::bounded(2), Block::forever());
        let second = Latch::new(1);
        let released = second.clone();
        arrange(|| pool.task().tenant(1).execute(move || released.wait()).unwrap());
        first.count_down();
        pool.task().tenant(1).execute(|| ()).unwrap();
        second.count_down();
        pool
    });
}

#[test]
fn a_waiter_that_cannot_use_a_slot_passes_it_on() {
    explore(1, || {
        let (pool, busy) = busy(Purging::bounded(2), Block::forever());
        let victim = arrange(|| {
            pool.task().tenant(1).execute(|| ()).unwrap();
            pool.submit(|| ()).unwrap()
        });
        let picky = meanwhile(&pool, |pool| pool.task().tenant(1).execute(|| ()).unwrap());
        let other = meanwhile(&pool, |pool| pool.execute(|| ()).unwrap());
        victim.cancel();
        other.join().unwrap();
        busy.count_down();
        picky.join().unwrap();
        pool
    });
}
