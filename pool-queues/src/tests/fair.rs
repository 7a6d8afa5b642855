use std::mem;
use std::time::Duration;

use pool_core::BlockingQueue;

use super::simulation::Simulation;
use super::task_with;
use crate::FairQueue;
use crate::clock::manual::{advance, reads_in};

#[track_caller]
fn assert_near(share: f64, expected: f64) {
    assert!((share / expected - 1.0).abs() < 0.05, "{share} is not near {expected}");
}

#[test]
fn tenants_share_time_by_weight_whatever_the_length_of_their_tasks() {
    for workers in [1, 2, 16] {
        for (weight, lengths) in [(1, [10, 1]), (3, [10, 1]), (3, [1, 10]), (u32::MAX / 2, [7, 3])]
        {
            let other = weight.div_ceil(3);
            let queue = || FairQueue::bounded(200).weight(0_usize, weight).weight(1_usize, other);
            let mut pool = Simulation::new(workers, queue);
            pool.run(3_000, |pool| (0..2).for_each(|tenant| pool.flood(tenant, lengths[tenant])));
            assert_near(pool.share(1), f64::from(other) / f64::from(weight + other));
        }
    }
}

#[test]
fn clients_that_wait_for_each_answer_do_not_escape_their_debt() {
    let mut pool = Simulation::new(1, || FairQueue::bounded(100));
    pool.submit(0, 10);
    let mut ended = Vec::new();
    for _ in 0..5_000 {
        pool.flood(1, 1);
        // The next request comes a step late, so the tenant has nothing queued or running.
        let answered = mem::replace(&mut ended, pool.step());
        if answered.iter().any(|request| request.tenant == 0) {
            pool.submit(0, 10);
        }
    }
    assert_near(pool.share(0), 0.5);
}

#[test]
fn a_task_counts_while_it_runs() {
    let mut pool = Simulation::new(2, || FairQueue::bounded(100));
    pool.submit(0, 10_000);
    pool.run(20, |pool| pool.flood(1, 1));
    pool.run(1_000, |pool| (0..2).for_each(|tenant| pool.flood(tenant, 1)));
    assert_near(pool.share(0), 0.5);
}

#[test]
fn a_returning_tenant_has_no_credit() {
    let mut pool = Simulation::new(2, || FairQueue::bounded(100));
    pool.submit(0, 1);
    pool.run(2_000, |pool| pool.flood(1, 2));
    pool.forget_the_past();
    pool.run(200, |pool| (0..2).for_each(|tenant| pool.flood(tenant, 2)));
    assert_near(pool.share(0), 0.5);
}

#[test]
fn time_that_nobody_else_wanted_is_not_held_against_a_tenant() {
    let mut pool = Simulation::new(1, || FairQueue::bounded(100));
    pool.submit(0, 2_001);
    pool.run(2_000, |_| ());
    pool.forget_the_past();
    pool.run(200, |pool| (0..2).for_each(|tenant| pool.flood(tenant, 1)));
    assert_near(pool.share(0), 0.5);
}

#[test]
fn a_quiet_tenant_is_admitted_and_waits_for_about_one_task_however_many_flood() {
    const LENGTH: usize = 4;
    for flooders in [1, 3, 40] {
        let mut pool = Simulation::new(2, || FairQueue::bounded(128));
        pool.run(3_000, |pool| {
            while (1..=flooders).filter(|&tenant| pool.submit(tenant, LENGTH)).count() > 0 {}
            assert!(pool.now % 101 != 1 || pool.submit(0, LENGTH));
        });
        let waits = pool.waits(0);
        assert!(waits.len() == 30 && waits.iter().all(|&wait| wait <= LENGTH), "{waits:?}");
    }
}

#[test]
fn a_stream_of_new_tenants_starves_no_old_one() {
    let mut pool = Simulation::new(1, || FairQueue::bounded(100));
    (1..4).for_each(|tenant| assert!(pool.submit(tenant, 1)));
    pool.run(3_000, |pool| {
        pool.flood(0, 1);
        if pool.started.last().is_some_and(|(request, _)| request.tenant != 0) {
            assert!(pool.submit(pool.now + 10, 1));
        }
    });
    assert!(pool.share(0) > 0.15, "one of four tenants got {}", pool.share(0));
}

#[test]
fn a_tenant_that_was_held_to_its_limit_has_no_credit() {
    let mut pool = Simulation::new(3, || FairQueue::bounded(100).max_running(2).weight(0_usize, 4));
    pool.run(3_000, |pool| (0..2).for_each(|tenant| pool.flood(tenant, 3)));
    assert_near(pool.share(0), 2.0 / 3.0);
    pool.forget_the_past();
    pool.run(600, |pool| (0..5).for_each(|tenant| pool.flood(tenant, 3)));
    assert_near(pool.share(0), 0.5);
}

#[test]
fn a_latecomer_starts_level_with_tenants_of_any_weight_and_length() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..12 {
        let lengths = [(); 5].map(|()| random.usize(1..=10));
        let weights = [(); 5].map(|()| random.u32(1..=4));
        let weigh = |queue: FairQueue, tenant: usize| queue.weight(tenant, weights[tenant]);
        let queue = || (0..5).fold(FairQueue::bounded(400), weigh);
        let mut pool = Simulation::new(random.usize(1..=4), queue);
        pool.run(3_000, |pool| (1..5).for_each(|tenant| pool.flood(tenant, lengths[tenant])));
        pool.forget_the_past();
        pool.run(4_000, |pool| (0..5).for_each(|tenant| pool.flood(tenant, lengths[tenant])));
        assert!(pool.waits(0)[0] <= 20, "it waited for {}", pool.waits(0)[0]);
        assert_near(pool.share(0), f64::from(weights[0]) / f64::from(weights.iter().sum::<u32>()));
    }
}

#[test]
fn weights_hold_on_a_clock_that_stands_still() {
    advance(Duration::ZERO);
    let queue = FairQueue::unbounded().weight("a", 3);
    for tenant in ["a", "b"].repeat(400) {
        queue.offer(task_with(|task| task.tenant(tenant).label(tenant))).unwrap();
    }
    let served = (0..400).flat_map(|_| queue.poll().inspect(|task| queue.finished(task.info())));
    assert_near(served.filter(|task| task.info().label() == Some("a")).count() as f64, 300.0);
}

#[test]
fn tenants_that_come_and_go_leave_nothing_behind() {
    let mut pool = Simulation::new(2, FairQueue::unbounded);
    pool.submit(0, usize::MAX / 2);
    (1..20_000).for_each(|tenant| assert!(pool.submit(tenant, 1)));
    pool.run(20_000, |_| ());
    pool.run(20_000, |pool| assert!(pool.submit(pool.now, 1)));
    let contents = format!("{:?}", pool.queue);
    assert!(contents.matches("Tenant {").count() <= 513);
    assert!(contents.matches("Vacant").count() < 10_000);
}

#[test]
fn under_a_backlog_a_task_costs_one_reading_of_the_clock() {
    let mut pool = Simulation::new(1, || FairQueue::bounded(100));
    pool.run(10, |pool| pool.flood(0, 1));
    assert_eq!(reads_in(|| pool.run(100, |pool| pool.flood(0, 1))), 100);
}
