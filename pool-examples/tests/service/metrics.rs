//! The text on `/metrics`.

use std::env;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::process::Command;

use crate::client::QUICK;
use crate::process::{SMALL, Service};
use crate::queries::WITH_DATABASE;

/// TOML and Prometheus escape these alike.
const ODD_NAMES: [&str; 7] =
    [r#"say \"hi\""#, r"two\nlines", r"a\\b", r"a\\\\b", r#"a\\\"} 1"#, r"a\\\nb", r"größe\\"];

/// A service with a bounded pool and oddly named unbounded ones, two of which have done some work.
fn used_service() -> Service {
    let odd_pools = ODD_NAMES.map(|name| format!("[pools.\"{name}\"]\n"));
    let service = Service::start(&format!("{SMALL}{}", odd_pools.concat()));
    service.send(QUICK).assert_counted();
    service.send(&format!("{QUICK}&pool=two%0Alines")).assert_counted();
    service
}

#[test]
fn odd_pool_names_stay_text() {
    let (_, text) = used_service().get("/metrics");
    for name in ODD_NAMES {
        let completed = usize::from(name.starts_with("two"));
        let expected = format!("executor_completed_tasks_total{{name=\"{name}\"}} {completed}");
        assert!(text.lines().any(|line| line == expected), "no {expected} in\n{text}");
    }
}

#[test]
fn each_route_has_series_of_its_own_and_no_request_adds_more() {
    let service = Service::start(&format!("{WITH_DATABASE}{SMALL}"));
    for text in ["a", "b%22%7D", "c%0A"] {
        assert_eq!(service.send_as(text, &format!("/trips?from={text}&legs=1")).answer().0, 200);
        assert_eq!(service.get(&format!("{QUICK}&pool={text}")).0, 404);
    }
    service.send(QUICK).assert_counted();
    service.send(&format!("{QUICK}&pool=db")).assert_counted();

    let (_, text) = service.get("/metrics");
    for series in ["executor_labelled_completed_tasks_total", "executor_labelled_seconds_count"] {
        let mut found: Vec<_> = text.lines().filter_map(|line| line.strip_prefix(series)).collect();
        found.retain(|line| !line.ends_with(r#"label="(other)"} 0"#));
        found.sort_unstable();
        let expected = [
            r#"{name="cpu",label="/primes"} 1"#,
            r#"{name="db",label="/primes"} 1"#,
            r#"{name="db",label="/trips"} 3"#,
        ];
        assert_eq!(found, expected, "{series}");
    }
}

#[test]
fn promtool_accepts_the_text() {
    let service = used_service();
    let scrape = service.process.folder.path().join("scrape.txt");
    fs::write(&scrape, service.get("/metrics").1).unwrap();
    let mut promtool = Command::new("promtool");
    match promtool.args(["check", "metrics"]).stdin(File::open(scrape).unwrap()).output() {
        Ok(output) => assert!(output.status.success(), "{}", output.stderr.escape_ascii()),
        Err(error) if error.kind() == ErrorKind::NotFound && env::var_os("CI").is_none() => {
            println!("not checked: promtool is not installed");
        }
        Err(error) => panic!("cannot run promtool, from Debian's prometheus package: {error}"),
    }
}
