//! A rejection policy of your own, written against `pool-core` alone.

use std::sync::mpsc;

use pool_core::{Admission, Reject, RejectReason, Rejected};

/// When the pool is full, drops chores and makes the submitter run whatever matters.
struct ShedChores;

impl Reject for ShedChores {
    fn reject(&self, rejected: Rejected, pool: &Admission<'_>) -> Result<(), Rejected> {
        // Any other reason must reach the submitter, or a closed pool would seem to work.
        if rejected.reason() != RejectReason::Saturated {
            return Err(rejected);
        }
        if rejected.info().priority() < 0 {
            pool.discard(rejected.into_task());
        } else {
            rejected.into_task().run();
        }
        Ok(())
    }
}

fn main() -> anyhow::Result<()> {
    let pool = pool_executors::cached(1).policy(ShedChores).build()?;
    let (open, gate) = mpsc::channel::<()>();
    pool.execute(move || _ = gate.recv())?;
    println!("The only worker is busy, and there is no queue.");

    for (name, priority) in [("take a payment", 1), ("warm a cache", -1)] {
        match pool.task().priority(priority).submit(std::thread::current)?.join() {
            Ok(thread) => println!("{name}: ran on thread {}", thread.name().unwrap_or("?")),
            Err(error) => println!("{name}: {error}"),
        }
    }

    drop(open);
    pool.close();
    if let Err(rejected) = pool.execute(|| ()) {
        println!("after closing: {rejected}");
    }
    Ok(())
}
