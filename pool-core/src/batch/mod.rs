//! Many tasks at once. Everything here is built on [`TaskHandle`](crate::TaskHandle).

mod all;
mod any;
mod map;
mod members;
mod scope;
mod set;

pub(crate) use all::{invoke_all_timeout, submit_all};
pub(crate) use any::invoke_any;
pub use any::{AnyError, Failure};
pub use map::{Map, MapError};
pub use scope::{Scope, ScopedHandle};
pub use set::TaskSet;
