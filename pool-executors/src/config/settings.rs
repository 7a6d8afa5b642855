//! One pool's keys, and the pool that they make.

use std::time::Duration;

use pool_core::{
    BlockingQueue, Builder, ConfigError, Executor, Growth, Hooks, NoHooks, Pool, Reject, Stats,
};
use pool_policies::Abort;
use pool_queues::{
    ArrayQueue, DelayQueue, KeyedQueue, LinkedQueue, PriorityQueue, SynchronousQueue,
    WorkStealingQueue,
};
use toml::Value;

use super::RegistryError;
use super::policy::{Policy, PolicyKind};
use super::value::{Named, Spelled};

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
                Self { $($key: self.$key.or(others.$key),)+ }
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
    policy: PolicyKind,
    block_timeout: Duration,
    growth: Growth,
    stack_size: usize,
    inline_joins: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum QueueKind {
    #[default]
    Linked,
    Array,
    Priority,
    Keyed,
    Synchronous,
    WorkStealing,
    Delay,
}

impl Named for QueueKind {
    const NAMES: &[(&str, Self)] = &[
        ("linked", Self::Linked),
        ("array", Self::Array),
        ("priority", Self::Priority),
        ("keyed", Self::Keyed),
        ("synchronous", Self::Synchronous),
        ("work-stealing", Self::WorkStealing),
        ("delay", Self::Delay),
    ];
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
        let mut builder = Executor::builder(self.queue()?, Abort);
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

    fn queue(&self) -> Result<Box<dyn BlockingQueue>, ConfigError> {
        use QueueKind::{Array, Delay, Keyed, Linked, Priority, Synchronous, WorkStealing};
        Ok(match (self.queue.unwrap_or_default(), self.capacity) {
            (Linked, None) => Box::new(LinkedQueue::unbounded()),
            (Linked, Some(capacity)) => Box::new(LinkedQueue::bounded(capacity)),
            (Priority, None) => Box::new(PriorityQueue::unbounded()),
            (Priority, Some(capacity)) => Box::new(PriorityQueue::bounded(capacity)),
            (Keyed, None) => Box::new(KeyedQueue::unbounded()),
            (Keyed, Some(capacity)) => Box::new(KeyedQueue::bounded(capacity)),
            (Array, Some(capacity)) => Box::new(ArrayQueue::new(capacity)),
            (Synchronous, None) => Box::new(SynchronousQueue::new()),
            (WorkStealing, None) => Box::new(WorkStealingQueue::new()),
            (Delay, None) => Box::new(DelayQueue::new()),
            (Array, None) => {
                let problem = "missing; an array queue needs one, such as capacity = 1000";
                return Err(ConfigError::new("capacity", problem));
            }
            (kind @ (Synchronous | WorkStealing | Delay), Some(_)) => {
                let problem = format!(
                    "a {} queue has none; remove this key or choose a linked, array, priority or \
                     keyed queue",
                    kind.spell()
                );
                return Err(ConfigError::new("capacity", problem));
            }
        })
    }
}
