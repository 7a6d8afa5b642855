//! The ways to meet overload that the study compares.

use std::sync::Arc;

use pool_executors::{BlockingQueue, FairQueue, LinkedQueue, Pool, SheddingQueue, fixed};
use tokio::runtime::{self, Runtime};
use tokio::sync::Semaphore;
use tokio::time::timeout_at;

use super::{CAPACITY, DEADLINE, Request, TARGET, WORKERS};

/// As many tasks as the workers get through while a caller waits: the usual rule of thumb.
const SLOTS: usize = (CAPACITY * DEADLINE.as_secs_f64()).round() as usize;

type Start = fn() -> Server;

pub(super) const ALL: [(&str, Start); 7] = [
    ("bounded", || Server::Pool(pool(LinkedQueue::bounded(SLOTS)))),
    ("bounded, with expiry", || Server::Expiring(pool(LinkedQueue::bounded(SLOTS)))),
    ("bounded, half as long", || Server::Pool(pool(LinkedQueue::bounded(SLOTS / 2)))),
    ("tokio, semaphore", tokio_behind_a_semaphore),
    ("shedding", || Server::Pool(pool(SheddingQueue::new(LinkedQueue::bounded(SLOTS), TARGET)))),
    ("fair", || Server::Pool(pool(FairQueue::bounded(SLOTS)))),
    ("shedding over fair", || {
        Server::Pool(pool(SheddingQueue::new(FairQueue::bounded(SLOTS), TARGET)))
    }),
];

/// Dropping it waits for the tasks that are running.
pub(super) enum Server {
    Pool(Pool),
    /// Tasks expire at their caller's deadline.
    Expiring(Pool),
    /// Requests wait for a permit until their caller's deadline.
    Tokio(Runtime, Arc<Semaphore>),
}

pub(super) fn pool(queue: impl BlockingQueue) -> Pool {
    fixed(WORKERS).queue(queue).boxed().build().unwrap()
}

fn tokio_behind_a_semaphore() -> Server {
    let runtime = runtime::Builder::new_multi_thread().worker_threads(1).enable_time().build();
    Server::Tokio(runtime.unwrap(), Arc::new(Semaphore::new(WORKERS)))
}

impl Server {
    /// A request that is refused is one that the ledger never hears of.
    pub(super) fn send(&self, request: Request, work: impl FnOnce() + Send + 'static) {
        let deadline = request.arrived + DEADLINE;
        match self {
            Self::Pool(pool) => _ = pool.task().tenant(request.tenant).execute(work),
            Self::Expiring(pool) => _ = pool.task().deadline(deadline).execute(work),
            Self::Tokio(runtime, permits) => {
                let permit = permits.clone().acquire_owned();
                runtime.spawn(async move {
                    if let Ok(permit) = timeout_at(deadline.into(), permit).await {
                        tokio::task::spawn_blocking(move || {
                            work();
                            drop(permit);
                        });
                    }
                });
            }
        }
    }
}
