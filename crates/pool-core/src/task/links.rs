//! A result cell's ties to its pool and its waiters.
//!
//! The size of a cell decides what a `submit` costs, so all but the commonest ties are boxed.

use std::panic::Location;
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::Instant;

use crossbeam_utils::CachePadded;

use super::info::Options;
use crate::TaskInfo;
use crate::pool::Host;
use crate::wait::Parker;

/// A weak pointer to a pool, one word wide. The padding gives its count a cache line of its own.
pub(crate) type PoolLink = Arc<CachePadded<Weak<dyn Host>>>;

/// The pool that has accepted a task, and the task's options there.
pub(crate) struct Home {
    pub(crate) pool: PoolLink,
    pub(crate) info: TaskInfo,
}

#[derive(Default)]
pub(super) struct Links {
    home: Option<(PoolLink, &'static Location<'static>)>,
    watcher: Option<Arc<Parker>>,
    rare: Option<Box<Rare>>,
}

#[derive(Default)]
struct Rare {
    options: Option<Arc<Options>>,
    /// Of the handle as a future, or of its task set.
    waker: Option<Waker>,
    more_watchers: Vec<Arc<Parker>>,
}

impl Links {
    #[inline]
    pub(super) fn take_home(&mut self) -> Option<Home> {
        let (pool, location) = self.home.take()?;
        let options = self.rare.as_mut().and_then(|rare| rare.options.take());
        Some(Home { pool, info: TaskInfo { location, options } })
    }

    /// There must be no home yet.
    #[inline]
    pub(super) fn put_home(&mut self, home: Home) {
        self.home = Some((home.pool, home.info.location));
        if home.info.options.is_some() {
            self.rare().options = home.info.options;
        }
    }

    pub(super) fn expiry(&self) -> Option<Instant> {
        self.rare.as_ref()?.options.as_ref()?.expiry
    }

    pub(super) fn replace_waker(&mut self, waker: Waker) -> Option<Waker> {
        self.rare().waker.replace(waker)
    }

    pub(super) fn take_waker(&mut self) -> Option<Waker> {
        self.rare.as_mut()?.waker.take()
    }

    /// The threads in `join`, `wait_timeout` or a scope's end, and the task in `current::sleep`.
    pub(super) fn watchers(&self) -> impl Iterator<Item = &Arc<Parker>> {
        self.watcher.iter().chain(self.rare.iter().flat_map(|rare| &rare.more_watchers))
    }

    pub(super) fn add_watcher(&mut self, parker: Arc<Parker>) {
        match self.watcher {
            None => self.watcher = Some(parker),
            Some(_) => self.rare().more_watchers.push(parker),
        }
    }

    pub(super) fn remove_watcher(&mut self, parker: &Arc<Parker>) {
        if self.watcher.take_if(|watcher| Arc::ptr_eq(watcher, parker)).is_none() {
            self.rare().more_watchers.retain(|watcher| !Arc::ptr_eq(watcher, parker));
        }
    }

    fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }
}
