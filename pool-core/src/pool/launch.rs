//! Getting a thread for a seat.
//!
//! A launch can fail at once, or later, when the factory's thread drops `run` uncalled. Either way
//! the seat is given back and its task gets a fate (promise 3).

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::Shared;
use super::departure::Departed;
use super::seat::Seat;
use super::worker::Worker;
use crate::sync::thread::{self, JoinHandle};
use crate::sync::{Mutex, fence};
use crate::unwind::{catch, dispose};
use crate::{BlockingQueue, Hooks, JoinError, Reject, Rejected, Task, current};

/// How often a launch is repeated when no submitter is there to hear that it failed.
pub(super) const RETRIES: u32 = 3;

pub(crate) type Factory = Box<
    dyn Fn(thread::Builder, Box<dyn FnOnce() + Send>) -> io::Result<JoinHandle<()>> + Send + Sync,
>;

/// How a pool makes its threads.
pub(crate) struct Threads {
    pub(crate) name: Arc<str>,
    pub(crate) stack_size: Option<usize>,
    pub(crate) factory: Factory,
    pub(crate) spawned: AtomicU64,
}

impl Threads {
    fn spawn(&self, run: Box<dyn FnOnce() + Send>) -> io::Result<JoinHandle<()>> {
        let number = self.spawned.fetch_add(1, Relaxed) + 1;
        let mut thread = thread::Builder::new().name(format!("{}-thread-{number}", self.name));
        if let Some(size) = self.stack_size {
            thread = thread.stack_size(size);
        }
        catch(|| (self.factory)(thread, run)).unwrap_or_else(|payload| {
            dispose(payload);
            Err(io::Error::other("the thread factory panicked"))
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    InFactory,
    Spawned,
    Working,
    Failed,
}

/// Shared by the thread that calls the factory and the `run` that it passes. The pool cannot
/// terminate until both have let go.
struct Launch<Q: BlockingQueue, R: Reject, H: Hooks> {
    pool: Arc<Shared<Q, R, H>>,
    seat: Arc<Seat>,
    retries: u32,
    phase: Mutex<Phase>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl<Q: BlockingQueue, R: Reject, H: Hooks> Launch<Q, R, H> {
    /// Moves on unless the launch has succeeded or failed already, and gives the phase before.
    fn advance(&self, next: Phase) -> Phase {
        let mut phase = self.phase.lock();
        let before = *phase;
        if matches!(before, Phase::InFactory | Phase::Spawned) {
            *phase = next;
        }
        let counters = &self.pool.counters;
        match (before, next) {
            (Phase::InFactory | Phase::Spawned, Phase::Failed) => counters.spawn_failures.add(1),
            (Phase::InFactory, _) => {
                counters.threads_started.add(1);
                counters.reached_size(self.seat.pool_size);
            }
            _ => {}
        }
        before
    }
}

impl<Q: BlockingQueue, R: Reject, H: Hooks> Drop for Launch<Q, R, H> {
    fn drop(&mut self) {
        let (thread, worked) = (self.thread.lock().take(), *self.phase.lock() == Phase::Working);
        self.pool.see_off(thread.map(|thread| Departed { thread, worked }));
    }
}

/// The `run` that a factory gets. It notices being dropped uncalled.
struct Run<Q: BlockingQueue, R: Reject, H: Hooks>(Arc<Launch<Q, R, H>>);

impl<Q: BlockingQueue, R: Reject, H: Hooks> Run<Q, R, H> {
    fn call(self) {
        if self.0.advance(Phase::Working) != Phase::Failed {
            Worker::live(&self.0.pool, self.0.seat.clone());
        }
    }
}

impl<Q: BlockingQueue, R: Reject, H: Hooks> Drop for Run<Q, R, H> {
    fn drop(&mut self) {
        let launch = &self.0;
        if launch.advance(Phase::Failed) == Phase::Spawned {
            launch.pool.recover(launch.seat.clone(), launch.retries);
        }
    }
}

impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    /// Starts a worker whose first task is in its seat, or gives that task back.
    pub(super) fn launch_with_task(&self, seat: Arc<Seat>) -> Result<(), Rejected> {
        self.launch(&seat, RETRIES).map_err(|cause| {
            let task = seat.take_task().expect("no thread took it");
            self.release_bypass(&task);
            self.recover(seat, RETRIES);
            Rejected::spawn_failed(task, cause)
        })
    }

    pub(super) fn launch_empty(&self, seat: Arc<Seat>) -> io::Result<()> {
        self.launch_or_recover(seat, RETRIES)
    }

    pub(super) fn launch_or_recover(&self, seat: Arc<Seat>, retries: u32) -> io::Result<()> {
        self.launch(&seat, retries).inspect_err(|_| self.recover(seat, retries))
    }

    /// On failure the seat is still held.
    fn launch(&self, seat: &Arc<Seat>, retries: u32) -> io::Result<()> {
        self.crew.lock().progress().holds += 1;
        let launch = Arc::new(Launch {
            pool: self.me.upgrade().expect("the caller holds the pool"),
            seat: seat.clone(),
            retries,
            phase: Mutex::new(Phase::InFactory),
            thread: Mutex::new(None),
        });
        let run = Run(launch.clone());
        let spawn = || self.threads.spawn(Box::new(|| run.call()));
        match current::as_callback(self.id, spawn) {
            Ok(thread) => {
                *launch.thread.lock() = Some(thread);
                match launch.advance(Phase::Spawned) {
                    Phase::Failed => Err(io::Error::other("the thread factory dropped `run`")),
                    _ => Ok(()),
                }
            }
            Err(_) if launch.advance(Phase::Failed) == Phase::Working => Ok(()),
            Err(cause) => Err(cause),
        }
    }

    /// Deals with a seat whose thread never came.
    fn recover(&self, seat: Arc<Seat>, retries: u32) {
        self.crew.lock().strike_newcomer(&seat);
        if seat.has_call() && retries > 0 {
            let _ = self.launch_or_recover(seat, retries - 1);
            return;
        }
        if let Some(task) = seat.take_task() {
            current::as_callback(self.id, || self.rehome(task));
        }

        let mut roster = self.crew.lock();
        roster.remove_seat(&seat);
        // Others may have queued tasks in the belief that this worker was coming.
        fence();
        let deserted = self.crew.workers() == 0 && retries > 0;
        let relief = deserted.then(|| self.seat_for_backlog(&mut roster)).flatten();
        self.take_stock(&mut roster);
        drop(roster);
        self.room.wake_one();
        match relief {
            Some(seat) => drop(self.launch_or_recover(seat, retries - 1)),
            None => self.try_terminate(),
        }
    }

    /// Finds another way for an accepted task whose worker could not be started.
    fn rehome(&self, task: Task) {
        self.release_bypass(&task);
        // Later tasks of its key may be queued by now, and it must not run after them.
        let unplaced = if task.info().is_ordered() {
            Some(task)
        } else {
            self.enqueue(task).err().map(Rejected::into_task)
        };
        if let Some(task) = unplaced {
            self.skip_task(task, JoinError::Discarded);
        }
    }

    fn release_bypass(&self, task: &Task) {
        self.queue.finished(task.info());
        self.announce_backlog();
    }
}
