//! An HTTP service that does its computing and its database queries on pools from its own file.
//!
//! It shares the workers among its tenants, answers 503 when a pool is overloaded, stops the work
//! of a request that has gone or run out of time, shows and measures what the pools do, applies
//! the file when that is saved, and finishes its requests before it exits.

mod database;
mod failure;
mod parameters;
mod pools;
mod primes;
mod prometheus;
mod routes;
mod running;
mod server;
mod settings;
mod signals;
mod watch;

use std::fmt::Display;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use clap::Parser;
use pool_executors::{Registry, Watchdog};

use database::Database;
use pools::Pools;
use prometheus::Prometheus;
use settings::{Settings, cannot_use};

/// A task or a backlog that lasts longer is logged.
const STALL_LIMIT: Duration = Duration::from_secs(30);

/// Counts primes and queries SQLite over HTTP, on thread pools that can be retuned while it runs.
#[derive(Parser)]
#[command(name = "service", version)]
struct Options {
    /// TOML file of settings, applied again whenever it is saved [default: a built-in sample]
    file: Option<PathBuf>,

    /// Address to listen on; port 0 takes any free port
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,

    /// How long open requests may take after SIGTERM or Ctrl-C
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    drain_limit: u64,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Options { file, listen, drain_limit } = Options::parse();
    let text = file.as_deref().map_or_else(|| Ok(settings::SAMPLE.into()), settings::read)?;
    let blame = || cannot_use(file.as_deref().unwrap_or("the built-in sample".as_ref()));
    let settings = Settings::parse(&text).with_context(blame)?;

    let (prometheus, watchdog) = (Prometheus::install()?, Watchdog::new(STALL_LIMIT, log));
    let hooks = |_: &str| (prometheus.hook(), watchdog.clone());
    let registry = Registry::from_configs_with_hooks(&settings.pools, hooks).with_context(blame)?;
    let pools = Arc::new(Pools::new(registry));
    let database = settings.database.as_ref().map(Database::open).transpose()?;
    if let Some(file) = file {
        watch::reload_on_save(file, text, settings, pools.clone())?;
    }

    let router = routes::router(pools.clone(), database, prometheus, watchdog);
    let served = server::serve(router, listen, Duration::from_secs(drain_limit)).await;
    pools.stop().await;
    served?;
    log_totals(pools.registry());
    Ok(())
}

fn log_totals(registry: &Registry) {
    for (name, pool) in registry.iter() {
        let stats = pool.stats();
        log(format_args!(
            "pool {name:?} drained: {} completed, {} rejected, {} cancelled",
            stats.completed, stats.rejected, stats.cancelled
        ));
    }
}

/// Unlike `eprintln!`, this does not panic when the log's reader has gone.
fn log(message: impl Display) {
    _ = writeln!(io::stderr(), "{message}");
}
