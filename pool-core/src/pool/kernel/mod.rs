//! Java's `ThreadPoolExecutor` algorithm: admission, workers, and the run states.
//!
//! | Here | In `ThreadPoolExecutor` |
//! | --- | --- |
//! | [`execute`] | `execute` |
//! | [`signal`] | the queue's `notEmpty` condition |
//! | [`add_worker`], [`launch`] | `addWorker`, `processWorkerExit` |
//! | [`worker`], [`idle`], [`run`] | `runWorker`, `getTask` |
//! | [`tuning`] | the setters |
//! | [`shutdown`] | `shutdown`, `shutdownNow`, `tryTerminate` |
//! | [`state`] | `ctl`, `workers`, `mainLock` |
//!
//! [`guest`] has what is different when the workers are tasks on another pool.
//!
//! The comments here use words such as *searcher*, *leader*, *step* and *place* (under the target
//! size). They are defined under "Terms" in `docs/architecture.md`.

mod add_worker;
mod execute;
mod guest;
mod idle;
mod launch;
#[cfg(feature = "testing")]
mod manual;
mod run;
mod shutdown;
mod signal;
mod state;
mod tuning;
mod worker;

pub(super) use guest::Guest;
pub(crate) use guest::Host;
pub use state::RunState;
pub(crate) use state::{Factory, Group, Limits, Threads};
pub(super) use state::{Gate, Pass, Workers};
