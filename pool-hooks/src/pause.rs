//! Holding tasks back.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};

use pool_core::{Hooks, TaskInfo};

use crate::lock::lock;

/// Stops workers from starting tasks, until [`resume`](Self::resume).
///
/// Running tasks finish, and admission goes on. Each worker waits with the task that it has taken,
/// which counts as active and can no longer be prevented. Shutdown lifts the pause for good, so give
/// each pool its own.
///
/// ```
/// use std::time::Duration;
///
/// let pause = pool_hooks::Pause::new();
/// let pool = pool_executors::fixed(2).hooks(pause.clone()).build()?;
/// pause.pause();
/// let handle = pool.submit(|| 42)?;
/// assert!(!handle.wait_timeout(Duration::from_millis(10)));
/// pause.resume();
/// assert_eq!(handle.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Pause(Arc<State>);

#[derive(Debug, Default)]
struct State {
    /// Changed only under the lock, and read without it while tasks flow.
    paused: AtomicBool,
    shut_down: Mutex<bool>,
    resumed: Condvar,
}

impl Pause {
    /// A hook that is not paused.
    pub fn new() -> Self {
        Self::default()
    }

    /// Holds back every task that has not started. Does nothing after shutdown.
    pub fn pause(&self) {
        let shut_down = lock(&self.0.shut_down);
        self.0.paused.store(!*shut_down, SeqCst);
    }

    /// Lets tasks start again.
    pub fn resume(&self) {
        let _changing = lock(&self.0.shut_down);
        self.0.paused.store(false, SeqCst);
        self.0.resumed.notify_all();
    }

    /// Whether tasks are being held back.
    pub fn is_paused(&self) -> bool {
        self.0.paused.load(SeqCst)
    }
}

impl Hooks for Pause {
    fn before_execute(&self, _: &TaskInfo) {
        if self.is_paused() {
            let guard = lock(&self.0.shut_down);
            drop(self.0.resumed.wait_while(guard, |_| self.is_paused()));
        }
    }

    fn shutdown(&self) {
        *lock(&self.0.shut_down) = true;
        self.resume();
    }
}
