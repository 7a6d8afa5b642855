//! One pool's keys, and the pool that they make.

use std::time::Duration;

use pool_core::{
    BlockingQueue, Builder, ConfigError, Executor, Growth, Hooks, NoHooks, Pool, Reject, Stats,
};
use pool_policies::Abort;
use toml::Value;

use super::RegistryError;
use super::policy::{Policy, PolicyKind};
use super::queue::{self, QueueKind};
use super::value::{Spelled, Weights};

/// Declares each key once, as a field that is `None` when the file leaves the key out.
macro_rules! keys {
    ($($key:ident: $type:ty,)+) => {
        #[derive(Clone, Debug, Default)]
        pub(super) struct Settings {
            $(pub(super) $key: Option<$type>,)+
        }

        impl Settings {
            pub(super) fn set(&mut self, key: &str, value: &Value) -> Result<(), String> {
                match key {
                    $(stringify!($key) => self.$key = Some(Spelled::read(value)?),)+
                    _ => {
                        let keys = [$(stringify!($key)),+].join(", ");
                        return Err(format!("unknown key; the keys are {keys}"));
                    }
                }
                Ok(())
            }

            /// Fills in the keys that are left out.
            pub(super) fn or(&self, others: &Self) -> Self {
                Self { $($key: self.$key.as_ref().or(others.$key.as_ref()).cloned(),)+ }
            }
        }
    };
}

keys! {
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
    shed_target: Duration,
    shed_interval: Duration,
    policy: PolicyKind,
    block_timeout: Duration,
    growth: Growth,
    stack_size: usize,
    inline_joins: bool,
}

impl Settings {
    pub(super) fn policy(&self) -> Policy {
        let block_timeout = self.block_timeout.unwrap_or(Duration::MAX);
        Policy { kind: self.policy.unwrap_or_default(), block_timeout }
    }

    /// Has the builder check the settings and fill in its defaults, by making a pool that starts no
    /// thread and that no hook hears of.
    pub(super) fn rehearse(&self, name: &str) -> Result<Stats, RegistryError> {
        Ok(self.build(name, Abort, NoHooks)?.stats())
    }

    pub(super) fn build(
        &self,
        name: &str,
        policy: impl Reject,
        hooks: impl Hooks,
    ) -> Result<Pool, RegistryError> {
        self.builder()
            .and_then(|builder| builder.name(name).policy(policy).hooks(hooks).boxed().build())
            .map_err(|error| RegistryError::of_setting(name, &error))
    }

    fn builder(&self) -> Result<Builder<Box<dyn BlockingQueue>, Abort>, ConfigError> {
        if self.block_timeout.is_some() && self.policy != Some(PolicyKind::Block) {
            let problem = r#"only policy "block" waits; remove this key or choose that policy"#;
            return Err(ConfigError::new("block_timeout", problem));
        }
        let mut builder = Executor::builder(queue::build(self)?, Abort);
        macro_rules! pass_on {
            ($($key:ident),+) => {$(
                if let Some(value) = self.$key {
                    builder = builder.$key(value);
                }
            )+};
        }
        pass_on!(core_size, max_size, keep_alive, allow_core_timeout);
        pass_on!(growth, stack_size, inline_joins);
        Ok(builder)
    }
}
