//! Tracks who may still submit to a pool that is shutting down, and what the pool must wait for
//! before it terminates (promise 8). The main lock guards all of it.

use std::sync::Arc;

use crate::task::{PoolId, context};

/// Pools that close together, and admit tasks from each other's workers meanwhile.
pub(crate) type Group = Arc<[PoolId]>;

/// How many times a pool that is shut down tries to start a worker for queued tasks that have none.
/// After that it discards the tasks.
const LAST_RESORTS: u32 = 3;

#[derive(Default)]
pub(crate) struct Termination {
    /// See [`seal`](Self::seal).
    sealed: bool,
    holds: usize,
    /// How many of the [`LAST_RESORTS`] have been used.
    last_resorts: u32,
    /// The pool's own id, set by `close` so that the pool admits tasks from its own workers.
    own_id: Option<PoolId>,
    groups: Vec<Group>,
    /// `shutdown` has been called, so no worker may submit any more.
    is_strict: bool,
}

/// Who may still submit.
impl Termination {
    pub(crate) fn admit_workers_of(&mut self, own_id: PoolId) {
        self.own_id = Some(own_id);
    }

    pub(crate) fn admit_no_workers(&mut self) {
        self.is_strict = true;
    }

    pub(crate) fn join_group(&mut self, group: &Group) {
        self.groups.push(group.clone());
    }

    pub(crate) fn leave_group(&mut self, group: &Group) {
        self.groups.retain(|other| !Arc::ptr_eq(other, group));
    }

    /// Whether a pool in the `Shutdown` state admits a task from the calling thread.
    pub(crate) fn admit(&mut self, is_step: bool) -> bool {
        let mut related = self.own_id.iter().chain(self.groups.iter().flat_map(|group| &**group));
        let is_admitted =
            is_step || !self.is_strict && related.any(|&pool| context::is_worker_of(pool));
        if is_admitted {
            // The new task gets a full set of attempts to start a worker.
            self.reset_last_resorts();
        }
        is_admitted
    }

    /// Whether a worker of this pool or its group may still submit a task that would be admitted.
    pub(crate) fn expects_tasks(&self, has_busy_worker: bool) -> bool {
        !self.is_strict && (has_busy_worker || !self.groups.is_empty())
    }
}

/// A token that keeps the pool from terminating. Each launch of a worker holds one, and so does
/// each shutdown call that is in progress.
#[must_use = "the pool cannot terminate until this is released"]
pub(crate) struct Hold(());

impl Termination {
    /// Marks the pool as *sealed*: shutdown has closed the gate, so no offer from outside is still
    /// in progress.
    pub(crate) fn seal(&mut self) {
        self.sealed = true;
    }

    pub(crate) fn is_sealed(&self) -> bool {
        self.sealed
    }

    pub(crate) fn hold(&mut self) -> Hold {
        self.holds += 1;
        Hold(())
    }

    pub(crate) fn release(&mut self, _: Hold) {
        self.holds -= 1;
    }

    /// Whether the pool is sealed and every [`Hold`] is released. It can then terminate as soon as
    /// it has no workers and no tasks.
    pub(crate) fn is_due(&self) -> bool {
        self.sealed && self.holds == 0
    }

    pub(crate) fn reset_last_resorts(&mut self) {
        self.last_resorts = 0;
    }

    /// Uses up one attempt to start a worker for the queued tasks. Returns false if none is left.
    pub(crate) fn take_last_resort(&mut self) -> bool {
        self.last_resorts += 1;
        self.last_resorts <= LAST_RESORTS
    }
}

#[cfg(all(test, not(pool_loom)))]
mod tests {
    use super::*;

    #[test]
    fn it_is_due_once_sealed_and_released_by_all() {
        let mut termination = Termination::default();
        assert!(!termination.is_due());
        let holds = [termination.hold(), termination.hold()];
        termination.seal();
        for hold in holds {
            assert!(!termination.is_due());
            termination.release(hold);
        }
        assert!(termination.is_due());
    }

    #[test]
    fn the_last_resorts_run_out() {
        let mut termination = Termination::default();
        assert_eq!((0..10).filter(|_| termination.take_last_resort()).count(), 3);
    }
}
