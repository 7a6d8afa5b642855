//! `SheddingQueue`. A sleep here only makes a task older, so a slow machine changes nothing.

use std::thread::sleep;
use std::time::Duration;

use futures_lite::future::block_on;
use pool_executors::{FairQueue, Hooks, JoinError, LinkedQueue, SheddingQueue, TaskInfo, single};

use crate::stuck;
use crate::support::{Count, PATIENCE, no_hang, storing_queues};

const BRIEF: Duration = Duration::from_millis(1);
const HOUR: Duration = Duration::from_secs(3600);

struct CountShed(Count);

impl Hooks for CountShed {
    fn skipped(&self, _: &TaskInfo, why: &JoinError) {
        assert!(matches!(why, JoinError::Shed));
        self.0.add();
    }
}

#[test]
fn shed_tasks_show_in_their_handles_the_stats_and_the_hooks() {
    no_hang(|| {
        for queue in storing_queues(16) {
            let (heard, ran, dropped) = (Count::new(), Count::new(), Count::new());
            let queue = SheddingQueue::new(queue, BRIEF).interval(BRIEF);
            let (pool, gate) = stuck(single().queue(queue).hooks(CountShed(heard.clone())));
            let [joined, awaited] = [(); 2].map(|()| pool.submit(ran.task()).unwrap());
            let (capture, run) = (dropped.on_drop(), ran.task());
            pool.execute(move || {
                drop(capture);
                run();
            })
            .unwrap();
            sleep(3 * BRIEF);
            gate.open();

            assert!(matches!(joined.join(), Err(JoinError::Shed)));
            assert!(matches!(block_on(awaited), Err(JoinError::Shed)));
            assert!(pool.wait_idle(PATIENCE));
            let stats = pool.stats();
            assert_eq!((stats.shed, stats.completed, stats.discarded, stats.expired), (3, 1, 0, 0));
            assert_eq!((heard.get(), ran.get(), dropped.get()), (3, 0, 1));
        }
    });
}

#[test]
fn a_burst_that_drains_within_the_interval_loses_nothing() {
    no_hang(|| {
        for queue in storing_queues(256) {
            let ran = Count::new();
            let (pool, gate) =
                stuck(single().queue(SheddingQueue::new(queue, BRIEF).interval(HOUR)));
            (0..100).for_each(|_| pool.execute(ran.task()).unwrap());
            sleep(3 * BRIEF);
            gate.open();
            pool.close();
            assert_eq!((ran.get(), pool.stats().shed), (100, 0));
        }
    });
}

#[test]
fn a_standing_backlog_keeps_the_tasks_that_are_within_the_target() {
    no_hang(|| {
        let queue = SheddingQueue::new(LinkedQueue::unbounded(), HOUR).interval(BRIEF);
        let (pool, gate) = stuck(single().queue(queue));
        (0..100).for_each(|_| pool.execute(|| ()).unwrap());
        sleep(3 * BRIEF);
        gate.open();
        pool.close();
        assert_eq!((pool.stats().completed, pool.stats().shed), (101, 0));
    });
}

#[test]
fn a_shed_task_gives_its_tenants_turn_back() {
    no_hang(|| {
        let fair = FairQueue::unbounded().max_running(1);
        let queue = SheddingQueue::new(fair, BRIEF).interval(BRIEF);
        let (pool, gate) = stuck(single().queue(queue));
        for tenant in (0..3).cycle().take(30) {
            pool.task().tenant(tenant).execute(|| ()).unwrap();
        }
        sleep(3 * BRIEF);
        gate.open();
        assert!(pool.wait_idle(PATIENCE));
        assert_eq!(pool.stats().shed, 30);
    });
}
