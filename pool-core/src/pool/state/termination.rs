//! What stands between a pool and termination (promise 8). Kept under the main lock.

/// How many workers are tried, after shutdown, for a backlog that has none.
const LAST_RESORTS: u32 = 3;

#[derive(Default)]
pub(crate) struct Termination {
    sealed: bool,
    holds: usize,
    last_resorts: u32,
}

/// A thread or a call that must end before the pool can terminate.
#[must_use = "the pool cannot terminate until this is released"]
pub(crate) struct Hold(());

impl Termination {
    /// Notes that the pool is shut down and its last offer has landed.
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

    /// Whether only workers and tasks can still be in the way.
    pub(crate) fn is_due(&self) -> bool {
        self.sealed && self.holds == 0
    }

    /// Uses up one try at a worker for the backlog. False if there are none left.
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
