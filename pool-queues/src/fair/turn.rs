//! The order in which tenants are served.

use super::account::Usage;

/// Less than a nanosecond's usage at any weight.
const IGNORED_BITS: u32 = 16;
/// Tickets wrap, which puts one tie in 16 million the wrong way round.
const TICKET_BITS: u32 = 24;

/// Least usage first. Among equals, a tenant with one task goes before those with a backlog, and then
/// the first come. It is one number, which a heap can compare without a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn(u128);

impl Turn {
    #[inline]
    pub(super) fn new(usage: Usage, has_backlog: bool, ticket: u64) -> Self {
        let rank = (usage >> IGNORED_BITS) << 1 | u128::from(has_backlog);
        Self((rank << TICKET_BITS) | (u128::from(ticket) % (1 << TICKET_BITS)))
    }

    #[inline]
    pub(super) fn usage(self) -> Usage {
        self.0 >> (TICKET_BITS + 1) << IGNORED_BITS
    }
}
