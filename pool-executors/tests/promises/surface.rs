//! The traits of the public types, and the ways to hold a pool.

use std::cell::Cell;
use std::error::Error;
use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::LazyLock;

use pool_executors::*;
use pool_test_support::*;

/// Compiles only if each type has the bounds.
macro_rules! have {
    ([$($bounds:tt)+]: $($type:ty),+) => {
        const _: () = {
            const fn check<T: $($bounds)+>() {}
            $(check::<$type>();)+
        };
    };
}

have!([Error + Send + Sync + 'static]: ConfigError, Rejected, JoinError, RepeatError, MapError);
have!([Error + Send + Sync + 'static]: AnyError<std::io::Error>, Failure<std::io::Error>);
have!([Debug + Send + Sync]: Pool, Executor<ArrayQueue, Abort>, Builder<LinkedQueue, Block, Pause>);
have!([Debug + Send + Sync]: Task, TaskInfo, Outcome, Panic, TaskBuilder<'static>, TaskSet<u8>);
have!([Debug + Send + Sync]: Scope<'static, 'static>, ScopedHandle<'static, u8>, Admission<'static>);
have!([Debug + Send + Sync + Clone]: ScopedTaskBuilder<'static, 'static>);
have!([Debug + Send + Iterator]: ScopedMap<'static, 'static, std::ops::Range<u8>, fn(u8), ()>);
have!([Debug + Send + Sync + Future + Unpin]: TaskHandle<Cell<u8>>, SubmitAsync<Cell<u8>>);
have!([Debug + Send + Sync + Future + Unpin + Clone]: WhenReady);
have!([Debug + Send + Sync + UnwindSafe]: current::CancelGuard);
have!([Debug + Send + Sync + Clone]: Spawner, PoolView, Percentiles, WorkerLocal<std::rc::Rc<u8>>);
have!([Debug + Send + Sync + Copy + Eq]: RejectReason, RunState, Growth, Stats, Cancellation);
have!([Debug + BlockingQueue]: ArrayQueue, LinkedQueue, SynchronousQueue, PriorityQueue);
have!([Debug + BlockingQueue]: WorkStealingQueue, DelayQueue, KeyedQueue, Box<dyn BlockingQueue>);
have!([Debug + Reject + Copy]: Abort, CallerRuns, Discard, DiscardOldest, Block);
have!([Debug + Hooks + Clone]: NoHooks, Pause, Adaptive, Latency, Metrics, Tracing, Watchdog);
have!([Debug + Send + Sync]: Registry, PoolConfig, Stall, RunningTask, Repeat, Readiness, PerWorker<u8>);
have!([UnwindSafe + RefUnwindSafe]: Pool, Spawner, TaskBuilder<'static>, JoinError, ConfigError);
have!([UnwindSafe + RefUnwindSafe]: Panic, Outcome, TaskHandle<Cell<u8>>, Task, Rejected);
have!([UnwindSafe + RefUnwindSafe]: TaskSet<Cell<u8>>);

#[test]
fn a_handle_is_joined_inside_catch_unwind() {
    no_hang(|| {
        let handle = single().build().unwrap().submit(|| 42).unwrap();
        assert_eq!(std::panic::catch_unwind(move || handle.join()).unwrap().unwrap(), 42);
    });
}

#[test]
fn every_error_goes_into_anyhow() {
    fn fail(pool: Builder<LinkedQueue, Abort>, closed: bool) -> anyhow::Result<()> {
        let pool = pool.build()?;
        if closed {
            pool.shutdown();
        }
        pool.submit(|| quiet_panic("no disk"))?.join()?
    }
    no_hang(|| {
        assert!(fail(fixed(0), false).unwrap_err().is::<ConfigError>());
        assert!(fail(single(), true).unwrap_err().is::<Rejected>());
        assert_eq!(fail(single(), false).unwrap_err().to_string(), "the task panicked: no disk");
    });
}

#[test]
fn a_pool_serves_from_a_static() {
    static POOL: LazyLock<Pool> = LazyLock::new(|| fixed(2).boxed().build().unwrap());
    no_hang(|| {
        let nested = POOL.submit(|| POOL.submit(|| 42).unwrap().join().unwrap());
        assert_eq!(nested.unwrap().join().unwrap(), 42);
        POOL.close();
    });
}

#[test]
fn boxed_parts_work_like_plain_ones() {
    no_hang(|| {
        let (pause, log) = (Pause::new(), Log::new());
        let pool = single().queue(PriorityQueue::bounded(1)).policy(DiscardOldest);
        let pool: Pool = pool.hooks(pause.clone()).boxed().build().unwrap();
        pool.set_queue_capacity(2).unwrap();
        pause.pause();
        for priority in [0, 2, 1, 3] {
            pool.task().priority(priority).execute(log.task(priority)).unwrap();
        }
        pool.close();
        assert_eq!(log.events(), [3, 2]);
        assert!(single().queue(ArrayQueue::new(0)).boxed().build().is_err());
    });
}

#[test]
fn a_spawner_does_not_keep_its_pool_running() {
    no_hang(|| {
        let pool = single().build().unwrap();
        let spawner = pool.spawner();
        meet(&spawner, 1);
        drop(pool);
        assert_eq!(spawner.execute(|| ()).unwrap_err().reason(), RejectReason::Shutdown);
        assert_eq!((spawner.stats().pool_size, spawner.stats().completed), (0, 1));
    });
}

#[test]
fn a_pool_with_parts_that_are_not_debug_describes_itself() {
    let pool = single().name("io").policy(|rejected: Rejected, _: &Admission<'_>| Err(rejected));
    assert!(format!("{pool:?}").contains("io"));
    let text = format!("{:?}", pool.build().unwrap());
    assert!(text.contains("io") && text.contains("Running"), "{text}");
}
