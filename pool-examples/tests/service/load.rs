//! More requests than the pool can take.

use crate::client::{QUICK, Request};
use crate::process::{SMALL, Service};

#[test]
#[cfg(unix)]
fn overload_is_refused_until_the_file_makes_room_and_the_counters_agree() {
    let mut service = Service::start(SMALL);
    let busy = service.occupy_worker();
    let queued = service.queue::<2>();
    for request in [QUICK; 20].map(|path| service.send(path)) {
        let (status, body) = request.answer();
        assert!(status == 503 && body.contains("saturated"), "{status} {body}");
    }

    service.save("[pools.cpu]\ncore_size = 3\ncapacity = 50\n");
    service.process.await_line(r#"pool "cpu": capacity 2 -> 50"#);
    queued.into_iter().for_each(Request::assert_counted);
    [QUICK; 50].map(|path| service.send(path)).into_iter().for_each(Request::assert_counted);

    for (name, value) in [
        ("completed_tasks_total", 52),
        ("seconds_count", 52),
        ("rejected_tasks_total", 20),
        ("pool_core_threads", 3),
        ("pool_size_threads", 3),
        ("queued_tasks", 0),
        ("queue_remaining_tasks", 50),
    ] {
        assert_eq!(service.metric(name), value, "{name}");
    }
    drop(busy);
    service.process.signal("TERM");
    service.process.await_line("drained: 53 completed, 20 rejected, 0 cancelled");
    assert!(service.process.await_exit().success());
}

#[test]
fn every_request_gets_one_answer_while_the_pool_is_resized_under_it() {
    let service = Service::start(SMALL);
    let mut statuses = Vec::new();
    for size in [3, 1, 4, 2] {
        let burst = ["/primes?below=10000"; 30].map(|path| service.send(path));
        service.save(format!("[pools.cpu]\ncore_size = {size}\ncapacity = {size}\n"));
        service.process.await_line(&format!("-> {size}"));
        statuses.extend(burst.map(|request| request.answer().0));
    }
    let count = |wanted| statuses.iter().filter(|&&status| status == wanted).count();
    assert_eq!(count(200) + count(503), 120);
    assert_eq!(service.metric("completed_tasks_total"), count(200));
    assert_eq!(service.metric("rejected_tasks_total"), count(503));
}

#[test]
fn a_client_that_goes_away_takes_its_work_with_it() {
    let service = Service::start(SMALL);
    let running = service.occupy_worker();
    drop(service.queue::<2>());
    service.await_metric("cancelled_tasks_total", 2);

    drop(running);
    service.await_metric("queued_tasks", 0);
    service.send(QUICK).assert_counted();
    assert_eq!(service.metric("completed_tasks_total"), 2);
}

#[test]
fn a_bad_request_is_told_why_and_costs_no_work() {
    let service = Service::start(SMALL);
    for (query, status, cause) in [
        ("", 400, "`below` must be"),
        ("below=-1", 400, "whole number"),
        ("below=50000001", 400, "from 0 to 50000000"),
        ("below=10&wait_ms=1s", 400, "`wait_ms` must be"),
        ("below=10&pol=io", 400, r#"unknown parameter "pol""#),
        ("below=10&pool=io", 404, r#"one of ["cpu"]"#),
    ] {
        let answer = service.get(&format!("/primes?{query}"));
        assert!(answer.0 == status && answer.1.contains(cause), "{answer:?}");
    }
    assert_eq!(service.metric("pool_size_threads"), 0);
}
