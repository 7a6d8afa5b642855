//! Listening, until a signal comes.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use crate::{log, signals};

/// Serves until a signal comes and the open requests have been answered.
pub(crate) async fn serve(
    router: Router,
    address: SocketAddr,
    drain_limit: Duration,
) -> anyhow::Result<()> {
    // Before the address is announced, since a signal may follow at once.
    let told_to_stop = signals::listen()?;
    let listener = bind(address).await?;

    let (stop, stopped) = oneshot::channel();
    let server = axum::serve(listener, router).with_graceful_shutdown(async { _ = stopped.await });
    let server = tokio::spawn(server.into_future());
    told_to_stop.await;

    _ = stop.send(());
    log("draining");
    let served = tokio::time::timeout(drain_limit, server)
        .await
        .with_context(|| format!("gave up on the requests still open after {drain_limit:?}"))?;
    Ok(served??)
}

async fn bind(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; choose another with --listen"))?;
    let address = listener.local_addr()?;
    writeln!(io::stdout(), "listening on http://{address}")?;
    log(format_args!("try: curl 'http://{address}/primes?below=1000000' http://{address}/"));
    Ok(listener)
}
