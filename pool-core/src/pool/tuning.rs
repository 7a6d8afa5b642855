//! Changing a pool while it runs (promise 9).

use std::sync::PoisonError;

use super::{RunState, Shared};
use crate::config::{Retirement, Sizes};
use crate::sync::fence;
use crate::unwind::dispose;
use crate::{BlockingQueue, ConfigError, Hooks, Reject};

impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    pub(crate) fn resize(&self, core: usize, max: usize) -> Result<(), ConfigError> {
        let can_grow = self.threads_first || self.queue.capacity().is_some();
        let sizes = Sizes::checked(core, max, can_grow)?;
        let mut roster = self.crew.lock();
        roster.resize(sizes);
        roster.stir();
        drop(roster);
        // A submitter that has just queued a task sees the new sizes, or we see its task.
        fence();
        loop {
            let seat = self.seat_for_backlog(&mut self.crew.lock());
            if seat.is_none_or(|seat| self.launch_empty(seat).is_err()) {
                break;
            }
        }
        self.room.wake_all();
        Ok(())
    }

    pub(crate) fn change_retirement(
        &self,
        change: impl FnOnce(Retirement) -> Retirement,
    ) -> Result<(), ConfigError> {
        let roster = self.crew.lock();
        let changed = change(self.retirement()).checked()?;
        *self.retirement.write().unwrap_or_else(PoisonError::into_inner) = changed;
        roster.stir();
        Ok(())
    }

    pub(crate) fn set_queue_capacity(&self, capacity: usize) -> Result<(), ConfigError> {
        self.queue.set_capacity(capacity)?;
        self.room.wake_all();
        Ok(())
    }

    pub(crate) fn prestart_core_workers(&self) -> usize {
        let start_one = |_: &usize| {
            let mut roster = self.crew.lock();
            let status = self.crew.status();
            let useful = match status.state() {
                RunState::Running => true,
                RunState::Shutdown => !self.queue.is_empty(),
                _ => false,
            };
            let wanted = useful && status.workers() < self.crew.sizes().core;
            let seat = wanted.then(|| roster.add_seat(None));
            drop(roster);
            seat.is_some_and(|seat| self.launch_empty(seat).is_ok())
        };
        // Bounded, since workers may be timing out as fast as they start.
        (0..self.crew.sizes().core).take_while(start_one).count()
    }

    pub(crate) fn purge(&self) -> usize {
        let spent = self.queue.purge();
        let count = spent.len();
        spent.into_iter().for_each(dispose);
        self.room.wake_all();
        self.after_removal();
        count
    }
}
