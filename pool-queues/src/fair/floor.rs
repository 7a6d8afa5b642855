//! The usage at which a tenant starts, or starts again.

use super::account::Usage;

/// Follows the least usage among the tenants that wait, so a newcomer goes next but has no credit.
#[derive(Debug, Default)]
pub(super) struct Floor {
    level: Usage,
    /// Tasks started since it last rose.
    stalled_for: usize,
}

impl Floor {
    pub(super) fn level(&self) -> Usage {
        self.level
    }

    /// Says whether it rose.
    pub(super) fn raise_to(&mut self, level: Usage) -> bool {
        let rises = level > self.level;
        if rises {
            *self = Self { level, stalled_for: 0 };
        }
        rises
    }

    /// Notes that a tenant has been served, ahead of `rivals` others.
    ///
    /// A stream of newcomers would hold the floor down for ever, and starve all above it. So once
    /// every rival could have had a turn, it rises by the `cost` of one.
    pub(super) fn serve(&mut self, used: Usage, cost: Usage, rivals: usize) {
        if !self.raise_to(used) {
            self.stalled_for += 1;
            if self.stalled_for > rivals {
                self.raise_to(self.level + cost);
            }
        }
    }
}
