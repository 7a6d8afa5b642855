//! What each policy means for a request.

use crate::client::{ENDLESS, QUICK, Request};
use crate::process::{SMALL, Service};

#[test]
fn a_discarded_request_is_answered_too() {
    let service = Service::start(&format!("{SMALL}policy = 'discard'\n"));
    let _load = (service.occupy_worker(), service.queue::<2>());
    assert_eq!(service.get(QUICK), (503, "the task was discarded without running\n".into()));
    assert_eq!(service.metric("discarded_tasks_total"), 1);
}

#[test]
fn requests_that_wait_for_room_do_not_stall_the_server() {
    let service = Service::start(&format!("{SMALL}policy = 'block'\n"));
    let (busy, queued) = (service.occupy_worker(), service.queue::<2>());
    // More than the event loop has threads.
    let waiting = std::thread::available_parallelism().unwrap().get() + 1;
    let blocked: Vec<_> = (0..waiting).map(|_| service.send(QUICK)).collect();
    service.await_metric("rejected_tasks_total", waiting);
    drop(busy);
    queued.into_iter().chain(blocked).for_each(Request::assert_counted);
}

#[test]
fn a_crowd_that_waits_on_one_pool_stalls_no_other_and_holds_nothing_once_it_has_gone() {
    // More than tokio has threads for blocking calls.
    const CROWD: usize = 600;
    let service = Service::start(&format!("{SMALL}policy = 'block'\n[pools.idle]\n"));
    let (busy, queued) = (service.occupy_worker(), service.queue::<2>());
    let crowd = [QUICK; CROWD].map(|path| service.send(path));
    service.await_metric("waiting_submitters", CROWD);
    service.send(&format!("{QUICK}&pool=idle")).assert_counted();

    drop(crowd);
    service.await_metric("waiting_submitters", 0);
    service.await_metric("cancelled_tasks_total", CROWD);
    drop(busy);
    queued.into_iter().for_each(Request::assert_counted);
    assert_eq!(service.metric("completed_tasks_total"), 3);
}

#[test]
fn a_wait_for_room_ends_as_the_file_now_says() {
    let service = Service::start(SMALL);
    let _load = (service.occupy_worker(), service.queue::<2>());
    service.save("[pools.cpu]\npolicy = 'block'\nblock_timeout = '20ms'\n");
    service.process.await_line("policy abort -> block");
    let timed_out = "task rejected: timed out waiting for room in the pool\n";
    assert_eq!(service.get(QUICK), (503, timed_out.into()));
    assert_eq!(service.metric("rejected_tasks_total"), 1);
}

#[test]
fn the_oldest_request_gives_way_to_the_newest() {
    let service = Service::start(&format!("{SMALL}policy = 'discard-oldest'\n"));
    let (busy, [oldest]) = (service.occupy_worker(), service.queue::<1>());
    let newer = [QUICK; 2].map(|path| service.send(path));
    assert_eq!(oldest.answer(), (503, "the task was discarded without running\n".into()));
    drop(busy);
    newer.into_iter().for_each(Request::assert_counted);
}

#[test]
#[cfg(unix)]
fn requests_that_their_caller_runs_stay_off_the_event_loop_and_stop_with_their_client() {
    let mut service = Service::start(&format!("{SMALL}policy = 'caller-runs'\n"));
    let load = (service.occupy_worker(), service.queue::<2>());
    // More than the event loop has threads.
    let callers = std::thread::available_parallelism().unwrap().get() + 1;
    let running: Vec<_> = (0..callers).map(|_| service.send(ENDLESS)).collect();
    service.await_metric("rejected_tasks_total", callers);
    service.send(QUICK).assert_counted();
    assert_eq!(service.metric("completed_tasks_total"), 0);

    drop((load, running));
    service.process.signal("TERM");
    assert!(service.process.await_exit().success());
}
