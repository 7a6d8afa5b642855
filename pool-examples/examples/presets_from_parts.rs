//! Java's `Executors` presets are only a queue, a policy and two sizes. Here each is composed by
//! hand and given the same burst of tasks.

use std::sync::{Arc, RwLock};

use pool_executors::{
    Abort, BlockingQueue, Builder, DelayQueue, Executor, Growth, LinkedQueue, Stats,
    SynchronousQueue, WorkStealingQueue,
};

const BURST: usize = 10;

fn main() -> anyhow::Result<()> {
    let on_a_list = || Executor::builder(LinkedQueue::unbounded(), Abort);
    let handoff = Executor::builder(SynchronousQueue::new(), Abort);
    let stealing = Executor::builder(WorkStealingQueue::new(), Abort);
    let timers = Executor::builder(DelayQueue::new(), Abort);
    let threads_first = on_a_list().growth(Growth::ThreadsFirst);

    println!("After {BURST} tasks that all block:\n");
    println!("{:<18}{:<27}workers  queued  rejected", "preset", "in Java");
    show("fixed(3)", "newFixedThreadPool", on_a_list().core_size(3))?;
    show("single()", "newSingleThreadExecutor", on_a_list().core_size(1))?;
    show("cached(8)", "newCachedThreadPool", handoff.core_size(0).max_size(8))?;
    show("elastic(8)", "(none)", threads_first.core_size(0).max_size(8))?;
    show("work_stealing(3)", "newWorkStealingPool", stealing.core_size(3))?;
    show("scheduled(3)", "newScheduledThreadPool", timers.core_size(3))
}

fn show(preset: &str, java: &str, parts: Builder<impl BlockingQueue, Abort>) -> anyhow::Result<()> {
    let pool = parts.build()?;
    let gate = Arc::new(RwLock::new(()));
    let _shut = gate.write();
    for _ in 0..BURST {
        let gate = gate.clone();
        // A refusal shows in the table.
        let _ = pool.execute(move || drop(gate.read()));
    }
    let Stats { pool_size, queued, rejected, .. } = pool.stats();
    println!("{preset:<18}{java:<27}{pool_size:>7}{queued:>8}{rejected:>10}");
    Ok(())
}
