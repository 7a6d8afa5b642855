//! Timing a task, for the hooks that report times.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use pool_core::TaskInfo;

pub(crate) struct Times {
    pub(crate) queued: Duration,
    pub(crate) ran: Duration,
    #[cfg(any(feature = "metrics", feature = "metrics-0-24"))]
    pub(crate) ended: Instant,
}

thread_local! {
    /// A stack, since hooks nest, and so do tasks when a worker runs one that it joins.
    static STARTS: RefCell<Vec<Instant>> = const { RefCell::new(Vec::new()) };
}

pub(crate) fn submitted(task: &mut TaskInfo) {
    task.note_submission();
}

pub(crate) fn start() {
    STARTS.with_borrow_mut(|starts| starts.push(Instant::now()));
}

pub(crate) fn stop(task: &TaskInfo) -> Times {
    let ended = Instant::now();
    let started = STARTS.with_borrow_mut(Vec::pop).unwrap_or(ended);
    let submitted = task.submitted_at();
    let ready = submitted.max(task.due()).unwrap_or(started);
    Times {
        queued: started - ready,
        ran: ended - started,
        #[cfg(any(feature = "metrics", feature = "metrics-0-24"))]
        ended,
    }
}
