//! Settings as people type them, and the keys that came with them.

use std::collections::BTreeMap;
use std::time::Duration;

use pool_executors::{JoinError, PoolConfig, Registry, Schedule};

use crate::support::{assert_blames, config, io_pool};

const SAMPLE: &str = include_str!("samples/spellings.toml");

#[test]
fn the_sample_means_what_the_clean_forms_mean() {
    let file: BTreeMap<String, BTreeMap<String, PoolConfig>> = toml::from_str(SAMPLE).unwrap();
    let clean = [
        "core_size = 2; max_size = 16; keep_alive = '90s'; allow_core_timeout = true; \
         queue = 'linked'; capacity = 1000; policy = 'caller-runs'",
        "core_size = 3; keep_alive = '300s'; inline_joins = false; stack_size = 8388608",
        "core_size = 1; queue = 'delay'; run_after_shutdown = true; spin_limit = '0s'",
    ];
    assert_eq!(file["pools"].values().cloned().collect::<Vec<_>>(), clean.map(config));
    let registry = Registry::from_toml(SAMPLE).unwrap();
    assert_eq!(registry.reload_configs(&file["pools"]).unwrap(), []);
}

#[test]
fn each_spelling_means_what_the_clean_one_does() {
    let spellings: &[(&str, &[&str])] = &[
        ("core_size = 2", &["CORE_SIZE = 2", "CoreSize = ' 2 '", "'core size' = '+2'"]),
        ("max_size = 1000", &["max-pool-size = '1_000'", "maxPoolSize = 1000"]),
        ("keep_alive = '90s'", &["keepAlive = '1M 30S'", "keep_alive = 'pt1.5m'"]),
        ("keep_alive = '1500ms'", &["keep_alive = 'PT1,5S'", "keep_alive = ' 1.5 Seconds '"]),
        ("keep_alive = '26h'", &["keep_alive = 'P1DT2H'", "keep_alive = '1day2h'"]),
        ("keep_alive = '2us'", &["keep_alive = '1µs 1000ns'"]),
        ("keep_alive = '0s'", &["keep_alive = '0'", "keep_alive = 'PT0S'"]),
        ("inline_joins = true", &["inline_joins = 'True'"]),
        ("stack_size = 524288", &["stack_size = '512k'", "stack_size = '0.5 MB'"]),
        ("stack_size = 65536", &["stack_size = '65536'", "stackSize = '64KiB'"]),
        ("stack_size = 8388608", &["stack_size = '8\u{a0}MiB'", "stack_size = ' 8\u{202f}M '"]),
        ("keep_alive = '61s'", &["'keep\u{a0}alive' = '1\u{a0}min\u{a0}1\u{a0}s'"]),
        ("policy = 'caller-runs'", &["policy = 'CallerRunsPolicy'", "policy = 'caller\u{a0}runs'"]),
        ("queue = 'array'", &["queue = 'java.util.concurrent.ArrayBlockingQueue'"]),
        ("queue = 'synchronous'", &["queue = 'SynchronousQueue'"]),
        ("queue = 'priority'", &["queue = 'PriorityBlockingQueue'", "queue = 'PriorityQueue'"]),
        ("policy = 'discard'", &["policy = 'ThreadPoolExecutor$DiscardPolicy'"]),
        ("policy = 'discard-oldest'", &["rejection-policy = 'DiscardOldestPolicy'"]),
        ("growth = 'threads-first'", &["growth = 'Growth::ThreadsFirst'"]),
        ("weights = { a = 2 }", &["Weights = { a = '2' }"]),
    ];
    for (clean, typed) in spellings {
        typed.iter().for_each(|typed| assert_eq!(config(typed), config(clean), "{typed}"));
    }
}

#[test]
fn run_after_shutdown_lets_a_timer_outlive_shutdown() {
    for (runs, delay) in [(true, Duration::from_millis(20)), (false, Duration::from_secs(3600))] {
        let (registry, pool) = io_pool(&format!("queue = 'delay'; run_after_shutdown = {runs}"));
        let timer = pool.schedule(delay, || ()).unwrap();
        registry.shutdown();
        assert_eq!(!matches!(timer.join(), Err(JoinError::Cancelled)), runs);
    }
}

#[test]
fn spinning_and_timers_at_shutdown_do_not_change_live() {
    let registry = Registry::from_toml(SAMPLE).unwrap();
    for (old, new, key, cause) in [
        ("\"0s\"", "'5us'", "spin_limit", "from 0s to 5us"),
        ("shutdown = true", "shutdown = false", "run_after_shutdown", "from true to false"),
    ] {
        let error = registry.reload(&SAMPLE.replace(old, new)).unwrap_err();
        assert_blames(&error, "timers", key, cause);
    }
}
