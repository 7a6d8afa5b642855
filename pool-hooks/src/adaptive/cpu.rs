//! How much CPU a pool's workers get, and how much they are denied.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use cpu_time::ProcessTime;

use crate::lock::lock;

#[derive(Clone, Copy, Default)]
pub(super) struct CpuTime {
    pub(super) used: Duration,
    pub(super) denied: Duration,
}

/// Where the system keeps the times of each worker.
#[derive(Default)]
pub(super) struct Accounts(Mutex<HashMap<ThreadId, Arc<Path>>>);

impl Accounts {
    pub(super) fn add_this_thread(&self) {
        if let Some(account) = system::own_account() {
            lock(&self.0).insert(thread::current().id(), account);
        }
    }

    pub(super) fn remove_this_thread(&self) {
        lock(&self.0).remove(&thread::current().id());
    }
}

/// Holds the last reading.
pub(super) enum Meter {
    Workers(HashMap<ThreadId, CpuTime>),
    /// Where the system has no accounts. Nothing is then known to be denied.
    Process(Duration),
}

impl Meter {
    pub(super) fn new() -> Self {
        match system::own_account().and_then(|account| system::read(&account)) {
            Some(_) => Self::Workers(HashMap::new()),
            None => Self::Process(process_time()),
        }
    }

    /// The time since the last reading.
    pub(super) fn read(&mut self, accounts: &Accounts) -> CpuTime {
        let mut sum = CpuTime::default();
        match self {
            Self::Workers(last) => {
                // A copy, so that no worker waits for the reading.
                let accounts = lock(&accounts.0).clone();
                last.retain(|worker, _| accounts.contains_key(worker));
                for (worker, account) in accounts {
                    let Some(now) = system::read(&account) else { continue };
                    let before = last.insert(worker, now).unwrap_or_default();
                    sum.used += now.used.saturating_sub(before.used);
                    sum.denied += now.denied.saturating_sub(before.denied);
                }
            }
            Self::Process(last) => {
                sum.used = process_time().saturating_sub(*last);
                *last += sum.used;
            }
        }
        sum
    }
}

fn process_time() -> Duration {
    ProcessTime::try_now().map(|time| time.as_duration()).unwrap_or_default()
}

#[cfg(target_os = "linux")]
mod system {
    use procfs_core::FromRead;
    use procfs_core::process::Schedstat;

    use super::{Arc, CpuTime, Duration, Path};

    pub(super) fn own_account() -> Option<Arc<Path>> {
        Some(Path::new("/proc/thread-self/schedstat").canonicalize().ok()?.into())
    }

    pub(super) fn read(account: &Path) -> Option<CpuTime> {
        // A kernel that does not keep the figures gives zeros.
        let times = Schedstat::from_file(account).ok().filter(|times| times.pcount > 0)?;
        let [used, denied] = [times.sum_exec_runtime, times.run_delay].map(Duration::from_nanos);
        Some(CpuTime { used, denied })
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use super::{Arc, CpuTime, Path};

    pub(super) fn own_account() -> Option<Arc<Path>> {
        None
    }

    pub(super) fn read(_: &Path) -> Option<CpuTime> {
        None
    }
}
