use pool_core::{Admission, Eviction, Reject, Rejected};

use crate::{Discard, if_saturated};

/// Finding nothing to evict may only mean that workers have just emptied the queue, and others may
/// fill it again before our next try. A queue that never has a victim must not hold us for ever.
const PATIENCE: u32 = 16;

/// Drops queued tasks until the new one fits. Their handles and the stats say
/// [`Discarded`](pool_core::JoinError::Discarded).
///
/// The queue picks the victim: the oldest task or, in a priority queue, the least urgent. That may be
/// the new task, as it is while the queue is above a lowered capacity. With nothing to drop, as in a
/// handoff queue, the new task is handed back.
#[derive(Clone, Copy, Debug, Default)]
pub struct DiscardOldest;

impl Reject for DiscardOldest {
    fn reject(&self, rejected: Rejected, pool: &Admission<'_>) -> Result<(), Rejected> {
        let mut task = if_saturated(rejected)?;
        let mut fruitless_rounds = 0;
        while fruitless_rounds < PATIENCE {
            let eviction = pool.evict_for(task.info());
            // Before the victim's hooks and destructors run, since they could take the slot.
            let admitted = pool.try_admit(task);
            let is_the_victim = matches!(eviction, Eviction::Newcomer);
            match eviction {
                Eviction::Victim(victim) => pool.discard(victim),
                _ => fruitless_rounds += 1,
            }
            match admitted {
                Ok(()) => return Ok(()),
                Err(again) if is_the_victim => return Discard.reject(again, pool),
                Err(again) => task = if_saturated(again)?,
            }
        }
        pool.try_admit(task)
    }
}
