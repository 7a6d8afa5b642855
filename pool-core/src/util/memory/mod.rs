//! Heap blocks that are made on one thread and freed on another, as nearly all of a task's are.
//!
//! That is where allocators are slowest, so small blocks are [recycled](recycle) (promise 10).

mod boxed;
mod counted;
mod recycle;
mod word;

pub(crate) use boxed::Boxed;
pub(crate) use counted::{Counted, coerce};
pub(crate) use word::{Content, Word};
