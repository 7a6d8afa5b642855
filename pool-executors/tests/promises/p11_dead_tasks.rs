//! Promise 11: dead tasks weigh nothing.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use futures_lite::future::block_on;
use pool_executors::{
    Admission, Block, BlockingQueue, CallerRuns, DiscardOldest, Hooks, JoinError, Rejected,
    Spawner, Task, TaskInfo, TaskSet, single,
};
use pool_test_support::*;

/// A user's queue, which counts the entries that its purges look at.
struct Own {
    tasks: Mutex<VecDeque<Task>>,
    capacity: Option<usize>,
    looked_at: Count,
}

impl Own {
    fn new(capacity: Option<usize>) -> Self {
        Self { tasks: Mutex::default(), capacity, looked_at: Count::new() }
    }
}

impl BlockingQueue for Own {
    fn offer(&self, task: Task) -> Result<(), Task> {
        let mut tasks = self.tasks.lock().unwrap();
        if Some(tasks.len()) == self.capacity {
            return Err(task);
        }
        tasks.push_back(task);
        Ok(())
    }
    fn poll(&self) -> Option<Task> {
        self.tasks.lock().unwrap().pop_front()
    }
    fn len(&self) -> usize {
        self.tasks.lock().unwrap().len()
    }
    fn capacity(&self) -> Option<usize> {
        self.capacity
    }
    fn purge(&self) -> Vec<Task> {
        let mut tasks = self.tasks.lock().unwrap();
        let all = tasks.drain(..).inspect(|_| self.looked_at.add());
        let (spent, live) = all.partition::<VecDeque<_>, _>(Task::is_spent);
        *tasks = live;
        spent.into()
    }
}

fn bounded(capacity: usize) -> impl Iterator<Item = AnyQueue> {
    bounded_queues(capacity).chain([Box::new(Own::new(Some(capacity))) as AnyQueue])
}

/// Ways to leave a dead entry, whose capture counts its drop.
const DEATHS: [fn(&Spawner, CountsDrop); 4] = [
    |pool, held| _ = pool.submit(|| drop(held)).unwrap().cancel(),
    |pool, held| drop(pool.submit(|| drop(held)).unwrap().cancel_on_drop()),
    |pool, held| pool.task().expire_after(BRIEF).execute(|| drop(held)).unwrap(),
    |pool, held| _ = pool.task().deadline(Instant::now() + BRIEF).submit(|| drop(held)).unwrap(),
];

#[test]
fn a_dead_task_causes_no_refusal_wait_or_eviction_and_the_live_keep_their_order() {
    no_hang(|| {
        for policy in 0..4 {
            for (queue, kill) in bounded(4).zip(DEATHS.into_iter().cycle().skip(policy)) {
                let pool = fixed_on(queue, 1);
                let pool = match policy {
                    0 => pool.boxed(),
                    1 => pool.policy(Block::forever()).boxed(),
                    2 => pool.policy(DiscardOldest).boxed(),
                    _ => pool.policy(CallerRuns).boxed(),
                };
                let (pool, log, drops) = (pool.build().unwrap(), Log::new(), Count::new());
                let busy = occupy(&pool.spawner(), 1);
                for live in 1..=4 {
                    for _ in 0..3 {
                        let dropped = drops.get();
                        kill(&pool.spawner(), drops.on_drop());
                        eventually("its captures go", || drops.get() > dropped);
                        assert_eq!(pool.stats().queued, live - 1);
                    }
                    pool.execute(log.task(live)).unwrap();
                }
                assert_eq!((pool.stats().rejected, pool.stats().queued), (0, 4));
                assert!(pool.try_execute(|| ()).is_err(), "the bound holds");
                drop(busy);
                pool.close();
                let stats = pool.stats();
                assert_eq!(log.events(), [1, 2, 3, 4]);
                assert_eq!((stats.cancelled + stats.expired, stats.discarded), (12, 0));
            }
        }
    });
}

#[test]
fn children_that_their_joiner_runs_leave_room_for_the_next() {
    no_hang(|| {
        for queue in bounded(2) {
            let pool = fixed_on(queue, 1).build().unwrap();
            let own = pool.spawner();
            let parent = move || {
                let sum: u32 =
                    (0..500).map(|n| own.submit(move || n).unwrap().join().unwrap()).sum();
                (sum, own.stats().queued)
            };
            assert_eq!(pool.submit(parent).unwrap().join().unwrap(), (124_750, 0));
        }
    });
}

#[test]
fn a_users_queue_is_purged_at_a_constant_cost_for_each_death() {
    no_hang(|| {
        const LIVE: usize = 1_000;
        const DEAD: usize = 20_000;
        let queue = Own::new(None);
        let looked_at = queue.looked_at.clone();
        let pool = single().queue(queue).build().unwrap();
        let _busy = occupy(&pool.spawner(), 1);
        backlog(&pool.spawner(), LIVE);
        (0..DEAD).for_each(|_| _ = pool.submit(|| ()).unwrap().cancel());
        assert!((DEAD..2 * DEAD).contains(&looked_at.get()), "{}", looked_at.get());
        assert_eq!(pool.stats().queued, LIVE);
    });
}

#[test]
fn one_worker_keeps_the_order_of_the_live_while_others_die_around_them() {
    no_hang(|| {
        for queue in bounded(4) {
            let (pool, log) = (fixed_on(queue, 1).policy(Block::forever()), Log::new());
            let pool = pool.build().unwrap();
            for number in 0..3_000 {
                pool.execute(log.task(number)).unwrap();
                pool.submit(|| ()).unwrap().cancel();
            }
            pool.close();
            assert!(log.events().into_iter().eq(0..3_000));
            assert_eq!(pool.stats().queued, 0);
        }
    });
}

#[test]
fn expiry_reaches_a_future_and_a_task_set_while_every_worker_is_stuck() {
    no_hang(|| {
        for queue in storing_queues(2) {
            let pool = fixed_on(queue, 1).build().unwrap();
            let _busy = occupy(&pool.spawner(), 1);
            let distant = pool.task().expire_after(4 * PATIENCE).submit(|| ()).unwrap();
            let stale = || pool.task().expire_after(5 * BRIEF).submit(|| ()).unwrap();
            assert!(matches!(block_on(stale()), Err(JoinError::Expired)));
            let mut set = TaskSet::from_iter([distant, stale()]);
            assert!(matches!(set.next(), Some((1, Err(JoinError::Expired)))));
        }
    });
}

#[test]
fn a_submitter_stops_waiting_when_its_task_expires_or_is_cancelled() {
    no_hang(|| {
        for queue in saturable_queues(1) {
            let pool = fixed_on(queue, 1).policy(Block::forever()).build().unwrap();
            let _full = saturate(&pool.spawner());
            let stale = || pool.task().expire_after(5 * BRIEF);
            stale().execute(|| unreachable!()).unwrap();
            let handles = [stale().submit(|| ()), block_on(stale().submit_async(|| ()))];
            assert!(
                handles.into_iter().all(|it| matches!(it.unwrap().join(), Err(JoinError::Expired)))
            );

            let (task, handle) = Task::with_handle(|| ());
            thread::scope(|threads| {
                threads.spawn(|| pool.execute_task(task).unwrap());
                eventually("it waits", || pool.stats().waiting_submitters == 1);
                handle.cancel();
            });
            let stats = pool.stats();
            assert_eq!((stats.expired, stats.cancelled, stats.waiting_submitters), (3, 1, 0));
        }
    });
}

#[test]
fn a_task_that_has_expired_already_evicts_nothing_and_is_not_run_by_its_caller() {
    no_hang(|| {
        for (queue, policy) in pairings(1).filter(|(queue, _)| queue.capacity().is_some()) {
            let pool = fixed_on(queue, 1).policy(policy).build().unwrap();
            let _full = saturate(&pool.spawner());
            pool.task().expire_after(Duration::ZERO).execute(|| unreachable!()).unwrap();
            assert_eq!((pool.stats().expired, pool.stats().discarded), (1, 0));
        }
    });
}

#[test]
fn a_task_that_can_expire_still_panics_into_a_caller_that_runs_it() {
    no_hang(|| {
        let pool = pool_executors::cached(1).policy(CallerRuns).build().unwrap();
        let _busy = occupy(&pool.spawner(), 1);
        let submit = || pool.task().expire_after(PATIENCE).execute(|| quiet_panic("task"));
        assert_eq!(std::panic::catch_unwind(submit).unwrap_err().downcast_ref(), Some(&"task"));
    });
}

/// Counts submissions, and keeps the labels of the tasks that were skipped.
#[derive(Default)]
struct Books(Count, Mutex<Vec<String>>);

impl Hooks for Books {
    fn submitted(&self, _: &mut TaskInfo) {
        self.0.add();
    }
    fn skipped(&self, task: &TaskInfo, why: &JoinError) {
        self.1.lock().unwrap().push(format!("{} {why:?}", task.label().unwrap()));
    }
}

#[test]
fn tasks_that_end_outside_the_queue_have_a_fate_in_the_hooks_and_counters() {
    no_hang(|| {
        for queue in bounded(3) {
            let drop_victim = |rejected: Rejected, pool: &Admission<'_>| {
                drop(pool.evict());
                pool.try_admit(rejected.into_task())
            };
            let books = Arc::new(Books::default());
            let pool = fixed_on(queue, 1).policy(drop_victim).hooks(books.clone()).build().unwrap();
            let (busy, named) = (occupy(&pool.spawner(), 1), |name| pool.task().label(name));
            named("evicted").execute(|| ()).unwrap();
            named("executed").execute(|| ()).unwrap();
            let _handle = named("submitted").submit(|| ()).unwrap();
            let cancelled = named("cancelled").submit(|| ()).unwrap();
            let mut abandoned = named("abandoned").submit_async(|| ());
            assert!(poll_once(&mut abandoned, &waker(|| ())).is_pending());
            drop(abandoned);
            let left = pool.shutdown_now();
            cancelled.cancel();
            drop((left, busy));
            pool.close();

            let fates = [
                "evicted Discarded",
                "abandoned Cancelled",
                "cancelled Cancelled",
                "executed Discarded",
                "submitted Discarded",
            ];
            assert_eq!(*books.1.lock().unwrap(), fates);
            let stats = pool.stats();
            assert_eq!(
                (books.0.get(), stats.completed, stats.cancelled, stats.discarded),
                (6, 1, 2, 3)
            );
        }
    });
}

#[test]
fn tasks_that_die_on_their_way_into_the_queue_leave_no_dead_weight() {
    no_hang(|| {
        for queue in bounded(1) {
            let pool = fixed_on(queue, 1).policy(Block::forever()).build().unwrap();
            let _busy = occupy(&pool.spawner(), 1);
            for round in 1..=20 {
                let together = pool.task().deadline(Instant::now() + BRIEF);
                let handles = [(); 2].map(|()| together.clone().submit(|| ()).unwrap());
                assert!(handles.into_iter().all(|handle| handle.join().is_err()));
                pool.try_submit(|| ()).unwrap().cancel();
                assert_eq!((pool.stats().expired, pool.stats().queued), (2 * round, 0));
            }
        }
    });
}

#[test]
fn a_task_causes_no_refusal_while_a_hook_is_being_told_that_it_has_expired() {
    struct SlowToHear(Gate);

    impl Hooks for SlowToHear {
        fn skipped(&self, _: &TaskInfo, _: &JoinError) {
            self.0.task()();
        }
    }

    no_hang(|| {
        for queue in bounded_queues(1) {
            let (working, hearing) = (Gate::new(), Gate::new());
            let pool = fixed_on(queue, 1).hooks(SlowToHear(hearing.clone())).build().unwrap();
            pool.execute(working.task()).unwrap();
            working.await_arrivals(1);
            pool.task().expire_after(BRIEF).execute(|| ()).unwrap();
            hearing.await_arrivals(1);

            let admitted = [(); 2].map(|()| pool.execute(|| ()).is_ok());
            hearing.open();
            working.open();
            pool.close();
            assert_eq!(admitted, [true, false]);
            let stats = pool.stats();
            assert_eq!((stats.completed, stats.expired, stats.queued), (2, 1, 0));
        }
    });
}
