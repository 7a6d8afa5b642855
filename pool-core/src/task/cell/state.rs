//! A result cell's state word: flags in the low bits, and above them the pool that has the task.
//!
//! ```text
//!               claim            run or drop the closure             publish
//!  unclaimed ---------> Claimed -------------------------> Vacated ---------> settled
//!      ^                   |
//!      +---- a series -----+
//! ```
//!
//! A worker, a joiner, a canceller and a destructor may all reach for one closure. The one that
//! gets the [`Claimed`] token decides the task's one fate (promise 3).

use std::num::NonZeroU64;

use super::stage::Vacated;
use crate::context::PoolId;
use crate::task::TaskInfo;
use crate::task::owner::ID_BITS;
use crate::util::sync::atomic::AtomicU64;
use crate::util::sync::atomic::Ordering::{AcqRel, Acquire};

/// Claimed by someone who runs the closure.
const RUNNING: u64 = 1;
/// Claimed by someone who drops it.
const SKIPPED: u64 = 1 << 1;
const CLAIMED: u64 = RUNNING | SKIPPED;
/// The result can be read.
const SETTLED: u64 = 1 << 2;
/// Someone has registered to be woken.
const WATCHED: u64 = 1 << 3;
const STOP_REQUESTED: u64 = 1 << 4;
/// Nobody will read the result.
const DETACHED: u64 = 1 << 5;
const SCOPED: u64 = 1 << 6;
/// Only the queue can say when the task may start.
const ORDERED: u64 = 1 << 7;
/// `shutdown_now` has handed the task back.
const HANDED_BACK: u64 = 1 << 8;
/// A worker of the task's own pool is waiting for it.
const NEEDED_BY_WORKER: u64 = 1 << 9;
/// The pool has the task's entry: in its queue, or on the way to or from it. A claim through the
/// handle leaves this set, and the entry is then counted as dead.
const QUEUED: u64 = 1 << 10;
/// The task was made without a handle, so whoever runs it by hand gets its panic.
const PLAIN: u64 = 1 << 11;
/// The cell has had a share of the task's options, and these two spare its lock if not.
const HAS_OPTIONS: u64 = 1 << 12;
const EXPIRES: u64 = 1 << 13;
/// A thread is spinning for the result.
const JOINED: u64 = 1 << 14;
/// It settled without a result to keep, which spares its scope the lock.
const SETTLED_EMPTY: u64 = 1 << 15;

const POOL_SHIFT: u32 = u64::BITS - ID_BITS;
/// All that a change of pool replaces.
const BINDING: u64 = u64::MAX << POOL_SHIFT | ORDERED | HANDED_BACK | QUEUED;

pub(crate) struct State(AtomicU64);

/// Who a cell is for.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Handle,
    Scoped,
    ScopedWithoutHandle,
    /// Only the pool, so that the task can expire, or be accounted for outside it.
    Plain,
}

/// Where a task is that a pool accounts for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Binding {
    Queued,
    /// With a submitter that waits for room, or a policy that has evicted it.
    Outside,
    /// With the caller of `shutdown_now`.
    HandedBack,
}

/// What the word says of a task's options.
#[derive(Clone, Copy)]
pub(super) struct Traits(u64);

impl Traits {
    #[inline]
    pub(super) fn of(info: &TaskInfo) -> Self {
        let flag = |is_set, flag| if is_set { flag } else { 0 };
        let expires = flag(info.can_expire(), EXPIRES);
        Self(flag(info.has_options(), HAS_OPTIONS) | flag(info.is_ordered(), ORDERED) | expires)
    }
}

/// The sole right to a cell's closure.
#[must_use = "a claimed task must be run or skipped"]
pub(crate) struct Claimed(());

#[derive(Clone, Copy)]
pub(crate) struct Snapshot(u64);

impl State {
    #[inline]
    pub(super) fn new(kind: Kind) -> Self {
        Self(AtomicU64::new(match kind {
            Kind::Handle => 0,
            Kind::Scoped => SCOPED,
            Kind::ScopedWithoutHandle => SCOPED | DETACHED,
            Kind::Plain => PLAIN | DETACHED,
        }))
    }

    #[inline]
    pub(super) fn load(&self) -> Snapshot {
        Snapshot(self.0.load(Acquire))
    }

    #[inline]
    pub(super) fn claim_to_run(&self) -> Option<Claimed> {
        self.update_unclaimed(|word| Some(word | RUNNING)).map(|_| Claimed(()))
    }

    /// Fails unless a worker of `pool` may take the task out of turn, whether it is queued or still
    /// waits for room. Also gives the state before, which says which.
    #[inline]
    pub(super) fn claim_to_run_inline(&self, pool: PoolId) -> Option<(Claimed, Snapshot)> {
        let binding = pool.0.get() << POOL_SHIFT;
        let claim = |word| (word & BINDING & !QUEUED == binding).then_some(word | RUNNING);
        Some((Claimed(()), self.update_unclaimed(claim)?))
    }

    /// Also gives the state before, which says who must account for the task.
    pub(super) fn claim_to_skip(&self) -> Option<(Claimed, Snapshot)> {
        Some((Claimed(()), self.update_unclaimed(|word| Some(word | SKIPPED))?))
    }

    /// Opens a series to its next claim, and says whether it was cancelled during its run.
    #[must_use]
    pub(super) fn release(&self, _: Claimed) -> bool {
        self.0.fetch_and(!RUNNING, AcqRel) & STOP_REQUESTED != 0
    }

    /// Makes the result visible, and gives the state before.
    #[inline]
    #[must_use]
    pub(super) fn publish(&self, vacated: Vacated) -> Snapshot {
        let before = self.set(if vacated.is_empty() { SETTLED | SETTLED_EMPTY } else { SETTLED });
        debug_assert!(before.is_claimed() && !before.is_settled());
        before
    }

    /// Notes which pool has the task. False if it is claimed already, or would be handed back while
    /// a worker needs it.
    #[inline]
    pub(super) fn bind(&self, pool: PoolId, binding: Binding, traits: Traits) -> bool {
        let (flag, obstacle) = match binding {
            Binding::Queued => (QUEUED, 0),
            Binding::Outside => (0, 0),
            Binding::HandedBack => (HANDED_BACK, NEEDED_BY_WORKER),
        };
        let binding = pool.0.get() << POOL_SHIFT | flag | traits.0;
        let bind = |word| (word & obstacle == 0).then_some(word & !BINDING | binding);
        self.update_unclaimed(bind).is_some()
    }

    /// Says whether a spent task's entry was still counted as dead. It is not from now on.
    pub(super) fn leave_queue(&self) -> bool {
        self.0.fetch_and(!QUEUED, AcqRel) & QUEUED != 0
    }

    /// Forgets the pool. False if the task is claimed, so none is both counted by a pool and
    /// refused by it.
    pub(super) fn unbind(&self) -> bool {
        self.update_unclaimed(|word| Some(word & !BINDING)).is_some()
    }

    /// Says whether it is too late, because the task has been handed back.
    #[must_use]
    pub(super) fn set_needed_by_worker(&self) -> bool {
        self.set(NEEDED_BY_WORKER).has(HANDED_BACK)
    }

    pub(super) fn clear_needed_by_worker(&self) {
        self.0.fetch_and(!NEEDED_BY_WORKER, AcqRel);
    }

    #[inline]
    pub(super) fn set_watched(&self) -> Snapshot {
        self.set(WATCHED)
    }

    #[inline]
    pub(super) fn set_joined(&self) {
        self.set(JOINED);
    }

    pub(super) fn request_stop(&self) {
        self.set(STOP_REQUESTED);
    }

    #[inline]
    pub(super) fn detach(&self) {
        self.set(DETACHED);
    }

    #[inline]
    fn set(&self, flag: u64) -> Snapshot {
        Snapshot(self.0.fetch_or(flag, AcqRel))
    }

    /// Gives the state before, if it changed.
    #[inline]
    fn update_unclaimed(&self, change: impl Fn(u64) -> Option<u64>) -> Option<Snapshot> {
        let update = |word| if word & CLAIMED == 0 { change(word) } else { None };
        self.0.fetch_update(AcqRel, Acquire, update).ok().map(Snapshot)
    }
}

impl Snapshot {
    #[inline]
    pub(crate) fn pool(self) -> Option<PoolId> {
        NonZeroU64::new(self.0 >> POOL_SHIFT).map(PoolId)
    }

    #[inline]
    pub(crate) fn is_claimed(self) -> bool {
        self.has(CLAIMED)
    }

    pub(crate) fn is_running(self) -> bool {
        self.0 & (RUNNING | SETTLED) == RUNNING
    }

    #[inline]
    pub(crate) fn is_settled(self) -> bool {
        self.has(SETTLED)
    }

    #[inline]
    pub(crate) fn is_settled_empty(self) -> bool {
        self.has(SETTLED_EMPTY)
    }

    pub(crate) fn is_skipped(self) -> bool {
        self.has(SKIPPED)
    }

    #[inline]
    pub(crate) fn is_stop_requested(self) -> bool {
        self.has(STOP_REQUESTED)
    }

    #[inline]
    pub(crate) fn is_detached(self) -> bool {
        self.has(DETACHED)
    }

    pub(crate) fn is_scoped(self) -> bool {
        self.has(SCOPED)
    }

    pub(crate) fn is_plain(self) -> bool {
        self.has(PLAIN)
    }

    pub(super) fn is_handed_back(self) -> bool {
        self.has(HANDED_BACK)
    }

    /// One that has been handed back is out of its pool's sight, and does not.
    #[inline]
    pub(super) fn can_expire(self) -> bool {
        self.has(EXPIRES) && !self.has(CLAIMED | HANDED_BACK)
    }

    #[inline]
    pub(super) fn has_options(self) -> bool {
        self.has(HAS_OPTIONS)
    }

    #[inline]
    pub(super) fn is_watched(self) -> bool {
        self.has(WATCHED)
    }

    #[inline]
    pub(crate) fn is_awaited(self) -> bool {
        self.has(WATCHED | JOINED)
    }

    #[inline]
    pub(crate) fn is_queued_in(self, pool: PoolId) -> bool {
        self.has(QUEUED) && self.pool() == Some(pool)
    }

    #[inline]
    fn has(self, flags: u64) -> bool {
        self.0 & flags != 0
    }
}

#[cfg(all(test, not(pool_loom)))]
mod tests {
    use super::*;

    const POOL: PoolId = PoolId(NonZeroU64::new((1 << ID_BITS) - 1).unwrap());
    const OTHER: PoolId = PoolId(NonZeroU64::MIN);

    fn bound(ordered: bool) -> State {
        let state = State::new(Kind::Handle);
        assert!(state.bind(POOL, Binding::Queued, Traits(if ordered { ORDERED } else { 0 })));
        state
    }

    #[test]
    fn there_is_one_claim_until_it_is_released() {
        let state = bound(false);
        let claimed = state.claim_to_run().unwrap();
        assert!(state.claim_to_skip().is_none() && !state.unbind());
        state.request_stop();
        assert!(state.release(claimed));
        assert!(state.claim_to_skip().unwrap().1.is_queued_in(POOL));
    }

    #[test]
    fn only_its_own_pool_runs_a_task_inline_and_only_if_order_allows() {
        assert!(bound(false).claim_to_run_inline(POOL).is_some());
        assert!(bound(false).claim_to_run_inline(OTHER).is_none());
        assert!(bound(true).claim_to_run_inline(POOL).is_none());
    }

    #[test]
    fn of_a_waiting_worker_and_a_hand_back_the_later_one_notices() {
        let (first, second) = (bound(false), bound(false));
        assert!(!first.set_needed_by_worker() && !first.bind(POOL, Binding::HandedBack, Traits(0)));
        assert!(second.bind(POOL, Binding::HandedBack, Traits(0)) && second.set_needed_by_worker());
    }
}
