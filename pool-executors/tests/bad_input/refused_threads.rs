//! The operating system really refuses threads.

use std::error::Error;
use std::io;
use std::path::PathBuf;
use std::process::Command;

use pool_executors::{RejectReason, Rejected, cached, fixed, single};

use crate::isolation::alone_in;
use crate::support::*;

const STACK: usize = 512 << 20;

/// Leaves room for two stacks, and for all else with plenty to spare.
fn with_little_address_space(program: PathBuf) -> Command {
    let kibibytes = (3 * STACK - (16 << 20)) / 1024;
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(format!(r#"ulimit -v {kibibytes} && exec "$0" "$@""#)).arg(program);
    // Otherwise glibc reserves address space for each thread's heap.
    shell.env("MALLOC_ARENA_MAX", "1");
    shell
}

#[track_caller]
fn assert_refused_by_the_system(refused: &Rejected) {
    assert_eq!(refused.reason(), RejectReason::SpawnFailed);
    let cause = refused.source().unwrap().downcast_ref::<io::Error>().unwrap();
    assert!(cause.raw_os_error().is_some(), "{cause}");
}

#[test]
fn a_stack_that_cannot_be_mapped_hands_the_task_back() {
    const NEARLY_ALL_ADDRESSES: usize = usize::MAX - (1 << 20);
    no_hang(|| {
        let pool = single()
            .thread_factory(|thread, run| thread.stack_size(NEARLY_ALL_ADDRESSES).spawn(run));
        let (pool, ran) = (pool.build().unwrap(), Count::new());
        let refused = pool.execute(ran.task()).unwrap_err();
        assert_refused_by_the_system(&refused);
        refused.into_task().run();
        assert_eq!((ran.get(), pool.stats().pool_size, pool.stats().spawn_failures), (1, 0, 1));
    });
}

#[test]
fn a_pool_does_all_its_work_on_the_threads_that_it_could_get() {
    alone_in(with_little_address_space, || {
        let (pool, ran) = (fixed(8).stack_size(STACK).build().unwrap(), Count::new());
        (0..100).for_each(|_| pool.execute(ran.task()).unwrap());
        pool.close();
        let stats = pool.stats();
        assert_eq!((ran.get(), stats.largest_pool_size, stats.rejected), (100, 2, 0));
        assert!(stats.spawn_failures >= 98);
    });
}

#[test]
fn a_task_refused_for_want_of_a_thread_runs_once_there_is_one() {
    alone_in(with_little_address_space, || {
        let [hog, pool] = [(); 2].map(|()| cached(8).stack_size(STACK).build().unwrap());
        let (gate, ran) = (Gate::new(), Count::new());
        (0..2).for_each(|_| hog.execute(gate.task()).unwrap());
        assert_refused_by_the_system(&hog.execute(|| ()).unwrap_err());
        let refused = pool.execute(ran.task()).unwrap_err();
        assert_refused_by_the_system(&refused);
        gate.open();
        hog.close();
        pool.execute_task(refused.into_task()).unwrap();
        pool.close();
        assert_eq!(ran.get(), 1);
    });
}
