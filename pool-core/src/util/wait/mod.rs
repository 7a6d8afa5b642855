//! Building blocks for waiting. Every wait follows one pattern: check the condition, register a
//! waker, check again, sleep. Before that, a thread may [`linger`]: spin or yield for a moment.

mod continuation;
mod linger;
mod list;
mod notices;
mod parker;
mod policy;

pub(crate) use continuation::continuation;
pub(crate) use linger::{AwaitedBy, Linger, Role, Waiting, wait_briefly};
pub(crate) use list::{Listener, WaitList};
pub(crate) use notices::Notices;
pub(crate) use parker::Parker;
