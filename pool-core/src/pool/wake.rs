//! The wake chain: how a queued task gets a worker (promise 4).
//!
//! A submitter publishes its task, fences, and reads who is idle. If a worker is searching, it does
//! nothing more. Otherwise it makes a sleeper the searcher, or starts a worker. So a burst costs
//! its submitter one wake-up, and the rest follow from two duties of a searcher:
//!
//! - The last searcher to take a task gives up the role, fences and looks at the queue. If more is
//!   there, it summons the next worker before it runs its own task, which may block for ever.
//! - A worker that finds nothing lists itself as a sleeper, fences and looks at the queue again.
//!
//! Each side writes, fences and then reads what the other writes, so either the submitter sees that
//! nobody is searching any more, or the worker sees the task.
//!
//! Retiring adds no race of its own. Only a listed sleeper retires, under the lock, having just
//! seen nothing ready. A submitter that comes later sees either the sleeper, and takes the lock, or
//! the lower count, and starts a worker.

use std::sync::Arc;

use super::crew::Roster;
use super::seat::{Call, Seat};
use super::{RunState, Shared};
use crate::sync::fence;
use crate::{BlockingQueue, Hooks, Readiness, Reject};

impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    /// Call after queueing a task and fencing.
    #[inline]
    pub(super) fn announce(&self) {
        if self.could_summon() {
            self.summon();
        }
    }

    /// Ends the search of a worker that has taken a task.
    pub(super) fn pass_search_on(&self) {
        if self.crew.end_search() {
            self.announce_backlog();
        }
    }

    /// Call after anything else that may have left a task without a worker.
    pub(super) fn announce_backlog(&self) {
        fence();
        if self.could_summon() && self.queue.readiness() != Readiness::Nothing {
            self.summon();
        }
    }

    #[inline]
    fn could_summon(&self) -> bool {
        let idle = self.crew.idle();
        idle.searching == 0 && (idle.claimable > 0 || self.crew.workers() < self.eager_size())
    }

    /// Wakes or starts one worker, if the queue still needs one.
    #[cold]
    fn summon(&self) {
        let mut roster = self.crew.lock();
        if self.crew.idle().searching > 0 || !self.is_unattended(&roster) {
            return;
        }
        if let Some(seat) = roster.newest_sleeper() {
            roster.call(&seat, Call::Search);
            drop(roster);
            seat.parker.unpark();
        } else if let Some(seat) = self.seat_for_backlog(&mut roster) {
            drop(roster);
            // Counted, and tried again by the next submission.
            let _ = self.launch_empty(seat);
        }
    }

    /// Whether the queue has a task that is ready, or one for which nobody will wake in time.
    fn is_unattended(&self, roster: &Roster<'_>) -> bool {
        match self.queue.readiness() {
            Readiness::Ready => true,
            Readiness::At(due) => !roster.is_timed(due),
            Readiness::Nothing => false,
        }
    }

    /// Adds a seat if the backlog is longer than the workers that will come to it.
    pub(super) fn seat_for_backlog(&self, roster: &mut Roster<'_>) -> Option<Arc<Seat>> {
        let (status, idle) = (self.crew.status(), self.crew.idle());
        let needed = !status.has_reached(RunState::Stop)
            && status.workers() < self.eager_size()
            && self.queue.len() > idle.searching + idle.claimable
            && self.is_unattended(roster);
        needed.then(|| roster.add_seat(None))
    }
}
