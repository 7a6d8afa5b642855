//! Queues for [`pool_core::Executor`]. A queue stores the tasks that wait for a worker, and decides
//! which runs next. Each works with every policy.
//!
//! ```
//! use pool_core::{Executor, policy_fn};
//! use pool_queues::ArrayQueue;
//!
//! // When the pool is full, the submitter gets its task back. `pool-policies` has other choices.
//! let hand_back = policy_fn(|rejected, _pool| Err(rejected));
//! let pool = Executor::builder(ArrayQueue::new(64), hand_back).core_size(2).build()?;
//! assert_eq!(pool.submit(|| 6 * 7)?.join()?, 42);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | Queue | Order | Bound | Lock-free | Capacity can change |
//! | --- | --- | --- | --- | --- |
//! | [`ArrayQueue`] | first in, first out | fixed | yes | no |
//! | [`LinkedQueue`] | first in, first out | optional | yes | yes |
//! | [`SynchronousQueue`] | stores nothing | zero | | no |
//! | [`PriorityQueue`] | priority, then arrival | optional | no | yes |
//! | [`WorkStealingQueue`] | none | none | yes | no |
//! | [`DelayQueue`] | due time, then arrival | none | no | no |
//! | [`KeyedQueue`] | arrival within a key | optional, also for each key | no | yes |
//! | [`FairQueue`] | the tenant with the least worker time | optional | no | yes |
//! | [`SheddingQueue`] | as the queue it wraps | as that queue | as that queue, until waits exceed the target | as that queue |
//! | [`RateLimitedQueue`] | as the queue it wraps | as that queue | no | as that queue |
//!
//! All of them can [free the slots](pool_core::BlockingQueue::purge) of cancelled and expired
//! tasks. After doing so, a lock-free queue takes a lock until the tasks that it held at that time
//! have left.
//!
//! To show a queue's order, some examples use `pool_core::testing::ManualPool`, a pool without
//! threads that runs tasks only when told to. For a queue of your own, see
//! [`pool_core::BlockingQueue`].
#![forbid(unsafe_code)]

mod array;
mod backoff;
mod capacity;
mod clock;
mod delay;
mod fair;
mod keyed;
mod linked;
mod lock;
mod lock_free;
#[cfg(all(test, pool_loom))]
mod models;
mod priority;
mod rate_limited;
mod shedding;
mod store;
#[cfg_attr(all(test, pool_loom), path = "models/simulated/mod.rs")]
mod sync;
mod synchronous;
#[cfg(all(test, not(pool_loom)))]
mod tests;
mod work_stealing;

pub use array::ArrayQueue;
pub use delay::DelayQueue;
pub use fair::FairQueue;
pub use keyed::KeyedQueue;
pub use linked::LinkedQueue;
pub use priority::PriorityQueue;
pub use rate_limited::RateLimitedQueue;
pub use shedding::SheddingQueue;
pub use synchronous::SynchronousQueue;
pub use work_stealing::WorkStealingQueue;
