//! Async code that hands work to a pool, and awaits the result.

use pool_executors::{LinkedQueue, fixed};
use tokio::task::{JoinSet, spawn_blocking};

use super::time;
use crate::contestant::{Contestant, Entry};
use crate::peers::{self, Channel};
use crate::workload::BOUND;

const CLIENTS: usize = 64;
const CALLS: usize = 500;

pub(super) fn entries(workers: usize) -> Vec<Entry> {
    let pool = fixed(workers).queue(LinkedQueue::bounded(BOUND)).build().unwrap();
    let pool = &*Box::leak(Box::new(pool));
    vec![
        entry("ours", workers, move |n| async move {
            pool.submit_async(move || n).await.unwrap().await.unwrap()
        }),
        by_oneshot("channel", workers, Channel::bounded(workers, BOUND)),
        by_oneshot("rayon", workers, peers::rayon(workers)),
        entry("tokio", workers, |n| async move { spawn_blocking(move || n).await.unwrap() }),
    ]
}

fn by_oneshot(name: &'static str, workers: usize, pool: impl Contestant) -> Entry {
    let pool = &*Box::leak(Box::new(pool));
    entry(name, workers, move |n| async move {
        let (sender, receiver) = oneshot::async_channel();
        pool.execute(move || sender.send(n).unwrap());
        receiver.await.unwrap()
    })
}

/// `echo` has a worker give its number back.
fn entry<F: Future<Output = usize> + Send>(
    name: &'static str,
    workers: usize,
    echo: impl Fn(usize) -> F + Copy + Send + 'static,
) -> Entry {
    let runtime = peers::tokio(workers);
    let client = move |_| async move {
        for n in 0..CALLS {
            assert_eq!(echo(n).await, n);
        }
    };
    Entry::of(name, move || {
        let clients = async { JoinSet::from_iter((0..CLIENTS).map(client)).join_all().await };
        time(CLIENTS * CALLS, || drop(runtime.block_on(clients)))
    })
}
