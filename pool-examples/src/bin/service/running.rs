//! The page that lists what each pool is running.

use pool_executors::{Registry, RunningTask, Watchdog};

/// Plain text, with names quoted so that none can start a line of its own.
pub(crate) fn page(registry: &Registry, watchdog: &Watchdog) -> String {
    let running = watchdog.running();
    let mut page = String::new();
    for (name, pool) in registry.iter() {
        let tasks: Vec<_> = running.iter().filter(|task| task.pool == name).map(line).collect();
        page +=
            &format!("pool {name:?}: {} running, {} queued\n", tasks.len(), pool.stats().queued);
        page.extend(tasks);
    }
    page
}

fn line(RunningTask { label, worker, elapsed, .. }: &RunningTask) -> String {
    format!("  {} on {worker:?} for {elapsed:.1?}\n", label.as_deref().unwrap_or("a task"))
}
