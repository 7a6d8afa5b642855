//! Running work on a configured pool, without ever holding up the event loop.

use std::collections::BTreeMap;
use std::sync::{PoisonError, RwLock};
use std::time::Duration;

use pool_executors::{
    ConfigChange, JoinError, PoolConfig, Registry, RegistryError, RejectReason, Rejected,
    SubmitAsync, Task, TaskHandle, current,
};

pub(crate) struct Pools {
    registry: Registry,
    /// Keeps a policy from turning into `"block"` between a look at it and the submission.
    steady: RwLock<()>,
}

/// Where, for whom and how soon some work is to run.
pub(crate) struct Order<'a> {
    /// The task's label. Each label makes series of its own, so it is never a request's text.
    pub(crate) route: &'static str,
    pub(crate) pool: &'a str,
    pub(crate) tenant: Option<&'a str>,
    /// Until the work starts.
    pub(crate) max_wait: Option<Duration>,
    /// Until it ends.
    pub(crate) timeout: Duration,
}

/// Why some work gave no value.
pub(crate) enum NoValue {
    NoSuchPool { name: String, known: Vec<String> },
    Rejected(RejectReason),
    TooSlow(Duration),
    Failed(JoinError),
}

enum Submission<T> {
    Made(TaskHandle<T>),
    MayWait(SubmitAsync<T>, Duration),
}

impl Pools {
    pub(crate) fn new(registry: Registry) -> Self {
        Self { registry, steady: RwLock::default() }
    }

    pub(crate) fn registry(&self) -> &Registry {
        &self.registry
    }

    pub(crate) fn reload(
        &self,
        pools: &BTreeMap<String, PoolConfig>,
    ) -> Result<Vec<ConfigChange>, RegistryError> {
        let _alone = self.steady.write().unwrap_or_else(PoisonError::into_inner);
        self.registry.reload_configs(pools)
    }

    /// Cancels whatever work is left, and waits for the workers, and so their connections, to go.
    pub(crate) async fn stop(&self) {
        self.registry.iter().for_each(|(_, pool)| drop(pool.shutdown_now()));
        for (_, pool) in self.registry.iter() {
            pool.terminated().await;
        }
    }

    /// When a client goes away, the server drops this future. That cancels the work, as the
    /// time-out does.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        order: Order<'_>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, NoValue> {
        let limit = order.timeout;
        let outcome = tokio::time::timeout(limit, self.run_until_dropped(order, work)).await;
        outcome.map_err(|_| NoValue::TooSlow(limit))?
    }

    async fn run_until_dropped<T: Send + 'static>(
        &self,
        order: Order<'_>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, NoValue> {
        // `"caller-runs"` calls this on the event loop, where it only hands the work back.
        let on_worker =
            move || if current::worker_index().is_some() { Ok(work()) } else { Err(work) };
        let handle = match self.submit(order, on_worker)? {
            Submission::Made(handle) => handle,
            Submission::MayWait(room, limit) => {
                let admitted = tokio::time::timeout(limit, room).await;
                admitted.map_err(|_| NoValue::Rejected(RejectReason::TimedOut))??
            }
        };
        match handle.cancel_on_drop().await? {
            Ok(value) => Ok(value),
            Err(work) => {
                let (task, handle) = Task::with_handle(work);
                tokio::task::spawn_blocking(|| task.run());
                Ok(handle.cancel_on_drop().await?)
            }
        }
    }

    fn submit<T: Send + 'static>(
        &self,
        Order { route, pool: name, tenant, max_wait, .. }: Order<'_>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<Submission<T>, NoValue> {
        let pool = self.registry.get(name).ok_or_else(|| {
            let known = self.registry.iter().map(|(name, _)| name.into()).collect();
            NoValue::NoSuchPool { name: name.into(), known }
        })?;
        let mut task = pool.task().label(route);
        if let Some(tenant) = tenant {
            task = task.tenant(tenant);
        }
        if let Some(time) = max_wait {
            task = task.expire_after(time);
        }
        let _steady = self.steady.read().unwrap_or_else(PoisonError::into_inner);
        Ok(match self.registry.block_timeout(name) {
            Some(limit) => Submission::MayWait(task.submit_async(work), limit),
            None => Submission::Made(task.submit(work)?),
        })
    }
}

impl From<Rejected> for NoValue {
    fn from(rejected: Rejected) -> Self {
        Self::Rejected(rejected.reason())
    }
}

impl From<JoinError> for NoValue {
    fn from(error: JoinError) -> Self {
        Self::Failed(error)
    }
}
