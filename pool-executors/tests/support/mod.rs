//! What the test programs share. Nothing here waits for ever: a hang becomes a failure.
#![allow(dead_code, reason = "each test program uses a part")]

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{panic, thread};

use pool_executors::{
    ArrayQueue, BlockingQueue, DelayQueue, FairQueue, KeyedQueue, LinkedQueue, PriorityQueue,
    SheddingQueue, SynchronousQueue, WorkStealingQueue,
};

/// Far longer than anything should take, even on a loaded machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

/// Runs a test on a thread of its own, and fails if it hangs.
pub(crate) fn no_hang(test: impl FnOnce() + Send + 'static) {
    let (alive, ended) = mpsc::channel::<()>();
    let name = thread::current().name().unwrap_or("test").to_owned();
    let thread = thread::Builder::new().name(name).spawn(move || {
        let _alive = alive;
        test();
    });
    let hung = ended.recv_timeout(4 * PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout);
    assert!(!hung, "the test hangs");
    thread.unwrap().join().unwrap_or_else(|payload| panic::resume_unwind(payload));
}

/// Waits for a state that has no event of its own, such as a worker having retired.
#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "never happened: {what}");
        thread::sleep(Duration::from_micros(200));
    }
}

/// Holds tasks until the test opens it, and counts those that have come.
#[derive(Clone, Default)]
pub(crate) struct Gate(Arc<(Mutex<GateState>, Condvar)>);

#[derive(Default)]
struct GateState {
    open: bool,
    arrivals: usize,
}

impl Gate {
    pub(crate) fn new() -> Self {
        Self::default()
    }

    /// A task that waits at the gate.
    pub(crate) fn task(&self) -> impl FnOnce() + Send + 'static + use<> {
        let gate = self.clone();
        move || gate.pass()
    }

    /// A task that waits for `parties` arrivals in all, as at a barrier.
    pub(crate) fn meeting(&self, parties: usize) -> impl FnOnce() + Send + 'static + use<> {
        let gate = self.clone();
        move || {
            gate.change(|state| state.arrivals += 1);
            gate.await_arrivals(parties);
        }
    }

    #[track_caller]
    pub(crate) fn pass(&self) {
        self.change(|state| state.arrivals += 1);
        self.wait("the gate never opened", |state| state.open);
    }

    pub(crate) fn open(&self) {
        self.change(|state| state.open = true);
    }

    pub(crate) fn arrivals(&self) -> usize {
        self.0.0.lock().unwrap().arrivals
    }

    #[track_caller]
    pub(crate) fn await_arrivals(&self, count: usize) {
        self.wait("too few tasks came to the gate", |state| state.arrivals >= count);
    }

    fn change(&self, change: impl FnOnce(&mut GateState)) {
        change(&mut self.0.0.lock().unwrap());
        self.0.1.notify_all();
    }

    #[track_caller]
    fn wait(&self, complaint: &str, until: impl Fn(&GateState) -> bool) {
        let state = self.0.0.lock().unwrap();
        let waited = self.0.1.wait_timeout_while(state, PATIENCE, |state| !until(state));
        let timed_out = waited.unwrap().1.timed_out();
        assert!(!timed_out, "{complaint}");
    }
}

/// Counts runs or drops.
#[derive(Clone, Default)]
pub(crate) struct Count(Arc<AtomicUsize>);

impl Count {
    pub(crate) fn new() -> Self {
        Self::default()
    }

    pub(crate) fn add(&self) {
        self.0.fetch_add(1, SeqCst);
    }

    pub(crate) fn get(&self) -> usize {
        self.0.load(SeqCst)
    }

    /// A task that counts its run.
    pub(crate) fn task(&self) -> impl FnOnce() + Send + 'static + use<> {
        let count = self.clone();
        move || count.add()
    }

    /// A value that counts its drop.
    pub(crate) fn on_drop(&self) -> CountsDrop {
        CountsDrop(self.clone())
    }
}

pub(crate) struct CountsDrop(Count);

impl Drop for CountsDrop {
    fn drop(&mut self) {
        self.0.add();
    }
}

/// Panics without the report, which is slow and would bury a real failure.
pub(crate) fn quiet_panic(message: &'static str) -> ! {
    panic::resume_unwind(Box::new(message))
}

pub(crate) type AnyQueue = Box<dyn BlockingQueue>;

/// Every queue that can hold exactly `capacity` tasks. Each names itself in the test's output.
pub(crate) fn bounded_queues(capacity: usize) -> impl Iterator<Item = AnyQueue> {
    named(vec![
        ("array", Box::new(ArrayQueue::new(capacity))),
        ("bounded linked", Box::new(LinkedQueue::bounded(capacity))),
        ("bounded priority", Box::new(PriorityQueue::bounded(capacity))),
        ("bounded keyed", Box::new(KeyedQueue::bounded(capacity))),
        ("shedding", Box::new(SheddingQueue::new(LinkedQueue::bounded(capacity), PATIENCE))),
    ])
}

pub(crate) fn unbounded_queues() -> impl Iterator<Item = AnyQueue> {
    named(vec![
        ("linked", Box::new(LinkedQueue::unbounded())),
        ("priority", Box::new(PriorityQueue::unbounded())),
        ("keyed", Box::new(KeyedQueue::unbounded())),
        ("fair", Box::new(FairQueue::unbounded())),
        ("work-stealing", Box::new(WorkStealingQueue::new())),
        ("delay", Box::new(DelayQueue::new())),
    ])
}

/// Every queue that can hold at least `capacity` tasks.
pub(crate) fn storing_queues(capacity: usize) -> impl Iterator<Item = AnyQueue> {
    bounded_queues(capacity).chain(unbounded_queues())
}

/// Every queue that can be full: the bounded ones, and handoff.
pub(crate) fn saturable_queues(capacity: usize) -> impl Iterator<Item = AnyQueue> {
    bounded_queues(capacity).chain(named(vec![("handoff", Box::new(SynchronousQueue::new()))]))
}

pub(crate) fn all_queues(capacity: usize) -> impl Iterator<Item = AnyQueue> {
    saturable_queues(capacity).chain(unbounded_queues())
}

fn named(queues: Vec<(&'static str, AnyQueue)>) -> impl Iterator<Item = AnyQueue> {
    queues.into_iter().map(|(name, queue)| {
        println!("on the {name} queue");
        queue
    })
}
