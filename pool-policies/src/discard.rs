use pool_core::{Admission, Reject, Rejected};

use crate::if_saturated;

/// Drops the new task. The submitter sees success; the handle and the stats say
/// [`Discarded`](pool_core::JoinError::Discarded).
#[derive(Clone, Copy, Debug, Default)]
pub struct Discard;

impl Reject for Discard {
    fn reject(&self, rejected: Rejected, pool: &Admission<'_>) -> Result<(), Rejected> {
        pool.discard(if_saturated(rejected)?);
        Ok(())
    }
}
