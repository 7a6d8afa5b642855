//! A task that waits for its key gets a worker when the key is free (promise 4).
//!
//! These use the real queue. Loom takes each call to it as one step, as its lock would make it.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use pool_executors::KeyedQueue;

use crate::harness::{Begin, Latch, arrange, explore, sized};

#[test]
fn a_key_that_comes_free_as_another_task_is_offered_gets_a_worker() {
    explore(2, || {
        let pool = sized(KeyedQueue::unbounded(), 2, 2).asleep();
        let met = Latch::new(2);
        pool.task().key(1).execute(|| ()).unwrap();
        pool.task().key(1).execute(met.meeting()).unwrap();
        pool.execute(met.meeting()).unwrap();
        met.wait();
        pool
    });
}

struct BlockingWaker(Latch);

impl Wake for BlockingWaker {
    fn wake(self: Arc<Self>) {
        self.0.wait();
    }
}

#[test]
fn a_waker_that_blocks_does_not_hold_up_the_next_task_of_its_key() {
    explore(2, || {
        let pool = sized(KeyedQueue::unbounded(), 2, 2).asleep();
        let (watched, next_ran) = (Latch::new(2), Latch::new(1));
        let waker = Waker::from(Arc::new(BlockingWaker(next_ran.clone())));
        let mut first = arrange(|| pool.task().key(1).submit(watched.meeting()).unwrap());
        assert!(Pin::new(&mut first).poll(&mut Context::from_waker(&waker)).is_pending());
        watched.count_down();
        pool.task().key(1).execute(next_ran.opener()).unwrap();
        next_ran.wait();
        pool
    });
}
