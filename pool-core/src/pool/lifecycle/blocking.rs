//! Making up for a worker that has declared a wait (promise 4).
//!
//! It joins the wake chain as a searcher that has taken a task does: it gives up its place, fences,
//! and looks at the queue. Whoever has left a task there for want of a place has fenced too, so
//! either they see the place or it sees the task.
//!
//! Coming back takes a place whether or not one is free, since a task cannot be held up in
//! mid-stride. Whichever workers finish first then go idle.

use crate::parts::{BlockingQueue, Hooks, Reject};
use crate::pool::Shared;
use crate::util::wait::blocking::Compensate;

impl<Q: BlockingQueue, R: Reject, H: Hooks> Compensate for Shared<Q, R, H> {
    fn begin_blocking(&self) {
        self.workers.begin_blocking();
        self.signal_backlog();
        self.room.appeared(self, || None);
    }

    fn end_blocking(&self) {
        self.workers.end_blocking();
    }
}
