//! A file that is read while it is being written.

use pool_executors::Registry;

use crate::support::{SAMPLE, all_stats, assert_blames, io_file, io_pool, limits, reload_io};

#[test]
fn the_same_file_cut_at_any_byte_changes_nothing() {
    let registry = Registry::from_toml(SAMPLE).unwrap();
    let before = all_stats(&registry);
    for cut in 0..=SAMPLE.len() {
        let text = &SAMPLE[..cut];
        assert_eq!(registry.reload(text).unwrap_or_default(), [], "{text}");
        assert_eq!(all_stats(&registry), before);
    }
}

#[test]
fn an_edited_file_cut_at_any_byte_stays_between_the_old_limits_and_the_new() {
    let edited = io_file("max_size = 400; core_size = 10; capacity = 2500; policy = 'discard'");
    for cut in 0..=edited.len() {
        let (registry, pool) = io_pool("max_size = 30; core_size = 20; capacity = 100");
        _ = registry.reload(&edited[..cut]);
        let (core, max, capacity) = limits(&pool);
        assert!((10..=20).contains(&core) && (30..=400).contains(&max), "cut at {cut}");
        assert!((100..=2500).contains(&capacity.unwrap()), "cut at {cut}");

        registry.reload(&edited).unwrap();
        assert_eq!(limits(&pool), (10, 400, Some(2500)));
    }
}

#[test]
fn pools_and_keys_that_are_left_out_stay_as_they_are() {
    let registry = Registry::from_toml(SAMPLE).unwrap();
    for text in ["", "[pools]", "[pools.batch]\npolicy = 'block'", SAMPLE] {
        assert_eq!(registry.reload(text).unwrap(), []);
    }
    assert_eq!(reload_io(&registry, "core_size = 3"), ["core_size 2 -> 3"]);
}

#[test]
fn a_lower_number_at_the_very_end_needs_a_line_break() {
    let (registry, _) = io_pool("capacity = 1000");
    let error = registry.reload("[pools.io]\ncapacity = 10").unwrap_err();
    assert_blames(&error, "io", "capacity", "add a line break");
    assert_eq!(reload_io(&registry, "capacity = 10"), ["capacity 1000 -> 10"]);
}

#[test]
fn an_editor_that_never_ends_the_last_line_can_lower_its_number() {
    let registry = Registry::from_toml("[pools.io]\ncapacity = 1000").unwrap();
    // Saving in place passes through these.
    for text in ["", "[pools.io]\n", "[pools.io]\ncapacity = 20"] {
        registry.reload(text).unwrap();
    }
    assert_eq!(registry.get("io").unwrap().stats().queue_capacity, Some(20));
}
