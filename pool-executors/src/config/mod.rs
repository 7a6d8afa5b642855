//! Named pools from a TOML file.
//!
//! [`mod@file`] reads the text as [`settings`], which build pools; [`reload`] changes those pools.

mod error;
mod file;
mod policy;
mod queue;
mod reload;
mod settings;
mod value;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use pool_core::{Hooks, NoHooks, Pool};

pub use error::RegistryError;
use policy::{LivePolicy, PolicyKind};
pub use reload::ConfigChange;
use reload::Plan;
use settings::Settings;

/// Named pools that a TOML file describes, and can retune while they run.
///
/// ```
/// let registry = pool_executors::Registry::from_toml(
///     r#"
///     [pools.io]
///     core_size = 2
///     max_size = 16
///     capacity = 1000
///     policy = "caller-runs"
///     "#,
/// )?;
/// let io = registry.get("io").expect("the file names it");
/// assert_eq!(io.submit(|| 6 * 7)?.join()?, 42);
///
/// let changes = registry.reload("[pools.io]\nmax_size = 32\n")?;
/// assert_eq!(changes[0].to_string(), r#"pool "io": max_size 16 -> 32"#);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Every key is optional, and one that is named after a [`Builder`](crate::Builder) method has that
/// method's default.
///
/// | Key | Value | Changes live |
/// | --- | --- | --- |
/// | `core_size`, `max_size` | a number of workers | yes |
/// | `keep_alive` | a time such as `"30s"`, or `"never"` | yes |
/// | `allow_core_timeout` | `true` or `false` | yes |
/// | `queue` | `"linked"` (the default), `"array"`, `"priority"`, `"keyed"`, `"fair"`, `"synchronous"`, `"work-stealing"` or `"delay"` | no |
/// | `capacity` | a number of tasks: needed for an array queue, and a bound for a linked, priority, keyed or fair one | yes, but not an array's |
/// | `weights` | for a fair queue, a table by the tenant's name, such as `{ gold = 3 }` | no |
/// | `max_running` | for a fair queue, a number of tasks for each tenant | no |
/// | `per_key` | for a keyed queue, a number of tasks for each key | no |
/// | `ageing` | for a priority queue, a time, or `"never"` (the default) | no |
/// | `shed_target`, `shed_interval` | times, which put the queue in a [`SheddingQueue`](crate::SheddingQueue) | no |
/// | `policy` | `"abort"` (the default), `"caller-runs"`, `"discard"`, `"discard-oldest"` or `"block"` | yes |
/// | `block_timeout` | how long `"block"` waits: a time, or `"never"` (the default) | yes |
/// | `growth` | `"queue-first"` or `"threads-first"` | no |
/// | `stack_size` | a number of bytes | no |
/// | `inline_joins` | `true` or `false` | no |
#[derive(Debug)]
pub struct Registry {
    members: BTreeMap<String, Member>,
    /// What the files so far have said of each member. Locked for the whole of a reload, so that
    /// reloads take turns; tasks and [`get`](Self::get) never need it.
    in_force: Mutex<BTreeMap<String, Settings>>,
}

#[derive(Debug)]
struct Member {
    pool: Arc<Pool>,
    policy: LivePolicy,
}

impl Registry {
    /// Builds a pool for each `[pools.<name>]` table. None has threads until it gets tasks.
    ///
    /// # Errors
    ///
    /// If the text is not TOML, names no pool, or has a key or a value that cannot work.
    pub fn from_toml(text: &str) -> Result<Self, RegistryError> {
        Self::from_toml_with_hooks(text, |_| NoHooks)
    }

    /// Like [`from_toml`](Self::from_toml), and gives each pool the hooks that `hooks_for` makes
    /// from its name. Return a `Box<dyn Hooks>` if they differ in type.
    ///
    /// # Errors
    ///
    /// The same, before any hooks are made.
    pub fn from_toml_with_hooks<H: Hooks>(
        text: &str,
        mut hooks_for: impl FnMut(&str) -> H,
    ) -> Result<Self, RegistryError> {
        let file = file::parse(text)?;
        if file.is_empty() {
            return Err(RegistryError::of_file(
                "the file names no pool; add a [pools.<name>] table",
            ));
        }
        for (name, settings) in &file {
            settings.rehearse(name)?;
        }
        let mut members = BTreeMap::new();
        for (name, settings) in &file {
            let policy = LivePolicy::new(settings.policy());
            let pool = Arc::new(settings.build(name, policy.clone(), hooks_for(name))?);
            members.insert(name.clone(), Member { pool, policy });
        }
        Ok(Self { members, in_force: Mutex::new(file) })
    }

    /// The pool of that name. It stays the same pool through every reload, so it can be kept.
    pub fn get(&self, name: &str) -> Option<Arc<Pool>> {
        self.members.get(name).map(|member| member.pool.clone())
    }

    /// How long a submitter now waits for room in that pool, if its policy is `"block"`.
    ///
    /// Async code must not meet that policy. It can give [`submit_async`](Pool::submit_async) this
    /// long instead.
    pub fn block_timeout(&self, name: &str) -> Option<Duration> {
        let policy = self.members.get(name)?.policy.get();
        (policy.kind == PolicyKind::Block).then_some(policy.block_timeout)
    }

    /// Every pool with its name, in order of name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Arc<Pool>)> {
        self.members.iter().map(|(name, member)| (name.as_str(), &member.pool))
    }

    /// Retunes the running pools, and says what changed.
    ///
    /// The text may have been caught half saved, so a pool or a key that it leaves out stays as it
    /// is. To return to a default, write the default.
    ///
    /// # Errors
    ///
    /// If the text has a syntax error, has a key or a value that cannot work, changes a setting
    /// that cannot change live, or names a new pool. No pool is then changed.
    pub fn reload(&self, text: &str) -> Result<Vec<ConfigChange>, RegistryError> {
        let file = file::parse(text)?;
        let mut in_force = self.in_force.lock().unwrap_or_else(PoisonError::into_inner);
        let mut plans = Vec::new();
        for (name, written) in &file {
            let Some(member) = self.members.get(name) else {
                return Err(RegistryError::no_such_pool(name, self.members.keys()));
            };
            plans.push((name, Plan::new(name, member, &in_force[name], written)?));
        }
        let mut changes = Vec::new();
        for (name, plan) in plans {
            changes.extend(plan.changes());
            in_force.insert(name.clone(), plan.apply()?);
        }
        Ok(changes)
    }

    /// [Shuts down](Pool::shutdown) every pool. Their backlogs still run. Does not wait.
    pub fn shutdown(&self) {
        self.iter().for_each(|(_, pool)| pool.shutdown());
    }

    /// Waits for every pool to [terminate](Pool::await_termination), up to `timeout` in all, and
    /// says whether they have.
    pub fn await_termination(&self, timeout: Duration) -> bool {
        let began = Instant::now();
        let mut terminated = true;
        // Even when time is up: a pool that has been waited for in vain no longer blocks on drop.
        for (_, pool) in self.iter() {
            terminated &= pool.await_termination(timeout.saturating_sub(began.elapsed()));
        }
        terminated
    }
}
