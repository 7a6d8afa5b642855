//! A result cell's state word: flags in the low bits, and above them the pool that has the task.
//!
//! ```text
//!               claim            run or drop the closure             publish
//!  unclaimed ---------> Claimed -------------------------> Vacated ---------> settled
//!      ^                   |
//!      +---- a series -----+
//! ```
//!
//! A worker, a joiner, a canceller and a destructor may all try to take the same closure. Only
//! one gets the [`Claimed`] token, so the task runs or is dropped exactly once (promise 3).

use std::num::NonZeroU64;

use super::stage::Vacated;
use crate::task::TaskInfo;
use crate::task::owner::{ID_BITS, PoolId};
use crate::util::sync::atomic::AtomicU64;
use crate::util::sync::atomic::Ordering::{AcqRel, Acquire};

// How far the task has got.

/// Claimed by someone who runs the closure.
const RUNNING: u64 = 1;
/// Claimed by someone who drops the closure.
const SKIPPED: u64 = 1 << 1;
const CLAIMED: u64 = RUNNING | SKIPPED;
/// The result can be read.
const SETTLED: u64 = 1 << 2;
/// The cell settled without a result in it. Lets a scope see that without taking the lock.
const SETTLED_EMPTY: u64 = 1 << 3;

// What other threads have asked for.

/// A waker has been registered.
const WATCHED: u64 = 1 << 4;
/// A thread is spinning for the result.
const JOINED: u64 = 1 << 5;
const STOP_REQUESTED: u64 = 1 << 6;
/// Nobody will read the result.
const DETACHED: u64 = 1 << 7;

// Properties of the task.

/// The cell holds a copy of the options. Readers skip the lock if not.
const HAS_OPTIONS: u64 = 1 << 8;
/// The options include an expiry. Readers skip the lock if not.
const EXPIRES: u64 = 1 << 9;
/// Two bits for the [`Kind`].
const KIND_SHIFT: u32 = 10;

// Where the task is: two bits for the [`Binding`], and the pool in the top bits.

const BINDING_SHIFT: u32 = 12;
const POOL_SHIFT: u32 = u64::BITS - ID_BITS;
const BINDING_AND_POOL: u64 = u64::MAX << BINDING_SHIFT;
const QUEUED: u64 = (Binding::Queued as u64) << BINDING_SHIFT;
const HANDED_BACK: u64 = (Binding::HandedBack as u64) << BINDING_SHIFT;

pub(super) struct State(AtomicU64);

/// Who can receive a cell's result.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Handle,
    Scoped,
    ScopedWithoutHandle,
    /// A task without a handle or a scope. It was given a cell so that the pool can reach it
    /// without the `Task`: to expire it, to run it out of the queue's order, or to count it if it
    /// is dropped.
    Plain,
}

/// Where a task is while a pool accounts for it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Binding {
    /// Not in the queue: for example, with a submitter that waits for room or runs the task itself,
    /// or with a policy that has evicted it. A refused task that is given to the policy is not
    /// bound at all.
    Outside = 0,
    /// In the queue, or on the way to or from it. If a joiner or `cancel` claims the task, this
    /// binding stays until the entry leaves the queue. The entry counts as dead meanwhile.
    Queued = 1,
    /// With the caller of `shutdown_now`.
    HandedBack = 2,
}

/// The [`HAS_OPTIONS`] and [`EXPIRES`] bits for a task.
#[derive(Clone, Copy)]
pub(super) struct OptionFlags(u64);

impl OptionFlags {
    #[inline]
    pub(super) fn of(info: &TaskInfo) -> Self {
        let flag = |is_set, flag| if is_set { flag } else { 0 };
        Self(flag(info.has_options(), HAS_OPTIONS) | flag(info.can_expire(), EXPIRES))
    }
}

/// The sole right to a cell's closure.
#[must_use = "a claimed task must be run or skipped"]
pub(crate) struct Claimed(());

#[derive(Clone, Copy)]
pub(in crate::task) struct Snapshot(u64);

impl State {
    #[inline]
    pub(super) fn new(kind: Kind) -> Self {
        let has_handle = matches!(kind, Kind::Handle | Kind::Scoped);
        Self(AtomicU64::new((kind as u64) << KIND_SHIFT | if has_handle { 0 } else { DETACHED }))
    }

    #[inline]
    pub(super) fn load(&self) -> Snapshot {
        Snapshot(self.0.load(Acquire))
    }

    #[inline]
    pub(super) fn claim_to_run(&self) -> Option<Claimed> {
        self.update_unclaimed(|word| Some(word | RUNNING)).map(|_| Claimed(()))
    }

    /// Claims the task for a joiner, if it is bound to `pool` as `Queued` or `Outside`. Also
    /// returns the state before the claim, which has the binding.
    #[inline]
    pub(super) fn claim_to_help(&self, pool: PoolId) -> Option<(Claimed, Snapshot)> {
        let is_in_pool = |word| word & BINDING_AND_POOL & !QUEUED == pool.0.get() << POOL_SHIFT;
        let claim = |word| is_in_pool(word).then_some(word | RUNNING);
        Some((Claimed(()), self.update_unclaimed(claim)?))
    }

    /// Claims the task in order to drop it. Also returns the state before the claim, which names
    /// the pool that must count the skip.
    pub(super) fn claim_to_skip(&self) -> Option<(Claimed, Snapshot)> {
        Some((Claimed(()), self.update_unclaimed(|word| Some(word | SKIPPED))?))
    }

    /// Clears `RUNNING`, so that the next run of a series can be claimed. Returns true if the
    /// series was cancelled during this run.
    #[must_use]
    pub(super) fn release(&self, _: Claimed) -> bool {
        self.0.fetch_and(!RUNNING, AcqRel) & STOP_REQUESTED != 0
    }

    /// Marks the cell as settled, which makes the result visible. Returns the previous state.
    #[inline]
    #[must_use]
    pub(super) fn publish(&self, vacated: Vacated) -> Snapshot {
        let before = self.set(if vacated.is_empty() { SETTLED | SETTLED_EMPTY } else { SETTLED });
        debug_assert!(before.is_claimed() && !before.is_settled());
        before
    }

    /// Records which pool has the task, and where. Returns false if the task is claimed already.
    #[inline]
    pub(super) fn bind(
        &self,
        pool: Option<PoolId>,
        binding: Binding,
        options: OptionFlags,
    ) -> bool {
        let pool = pool.map_or(0, |pool| pool.0.get());
        let bits = pool << POOL_SHIFT | (binding as u64) << BINDING_SHIFT | options.0;
        self.update_unclaimed(|word| Some(word & !BINDING_AND_POOL | bits)).is_some()
    }

    /// Clears `QUEUED` when a spent task's entry leaves the queue. Returns whether it was set.
    pub(super) fn leave_queue(&self) -> bool {
        self.0.fetch_and(!QUEUED, AcqRel) & QUEUED != 0
    }

    /// Clears the pool and the binding, for a task that the pool has refused. Returns false if the
    /// task is claimed, so that no task is both counted by a pool and returned to its submitter.
    pub(super) fn unbind(&self) -> bool {
        self.update_unclaimed(|word| Some(word & !BINDING_AND_POOL)).is_some()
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

    /// Applies `change` if the task is unclaimed. Returns the previous state if it did.
    #[inline]
    fn update_unclaimed(&self, change: impl Fn(u64) -> Option<u64>) -> Option<Snapshot> {
        let update = |word| if word & CLAIMED == 0 { change(word) } else { None };
        self.0.fetch_update(AcqRel, Acquire, update).ok().map(Snapshot)
    }
}

impl Snapshot {
    #[inline]
    pub(in crate::task) fn pool(self) -> Option<PoolId> {
        NonZeroU64::new(self.0 >> POOL_SHIFT).map(PoolId)
    }

    #[inline]
    pub(in crate::task) fn is_claimed(self) -> bool {
        self.has(CLAIMED)
    }

    /// Whether the task is unclaimed, has no options and is bound to `pool` as `Queued`. This is
    /// unrelated to `Kind::Plain`.
    #[inline(always)]
    pub(super) fn is_plain_in_queue_of(self, pool: PoolId) -> bool {
        self.0 & (BINDING_AND_POOL | CLAIMED | HAS_OPTIONS) == pool.0.get() << POOL_SHIFT | QUEUED
    }

    #[inline]
    pub(in crate::task) fn is_running(self) -> bool {
        self.0 & (RUNNING | SETTLED) == RUNNING
    }

    #[inline]
    pub(in crate::task) fn is_settled(self) -> bool {
        self.has(SETTLED)
    }

    #[inline]
    pub(in crate::task) fn is_settled_empty(self) -> bool {
        self.has(SETTLED_EMPTY)
    }

    pub(in crate::task) fn is_skipped(self) -> bool {
        self.has(SKIPPED)
    }

    #[inline]
    pub(in crate::task) fn is_stop_requested(self) -> bool {
        self.has(STOP_REQUESTED)
    }

    #[inline]
    pub(in crate::task) fn is_detached(self) -> bool {
        self.has(DETACHED)
    }

    pub(in crate::task) fn kind(self) -> Kind {
        use Kind::{Handle, Plain, Scoped, ScopedWithoutHandle};
        [Handle, Scoped, ScopedWithoutHandle, Plain][(self.0 >> KIND_SHIFT & 3) as usize]
    }

    pub(in crate::task) fn is_scoped(self) -> bool {
        matches!(self.kind(), Kind::Scoped | Kind::ScopedWithoutHandle)
    }

    /// Whether the task has an expiry that still applies. It does not once the task is claimed, or
    /// has been handed back by `shutdown_now`.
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
    pub(in crate::task) fn is_joined(self) -> bool {
        self.has(JOINED)
    }

    #[inline]
    pub(in crate::task) fn binding_in(self, pool: PoolId) -> Option<Binding> {
        (self.pool() == Some(pool)).then_some(match self.0 & (QUEUED | HANDED_BACK) {
            QUEUED => Binding::Queued,
            HANDED_BACK => Binding::HandedBack,
            _ => Binding::Outside,
        })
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

    fn bound(binding: Binding) -> State {
        let state = State::new(Kind::Handle);
        assert!(state.bind(Some(POOL), binding, OptionFlags(0)));
        state
    }

    #[test]
    fn there_is_one_claim_until_it_is_released() {
        let state = bound(Binding::Queued);
        let claimed = state.claim_to_run().unwrap();
        assert!(state.claim_to_skip().is_none() && !state.unbind());
        state.request_stop();
        assert!(state.release(claimed));
        assert!(state.claim_to_skip().unwrap().1.binding_in(POOL) == Some(Binding::Queued));
    }

    #[test]
    fn only_the_pool_that_has_a_task_can_help_with_it() {
        assert!(bound(Binding::Queued).claim_to_help(POOL).is_some());
        assert!(bound(Binding::Outside).claim_to_help(POOL).is_some());
        assert!(bound(Binding::Queued).claim_to_help(OTHER).is_none());
        assert!(bound(Binding::HandedBack).claim_to_help(POOL).is_none());
    }

    #[test]
    fn a_cell_keeps_its_kind_wherever_it_is_bound() {
        for kind in [Kind::Handle, Kind::Scoped, Kind::ScopedWithoutHandle, Kind::Plain] {
            let state = State::new(kind);
            assert!(
                state.bind(Some(POOL), Binding::HandedBack, OptionFlags(EXPIRES)) && state.unbind()
            );
            assert!(state.load().kind() == kind);
        }
    }
}
