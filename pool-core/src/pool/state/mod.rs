//! The pieces of a pool's state. Each owns its fields, and none knows the pool's type parameters
//! or another piece, except that [`Workers`] keeps what the main lock guards.

mod clock;
mod counters;
mod ctl;
mod dead_entries;
mod gate;
mod limits;
mod reaper;
mod room;
mod termination;
mod threads;
mod worker_handle;
mod workers;

pub(super) use clock::{Clock, Due};
pub(super) use counters::{Counters, Event, Tally};
pub use ctl::RunState;
pub(super) use dead_entries::DeadEntries;
pub(super) use gate::{Gate, Inside};
pub(super) use limits::Demand;
pub(crate) use limits::Limits;
pub(super) use reaper::Reaper;
pub(super) use room::{Class, Room, Space, Vacancy};
pub(super) use termination::Hold;
pub(crate) use threads::{Factory, Threads};
pub(super) use worker_handle::{Next, Searcher, WorkerHandle};
pub(super) use workers::{MainLock, NewWorker, Workers};
