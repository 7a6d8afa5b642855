//! Shutdown gives each task one fate, and termination always comes (promises 3 and 8).

use std::sync::Arc;

use pool_core::{Hooks, JoinError, Pool, RunState, Task, clock, current};

use crate::harness::{
    Begin, Count, FOREVER, KEEP_ALIVE, Latch, explore, failing, meanwhile, occupy, sized,
};
use crate::queues::Fifo;

/// Races one submission with `stop`, which says how many tasks it got back.
fn submit_while_stopping(pool: Arc<Pool>, stop: fn(&Pool) -> usize) -> Arc<Pool> {
    let runs = Count::default();
    let task = runs.task();
    let submitter = meanwhile(&pool, |pool| pool.execute(task).is_err());
    let handed_back = stop(&pool);
    assert!(pool.await_termination(FOREVER));
    let runs_at_termination = runs.get();
    let refused = usize::from(submitter.join().unwrap());
    assert_eq!(runs_at_termination + handed_back + refused, 1);
    assert_eq!(runs.get(), runs_at_termination);
    pool
}

fn shutdown(pool: &Pool) -> usize {
    pool.shutdown();
    0
}

#[test]
fn a_task_offered_during_shutdown_runs_or_is_refused() {
    explore(2, || submit_while_stopping(sized(Fifo::unbounded(), 1, 1).asleep(), shutdown));
}

#[test]
fn a_task_offered_during_shutdown_now_has_one_fate() {
    explore(2, || {
        let pool = sized(Fifo::unbounded(), 1, 1).asleep();
        submit_while_stopping(pool, |pool| pool.shutdown_now().len())
    });
}

#[test]
fn a_worker_started_during_shutdown_is_waited_for() {
    explore(2, || submit_while_stopping(sized(Fifo::unbounded(), 1, 1).cold(), shutdown));
}

#[test]
fn a_backlog_whose_worker_retires_during_shutdown_runs() {
    explore(2, || {
        let pool = sized(Fifo::unbounded(), 0, 1).grown_to(1);
        clock::advance(KEEP_ALIVE);
        submit_while_stopping(pool, shutdown)
    });
}

#[test]
fn a_worker_about_to_park_hears_of_shutdown() {
    explore(3, || {
        let pool = sized(Fifo::unbounded(), 1, 1).cold();
        occupy(&pool).count_down();
        pool.close();
        pool
    });
}

#[test]
fn the_worker_that_loses_the_last_task_leaves_too() {
    explore(1, || {
        let pool = sized(Fifo::unbounded(), 2, 2).asleep();
        let runs = Count::default();
        occupy(&pool).count_down();
        pool.execute(runs.task()).unwrap();
        pool.close();
        assert_eq!(runs.get(), 1);
        pool
    });
}

#[test]
fn a_failed_spawn_does_not_hold_up_termination() {
    explore(3, || {
        let pool = sized(Fifo::unbounded(), 1, 1).thread_factory(failing(usize::MAX)).cold();
        submit_while_stopping(pool, shutdown)
    });
}

#[test]
fn a_backlog_that_no_thread_can_be_had_for_is_discarded() {
    explore(2, || {
        let pool = sized(Fifo::unbounded(), 1, 1).thread_factory(failing(usize::MAX)).cold();
        let starter = meanwhile(&pool, |pool| pool.prestart_core_workers());
        let admitted = pool.execute(|| unreachable!("there is no worker")).is_ok();
        pool.close();
        assert_eq!(pool.stats().discarded, u64::from(admitted));
        starter.join().unwrap();
        pool
    });
}

/// Counts the two last hooks of a pool of one worker. They yield, to let others overtake them.
struct LastHooks(Count);

impl Hooks for LastHooks {
    fn worker_stopped(&self) {
        loom::thread::yield_now();
        assert_eq!(self.0.add(), 0);
    }

    fn terminated(&self) {
        loom::thread::yield_now();
        assert_eq!(self.0.add(), 1);
    }
}

#[test]
fn the_terminated_hook_runs_once_and_before_anyone_sees_termination() {
    explore(2, || {
        let calls = Count::default();
        let pool = sized(Fifo::unbounded(), 1, 1).hooks(LastHooks(calls.clone())).asleep();
        let other = meanwhile(&pool, Pool::shutdown_now);
        pool.close();
        assert_eq!(calls.get(), 2);
        other.join().unwrap();
        assert_eq!((calls.get(), pool.state()), (2, RunState::Terminated));
        pool
    });
}

#[test]
fn a_task_that_starts_during_shutdown_now_is_told_to_stop() {
    explore(3, || {
        let pool = sized(Fifo::unbounded(), 1, 1).cold();
        pool.execute(|| current::sleep(FOREVER)).unwrap();
        assert!(pool.shutdown_now().is_empty());
        assert!(pool.await_termination(FOREVER));
        pool
    });
}

#[test]
fn housekeeping_never_disturbs_a_task() {
    explore(2, || {
        let pool = sized(Fifo::unbounded(), 1, 1).asleep();
        let (started, stopping) = (Latch::new(1), Count::default());
        let (start, stops) = (started.opener(), stopping.clone());
        let task = move || {
            start();
            current::sleep(FOREVER);
            assert_eq!(stops.get(), 1);
        };
        pool.execute(task).unwrap();
        pool.resize(0, 1).unwrap();
        pool.shutdown();
        started.wait();
        stopping.add();
        pool.shutdown_now();
        pool
    });
}

#[test]
fn wait_idle_returns_when_the_tasks_are_done_and_no_sooner() {
    explore(2, || {
        let pool = sized(Fifo::unbounded(), 2, 2).asleep();
        let runs = Count::default();
        (0..2).for_each(|_| pool.execute(runs.task()).unwrap());
        assert!(pool.wait_idle(FOREVER));
        assert_eq!(runs.get(), 2);
        pool
    });
}

#[test]
fn a_worker_that_joins_during_shutdown_now_does_not_hold_up_termination() {
    for inline_joins in [true, false] {
        explore(3, move || {
            let pool = sized(Fifo::unbounded(), 1, 1).inline_joins(inline_joins).cold();
            let (submitted, runs) = (Latch::new(1), Count::default());
            let (own, tell, child) = (pool.spawner(), submitted.opener(), runs.task());
            let parent = pool.submit(move || own.submit(child).inspect(|_| tell()).unwrap().join());
            submitted.wait();
            let left = pool.shutdown_now();
            assert!(pool.await_termination(FOREVER));
            let joined = parent.unwrap().join().unwrap();
            assert!(matches!((joined, runs.get()), (Ok(()), 1) | (Err(JoinError::Cancelled), 0)));
            assert!(left.iter().all(Task::is_spent));
            pool
        });
    }
}
