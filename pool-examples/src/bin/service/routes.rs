//! Requests and their answers.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, header};
use axum::response::IntoResponse;
use axum::routing::get;
use pool_executors::{JoinError, Watchdog};

use crate::database::{Database, MAX_LEGS};
use crate::failure::Failure;
use crate::parameters::{Parameters, Route};
use crate::pools::{NoValue, Pools};
use crate::prometheus::Prometheus;
use crate::{primes, running};

const USAGE: &str = "\
GET /primes?below=1000000[&pool=cpu]   counts the primes below a number
GET /trips?from=Basel&legs=5[&pool=db] counts the trips along the roads in the database
    [&wait_ms=500]                     either gives up unless it starts within that time,
    [&timeout_ms=2000]                 or unless it ends within that time
    [X-Tenant: name]                   a header that says whose share of the workers to use
GET /running                           what each pool is running
GET /metrics                           the figures of each pool and route, for Prometheus
";

const PRIMES: Route = Route { path: "/primes", default_pool: "cpu", own_keys: &["below"] };
const TRIPS: Route = Route { path: "/trips", default_pool: "db", own_keys: &["from", "legs"] };

pub(crate) fn router(
    pools: Arc<Pools>,
    database: Option<Database>,
    prometheus: Prometheus,
    watchdog: Watchdog,
) -> Router {
    Router::new()
        .route("/", get(USAGE))
        .route(PRIMES.path, get(count_primes).with_state(pools.clone()))
        .route(TRIPS.path, get(count_trips).with_state((pools.clone(), database)))
        .route("/running", get(list_running).with_state((pools, watchdog)))
        .route("/metrics", get(scrape).with_state(prometheus))
}

async fn count_primes(
    State(pools): State<Arc<Pools>>,
    Query(parameters): Query<Parameters>,
    headers: HeaderMap,
) -> Result<String, Failure> {
    let order = parameters.order(&PRIMES, &headers)?;
    let below = parameters.number("below", primes::LIMIT)?;
    let count = pools.run(order, move || primes::count_below(below)).await?;
    Ok(format!("{}\n", count.ok_or(NoValue::Failed(JoinError::Cancelled))?))
}

async fn count_trips(
    State((pools, database)): State<(Arc<Pools>, Option<Database>)>,
    Query(parameters): Query<Parameters>,
    headers: HeaderMap,
) -> Result<String, Failure> {
    let database = database.ok_or_else(Failure::no_database)?;
    let mut order = parameters.order(&TRIPS, &headers)?;
    order.timeout = order.timeout.min(database.timeout);
    let (town, legs) = (parameters.text("from")?, parameters.number("legs", MAX_LEGS)?);
    let count = pools.run(order, move || database.count_trips(&town, legs)).await??;
    Ok(format!("{count}\n"))
}

async fn list_running(State((pools, watchdog)): State<(Arc<Pools>, Watchdog)>) -> String {
    running::page(pools.registry(), &watchdog)
}

async fn scrape(State(prometheus): State<Prometheus>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], prometheus.render())
}
