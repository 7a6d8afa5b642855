//! The page `/running`.

use crate::client::ENDLESS;
use crate::process::{SMALL, Service};
use crate::queries::WITH_DATABASE;

/// Without the times, which differ from run to run.
fn lines(service: &Service) -> Vec<String> {
    let (_, page) = service.get("/running");
    page.lines().map(|line| line.split(" for ").next().unwrap().into()).collect()
}

#[test]
fn each_pool_is_listed_with_its_tasks_while_they_run() {
    let service = Service::start(&format!("{WITH_DATABASE}{SMALL}[pools.idle]\n"));
    let load = (service.occupy_database(), service.occupy_worker(), service.queue::<2>());
    service.await_running(r#"pool "cpu": 1 running"#);
    let expected = [
        r#"pool "cpu": 1 running, 2 queued"#,
        r#"  /primes on "cpu-thread-1""#,
        r#"pool "db": 1 running, 0 queued"#,
        r#"  /trips on "db-thread-1""#,
        r#"pool "idle": 0 running, 0 queued"#,
    ];
    assert_eq!(lines(&service), expected);

    drop(load);
    service.await_running("pool \"cpu\": 0 running, 0 queued\npool \"db\": 0 running, 0 queued\n");
}

#[test]
fn names_stay_text() {
    let service = Service::start(r#"[pools."<b>\n"]"#);
    let _busy = service.send_as("<i>", &format!("{ENDLESS}&pool=%3Cb%3E%0A"));
    service.await_running("1 running");
    let expected = [r#"pool "<b>\n": 1 running, 0 queued"#, r#"  /primes on "<b>\n-thread-1""#];
    assert_eq!(lines(&service), expected);
    for path in ["/running", "/primes?%3Cb%3E=1"] {
        assert!(service.send(path).response().contains("content-type: text/plain"), "{path}");
    }
}
