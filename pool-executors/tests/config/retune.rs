//! Retuning one pool, whatever it is made of.

use pool_executors::{ArrayQueue, LinkedQueue, Pool, PoolConfig, cached, elastic, fixed};

use crate::support::{config, limits};

#[track_caller]
fn retune(in_force: &mut PoolConfig, pool: &Pool, keys: &str) -> Vec<String> {
    in_force.retune(pool, &config(keys)).unwrap().iter().map(ToString::to_string).collect()
}

#[test]
fn a_pool_with_its_own_queue_and_threads_follows_its_settings() {
    let keys = "core_size = 1; policy = 'discard'; stack_size = '1 MiB'";
    let mut in_force = config(keys);
    let pool = in_force.builder().unwrap().queue(LinkedQueue::bounded(5));
    let pool = pool.thread_factory(|thread, run| thread.spawn(run)).boxed().build().unwrap();
    assert_eq!(retune(&mut in_force, &pool, keys), [""; 0]);

    let changes = retune(&mut in_force, &pool, "max_size = 4; capacity = 9; keep_alive = '1s'");
    assert_eq!(changes, ["max_size 1 -> 4", "keep_alive 1m -> 1s", "capacity 5 -> 9"]);
    assert_eq!((limits(&pool), pool.stats().keep_alive.as_secs()), ((1, 4, Some(9)), 1));
    assert_eq!(retune(&mut in_force, &pool, keys), [""; 0]);
}

#[test]
fn a_preset_keeps_its_shape_when_one_size_is_given() {
    for (pool, keys, expected) in [
        (fixed(4).boxed(), "core_size = 8", (8, 8, None)),
        (fixed(4).boxed(), "max_size = 2", (2, 2, None)),
        (cached(4).boxed(), "max_size = 8", (0, 8, Some(0))),
        (cached(4).boxed(), "core_size = 2", (2, 4, Some(0))),
        (cached(4).boxed(), "core_size = 8", (8, 8, Some(0))),
        (elastic(4).core_size(2).boxed(), "max_size = 8", (2, 8, None)),
        (elastic(4).core_size(2).boxed(), "max_size = 1", (1, 1, None)),
        (elastic(4).core_size(2).boxed(), "keep_alive = '1s'", (2, 4, None)),
    ] {
        let pool = pool.build().unwrap();
        retune(&mut PoolConfig::default(), &pool, keys);
        assert_eq!(limits(&pool), expected, "{keys}");
    }
}

#[test]
fn what_cannot_be_done_is_named_and_changes_nothing() {
    let array = fixed(2).queue(ArrayQueue::new(5)).boxed().build().unwrap();
    let unbounded = fixed(2).boxed().build().unwrap();
    for (pool, keys, key, cause) in [
        (&array, "core_size = 3; capacity = 9", "capacity", "fixed"),
        (&unbounded, "core_size = 1; max_size = 3", "max_size", "never be reached"),
        (&unbounded, "capacity = 9; core_size = 4; max_size = 3", "core_size", "above max_size"),
        (&unbounded, "capacity = 9; allow_core_timeout = true", "keep_alive", "zero"),
        (&unbounded, "policy = 'block'", "policy", "from abort to block outside a Registry"),
        (&unbounded, "queue = 'fair'", "queue", "restart"),
        (&unbounded, "per_key = 1", "per_key", "restart"),
    ] {
        let (mut in_force, before) = (PoolConfig::default(), pool.stats());
        let newer = config(&format!("keep_alive = '0s'; {keys}"));
        let error = in_force.retune(pool, &newer).unwrap_err();
        assert!(error.setting() == key && error.to_string().contains(cause), "{error}");
        assert_eq!((in_force, pool.stats()), (PoolConfig::default(), before));
    }
}
