//! [`PoolConfig`]: one pool's settings, and building a pool from them.

use std::time::Duration;

use pool_core::{BlockingQueue, Builder, ConfigError, Executor, Hooks, NoHooks, Reject, Stats};

use super::ConfigChange;
use super::growth::{self, GrowthKind, SizingHook};
use super::policy::{Policy, PolicyKind};
use super::queue::{self, AnyQueue, QueueKind};
use super::reload::Plan;
use super::value::{Bytes, Spelled, Value, Weights};

type Configured<H> = Builder<AnyQueue, Box<dyn Reject>, H>;

/// Declares each key once, as a field that is `None` when the file leaves the key out.
macro_rules! keys {
    ($(#[$doc:meta])* pub struct PoolConfig { $($key:ident: $type:ty,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct PoolConfig {
            $(pub(super) $key: Option<$type>,)+
        }

        impl PoolConfig {
            pub(super) const KEYS: &[&str] = &[$(stringify!($key)),+];

            pub(super) fn set(&mut self, key: &str, value: &Value) -> Result<(), String> {
                match key {
                    $(stringify!($key) => self.$key = Some(Spelled::read(value)?),)+
                    _ => unreachable!("{key} is not one of the keys"),
                }
                Ok(())
            }

            /// The keys that are given.
            pub(super) fn entries(&self) -> Vec<(&'static str, Value)> {
                let all = [$(self.$key.as_ref().map(|it| (stringify!($key), it.write()))),+];
                all.into_iter().flatten().collect()
            }

            /// Fills in the keys that are left out.
            pub(super) fn or(&self, others: &Self) -> Self {
                Self { $($key: self.$key.as_ref().or(others.$key.as_ref()).cloned(),)+ }
            }
        }
    };
}

keys! {
    /// One pool's settings, as a field of your own: from TOML, YAML, JSON, the environment, or any
    /// other format of `serde` that names its keys.
    ///
    /// ```
    /// #[derive(serde::Deserialize)]
    /// struct Settings {
    ///     port: u16,
    ///     io: pool_executors::PoolConfig,
    /// }
    ///
    /// let settings: Settings = toml::from_str("port = 80\nio = { core_size = 2, capacity = 50 }")?;
    /// let pool = settings.io.builder()?.name("io").build()?;
    /// assert_eq!(pool.stats().queue_capacity, Some(50));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// Every key is optional, and one that is named after a [`Builder`] method has that method's
    /// default. A null counts as left out.
    ///
    /// | Key | Value | Changes live |
    /// | --- | --- | --- |
    /// | `core_size`, `max_size` | a number of workers | yes |
    /// | `keep_alive` | a time such as `"30s"` or `"PT30S"`, or `"never"` | yes |
    /// | `allow_core_timeout` | `true` or `false` | yes |
    /// | `queue` | `"linked"` (the default), `"array"`, `"priority"`, `"keyed"`, `"fair"`, `"synchronous"`, `"work-stealing"` or `"delay"` | no |
    /// | `capacity` | a number of tasks: needed for an array queue, and a bound for a linked, priority, keyed or fair one | yes, but not an array's |
    /// | `weights` | for a fair queue, a table by the tenant's name, such as `{ gold = 3 }` | no |
    /// | `max_running` | for a fair queue, a number of tasks for each tenant | no |
    /// | `per_key` | for a keyed queue, a number of tasks for each key | no |
    /// | `ageing` | for a priority queue, a time, or `"never"` (the default) | no |
    /// | `run_after_shutdown` | for a delay queue, `true` or `false` | no |
    /// | `shed_target`, `shed_interval` | times, which put the queue in a [`SheddingQueue`](crate::SheddingQueue) | no |
    /// | `rate_count`, `rate_period`, `rate_burst` | a number of tasks, the time in which they may start, and how many at once (1 by default), which put the queue in a [`RateLimitedQueue`](crate::RateLimitedQueue) | no |
    /// | `policy` | `"abort"` (the default), `"caller-runs"`, `"discard"`, `"discard-oldest"` or `"block"` | in a [`Registry`](crate::Registry) |
    /// | `block_timeout` | how long `"block"` waits: a time, or `"never"` (the default) | in a `Registry` |
    /// | `growth` | `"queue-first"`, `"threads-first"`, `"when-blocked"`, or `"adaptive"` with that feature and a `max_size` | no |
    /// | `stack_size` | a number of bytes, or a size such as `"8 MiB"`; `M` and `MB` mean the same | no |
    /// | `inline_joins` | `true` or `false` | no |
    /// | `spin_limit` | a time | no |
    ///
    /// Keys and names may use any letter case and word separators, so `corePoolSize` works too. A
    /// name from Java or its frameworks is either understood, or refused with advice. A number or a
    /// flag may be in quotes. An unknown key is an error, except under `#[serde(flatten)]`: there,
    /// put `deny_unknown_fields` on the outer struct to refuse it. Serializing gives the keys that
    /// were set, spelled as above.
    pub struct PoolConfig {
        core_size: usize,
        max_size: usize,
        keep_alive: Duration,
        allow_core_timeout: bool,
        queue: QueueKind,
        capacity: usize,
        weights: Weights,
        max_running: usize,
        per_key: usize,
        ageing: Duration,
        run_after_shutdown: bool,
        shed_target: Duration,
        shed_interval: Duration,
        rate_count: u32,
        rate_period: Duration,
        rate_burst: u32,
        policy: PolicyKind,
        block_timeout: Duration,
        growth: GrowthKind,
        stack_size: Bytes,
        inline_joins: bool,
        spin_limit: Duration,
    }
}

impl PoolConfig {
    /// A builder with these settings, ready for a name, hooks or a thread factory. A queue of your
    /// own takes the place of all the queue's keys, `capacity` included.
    ///
    /// ```
    /// let config: pool_executors::PoolConfig = toml::from_str("corePoolSize = '3'")?;
    /// let pool: pool_executors::Pool = config.builder()?.name("io").boxed().build()?;
    /// assert_eq!(pool.stats().core_size, 3);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a key does not suit the queue or the policy. [`Builder::build`] checks the rest.
    pub fn builder(&self) -> Result<Configured<(NoHooks, SizingHook)>, ConfigError> {
        Ok(self.builder_without_hooks()?.hooks(growth::hook(self)))
    }

    fn builder_without_hooks(&self) -> Result<Configured<NoHooks>, ConfigError> {
        if self.block_timeout.is_some() && self.policy != Some(PolicyKind::Block) {
            let problem = r#"only policy "block" waits; remove this key or choose that policy"#;
            return Err(ConfigError::new("block_timeout", problem));
        }
        if self.spin_limit == Some(Duration::MAX) {
            let problem = r#"write "0s" never to spin, or remove this key for the default"#;
            return Err(ConfigError::new("spin_limit", problem));
        }
        let policy: Box<dyn Reject> = Box::new(self.policy());
        let mut builder =
            Executor::builder(queue::build(self)?, policy).growth(growth::order(self)?);
        macro_rules! pass_on {
            ($($key:ident),+) => {$(
                if let Some(value) = self.$key {
                    builder = builder.$key(value);
                }
            )+};
        }
        pass_on!(core_size, max_size, keep_alive, allow_core_timeout);
        pass_on!(inline_joins, spin_limit);
        if let Some(Bytes(bytes)) = self.stack_size {
            builder = builder.stack_size(bytes);
        }
        Ok(builder)
    }

    /// Applies the `newer` settings to a running pool, and returns what changed. `self` should hold
    /// the pool's current settings, and is updated to match.
    ///
    /// The pool may have parts of your own. If it was not built from any settings, start from
    /// `PoolConfig::default()`. A key that `newer` leaves out stays as it is. The exception is a
    /// core or maximum size that was never given: it moves with the other size if the two were
    /// equal, or if the pair would otherwise be invalid.
    ///
    /// ```
    /// use pool_executors::PoolConfig;
    ///
    /// let mut config: PoolConfig = toml::from_str("core_size = 2\ncapacity = 50")?;
    /// let pool = config.builder()?.thread_factory(|thread, run| thread.spawn(run)).build()?;
    ///
    /// let changes = config.retune(&pool, &toml::from_str("capacity = 80")?)?;
    /// assert_eq!(changes[0].to_string(), "capacity 50 -> 80");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a value cannot work, or `newer` changes anything but the sizes, the keep-alive, core
    /// time-out and the capacity. Nothing is then changed.
    pub fn retune<Q: BlockingQueue, R: Reject, H: Hooks>(
        &mut self,
        pool: &Executor<Q, R, H>,
        newer: &Self,
    ) -> Result<Vec<ConfigChange>, ConfigError> {
        let plan = Plan::for_any_pool(pool.stats(), self, newer)?;
        let changes = plan.changes(None).collect();
        *self = plan.apply(pool)?;
        Ok(changes)
    }

    pub(super) fn policy(&self) -> Policy {
        let block_timeout = self.block_timeout.unwrap_or(Duration::MAX);
        Policy { kind: self.policy.unwrap_or_default(), block_timeout }
    }

    /// Checks the settings by building a throwaway pool, which starts no thread and has no hooks.
    /// Returns its stats, which show the limits with the builder's defaults filled in.
    pub(super) fn dry_run(&self, name: &str) -> Result<Stats, ConfigError> {
        Ok(self.builder_without_hooks()?.name(name).build()?.stats())
    }
}
