//! The four steps by which a pool admits a task, shown as they happen.

use std::sync::{Arc, RwLock};

use pool_executors::{Abort, ArrayQueue, Executor};

fn main() -> anyhow::Result<()> {
    let pool = Executor::builder(ArrayQueue::new(2), Abort).core_size(2).max_size(4).build()?;
    println!("Core size 2, a queue of 2, maximum size 4. No task ends until all are submitted.\n");

    let gate = Arc::new(RwLock::new(()));
    let shut = gate.write();
    for number in 1..=7 {
        let (gate, before) = (gate.clone(), pool.stats());
        let admitted = pool.execute(move || {
            drop(gate.read());
            println!("task {number} ran");
        });
        let after = pool.stats();
        let step = match admitted {
            Err(rejected) => format!("4. the policy decides: {rejected}"),
            Ok(()) if after.queued > before.queued => "2. the core is busy: queued".into(),
            Ok(()) if after.pool_size <= after.core_size => "1. below core: a new worker".into(),
            Ok(()) => "3. the queue is full: a new worker, ahead of the queued tasks".into(),
        };
        println!("task {number}  workers {}  queued {}  {step}", after.pool_size, after.queued);
    }

    println!();
    drop(shut);
    pool.close();
    Ok(())
}
