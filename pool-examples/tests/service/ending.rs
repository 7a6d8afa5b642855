//! Signals.

use crate::client::Request;
use crate::process::{SMALL, Service, folder_with};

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
