//! The three traits that a pool is composed from, and what it shows them of itself.

mod admission;
mod hooks;
mod queue;
mod reject;
mod stats;

pub use admission::Admission;
pub(crate) use admission::{Admit, OnRefusal, Submit, Waiter};
pub use hooks::{Hooks, NoHooks};
#[cfg(feature = "testing")]
pub(crate) use queue::forward_queue;
pub use queue::{BlockingQueue, Eviction, Readiness};
pub use reject::{Reject, RejectReason, Rejected, policy_fn};
pub(crate) use stats::Observe;
pub use stats::{PoolView, Stats};
