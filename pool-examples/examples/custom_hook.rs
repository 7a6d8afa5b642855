//! A hook of your own, written against `pool-core` alone: it carries a request id from the
//! submitting thread to the worker, and logs each task's end under that id.

use std::cell::Cell;

use pool_core::{Hooks, Outcome, TaskInfo};

#[derive(Clone, Copy)]
struct RequestId(u32);

thread_local! {
    static REQUEST: Cell<Option<RequestId>> = const { Cell::new(None) };
}

struct RequestLog;

impl Hooks for RequestLog {
    /// Runs on the submitting thread.
    fn submitted(&self, task: &mut TaskInfo) {
        if let Some(request) = REQUEST.get() {
            task.attach(request);
        }
    }

    /// Runs on the worker, and sees a panic even if nobody holds the task's handle.
    fn after_execute(&self, task: &TaskInfo, outcome: &Outcome) {
        let Some(RequestId(id)) = task.attached() else { return };
        match outcome.panic() {
            None => println!("request {id}: done"),
            Some(panic) => println!("request {id}: submitted at {}, {panic}", task.location()),
        }
    }

    fn terminated(&self) {
        println!("the pool has terminated");
    }
}

fn main() -> anyhow::Result<()> {
    // The hook reports panics, so the standard report would only repeat it.
    std::panic::set_hook(Box::new(|_| ()));

    let pool = pool_executors::single().hooks(RequestLog).build()?;
    for (id, quantity) in [(101, 3), (102, 0), (103, 5)] {
        REQUEST.set(Some(RequestId(id)));
        pool.execute(move || assert!(quantity > 0, "the order is empty"))?;
    }
    pool.close();
    Ok(())
}
