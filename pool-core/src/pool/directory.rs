//! Finds a pool by its number.
//!
//! A handle must reach its pool to cancel a task. A pointer in every result cell would have its
//! count raised and lowered for every task, so a cell keeps only the number.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock, Weak};

use super::Host;

static POOLS: RwLock<BTreeMap<PoolId, Weak<dyn Host>>> = RwLock::new(BTreeMap::new());

/// Numbers a process's pools from 1. Unlike an address, it is never reused.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PoolId(pub(crate) NonZeroU64);

impl PoolId {
    pub(crate) fn next() -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Self(NonZeroU64::MIN.saturating_add(MADE.fetch_add(1, Relaxed)))
    }

    /// The pool, unless it is gone.
    pub(crate) fn find(self) -> Option<Arc<dyn Host>> {
        POOLS.read().unwrap_or_else(PoisonError::into_inner).get(&self)?.upgrade()
    }

    pub(super) fn list(self, pool: Weak<dyn Host>) {
        POOLS.write().unwrap_or_else(PoisonError::into_inner).insert(self, pool);
    }

    pub(super) fn unlist(self) {
        POOLS.write().unwrap_or_else(PoisonError::into_inner).remove(&self);
    }
}

impl fmt::Display for PoolId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
