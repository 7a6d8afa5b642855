//! An HTTP service that does its heavy work on pools from a TOML file.
//!
//! It shares the workers among its tenants, answers 503 when a pool is overloaded, publishes the
//! pools' metrics, applies the file when that is saved, and finishes its requests before it
//! exits.

mod pools;
mod primes;
mod prometheus;
mod routes;
mod watch;

use std::fmt::Display;
use std::fs;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use clap::Parser;
use pool_executors::Registry;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use pools::Pools;
use prometheus::Prometheus;

const SAMPLE: &str = include_str!("pools.toml");

/// Counts primes over HTTP, on thread pools that can be retuned while it runs.
#[derive(Parser)]
#[command(name = "service", version)]
struct Options {
    /// TOML file of pools, applied again whenever it is saved [default: a built-in sample]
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
    let options = Options::parse();
    let prometheus = Prometheus::install()?;
    let build = |text: &str| Registry::from_toml_with_hooks(text, |_| prometheus.hook());
    let (pools, _watcher) = match options.file {
        Some(file) => {
            let text = read(&file)?;
            let pools = Arc::new(Pools::new(build(&text).with_context(|| cannot_use(&file))?));
            (pools.clone(), Some(watch::reload_on_save(file, text, pools)?))
        }
        None => (Arc::new(Pools::new(build(SAMPLE)?)), None),
    };

    let router = routes::router(pools.clone(), prometheus);
    serve(router, options.listen, Duration::from_secs(options.drain_limit)).await?;

    // Every request has its answer, so all that can be left is work whose client went away.
    let registry = pools.registry();
    registry.shutdown();
    registry.await_termination(Duration::MAX);
    for (name, pool) in registry.iter() {
        let stats = pool.stats();
        log(format_args!(
            "pool {name:?} drained: {} completed, {} rejected, {} cancelled",
            stats.completed, stats.rejected, stats.cancelled
        ));
    }
    Ok(())
}

/// Serves until a signal comes and the open requests have been answered.
async fn serve(router: Router, address: SocketAddr, drain_limit: Duration) -> anyhow::Result<()> {
    // Before the address is announced, since a signal may follow at once.
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;

    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; choose another with --listen"))?;
    let address = listener.local_addr()?;
    writeln!(io::stdout(), "listening on http://{address}")?;
    log(format_args!("try: curl 'http://{address}/primes?below=1000000' http://{address}/metrics"));

    let (stop, stopped) = oneshot::channel();
    let server = axum::serve(listener, router).with_graceful_shutdown(async { _ = stopped.await });
    let server = tokio::spawn(server.into_future());
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }

    _ = stop.send(());
    log("draining");
    let served = tokio::time::timeout(drain_limit, server)
        .await
        .with_context(|| format!("gave up on the requests still open after {drain_limit:?}"))?;
    Ok(served??)
}

fn read(file: &Path) -> anyhow::Result<String> {
    fs::read_to_string(file).with_context(|| cannot_use(file))
}

fn cannot_use(file: &Path) -> String {
    format!("cannot use {}", file.display())
}

/// Unlike `eprintln!`, this does not panic when the log's reader has gone.
fn log(message: impl Display) {
    _ = writeln!(io::stderr(), "{message}");
}
