//! A worker that blocks is made up for, and for no longer than it blocks (promises 1, 4 and 9).

use std::sync::{Arc, OnceLock};

use pool_core::{BlockingQueue, Builder, Growth, Hooks, Pool, PoolView, clock, current};
use pool_executors::{Abort, Block, SynchronousQueue};

use crate::harness::{
    Begin, Count, KEEP_ALIVE, Latch, arrange, explore, meanwhile, occupy, run_together, sized,
};
use crate::queues::Fifo;

/// One task at a time, on up to two workers.
fn compensating<Q: BlockingQueue>(queue: Q) -> Builder<Q, Abort> {
    sized(queue, 1, 2).growth(Growth::WhenBlocked)
}

/// Starts a task that blocks when the first latch opens, and until the second does.
fn about_to_block(pool: &Pool) -> (Latch, Latch) {
    let (started, begin, end) = (Latch::new(1), Latch::new(1), Latch::new(1));
    let (start, begun, ended) = (started.opener(), begin.clone(), end.clone());
    arrange(|| {
        let task = move || {
            start();
            begun.wait();
            current::blocking(|| ended.wait());
        };
        pool.execute(task).unwrap();
        started.wait();
    });
    (begin, end)
}

/// Starts a task that is blocked until the latch opens.
fn blocked(pool: &Pool) -> Latch {
    let (started, end) = (Latch::new(1), Latch::new(1));
    let (start, ended) = (started.opener(), end.clone());
    arrange(|| {
        pool.execute(move || current::blocking(|| (start(), ended.wait()).1)).unwrap();
        started.wait();
    });
    end
}

#[test]
fn a_task_offered_as_the_worker_blocks_runs() {
    for workers in [1, 2] {
        explore(2, move || {
            let pool = compensating(Fifo::unbounded()).grown_to(workers);
            let (begin, end) = about_to_block(&pool);
            begin.count_down();
            pool.execute(end.opener()).unwrap();
            end.wait();
            pool
        });
    }
}

#[test]
fn a_spare_worker_that_retires_as_the_other_blocks_is_replaced() {
    explore(1, || {
        let pool = compensating(Fifo::unbounded()).grown_to(2);
        let (begin, end) = about_to_block(&pool);
        arrange(|| pool.execute(end.opener()).unwrap());
        clock::advance(KEEP_ALIVE);
        begin.count_down();
        end.wait();
        pool
    });
}

#[test]
fn of_two_workers_that_finish_together_above_the_target_one_goes_on() {
    explore(2, || {
        let pool = compensating(Fifo::unbounded()).cold();
        let (first, second) = (blocked(&pool), occupy(&pool));
        let (done, running) = (Latch::new(2), Count::default());
        for ran in 0..2 {
            let (done, running) = (done.opener(), running.clone());
            let task = move || {
                assert_eq!(running.add(), 2 * ran, "two tasks ran at once");
                done();
                running.add();
            };
            arrange(|| pool.execute(task).unwrap());
        }
        first.count_down();
        second.count_down();
        done.wait();
        pool
    });
}

#[test]
fn a_blocked_submitter_gets_the_place_of_a_worker_that_blocks() {
    explore(2, || {
        let pool = compensating(SynchronousQueue::new()).policy(Block::forever()).cold();
        let (begin, end) = about_to_block(&pool);
        begin.count_down();
        pool.execute(end.opener()).unwrap();
        end.wait();
        pool
    });
}

#[test]
fn a_backlog_whose_worker_blocks_during_shutdown_runs() {
    explore(2, || {
        let pool = compensating(Fifo::unbounded()).cold();
        let (begin, end) = about_to_block(&pool);
        arrange(|| pool.execute(end.opener()).unwrap());
        begin.count_down();
        pool.close();
        assert_eq!((pool.stats().completed, pool.stats().blocked), (2, 0));
        pool
    });
}

#[test]
fn a_task_offered_as_the_target_rises_gets_a_worker() {
    struct Keep(Arc<OnceLock<PoolView>>);

    impl Hooks for Keep {
        fn started(&self, pool: &PoolView) {
            self.0.get_or_init(|| pool.clone());
        }
    }

    explore(2, || {
        let view = Arc::new(OnceLock::new());
        let pool = compensating(Fifo::unbounded()).hooks(Keep(view.clone())).cold();
        let busy = occupy(&pool);
        let raiser = meanwhile(&pool, move |_| view.wait().set_target_size(2, "raised"));
        run_together(&pool, 1);
        busy.count_down();
        raiser.join().unwrap();
        pool
    });
}
