//! Requests and their answers.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use pool_executors::JoinError;

use crate::pools::{NoValue, Order, Pools};
use crate::primes;
use crate::prometheus::Prometheus;

const USAGE: &str = "\
GET /primes?below=1000000[&pool=cpu]  counts the primes below a number, on a pool
    [&wait_ms=500]                    gives up unless the count starts within that time
    [X-Tenant: name]                  a header that says whose share of the workers to use
GET /metrics                          the pools' figures, for Prometheus
";

pub(crate) fn router(pools: Arc<Pools>, prometheus: Prometheus) -> Router {
    Router::new()
        .route("/", get(USAGE))
        .route("/primes", get(count_primes).with_state(pools))
        .route("/metrics", get(scrape).with_state(prometheus))
}

async fn scrape(State(prometheus): State<Prometheus>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], prometheus.render())
}

async fn count_primes(
    State(pools): State<Arc<Pools>>,
    Query(parameters): Query<Vec<(String, String)>>,
    headers: HeaderMap,
) -> Result<String, Failure> {
    let mut order = Order { pool: "cpu", tenant: tenant(&headers)?, max_wait: None };
    let mut below = None;
    for (key, value) in &parameters {
        match key.as_str() {
            "below" => below = value.parse().ok().filter(|&below| below <= primes::LIMIT),
            "pool" => order.pool = value,
            "wait_ms" => {
                let complaint = |_| bad_request("`wait_ms` must be a whole number of milliseconds");
                order.max_wait = Some(Duration::from_millis(value.parse().map_err(complaint)?));
            }
            _ => return Err(bad_request(format!("unknown parameter {key:?}"))),
        }
    }
    let below = below.ok_or_else(|| {
        bad_request(format!("`below` must be a whole number from 0 to {}", primes::LIMIT))
    })?;
    let count = pools.run(order, move || primes::count_below(below)).await?;
    Ok(format!("{}\n", count.ok_or(NoValue::Failed(JoinError::Cancelled))?))
}

/// A real service would take this from the client's credentials, or a flooder could use many names.
fn tenant(headers: &HeaderMap) -> Result<Option<&str>, Failure> {
    let mut values = headers.get_all("x-tenant").iter();
    match (values.next().map(|value| str::from_utf8(value.as_bytes())), values.next()) {
        (None | Some(Ok("")), None) => Ok(None),
        (Some(Ok(name)), None) => Ok(Some(name)),
        _ => Err(bad_request("`X-Tenant` must be given at most once, in UTF-8")),
    }
}

struct Failure(StatusCode, String);

fn bad_request(problem: impl Into<String>) -> Failure {
    Failure(StatusCode::BAD_REQUEST, problem.into())
}

impl From<NoValue> for Failure {
    fn from(why: NoValue) -> Self {
        match why {
            NoValue::NoSuchPool { name, known } => {
                let problem = format!("no pool {name:?}; set `pool` to one of {known:?}");
                Self(StatusCode::NOT_FOUND, problem)
            }
            NoValue::Rejected(reason) => {
                Self(StatusCode::SERVICE_UNAVAILABLE, format!("task rejected: {reason}"))
            }
            NoValue::Failed(error @ JoinError::Panicked(_)) => {
                Self(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
            }
            NoValue::Failed(error) => Self(StatusCode::SERVICE_UNAVAILABLE, error.to_string()),
        }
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
