//! Saving the file.

use std::fs;
use std::os::unix::fs::symlink;

use tempfile::TempDir;

use crate::client::QUICK;
use crate::process::{SMALL, Service, folder_with};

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
fn a_link_to_another_folder_is_followed() {
    let (here, elsewhere) = (TempDir::new().unwrap(), folder_with(SMALL));
    let target = elsewhere.path().join("pools.toml");
    symlink(&target, here.path().join("pools.toml")).unwrap();
    let service = Service::start_in(here, &["pools.toml"]);
    // Twice, since the look at start-up could find the first.
    for (text, change) in [(LARGER, "core_size 1 -> 5"), (SMALL, "core_size 5 -> 1")] {
        fs::write(&target, text).unwrap();
        service.process.await_line(change);
    }
}
