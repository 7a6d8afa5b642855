//! Queues for [`pool_core::Executor`]. Each works with every policy.
//!
//! | Queue | Order | Bound | Lock-free | Live capacity | `purge` |
//! | --- | --- | --- | --- | --- | --- |
//! | [`ArrayQueue`] | first in, first out | fixed | yes | no | no |
//! | [`LinkedQueue`] | first in, first out | optional | yes | yes | no |
//! | [`SynchronousQueue`] | stores nothing | zero | | no | |
//! | [`PriorityQueue`] | priority, then arrival | optional | no | yes | yes |
//! | [`WorkStealingQueue`] | none | none | yes | no | no |
//! | [`DelayQueue`] | due time, then arrival | none | no | no | yes |
//! | [`KeyedQueue`] | arrival within a key | optional | no | yes | yes |
//! | [`FairQueue`] | the tenant with least worker time | optional | no | yes | yes |
//! | [`SheddingQueue`] | that of the queue it wraps | | | | |
#![forbid(unsafe_code)]

mod array;
mod capacity;
mod clock;
mod delay;
mod fair;
mod keyed;
mod linked;
mod list;
mod lock;
mod priority;
mod shedding;
mod store;
mod synchronous;
mod turnstile;
mod work_stealing;

pub use array::ArrayQueue;
pub use delay::DelayQueue;
pub use fair::FairQueue;
pub use keyed::KeyedQueue;
pub use linked::LinkedQueue;
pub use priority::PriorityQueue;
pub use shedding::SheddingQueue;
pub use synchronous::SynchronousQueue;
pub use work_stealing::WorkStealingQueue;
