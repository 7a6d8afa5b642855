//! A tower `Service` that is ready when its pool has room, so that `LoadShed` answers at once while
//! the pool is full.

use std::pin::Pin;
use std::sync::{Arc, Barrier};
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use pool_executors::{ArrayQueue, Spawner, WhenReady};
use tower::load_shed::{LoadShed, error::Overloaded};
use tower::{BoxError, Service, ServiceExt};

/// Calls a blocking function on a pool.
#[derive(Clone)]
struct OnPool<F> {
    pool: Spawner,
    room: WhenReady,
    handler: F,
}

impl<F, Request, Response> Service<Request> for OnPool<F>
where
    F: FnOnce(Request) -> Response + Clone + Send + 'static,
    Request: Send + 'static,
    Response: Send + 'static,
{
    type Response = Response;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Response, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Pin::new(&mut self.room).poll(context).map(Ok)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        // Readiness reserves nothing: if a clone has taken the room since, this request is refused.
        let handler = self.handler.clone();
        let handle = self.pool.try_submit(|| handler(request)).map(|it| it.cancel_on_drop());
        Box::pin(async { Ok(handle?.await?) })
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let pool = pool_executors::single().queue(ArrayQueue::new(1)).build()?;
    let backend = Arc::new(Barrier::new(2));
    let slow_backend = backend.clone();
    let handler = move |number: u32| {
        if number == 1 {
            slow_backend.wait();
        }
        number * 10
    };
    let mut service = OnPool { pool: pool.spawner(), room: pool.ready(), handler };
    let mut shedding = LoadShed::new(service.clone());

    let running = shedding.ready().await?.call(1);
    let queued = shedding.ready().await?.call(2);
    let shed = shedding.ready().await?.call(3).await.unwrap_err();
    println!("with one request running and one queued, the third gets: {shed}");
    assert!(shed.is::<Overloaded>());
    assert_eq!(pool.stats().rejected, 0, "it never reached the pool");

    // Without `LoadShed`, a caller waits for room.
    backend.wait();
    let patient = service.ready().await?.call(4);
    assert_eq!([running.await?, queued.await?, patient.await?], [10, 20, 40]);
    assert_eq!(shedding.oneshot(5).await?, 50);
    println!("once there is room, requests are served again");

    pool.shutdown();
    pool.terminated().await;
    Ok(())
}
