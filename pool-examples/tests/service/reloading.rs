//! Saving the file.

use std::fs;

use crate::client::QUICK;
use crate::process::{SMALL, Service};
use crate::queries::WITH_DATABASE;

const LARGER: &str = "[pools.cpu]\ncore_size = 5\ncapacity = 2\n";

#[test]
fn a_bad_empty_or_missing_file_is_logged_and_changes_nothing() {
    let service = Service::start(SMALL);
    let saves: [(&[u8], &str); 5] = [
        (b"[pools.cpu]\ncore_size = 5\nmax_size = 4\n", r#"pool "cpu": invalid core_size"#),
        (b"[pools.cpu]\ncore_size = 5\nqueue = 'keyed'\n", r#"pool "cpu": invalid queue"#),
        (b"[pools.cpu]\ncore_size = 5\npolicy = 'ab", "line 3"),
        (b"# Gr\xc3", "UTF-8"),
        (b"", "no changes"),
    ];
    for (text, logged) in saves {
        service.save(text);
        service.process.await_line(logged);
    }
    fs::remove_file(service.file()).unwrap();
    service.process.await_line("cannot use pools.toml");
    service.send(QUICK).assert_counted();
    assert_eq!(service.metric("pool_core_threads"), 1);

    service.save(LARGER);
    service.process.await_line("core_size 1 -> 5");
}

#[test]
fn a_file_that_is_written_in_place_is_applied() {
    let service = Service::start(SMALL);
    fs::write(service.file(), format!("\u{feff}{}", LARGER.replace('\n', "\r\n"))).unwrap();
    service.process.await_line("core_size 1 -> 5");
    assert_eq!(service.metric("pool_core_threads"), 5);
}

#[test]
fn the_pools_change_beside_the_database_which_cannot() {
    let service = Service::start(&format!("{WITH_DATABASE}{SMALL}"));
    service.save(format!("{}{LARGER}", WITH_DATABASE.replace("roads", "other")));
    service.process.await_line("[database] cannot change while the service runs");
    assert_eq!(service.metric("pool_core_threads"), 1);

    service.save(format!("{WITH_DATABASE}[pools.cpu]\ncorePoolSize = '5'\n"));
    service.process.await_line("core_size 1 -> 5");
    service.save(SMALL);
    service.process.await_line("core_size 5 -> 1");
    service.assert_queries();
}

#[test]
fn an_error_on_a_huge_line_is_logged_briefly() {
    let service = Service::start(SMALL);
    let huge = "x".repeat(5 << 20);
    for (text, cause) in [
        (format!("[pools.cpu]\nqueue = {huge}"), "must be quoted"),
        (format!("pools.cpu = {{ queue = '{huge}' }}"), "invalid queue"),
        (format!("{huge} = 1"), "unknown field"),
    ] {
        service.save(text);
        let logged = service.process.lines_until(cause).concat();
        assert!(logged.len() < 5000, "{} bytes for {cause}", logged.len());
    }
}
