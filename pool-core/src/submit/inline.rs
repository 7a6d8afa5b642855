//! The stand-in for a pool behind [`Spawner::inline`](crate::Spawner::inline).

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::pool::{OnRefusal, Service};
use crate::unwind::Finally;
use crate::wait::WaitList;
use crate::{RejectReason, Rejected, Stats, Task};

#[derive(Default)]
pub(super) struct Inline {
    completed: AtomicU64,
    rejected: AtomicU64,
    /// Stays empty, since there is always room.
    room: WaitList,
}

impl Service for Inline {
    fn submit(&self, task: Task, _: OnRefusal) -> Result<(), Rejected> {
        self.admit(task)
    }

    fn admit(&self, task: Task) -> Result<(), Rejected> {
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
