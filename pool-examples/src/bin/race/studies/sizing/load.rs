//! An endless backlog whose tasks do whatever the present phase says.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use cpu_time::ThreadTime;
use crossbeam_channel::{Receiver, Sender};

use super::MAX;

const CONNECTIONS: usize = 12;
pub(super) const PARTIES: usize = 24;
const MILLISECOND: Duration = Duration::from_millis(1);

pub(super) type Submit = Box<dyn Fn(Box<dyn FnOnce() + Send>) + Send + Sync>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Waiting,
    Computing,
    Half,
    Connections,
    Stuck,
}

impl Phase {
    /// Those that have a throughput.
    pub(super) const STEADY: [Self; 4] =
        [Self::Waiting, Self::Computing, Self::Half, Self::Connections];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Waiting => "mostly waiting",
            Self::Computing => "only computing",
            Self::Half => "half and half",
            Self::Connections => "12 connections",
            Self::Stuck => "stuck",
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub(super) time: Instant,
    /// The most tasks at once since the reading before.
    pub(super) running: usize,
    completed: u64,
}

impl Reading {
    pub(super) fn throughput_since(&self, earlier: &Self) -> f64 {
        (self.completed - earlier.completed) as f64 / (self.time - earlier.time).as_secs_f64()
    }
}

pub(super) struct Load {
    submit: Submit,
    /// `None` once it has ended.
    phase: RwLock<Option<Phase>>,
    running: AtomicUsize,
    most_running: AtomicUsize,
    completed: AtomicU64,
    /// A message in the channel is a connection in use.
    connections: (Sender<()>, Receiver<()>),
    /// How many tasks have yet to come to the barrier.
    missing: Mutex<usize>,
    met: Condvar,
}

impl Load {
    pub(super) fn start(submit: Submit, phase: Phase) -> Arc<Self> {
        let load = Arc::new(Self {
            submit,
            phase: RwLock::new(Some(phase)),
            running: AtomicUsize::new(0),
            most_running: AtomicUsize::new(0),
            completed: AtomicU64::new(0),
            connections: crossbeam_channel::bounded(CONNECTIONS),
            missing: Mutex::new(PARTIES),
            met: Condvar::new(),
        });
        (0..4 * MAX).for_each(|_| load.send());
        load
    }

    pub(super) fn enter(&self, phase: Phase) {
        *self.phase.write().unwrap() = Some(phase);
    }

    pub(super) fn end(&self) {
        *self.phase.write().unwrap() = None;
        *self.missing.lock().unwrap() = 0;
        self.met.notify_all();
    }

    pub(super) fn read(&self) -> Reading {
        let running = self.most_running.swap(self.running.load(Relaxed), Relaxed);
        Reading { time: Instant::now(), running, completed: self.completed.load(Relaxed) }
    }

    /// Waits up to `timeout` for the stuck tasks to meet, and says whether they have.
    pub(super) fn await_meeting(&self, timeout: Duration) -> bool {
        let missing = self.missing.lock().unwrap();
        *self.met.wait_timeout_while(missing, timeout, |missing| *missing > 0).unwrap().0 == 0
    }

    /// Each task queues the next as it ends.
    fn send(self: &Arc<Self>) {
        let load = self.clone();
        (self.submit)(Box::new(move || {
            let Some(phase) = *load.phase.read().unwrap() else { return };
            load.most_running.fetch_max(load.running.fetch_add(1, Relaxed) + 1, Relaxed);
            load.work(phase);
            load.completed.fetch_add(1, Relaxed);
            load.send();
            load.running.fetch_sub(1, Relaxed);
        }));
    }

    fn work(&self, phase: Phase) {
        match phase {
            Phase::Waiting => {
                compute(MILLISECOND / 50);
                thread::sleep(10 * MILLISECOND);
            }
            Phase::Computing => compute(MILLISECOND),
            Phase::Half => {
                compute(MILLISECOND);
                thread::sleep(MILLISECOND);
            }
            Phase::Connections => {
                self.connections.0.send(()).unwrap();
                thread::sleep(5 * MILLISECOND);
                self.connections.1.recv().unwrap();
            }
            Phase::Stuck => {
                let mut missing = self.missing.lock().unwrap();
                *missing = missing.saturating_sub(1);
                self.met.notify_all();
                drop(missing);
                self.await_meeting(Duration::MAX);
            }
        }
    }
}

/// Counts CPU time, so that a thread which has to share its core takes longer.
fn compute(time: Duration) {
    let began = ThreadTime::now();
    while began.elapsed() < time {}
}
