//! What a bad file is told.

use pool_executors::{NoHooks, Registry};

use crate::support::{all_stats, assert_blames, io_file};

/// The keys of a pool, the one at fault, and part of the cause.
const BAD_POOLS: &[(&str, &str, &str)] = &[
    ("core_sise = 2", "core_sise", "unknown key; the keys are core_size, max_size"),
    ("core_size = 8; max_size = 4", "core_size", "8 is above max_size 4"),
    ("core_size = -1", "core_size", "found -1"),
    ("core_size = 2.0", "core_size", "found 2.0"),
    ("core_size = 'two'", "core_size", r#"a whole number, 0 or more, but found "two""#),
    ("queueCapacity = '1,000'", "queueCapacity", "a whole number"),
    ("core-size = 2; corePoolSize = 2", "core_size", r#"twice, as "core-size" and "corePoolSize""#),
    ("max_size = 0", "max_size", "at least 1"),
    ("max_size = 9_000_000_000", "max_size", "above the limit"),
    ("core_size = 2; max_size = 4", "max_size", "never be reached"),
    ("keep_alive = 30", "keep_alive", r#"a time such as "30s""#),
    ("keep_alive = 60", "keep_alive", "unit needed"),
    ("keep_alive = ''", "keep_alive", "empty"),
    ("keep_alive = 'PT'", "keep_alive", "empty"),
    ("keep_alive = 'P5M'", "keep_alive", r#"found "P5M""#),
    ("keep_alive = '1m 30'", "keep_alive", "unit"),
    ("keep_alive = '18446744073709551615s 1000ms'", "keep_alive", "too large"),
    ("keep_alive = '18446744073709551615.5s 0.5s'", "keep_alive", "too large"),
    ("keep_alive = '30'", "keep_alive", "unit"),
    ("keep_alive = '-1s'", "keep_alive", r#"found "-1s""#),
    ("keep_alive = '99999999999999999999y'", "keep_alive", "too large"),
    ("keep_alive = '0s'; allow_core_timeout = true", "keep_alive", "zero"),
    ("allow_core_timeout = 'yes'", "allow_core_timeout", "true or false"),
    ("queue = 'stack'", "queue", r#"one of "linked", "array""#),
    ("policy = ['abort']", "policy", "found an array"),
    ("capacity = 0", "capacity", "at least 1"),
    ("weights = { a = 2 }", "weights", r#"only queue "fair""#),
    ("weights = { a = 2, b = 0 }", "weights", r#"from 1 to 4294967295 for "b", but found 0"#),
    ("weights = { a = 0.5 }", "weights", "found 0.5"),
    ("weights = { a = 4_294_967_296 }", "weights", "found 4294967296"),
    ("weights = { example.com = 2 }", "weights", "dots in quotes"),
    ("weights = 2", "weights", "a table of tenants"),
    ("max_running = 1", "max_running", r#"only queue "fair""#),
    ("per_key = 1", "per_key", r#"only queue "keyed""#),
    ("ageing = '1s'", "ageing", r#"only queue "priority""#),
    ("run_after_shutdown = true", "run_after_shutdown", r#"only queue "delay""#),
    ("spin_limit = 'never'", "spin_limit", r#"write "0s""#),
    ("stack_size = '8 megs'", "stack_size", r#"such as "8 MiB""#),
    ("shed_target = '0s'", "shed_target", "zero"),
    ("shed_target = '1s'; shed_interval = '0s'", "shed_interval", "zero"),
    ("shed_interval = '1s'", "shed_interval", "needs a shed_target"),
    ("block_timeout = '1s'", "block_timeout", r#"only policy "block""#),
    ("policy = 'discard'; block_timeout = '1s'", "block_timeout", r#"only policy "block""#),
    ("[pools.io.limits]; max_size = 1", "limits", "unknown key"),
    ("limits.max_size = 1", "limits", "unknown key"),
];

#[test]
fn a_bad_setting_is_named_and_changes_no_pool() {
    let running = Registry::from_toml("pools = { a.core_size = 1, io = {}, z.core_size = 1 }");
    let running = running.unwrap();
    let before = all_stats(&running);
    for (keys, key, cause) in BAD_POOLS {
        let text = format!("[pools.a]\ncore_size = 2\n{}[pools.z]\ncore_size = 2\n", io_file(keys));
        assert_blames(&Registry::from_toml(&text).unwrap_err(), "io", key, cause);
        assert_blames(&running.reload(&text).unwrap_err(), "io", key, cause);
        assert_eq!(all_stats(&running), before, "{keys}");
    }
}

#[test]
fn a_capacity_must_suit_the_queue() {
    for (keys, cause) in [
        ("queue = 'array'", "an array queue needs one"),
        ("queue = 'array'; capacity = 9_000_000_000", "at most"),
        ("queue = 'synchronous'; capacity = 1", "a synchronous queue has none"),
        ("queue = 'work-stealing'; capacity = 1", "a work-stealing queue has none"),
        ("queue = 'delay'; capacity = 1", "a delay queue has none"),
    ] {
        assert_blames(&Registry::from_toml(&io_file(keys)).unwrap_err(), "io", "capacity", cause);
    }
}

#[test]
fn a_file_of_the_wrong_shape_is_shown_its_line() {
    for (text, line, shown) in [
        ("[pools.io]\ncore_size = 2\nkeep_alive = 30s\n", 3, "keep_alive = 30s"),
        ("\u{feff}[pools.io]\r\nmax_size = 2\r\nmax_size = 3\r\n", 3, "duplicate key"),
        ("# Pools\n[pool.io]\n", 2, "expected `pools`"),
        ("[pools.io]\ncore_size =\u{a0}2\n", 2, r"special space '\u{a0}'"),
        ("[pools.io]\ncore_size\u{a0}= 2\n", 2, r"special space '\u{a0}'"),
        ("[pools.io]\n\u{a0}\u{a0}core_size = 2\n", 2, r"special space '\u{a0}'"),
        ("[pools]\ncore_size = 2\n", 2, "core_size = 2"),
    ] {
        let error = Registry::from_toml(text).unwrap_err().to_string();
        assert!(error.contains(&format!("line {line},")) && error.contains(shown), "{error}");
    }
}

#[test]
fn a_registry_needs_a_pool() {
    for text in ["", "# Nothing yet\n", "[pools]\n"] {
        assert!(Registry::from_toml(text).unwrap_err().to_string().contains("names no pool"));
    }
}

#[test]
fn an_odd_name_stays_on_one_line() {
    let error = Registry::from_toml(r#"pools."a\"\nb\u0000" = {}"#).unwrap_err();
    assert_eq!(error.pool(), Some("a\"\nb\0"));
    assert!(error.to_string().starts_with(r#"pool "a\"\nb\0": invalid name"#), "{error}");
}

#[test]
fn a_bad_file_makes_no_hooks() {
    let text = "[pools.a]\n[pools.b]\nmax_size = 0\n";
    let built =
        Registry::from_toml_with_hooks(text, |name| -> NoHooks { panic!("made for {name}") });
    assert_eq!(built.unwrap_err().pool(), Some("b"));
}

#[test]
fn a_message_stays_short_however_long_the_input() {
    let huge = "ß".repeat(100_000);
    let running = Registry::from_toml("[pools.io]").unwrap();
    for (keys, cause) in [
        (format!("queue = {huge}"), "line 2"),
        (format!("queue = '{huge}'"), r#"one of "linked""#),
        (format!("keep_alive = '1{}'", "x".repeat(100_000)), "supported units"),
        (format!("'{huge}' = 1"), "unknown key"),
        (format!("['{huge}']"), "expected `pools`"),
        (format!("[pools.'{huge}']"), "restart to add a pool"),
    ] {
        let error = running.reload(&io_file(&keys)).unwrap_err();
        assert!(format!("{error} {error:?}").len() < 5000, "{cause}");
        assert!(error.to_string().contains(cause), "{error}");
    }
}
