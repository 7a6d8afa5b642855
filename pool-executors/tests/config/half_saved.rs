//! A file that is read while it is being written.

use pool_executors::Registry;

use crate::support::{SAMPLE, all_stats, io_file, io_pool, limits, reload_io};

/// Every cut but those between two digits, which leave a valid file that says something else.
fn cuts(text: &str) -> impl Iterator<Item = usize> {
    let is_digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    (0..=text.len()).filter(move |&cut| !(cut > 0 && is_digit(cut - 1) && is_digit(cut)))
}

#[test]
fn a_cut_at_any_byte_removes_no_pool_and_the_whole_file_undoes_it() {
    let registry = Registry::from_toml(SAMPLE).unwrap();
    let before = all_stats(&registry);
    for cut in 0..=SAMPLE.len() {
        _ = registry.reload(&SAMPLE[..cut]);
        registry.reload(SAMPLE).unwrap();
        assert_eq!(all_stats(&registry), before, "cut at {cut}");
    }
}

#[test]
fn the_same_file_cut_short_changes_nothing() {
    let registry = Registry::from_toml(SAMPLE).unwrap();
    let before = all_stats(&registry);
    for cut in cuts(SAMPLE) {
        let text = &SAMPLE[..cut];
        assert_eq!(registry.reload(text).unwrap_or_default(), [], "{text}");
        assert_eq!(all_stats(&registry), before);
    }
}

#[test]
fn an_edited_file_cut_short_stays_between_the_old_limits_and_the_new() {
    let edited = io_file("max_size = 400; core_size = 10; capacity = 2500; policy = 'discard'");
    for cut in cuts(&edited) {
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
fn the_last_line_needs_no_line_break() {
    let (registry, pool) = io_pool("capacity = 1000");
    registry.reload("[pools.io]\ncapacity = 20").unwrap();
    assert_eq!(pool.stats().queue_capacity, Some(20));
}
