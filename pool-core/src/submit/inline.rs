//! The stand-in for a pool behind [`Spawner::inline`](crate::Spawner::inline).

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::parts::{OnRefusal, RejectReason, Rejected, Stats, Submit};
use crate::task::Task;
use crate::util::unwind::Finally;
use crate::util::wait::WaitList;

#[derive(Default)]
pub(super) struct Inline {
    completed: AtomicU64,
    rejected: AtomicU64,
    /// Stays empty, since there is always room.
    room: WaitList,
}

impl Submit for Inline {
    fn execute(&self, task: Task, _: OnRefusal) -> Result<(), Rejected> {
        self.retry(task)
    }

    fn retry(&self, task: Task) -> Result<(), Rejected> {
        if task.info().is_ordered() {
            self.rejected.fetch_add(1, Relaxed);
            return Err(Rejected::new(task, RejectReason::Unsupported));
        }
        let runs = u64::from(!task.is_spent());
        let _count = Finally(|| {
            self.completed.fetch_add(runs, Relaxed);
        });
        task.run();
        Ok(())
    }

    fn room(&self) -> &WaitList {
        &self.room
    }

    fn stats(&self) -> Stats {
        Stats {
            completed: self.completed.load(Relaxed),
            rejected: self.rejected.load(Relaxed),
            ..Stats::default()
        }
    }
}
