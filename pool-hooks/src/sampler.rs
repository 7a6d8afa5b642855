//! A thread and some state for each pool, for the hooks that look at a pool between its events.

use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fmt, mem};

use pool_core::{ConfigError, PoolView};

use crate::lock::lock;

/// Keeps a `T` for one pool, and samples it until the pool terminates.
///
/// A task's hooks are not told which pool calls them. So a clone starts out with no pool, which
/// keeps pools apart, and shares only the list of them all.
pub(crate) struct Sampler<T> {
    own: OnceLock<Arc<T>>,
    all: Arc<Mutex<Vec<Weak<T>>>>,
    /// Dropping the sender ends the thread.
    thread: Mutex<Option<(Sender<()>, JoinHandle<()>)>>,
}

impl<T: Send + Sync + 'static> Sampler<T> {
    /// Refuses a second pool.
    pub(crate) fn validate(&self) -> Result<(), ConfigError> {
        let problem = "this hook has a pool already; give each pool a clone, not a shared `Arc`";
        self.own.get().map_or(Ok(()), |_| Err(ConfigError::new("hooks", problem)))
    }

    /// Calls `sample` every `period`, and once more when stopped, on the thread `<pool>-<role>`.
    pub(crate) fn start(
        &self,
        pool: &PoolView,
        role: &str,
        period: Duration,
        state: T,
        mut sample: impl FnMut(&T) + Send + 'static,
    ) {
        let state = Arc::new(state);
        assert!(self.own.set(state.clone()).is_ok(), "give each pool its own clone of this hook");
        let mut all = lock(&self.all);
        all.retain(|state| state.strong_count() > 0);
        all.push(Arc::downgrade(&state));
        drop(all);

        let (running, stopped) = mpsc::channel();
        let name = format!("{}-{role}", pool.name());
        let pool = pool.clone();
        let thread = thread::Builder::new().name(name.clone()).spawn(move || {
            pool.adopt_thread();
            while stopped.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
                contain(|| sample(&state));
            }
            contain(|| sample(&state));
        });
        let thread = thread.unwrap_or_else(|cause| panic!("cannot start thread {name}: {cause}"));
        *lock(&self.thread) = Some((running, thread));
    }

    /// Waits for the last sample, unless it is a sample that ended the pool.
    pub(crate) fn stop(&self) {
        let Some((running, thread)) = lock(&self.thread).take() else { return };
        drop(running);
        if thread.thread().id() != thread::current().id() {
            drop(thread.join());
        }
    }

    /// The state of this clone's pool.
    pub(crate) fn own(&self) -> Option<&T> {
        self.own.get().map(|state| &**state)
    }

    /// The state of every clone's pool.
    pub(crate) fn all(&self) -> Vec<Arc<T>> {
        lock(&self.all).iter().filter_map(Weak::upgrade).collect()
    }
}

impl<T> Clone for Sampler<T> {
    fn clone(&self) -> Self {
        Self { all: self.all.clone(), ..Self::default() }
    }
}

impl<T> Default for Sampler<T> {
    fn default() -> Self {
        Self { own: OnceLock::new(), all: Arc::default(), thread: Mutex::default() }
    }
}

impl<T> fmt::Debug for Sampler<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sampler").finish_non_exhaustive()
    }
}

/// Runs user code and swallows its panic, which the process's panic hook has already reported.
pub(crate) fn contain(code: impl FnOnce()) {
    if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(code)) {
        // A payload's destructor can panic too.
        let _ = panic::catch_unwind(AssertUnwindSafe(|| drop(payload))).map_err(mem::forget);
    }
}
