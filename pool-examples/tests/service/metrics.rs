//! The text on `/metrics`.

use std::env;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::process::Command;

use crate::client::QUICK;
use crate::process::{SMALL, Service};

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
