//! A file whose path comes to lead somewhere else.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use tempfile::TempDir;

use crate::process::Service;

fn write(file: &Path, size: usize) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, format!("[pools.cpu]\ncore_size = {size}\n")).unwrap();
}

/// In one step, as deployments do.
fn point(link: &Path, target: &str) {
    let draft = link.with_extension("new");
    symlink(target, &draft).unwrap();
    fs::rename(draft, link).unwrap();
}

/// Starts on `path`, which `lay_out` makes lead to `old/pools.toml`. Then `redirect` makes it lead
/// to what was `new/pools.toml`, and both that and a later save must be applied.
fn assert_follows(path: &str, lay_out: impl Fn(&Path), redirect: impl Fn(&Path)) {
    let folder = TempDir::new().unwrap();
    let root = folder.path().to_owned();
    write(&root.join("old/pools.toml"), 1);
    write(&root.join("new/pools.toml"), 3);
    lay_out(&root);
    let service = Service::start_in(folder, &[path]);
    write(&root.join("old/pools.toml"), 2);
    service.process.await_line("core_size 1 -> 2");

    redirect(&root);
    service.process.await_line("core_size 2 -> 3");
    write(&root.join(path), 4);
    service.process.await_line("core_size 3 -> 4");
    assert_eq!(service.metric("pool_core_threads"), 4);
}

#[test]
fn a_link_that_comes_to_point_into_another_folder() {
    assert_follows(
        "pools.toml",
        |root| point(&root.join("pools.toml"), "old/pools.toml"),
        |root| point(&root.join("pools.toml"), "new/pools.toml"),
    );
}

#[test]
fn a_link_to_a_folder_that_is_swapped() {
    assert_follows(
        "current/pools.toml",
        |root| point(&root.join("current"), "old"),
        |root| point(&root.join("current"), "new"),
    );
}

#[test]
fn a_link_in_the_middle_of_a_chain_that_is_swapped() {
    let lay_out = |root: &Path| {
        fs::create_dir(root.join("links")).unwrap();
        point(&root.join("links/data"), "../old");
        point(&root.join("pools.toml"), "links/data/pools.toml");
    };
    assert_follows("pools.toml", lay_out, |root| point(&root.join("links/data"), "../new"));
}

#[test]
fn a_folder_that_is_removed_and_replaced() {
    let replace = |root: &Path| {
        fs::remove_dir_all(root.join("old")).unwrap();
        fs::rename(root.join("new"), root.join("old")).unwrap();
    };
    assert_follows("old/pools.toml", |_| (), replace);
}

#[test]
fn a_file_that_is_written_through_a_hard_link() {
    let link = |root: &Path, target: &str| {
        fs::hard_link(root.join(target), root.join("draft")).unwrap();
        fs::rename(root.join("draft"), root.join("pools.toml")).unwrap();
    };
    assert_follows(
        "pools.toml",
        |root| link(root, "old/pools.toml"),
        |root| link(root, "new/pools.toml"),
    );
}
