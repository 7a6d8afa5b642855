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
#![forbid(unsafe_code)]

mod array;
mod capacity;
mod delay;
mod keyed;
mod linked;
mod list;
mod lock;
mod priority;
mod synchronous;
mod turnstile;
mod work_stealing;

pub use array::ArrayQueue;
pub use delay::DelayQueue;
pub use keyed::KeyedQueue;
pub use linked::LinkedQueue;
pub use priority::PriorityQueue;
pub use synchronous::SynchronousQueue;
pub use work_stealing::WorkStealingQueue;
