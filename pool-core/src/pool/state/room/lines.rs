//! The room's two lines. Submitters come first. Onlookers, which have no task and only want to know
//! when there is room, get what those leave. They hold nobody back, since they reserve nothing.

use std::task::Waker;
use std::time::Instant;

use super::line::{Line, Vacancy};
use crate::util::time;

#[derive(Default)]
pub(super) struct Lines {
    /// What the room's two flags say.
    pub(super) published: (bool, bool),
    pub(super) submitters: Line,
    pub(super) onlookers: Line,
}

impl Lines {
    pub(super) fn advance(&mut self, vacancy: Vacancy, now: Instant) {
        self.submitters.is_followed = !self.onlookers.is_empty();
        self.submitters.advance(vacancy, now);
        self.onlookers.advance(self.submitters.leaves(vacancy), now);
    }

    /// Whether a newcomer would have no reason to wait.
    pub(super) fn is_open(&self, vacancy: Vacancy) -> bool {
        self.submitters.leaves(vacancy).room > 0 || self.submitters.is_closed()
    }

    pub(super) fn both(&mut self, change: impl Fn(&mut Line)) {
        change(&mut self.submitters);
        change(&mut self.onlookers);
    }

    pub(super) fn take_duties(&mut self) -> (Vec<Waker>, Option<Instant>) {
        let (mut wakers, alarm) = self.submitters.take_duties();
        let (more_wakers, other_alarm) = self.onlookers.take_duties();
        wakers.extend(more_wakers);
        (wakers, time::earlier(alarm, other_alarm))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.submitters.is_empty() && self.onlookers.is_empty()
    }

    pub(super) fn wants_events(&self) -> bool {
        self.submitters.wants_events() || self.onlookers.wants_events()
    }
}
