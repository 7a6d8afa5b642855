//! Starting workers and handing tasks to them (promises 1, 3 and 7).

use pool_core::{RejectReason, Rejected};
use pool_executors::SynchronousQueue;

use crate::harness::{Begin, Count, Latch, explore, failing, meanwhile, sized};
use crate::queues::Fifo;

#[test]
fn two_submitters_do_not_overshoot_the_maximum() {
    explore(3, || {
        let pool = sized(SynchronousQueue::new(), 0, 1).cold();
        let busy = Latch::new(1);
        let submitters = [busy.clone(), busy.clone()]
            .map(|busy| meanwhile(&pool, |pool| pool.execute(move || busy.wait()).is_ok()));
        let admitted = submitters.map(|submitter| usize::from(submitter.join().unwrap()));
        assert_eq!(admitted.iter().sum::<usize>(), 1);
        busy.count_down();
        pool
    });
}

#[test]
fn a_worker_is_free_once_its_task_is_joined() {
    explore(3, || {
        let pool = sized(SynchronousQueue::new(), 0, 1).cold();
        for _ in 0..2 {
            pool.submit(|| ()).unwrap().join().unwrap();
        }
        pool
    });
}

#[test]
fn a_task_queued_for_a_worker_that_fails_to_start_runs() {
    explore(3, || {
        let pool = sized(Fifo::unbounded(), 1, 1).thread_factory(failing(1)).cold();
        let starter = meanwhile(&pool, |pool| pool.prestart_core_workers());
        let ran = Latch::new(1);
        match pool.execute(ran.opener()).as_ref().map_err(Rejected::reason) {
            Ok(()) => ran.wait(),
            Err(reason) => assert_eq!(reason, RejectReason::SpawnFailed),
        }
        starter.join().unwrap();
        pool
    });
}

#[test]
fn a_task_handed_to_a_worker_that_fails_to_start_runs() {
    explore(3, || {
        let pool = sized(SynchronousQueue::new(), 0, 1).thread_factory(failing(1)).cold();
        pool.resize(1, 1).unwrap();
        let starter = meanwhile(&pool, |pool| pool.prestart_core_workers());
        let ran = Latch::new(1);
        if pool.execute(ran.opener()).is_ok() {
            ran.wait();
        }
        starter.join().unwrap();
        pool
    });
}

#[test]
fn a_task_whose_thread_drops_run_uncalled_runs_or_is_refused() {
    explore(3, || {
        let threads = Count::default();
        let builder = sized(Fifo::unbounded(), 1, 1).thread_factory(move |thread, run| {
            let first = threads.add() == 0;
            thread.spawn(move || if first { drop(run) } else { run() })
        });
        let pool = builder.cold();
        let runs = Count::default();
        let admitted = pool.execute(runs.task()).is_ok();
        pool.close();
        assert_eq!(runs.get(), usize::from(admitted));
        pool
    });
}
