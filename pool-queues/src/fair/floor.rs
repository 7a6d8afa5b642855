//! The usage at which a tenant starts, or starts again.

use super::account::Usage;

/// Follows the least usage among the tenants that wait, so a newcomer goes next but has no credit.
#[derive(Debug, Default)]
pub(super) struct Floor {
    level: Usage,
    /// About the largest of its recent rises.
    step: Usage,
    /// Newcomers served since it last rose.
    stalled_for: usize,
}

impl Floor {
    pub(super) fn level(&self) -> Usage {
        self.level
    }

    /// The floor rises by whole tasks, so a tenant can be this low without having fallen behind.
    pub(super) fn one_step_down(&self) -> Usage {
        self.level - self.step
    }

    pub(super) fn raise_to(&mut self, level: Usage) {
        if level > self.level {
            let step = (level - self.level).max(self.step - self.step / 8);
            *self = Self { level, step, stalled_for: 0 };
        }
    }

    /// Notes that a tenant that started at the floor has had its first turn, of `waiting` tenants.
    ///
    /// A stream of such newcomers would hold the floor down for ever, and starve all above it. So
    /// once everyone could have had a turn, it rises by the `cost` of one.
    pub(super) fn note_newcomer(&mut self, cost: Usage, waiting: usize) {
        self.stalled_for += 1;
        if self.stalled_for > waiting {
            self.raise_to(self.level + cost);
        }
    }
}
