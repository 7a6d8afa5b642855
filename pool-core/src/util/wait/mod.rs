//! Ways to wait. All follow one pattern: try, register, look again, park.

pub(crate) mod blocking;
mod continuation;
mod list;
mod parker;
mod spin;

pub(crate) use continuation::continuation;
pub(crate) use list::{Place, WaitList};
pub(crate) use parker::{Parker, block_on};
pub(crate) use spin::{SpinLimit, Spinner};
