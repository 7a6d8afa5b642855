//! A result cell's options and waiters.
//!
//! The size of a cell decides what a `submit` costs, so all but the commonest of these are boxed.

use std::sync::Arc;
use std::task::Waker;

use crate::task::info::Options;
use crate::util::wait::Parker;

#[derive(Default)]
pub(super) struct Waiters {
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

impl Waiters {
    pub(super) fn options(&self) -> Option<&Options> {
        self.rare.as_ref()?.options.as_deref()
    }

    pub(super) fn replace_options(&mut self, options: Arc<Options>) -> Option<Arc<Options>> {
        self.rare().options.replace(options)
    }

    pub(super) fn take_options(&mut self) -> Option<Arc<Options>> {
        self.rare.as_mut()?.options.take()
    }

    pub(super) fn replace_waker(&mut self, waker: Waker) -> Option<Waker> {
        self.rare().waker.replace(waker)
    }

    pub(super) fn take_waker(&mut self) -> Option<Waker> {
        self.rare.as_mut()?.waker.take()
    }

    /// The threads in `join`, `wait_timeout` or a scope's end, and the task in `current::sleep`.
    pub(super) fn watchers(&self) -> impl Iterator<Item = Arc<Parker>> + use<> {
        let more = self.rare.as_ref().map(|rare| rare.more_watchers.clone());
        self.watcher.clone().into_iter().chain(more.into_iter().flatten())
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
