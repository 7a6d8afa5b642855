//! Signals.

use crate::client::Request;
use crate::process::{SMALL, Service, folder_with};
use crate::queries::{SHORT_TRIPS, WITH_DATABASE};

#[test]
fn a_signal_lets_queued_requests_finish() {
    for signal in ["TERM", "INT"] {
        let mut service = Service::start(SMALL);
        let (busy, queued) = (service.occupy_worker(), service.queue::<2>());
        service.process.signal(signal);
        service.process.await_line("draining");
        drop(busy);
        queued.into_iter().for_each(Request::assert_counted);
        service.process.await_line(r#"pool "cpu" drained: 3 completed"#);
        assert!(service.process.await_exit().success());
    }
}

#[test]
fn requests_that_outlast_the_drain_limit_are_cancelled() {
    let pools = folder_with(&format!("{SMALL}policy = 'block'\n"));
    let mut service = Service::start_in(pools, &["pools.toml", "--drain-limit", "0"]);
    let _load = (service.occupy_worker(), service.queue::<2>(), service.send("/primes?below=9"));
    service.await_metric("rejected_tasks_total", 1);
    service.process.signal("TERM");
    service.process.await_line("gave up on the requests still open");
    assert_eq!(service.process.await_exit().code(), Some(1));
}

#[test]
fn a_query_that_outlasts_the_drain_limit_is_interrupted_and_its_connection_closed() {
    let arguments = ["pools.toml", "--drain-limit", "0"];
    let mut service = Service::start_in(folder_with(WITH_DATABASE), &arguments);
    service.assert_queries();
    service.await_running("0 running");
    let _busy = service.occupy_database();
    // SQLite removes it when the last connection is closed.
    let write_ahead_log = service.process.folder.path().join("roads.db-wal");
    assert!(write_ahead_log.exists());

    service.process.signal("TERM");
    assert_eq!(service.process.await_exit().code(), Some(1));
    assert!(!write_ahead_log.exists());
}

#[test]
fn a_drain_still_hears_a_disconnect_and_answers_the_query_behind_it() {
    let mut service = Service::start(WITH_DATABASE);
    let (busy, patient) = (service.occupy_database(), service.send(SHORT_TRIPS));
    service.await_running("1 queued");
    service.process.signal("TERM");
    service.process.await_line("draining");
    drop(busy);
    assert_eq!(patient.answer(), (200, "216\n".into()));
    service.process.await_line(r#"pool "db" drained: 2 completed"#);
    assert!(service.process.await_exit().success());
}
