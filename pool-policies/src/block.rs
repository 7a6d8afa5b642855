use std::time::Duration;

use pool_core::{Admission, Reject, Rejected};

use crate::if_saturated;

/// Makes the submitter wait for room. Shutdown ends the wait.
///
/// A worker that would wait for its own pool gets
/// [`WouldDeadlock`](pool_core::RejectReason::WouldDeadlock) at once. Pools that submit to each
/// other can still deadlock; [`up_to`](Self::up_to) is for them. Async code should use
/// [`submit_async`](pool_core::Spawner::submit_async) instead.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    timeout: Duration,
}

impl Block {
    /// Waits for as long as it takes.
    pub fn forever() -> Self {
        Self::up_to(Duration::MAX)
    }

    /// Waits up to `timeout`, and then hands the task back as
    /// [`TimedOut`](pool_core::RejectReason::TimedOut).
    pub fn up_to(timeout: Duration) -> Self {
        Self { timeout }
    }
}

impl Reject for Block {
    fn reject(&self, rejected: Rejected, pool: &Admission<'_>) -> Result<(), Rejected> {
        pool.admit_within(if_saturated(rejected)?, self.timeout)
    }
}
