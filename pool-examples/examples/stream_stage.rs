//! A stage of a `Stream` that runs on a pool. It keeps the order of its items, reads only a few
//! ahead, and calls off its work when it is dropped.

use std::cell::Cell;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use pool_executors::{ArrayQueue, Spawner};

const IN_FLIGHT: usize = 8;

fn map_on<T: Send + 'static, U: Send + 'static>(
    pool: Spawner,
    items: impl Stream<Item = T>,
    f: fn(T) -> U,
) -> impl Stream<Item = Result<U>> {
    let submissions = items.map(move |item| pool.submit_async(move || f(item)));
    submissions
        .map(async |submission| Ok(submission.await?.cancel_on_drop().await?))
        .buffered(IN_FLIGHT)
}

/// Takes longer for some numbers than for those after them.
fn square(number: u64) -> u64 {
    thread::sleep(Duration::from_millis(3 - number % 4));
    number * number
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    // There is less room than the stage would use, so some items wait for it.
    let pool = pool_executors::fixed(3).queue(ArrayQueue::new(2)).build()?;
    let read = Cell::new(0);
    let endless = stream::iter(0..).inspect(|_| read.set(read.get() + 1));

    let squares: Vec<u64> = map_on(pool.spawner(), endless, square).take(20).try_collect().await?;
    println!("{squares:?}\n{} items were read for these", read.get());
    assert!(squares.iter().copied().eq((0..20).map(|number| number * number)));
    assert!(read.get() <= 20 + IN_FLIGHT);

    pool.idle().await;
    let stats = pool.stats();
    println!("{} ran, and {} were called off", stats.completed, stats.cancelled);
    // The pool never hears of an item whose future was dropped before its first poll.
    assert!((20..=read.get() as u64).contains(&(stats.completed + stats.cancelled)));
    Ok(())
}
