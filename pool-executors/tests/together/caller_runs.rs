//! A task that its submitter runs keeps to the queue's rules.

use std::sync::Arc;
use std::{panic, thread};

use pool_executors::{
    CallerRuns, DelayQueue, FairQueue, Hooks, KeyedQueue, LinkedQueue, NoHooks, Pause, Pool,
    RejectReason, fixed, single,
};
use pool_test_support::*;

use crate::queues::{OneSlot, RateLimited};
use crate::ways::*;

/// One slot, and one task of each tenant at a time.
fn one_at_a_time(workers: usize) -> Pool {
    let queue = FairQueue::bounded(1).max_running(1);
    fixed(workers).queue(queue).policy(CallerRuns).boxed().build().unwrap()
}

/// Queues that refuse to let a task go round them while a task without a tenant is running.
fn strict_pools() -> [Pool; 2] {
    let rate_limited = single().queue(RateLimited::new(1, &Count::new())).policy(CallerRuns);
    [one_at_a_time(1), rate_limited.boxed().build().unwrap()]
}

#[test]
fn an_outside_submitter_waits_for_room_if_the_queue_says_no() {
    no_hang(|| {
        for pool in strict_pools() {
            let full = saturate(&pool.spawner());
            thread::scope(|threads| {
                let submit = || (pool.submit(this_thread).unwrap().join().unwrap(), this_thread());
                let submitter = threads.spawn(submit);
                eventually("the submitter waits", || pool.stats().waiting_submitters == 1);
                drop(full);
                let (runner, submitter) = submitter.join().unwrap();
                assert_ne!(runner, submitter);
            });
        }
    });
}

#[test]
fn a_worker_gets_the_task_back_if_its_own_queue_says_no() {
    no_hang(|| {
        let [_, rate_limited] = strict_pools();
        let fair = one_at_a_time(2);
        let _at_its_limit = occupy(&fair.spawner(), 1);
        for pool in [&fair, &rate_limited] {
            let own = pool.spawner();
            let parent = pool.task().tenant("another").submit(move || {
                own.try_execute(|| ()).unwrap();
                own.execute(|| ()).map_err(|no| no.reason())
            });
            assert_eq!(parent.unwrap().join().unwrap(), Err(RejectReason::WouldDeadlock));
        }
    });
}

#[test]
fn a_task_that_its_submitter_runs_takes_its_tenants_place_and_gives_it_back() {
    no_hang(|| {
        let (pool, gate, runs) = (one_at_a_time(1), Gate::new(), Count::new());
        let full = saturate(&pool.spawner());
        thread::scope(|threads| {
            threads.spawn(|| pool.task().tenant("a").execute(gate.task()).unwrap());
            gate.await_arrivals(1);
            drop(full.0);
            join_all(full.1);
            let next = pool.task().tenant("a").try_submit(runs.task()).unwrap();
            leave_time_for_a_fault();
            assert_eq!(runs.get(), 0);
            gate.open();
            next.join().unwrap();
        });
    });
}

#[test]
fn a_panic_on_the_submitter_gives_the_tenants_place_back() {
    no_hang(|| {
        let pool = one_at_a_time(1);
        let _full = saturate(&pool.spawner());
        let failing = || pool.task().tenant("a").execute(|| quiet_panic("on the submitter"));
        assert!(panic::catch_unwind(failing).is_err());
        let next = pool.task().tenant("a").submit(this_thread).unwrap();
        assert_eq!(next.join().unwrap(), this_thread());
    });
}

#[test]
fn a_task_that_its_submitter_runs_can_wait_for_a_child_under_a_limit_of_one() {
    no_hang(|| {
        for child_finds_room in each([false, true]) {
            for wait in Wait::with_options() {
                let (pool, runs) = (one_at_a_time(1), Count::new());
                let (busy, queued) = saturate(&pool.spawner());
                let (own, child, submitter) = (pool.spawner(), runs.task(), this_thread());
                let parent = task_with!(pool, With::Tenant(1)).submit(move || {
                    assert_eq!(this_thread(), submitter);
                    // A step is never run by the policy, so it needs a worker that is free.
                    let _busy =
                        (!child_finds_room && !matches!(wait, Wait::Source)).then_some(busy);
                    if child_finds_room {
                        join_all(queued);
                    }
                    wait.run_with(&own, With::Tenant(1), child);
                });
                parent.unwrap().join().unwrap();
                assert_eq!(runs.get(), 1);
            }
        }
    });
}

#[test]
fn a_keyed_task_is_handed_back_rather_than_run_out_of_turn() {
    no_hang(|| {
        for queue in [KeyedQueue::bounded(1), KeyedQueue::unbounded().per_key(1)] {
            let pool = single().queue(queue).policy(CallerRuns).build().unwrap();
            let (busy, log) = (occupy(&pool.spawner(), 1), Log::new());
            pool.task().key(1).execute(log.task("first")).unwrap();
            let refused = pool.task().key(1).execute(log.task("second")).unwrap_err();
            assert_eq!(refused.reason(), pool_executors::RejectReason::Saturated);
            drop(busy);
            pool.close();
            assert_eq!(log.events(), ["first"]);
        }
    });
}

#[test]
fn a_delayed_task_is_handed_back() {
    no_hang(|| {
        let pool = single().queue(OneSlot(DelayQueue::new())).policy(CallerRuns).build().unwrap();
        pool.task().delay(HOUR).execute(|| ()).unwrap();
        let refused = pool.task().delay(HOUR).execute(|| ()).unwrap_err();
        assert_eq!(refused.reason(), RejectReason::Saturated);
    });
}

#[test]
fn the_submitter_still_overtakes_the_queue_of_a_single_worker() {
    no_hang(|| {
        let pool = single().queue(LinkedQueue::bounded(1)).policy(CallerRuns).build().unwrap();
        let (busy, log) = (occupy(&pool.spawner(), 1), Log::new());
        pool.execute(log.task("queued")).unwrap();
        pool.execute(log.task("refused")).unwrap();
        drop(busy);
        pool.close();
        assert_eq!(log.events(), ["refused", "queued"]);
    });
}

fn with_a_caller(hooks: impl Hooks) -> Pool {
    let queue = FairQueue::bounded(4).max_running(1);
    fixed(2).queue(queue).policy(CallerRuns).hooks(hooks).boxed().build().unwrap()
}

/// Runs `parent` on this thread, as a refused task of tenant 1, with both workers idle.
fn run_as_caller(pool: &Pool, parent: impl FnOnce() + Send + 'static) {
    let busy = occupy_with_tenants(pool);
    let (own, caller) = (pool.spawner(), this_thread());
    while pool.task().tenant(own.stats().queued + 100).try_execute(|| ()).is_ok() {}
    let parent = move || {
        assert_eq!(this_thread(), caller);
        busy.open();
        eventually("the workers are idle", || own.stats().active + own.stats().queued == 0);
        parent();
    };
    pool.task().tenant(1).execute(parent).unwrap();
}

fn occupy_with_tenants(pool: &Pool) -> Gate {
    let gate = Gate::new();
    (8..10).for_each(|tenant| pool.task().tenant(tenant).execute(gate.task()).unwrap());
    gate.await_arrivals(2);
    gate
}

#[test]
fn a_pool_ends_when_a_submitter_has_run_its_last_queued_task() {
    no_hang(|| {
        let pool = Arc::new(with_a_caller(NoHooks));
        let own = pool.clone();
        run_as_caller(&pool, move || {
            let child = own.task().tenant(1).submit(|| ()).unwrap();
            own.shutdown();
            child.join().unwrap();
        });
        assert!(pool.await_termination(PATIENCE));
    });
}

#[test]
fn an_ending_pool_without_workers_keeps_the_task_that_waits_for_a_submitters_place() {
    no_hang(|| {
        let (host, gate, in_caller) = (single().build().unwrap(), Gate::new(), Gate::new());
        let queue = FairQueue::bounded(1).max_running(1);
        let pool = single().queue(queue).policy(CallerRuns).run_on(host.spawner()).build().unwrap();
        let of_tenant = |tenant| pool.task().tenant(tenant);
        of_tenant(1).execute(gate.task()).unwrap();
        gate.await_arrivals(1);
        let held_back = of_tenant(2).submit(|| 7).unwrap();
        thread::scope(|threads| {
            threads.spawn(|| of_tenant(2).execute(in_caller.task()).unwrap());
            in_caller.await_arrivals(1);
            pool.shutdown();
            gate.open();
            assert!(host.wait_idle(PATIENCE));
            in_caller.open();
        });
        assert_eq!(held_back.join().unwrap(), 7);
        assert!(pool.await_termination(PATIENCE));
    });
}

#[test]
fn a_submitter_that_holds_its_tenants_place_can_join_a_child_during_a_pause() {
    no_hang(|| {
        let (pause, runs) = (Pause::new(), Count::new());
        let pool = with_a_caller(pause.clone());
        let (own, child) = (pool.spawner(), runs.task());
        run_as_caller(&pool, move || {
            pause.pause();
            own.task().tenant(1).submit(child).unwrap().join().unwrap();
        });
        assert_eq!(runs.get(), 1);
    });
}

#[test]
fn a_submitter_and_a_worker_can_each_wait_for_a_task_of_the_others_tenant() {
    no_hang(|| {
        let (pool, runs) = (with_a_caller(NoHooks), Count::new());
        let (own, theirs, leaf) = (pool.spawner(), pool.spawner(), runs.task());
        run_as_caller(&pool, move || {
            let child = move || theirs.task().tenant(1).submit(leaf).unwrap().join().unwrap();
            own.task().tenant(2).submit(child).unwrap().join().unwrap();
        });
        assert_eq!(runs.get(), 1);
    });
}

#[test]
fn another_pools_worker_that_waits_in_a_refused_task_does_not_hide_a_stuck_pool() {
    no_hang(|| {
        let queue = pool_executors::KeyedQueue::bounded(2);
        let pool = fixed(1).queue(queue).policy(CallerRuns).build().unwrap();
        let (other, gate) = (fixed(1).build().unwrap(), Gate::new());
        let (give, take) = std::sync::mpsc::channel::<pool_executors::TaskHandle<()>>();
        let parent = pool.submit(move || take.recv().unwrap().join()).unwrap();
        let first = pool.task().key(1).submit(|| ()).unwrap();
        let second = pool.task().key(1).submit(|| ()).unwrap();

        let (spawner, arrive) = (pool.spawner(), gate.task());
        let refused = move || {
            arrive();
            first.join().unwrap();
        };
        let caller = other.submit(move || spawner.execute(refused).unwrap()).unwrap();
        gate.await_arrivals(1);
        give.send(second).unwrap();
        gate.open();
        parent.join().unwrap().unwrap();
        caller.join().unwrap();
    });
}
