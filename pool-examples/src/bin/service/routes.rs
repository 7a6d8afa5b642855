//! Requests and their answers.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use pool_executors::{JoinError, Pool, Registry, Rejected, Task};

use crate::primes;
use crate::prometheus::Prometheus;

const USAGE: &str = "\
GET /primes?below=1000000[&pool=cpu]  counts the primes below a number, on a pool
GET /metrics                          the pools' figures, for Prometheus
";

pub(crate) fn router(registry: Arc<Registry>, prometheus: Prometheus) -> Router {
    Router::new()
        .route("/", get(USAGE))
        .route("/primes", get(count_primes).with_state(registry))
        .route("/metrics", get(scrape).with_state(prometheus))
}

async fn scrape(State(prometheus): State<Prometheus>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], prometheus.render())
}

async fn count_primes(
    State(registry): State<Arc<Registry>>,
    Query(parameters): Query<Vec<(String, String)>>,
) -> Result<String, Failure> {
    let (mut below, mut name) = (None, "cpu");
    for (key, value) in &parameters {
        match key.as_str() {
            "below" => below = value.parse().ok().filter(|&below| below <= primes::LIMIT),
            "pool" => name = value,
            _ => {
                return Err(Failure(StatusCode::BAD_REQUEST, format!("unknown parameter {key:?}")));
            }
        }
    }
    let below = below.ok_or_else(|| {
        let problem = format!("`below` must be a whole number from 0 to {}", primes::LIMIT);
        Failure(StatusCode::BAD_REQUEST, problem)
    })?;
    let pool = registry.get(name).ok_or_else(|| {
        let names: Vec<_> = registry.iter().map(|(name, _)| name).collect();
        Failure(StatusCode::NOT_FOUND, format!("no pool {name:?}; set `pool` to one of {names:?}"))
    })?;
    let count = run_on(pool, move || primes::count_below(below)).await?;
    Ok(format!("{}\n", count.ok_or(JoinError::Cancelled)?))
}

/// When a client goes away, the server drops this future, which cancels the work.
async fn run_on<T: Send + 'static>(
    pool: Arc<Pool>,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Failure> {
    let (task, handle) = Task::with_handle(work);
    let handle = handle.cancel_on_drop();
    // The file may choose a policy that waits or runs the task, which the event loop must not do.
    let submission = tokio::task::spawn_blocking(move || pool.execute_task(task));
    submission.await.expect("the handle gets the task's panic")?;
    Ok(handle.await?)
}

struct Failure(StatusCode, String);

impl From<Rejected> for Failure {
    fn from(rejected: Rejected) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, rejected.to_string())
    }
}

impl From<JoinError> for Failure {
    fn from(error: JoinError) -> Self {
        let status = match error {
            JoinError::Panicked(_) => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self(status, error.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Self(status, problem) = self;
        let retry =
            (status == StatusCode::SERVICE_UNAVAILABLE).then_some([(header::RETRY_AFTER, 1)]);
        (status, retry, problem + "\n").into_response()
    }
}
