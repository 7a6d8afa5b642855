//! What a pool saves: the same tasks on a thread each, and on four reused threads.

use std::collections::HashSet;
use std::thread::{self, ThreadId};
use std::time::Instant;

const TASKS: usize = 10_000;
const AT_ONCE: usize = 4;

fn task() -> ThreadId {
    thread::current().id()
}

fn main() -> anyhow::Result<()> {
    let (began, mut threads) = (Instant::now(), HashSet::new());
    for _ in 0..TASKS / AT_ONCE {
        let running = [(); AT_ONCE].map(|()| thread::spawn(task));
        threads.extend(running.map(|thread| thread.join().expect("the task cannot panic")));
    }
    report("a thread per task", began, &threads);

    let began = Instant::now();
    let pool = pool_executors::fixed(AT_ONCE).build()?;
    let threads = pool.map(0..TASKS, |_| task()).collect::<Result<_, _>>()?;
    report("a fixed pool", began, &threads);
    Ok(())
}

fn report(way: &str, began: Instant, threads: &HashSet<ThreadId>) {
    println!("{way:>17}: {TASKS} tasks on {:>5} threads in {:.1?}", threads.len(), began.elapsed());
}
