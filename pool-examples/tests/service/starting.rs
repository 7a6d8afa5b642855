//! Arguments, and what stops the service from starting.

use std::net::TcpListener;

use tempfile::TempDir;

use crate::client::QUICK;
use crate::process::{Process, SMALL, Service, folder_with};

#[test]
fn without_a_file_it_serves_the_samples_pools() {
    let service = Service::start_in(TempDir::new().unwrap(), &[]);
    assert!(service.get("/").1.contains("/primes?below="));
    service.send(QUICK).assert_counted();
    service.send(&format!("{QUICK}&pool=batch")).assert_counted();
    service.assert_queries();
    assert!(service.process.folder.path().join("service.db").exists());
    assert_eq!(service.metric("completed_tasks_total"), 1);
}

#[test]
fn the_default_address_is_loopback() {
    let process = Process::spawn(TempDir::new().unwrap(), &["--help"]);
    assert!(process.await_line("--listen").contains("[default: 127.0.0.1:"));
}

#[test]
fn what_keeps_it_from_starting_is_named() {
    let ours = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = ours.local_addr().unwrap().to_string();
    for (file, pools, cause) in [
        ("missing.toml", SMALL, "cannot use missing.toml"),
        ("pools.toml", "[pools.cpu]\nmax_size = 0\n", r#"pool "cpu": invalid max_size"#),
        ("pools.toml", "[pools.cpu]\nkeep_alive = 60\n", "invalid keep_alive: expected a time"),
        ("pools.toml", "[databse]\n", "expected `database` or `pools`"),
        ("pools.toml", "[database]\npath = 'a'\n", "names no pool"),
        ("pools.toml", "[database]\npath = 'a'\ntimeout_ms = 0\n", "nonzero"),
        ("pools.toml", SMALL, &format!("cannot listen on {taken}")),
    ] {
        let mut process = Process::spawn(folder_with(pools), &[file, "--listen", &taken]);
        process.await_line(cause);
        assert_eq!(process.await_exit().code(), Some(1));
    }
}
