//! What the hook does to real pools. How soon, and how steadily, is tested on simulated ones.

use std::sync::{Arc, Mutex};
use std::thread;

use pool_executors::*;
use pool_test_support::load::*;
use pool_test_support::*;

#[test]
fn it_starts_at_the_number_of_cpus_or_the_nearest_limit() {
    let start = |pool: Builder<_, _, _>| target(&pool.build().unwrap().spawner());
    assert_eq!(start(adaptive(9999)), cpus());
    assert_eq!(start(adaptive(9999).core_size(0)), cpus());
    assert_eq!(start(adaptive(9999).core_size(999)), 999);
    assert_eq!(start(adaptive(1)), 1);
    assert_eq!(adaptive(0).build().unwrap_err().setting(), "max_size");
}

#[test]
fn stuck_tasks_meet_on_any_pool_that_has_the_hook() {
    no_hang(|| {
        let parties = cpus() + 22;
        let max = 4 * parties;
        for pool in [
            adaptive(max).boxed(),
            elastic(max).hooks(Adaptive::new()).boxed(),
            cached(max).policy(Block::forever()).hooks(Adaptive::new()).boxed(),
            fixed(1).max_size(max).queue(ArrayQueue::new(max)).hooks(Adaptive::new()).boxed(),
        ] {
            let (pool, gate) = (pool.build().unwrap(), Gate::new());
            (0..parties).for_each(|_| pool.execute(gate.task()).unwrap());
            gate.await_arrivals(parties);
            // Which rule applies depends on the CPU time that is measured. Outside Linux that is
            // the whole process's, and so includes the other tests.
            let reasons = ["every worker is stuck", "no task ends, and there is CPU to spare"];
            let reason = pool.stats().target_reason.unwrap();
            assert!(reasons.contains(&reason), "{reason}");
            assert!(target(&pool.spawner()) < 2 * parties);
            gate.open();
        }
    });
}

#[test]
fn they_meet_after_shutdown_too() {
    no_hang(|| {
        let (parties, barrier) = (cpus() + 2, Gate::new());
        let pool = adaptive(parties).build().unwrap();
        (0..parties).for_each(|_| pool.execute(barrier.meeting(parties)).unwrap());
        pool.close();
        assert_eq!((pool.stats().completed, pool.stats().panicked), (parties as u64, 0));
    });
}

#[test]
fn it_grows_beside_long_computations_while_a_cpu_is_spare() {
    no_hang(|| {
        let (pool, gate) = (adaptive(16 * cpus()).build().unwrap(), Gate::new());
        let _computing = Flood::endless(&pool.spawner(), cpus() - 1);
        pool.execute(gate.task()).unwrap();
        let has_run = pool.submit(|| ()).unwrap().wait_timeout(PATIENCE / 2);
        gate.open();
        assert!(has_run);
    });
}

#[test]
fn it_grows_while_workers_are_stuck_in_the_destructors_of_attachments() {
    struct Attach(Gate);
    struct WaitsWhenDropped(Gate);
    impl Hooks for Attach {
        fn submitted(&self, task: &mut TaskInfo) {
            task.attach(WaitsWhenDropped(self.0.clone()));
        }
    }
    impl Drop for WaitsWhenDropped {
        fn drop(&mut self) {
            self.0.pass();
        }
    }

    no_hang(|| {
        let (parties, gate) = (4 * cpus(), Gate::new());
        let pool = adaptive(parties).hooks(Attach(gate.clone())).build().unwrap();
        (0..parties).for_each(|_| pool.execute(|| ()).unwrap());
        gate.await_arrivals(parties);
        gate.open();
    });
}

#[test]
fn the_preset_knows_of_declared_waits() {
    no_hang(|| {
        let (pool, gate) = (adaptive(32).build().unwrap(), Gate::new());
        let execute = |wait| pool.execute(|| current::blocking(wait)).unwrap();
        (0..32).for_each(|_| execute(gate.task()));
        gate.await_arrivals(32);
        assert_eq!(pool.stats().blocked, 32);
        gate.open();
    });
}

#[test]
fn it_grows_for_tasks_that_wait_within_limits_that_change() {
    no_hang(|| {
        let max = 8 * cpus();
        let pool = adaptive(2 * max).build().unwrap();
        let _flood = Flood::new(&pool.spawner(), wait);
        for max in [max, 3, 2 * max] {
            pool.resize(1, max).unwrap();
            eventually("it is at its maximum", || {
                let stats = pool.stats();
                assert!(stats.target_size <= Some(max));
                assert_eq!((stats.core_size, stats.max_size), (1, max));
                (stats.active, stats.pool_size) == (max, max)
            });
        }
    });
}

#[test]
fn it_shrinks_for_tasks_that_compute() {
    no_hang(|| {
        let pool = adaptive(16 * cpus()).build().unwrap();
        meet(&pool.spawner(), 16 * cpus());
        let _flood = Flood::new(&pool.spawner(), compute);
        eventually("few run", || target(&pool.spawner()).max(pool.stats().active) <= 2 * cpus());
    });
}

#[test]
fn it_shrinks_for_tasks_that_queue_for_something_else() {
    no_hang(|| {
        let pool = adaptive(32).core_size(1).build().unwrap();
        meet(&pool.spawner(), 32);
        let connection = Arc::new(Mutex::new(()));
        let _flood = Flood::new(&pool.spawner(), move || {
            let _held = connection.lock().unwrap();
            thread::sleep(BRIEF);
        });
        eventually("few run", || target(&pool.spawner()).max(pool.stats().active) <= 4);
    });
}

#[test]
fn a_hook_serves_one_pool_and_its_clone_another() {
    let hook = Arc::new(Adaptive::new());
    let _first = elastic(4).hooks(hook.clone()).build().unwrap();
    assert_eq!(elastic(4).hooks(hook.clone()).build().unwrap_err().setting(), "hooks");
    assert!(elastic(4).hooks(Adaptive::clone(&hook)).build().is_ok());
}
