//! Waiting for idleness and for termination without blocking.

use crate::parts::{BlockingQueue, Hooks, Reject};
use crate::pool::Shared;
use crate::pool::state::RunState;

impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    pub(crate) async fn idle(&self) {
        let mut moments = None;
        let has_been_idle = self.workers.until(|lock| {
            let at_first = *moments.get_or_insert(lock.idle_moments());
            self.is_idle(lock) || lock.idle_moments() != at_first
        });
        has_been_idle.await;
    }

    pub(crate) async fn terminated(&self) {
        self.workers.until(|_| self.workers.has_reached(RunState::Terminated)).await;
        self.reaper.all_joined().await;
    }
}
