//! Changing one running pool, in two steps, so that every pool is checked before any is touched.

use std::{fmt, mem};

use pool_core::{ConfigError, Stats};

use super::policy::PolicyKind;
use super::queue::{QueueKind, unless_never};
use super::value::{Spelled, Weights};
use super::{Member, RegistryError, Settings};

/// A setting that a [reload](super::Registry::reload) changed. It displays as
/// `pool "io": max_size 16 -> 32`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigChange {
    pool: String,
    difference: Difference,
}

impl ConfigChange {
    /// The pool's name.
    pub fn pool(&self) -> &str {
        &self.pool
    }

    /// The setting's key, such as `"max_size"`.
    pub fn key(&self) -> &str {
        self.difference.key
    }
}

impl fmt::Display for ConfigChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Difference { key, old, new } = &self.difference;
        write!(f, "pool {:?}: {key} {old} -> {new}", self.pool)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Difference {
    key: &'static str,
    old: String,
    new: String,
}

fn differ<T: Spelled>(key: &'static str, old: T, new: T) -> Option<Difference> {
    differ_or("", key, Some(old), Some(new))
}

/// For a setting that may have no value, which is then called `unset`.
fn differ_or<T: Spelled>(
    unset: &str,
    key: &'static str,
    old: Option<T>,
    new: Option<T>,
) -> Option<Difference> {
    let spell = |value: Option<T>| value.map_or_else(|| unset.into(), T::spell);
    (old != new).then(|| Difference { key, old: spell(old), new: spell(new) })
}

/// A change to one pool that is known to work.
pub(super) struct Plan<'a> {
    name: &'a str,
    member: &'a Member,
    old: State,
    new: State,
}

struct State {
    settings: Settings,
    /// The pool's limits under those settings, defaults included.
    limits: Stats,
}

impl<'a> Plan<'a> {
    pub(super) fn new(
        name: &'a str,
        member: &'a Member,
        in_force: &Settings,
        written: &Settings,
    ) -> Result<Self, RegistryError> {
        let refusal = |error| RegistryError::of_setting(name, &error);
        let old = State { settings: in_force.clone(), limits: member.pool.stats() };
        let mut settings = written.or(&old.left_out_of(written));
        if let (Some(old), Some(new)) = (&old.settings.weights, &mut settings.weights) {
            // Like a key, a tenant that is left out stays as it is.
            *new = old.clone().into_iter().chain(mem::take(new)).collect();
        }
        refuse_fixed_settings(&old.settings, &settings).map_err(refusal)?;

        // A second array would take all its memory at once, and its capacity has not changed.
        let queue = settings.queue.filter(|&queue| queue != QueueKind::Array);
        let mut limits = Settings { queue, ..settings.clone() }.rehearse(name)?;
        // After the rehearsal, so that nobody is told to restart with a value that cannot work.
        refuse_queue_options(&old.settings, &settings).map_err(refusal)?;
        if written.core_size.or(written.max_size).is_none() {
            (limits.core_size, limits.max_size) = (old.limits.core_size, old.limits.max_size);
        }
        Ok(Self { name, member, old, new: State { settings, limits } })
    }

    pub(super) fn changes(&self) -> impl Iterator<Item = ConfigChange> {
        let (old, new) = (&self.old.limits, &self.new.limits);
        let (old_policy, new_policy) = (self.old.settings.policy(), self.new.settings.policy());
        let differences = [
            differ("core_size", old.core_size, new.core_size),
            differ("max_size", old.max_size, new.max_size),
            differ("keep_alive", old.keep_alive, new.keep_alive),
            differ("allow_core_timeout", old.core_timeout, new.core_timeout),
            differ_or("unbounded", "capacity", old.queue_capacity, new.queue_capacity),
            differ("policy", old_policy.kind, new_policy.kind),
            differ("block_timeout", old_policy.block_timeout, new_policy.block_timeout)
                .filter(|_| new_policy.kind == PolicyKind::Block),
        ];
        let change = |difference| ConfigChange { pool: self.name.into(), difference };
        differences.into_iter().flatten().map(change)
    }

    /// Gives the settings that are now in force. It could fail only if the application were tuning
    /// the same pool at the same moment.
    pub(super) fn apply(self) -> Result<Settings, RegistryError> {
        self.tune().map_err(|error| RegistryError::of_setting(self.name, &error))?;
        self.member.policy.set(self.new.settings.policy());
        Ok(self.new.settings)
    }

    /// Tuning wakes idle workers, so what has not changed is left alone.
    fn tune(&self) -> Result<(), ConfigError> {
        let (pool, old, new) = (&self.member.pool, &self.old.limits, &self.new.limits);
        if (old.keep_alive, old.core_timeout) != (new.keep_alive, new.core_timeout) {
            // With core time-out off, any keep-alive is valid.
            pool.set_core_timeout(false)?;
            pool.set_keep_alive(new.keep_alive)?;
            pool.set_core_timeout(new.core_timeout)?;
        }
        // Before the sizes, since the new maximum may be reachable only with a bounded queue.
        if let Some(capacity) = new.queue_capacity.filter(|&new| Some(new) != old.queue_capacity) {
            pool.set_queue_capacity(capacity)?;
        }
        if (old.core_size, old.max_size) != (new.core_size, new.max_size) {
            pool.resize(new.core_size, new.max_size)?;
        }
        Ok(())
    }
}

impl State {
    /// The values for keys that a file leaves out: the pool's own, which the application may have
    /// tuned. A size that no file has set stays unset, and so goes on following the other one.
    fn left_out_of(&self, written: &Settings) -> Settings {
        let Self { settings, limits } = self;
        let same_policy = written.policy.is_none() || written.policy == settings.policy;
        Settings {
            core_size: settings.core_size.and(Some(limits.core_size)),
            max_size: settings.max_size.and(Some(limits.max_size)),
            keep_alive: Some(limits.keep_alive),
            allow_core_timeout: Some(limits.core_timeout),
            capacity: limits.queue_capacity.filter(|&capacity| capacity > 0),
            block_timeout: settings.block_timeout.filter(|_| same_policy),
            ..settings.clone()
        }
    }
}

fn refuse_fixed_settings(old: &Settings, new: &Settings) -> Result<(), ConfigError> {
    let is_array = old.queue == Some(QueueKind::Array);
    refuse_any([
        differ("queue", old.queue.unwrap_or_default(), new.queue.unwrap_or_default()),
        differ_or("unbounded", "capacity", old.capacity, new.capacity).filter(|_| is_array),
        differ("growth", old.growth.unwrap_or_default(), new.growth.unwrap_or_default()),
        differ_or("the default", "stack_size", old.stack_size, new.stack_size),
        differ("inline_joins", old.inline_joins.unwrap_or(true), new.inline_joins.unwrap_or(true)),
    ])
}

fn refuse_queue_options(old: &Settings, new: &Settings) -> Result<(), ConfigError> {
    let (target, new_target) = (unless_never(old.shed_target), unless_never(new.shed_target));
    let weight = |tenant| old.weights.as_ref().and_then(|old| old.get(tenant)).map_or(1, |&w| w);
    let changed_weight = new.weights.iter().flatten().find_map(|(tenant, &new_weight)| {
        let [old, new] = [weight(tenant), new_weight].map(|w| Weights::from([(tenant.clone(), w)]));
        differ("weights", old, new)
    });
    refuse_any([
        changed_weight,
        differ_or("unlimited", "max_running", old.max_running, new.max_running),
        differ_or("unlimited", "per_key", old.per_key, new.per_key),
        differ_or("never", "ageing", unless_never(old.ageing), unless_never(new.ageing)),
        differ_or("never", "shed_target", target, new_target),
        differ_or("the default", "shed_interval", old.shed_interval, new.shed_interval),
    ])
}

fn refuse_any<const N: usize>(differences: [Option<Difference>; N]) -> Result<(), ConfigError> {
    let Some(Difference { key, old, new }) = differences.into_iter().flatten().next() else {
        return Ok(());
    };
    let limit = if key == "capacity" { "in an array queue" } else { "while the pool runs" };
    let problem = format!("it cannot change from {old} to {new} {limit}; put it back, or restart");
    Err(ConfigError::new(key, problem))
}
