//! Closures in the shape of hooks, wakers, destructors and queues.

use std::cell::Cell;
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};

use pool_executors::{
    BlockingQueue, Hooks, JoinError, Outcome, PoolView, Readiness, RejectReason, Task, TaskInfo,
};

use crate::support::Gate;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Point {
    Started,
    Submitted,
    Rejected,
    Skipped,
    WorkerStarted,
    WorkerStopped,
    Before,
    After { panicked: bool },
    Shutdown,
    Terminated,
}

impl Point {
    pub(crate) const AFTER_SUCCESS: Self = Self::After { panicked: false };
    pub(crate) const AFTER_PANIC: Self = Self::After { panicked: true };
}

/// Calls its closure at every hook point.
pub(crate) struct AtHooks<F>(pub(crate) F);

impl<F: Fn(Point) + Send + Sync + 'static> Hooks for AtHooks<F> {
    fn started(&self, _: &PoolView) {
        self.0(Point::Started);
    }
    fn submitted(&self, _: &mut TaskInfo) {
        self.0(Point::Submitted);
    }
    fn rejected(&self, _: &TaskInfo, _: RejectReason) {
        self.0(Point::Rejected);
    }
    fn skipped(&self, _: &TaskInfo, _: &JoinError) {
        self.0(Point::Skipped);
    }
    fn worker_started(&self) {
        self.0(Point::WorkerStarted);
    }
    fn worker_stopped(&self) {
        self.0(Point::WorkerStopped);
    }
    fn before_execute(&self, _: &TaskInfo) {
        self.0(Point::Before);
    }
    fn after_execute(&self, _: &TaskInfo, outcome: &Outcome) {
        self.0(Point::After { panicked: outcome.panicked() });
    }
    fn shutdown(&self) {
        self.0(Point::Shutdown);
    }
    fn terminated(&self) {
        self.0(Point::Terminated);
    }
}

/// What has happened, in order.
#[derive(Clone)]
pub(crate) struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T: Clone + PartialEq + Send + 'static> Log<T> {
    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }

    pub(crate) fn push(&self, event: T) {
        self.0.lock().unwrap().push(event);
    }

    /// A task that logs `event`.
    pub(crate) fn task(&self, event: T) -> impl FnOnce() + Send + use<T> {
        let log = self.clone();
        move || log.push(event)
    }

    pub(crate) fn events(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }

    pub(crate) fn count(&self, event: T) -> usize {
        self.0.lock().unwrap().iter().filter(|logged| **logged == event).count()
    }
}

impl Log<Point> {
    pub(crate) fn hooks(&self) -> impl Hooks + use<> {
        let log = self.clone();
        AtHooks(move |point| log.push(point))
    }
}

pub(crate) struct OnDrop(Box<dyn Fn() + Send + Sync>);

impl OnDrop {
    pub(crate) fn new(code: impl Fn() + Send + Sync + 'static) -> Self {
        Self(Box::new(code))
    }

    /// A task that does nothing but own this.
    pub(crate) fn captured(self) -> impl FnOnce() + Send {
        move || drop(self)
    }
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0();
    }
}

/// Runs `code` in the destructor of a thread-local.
pub(crate) fn on_thread_exit(code: impl Fn() + Send + Sync + 'static) {
    thread_local!(static KEPT: Cell<Option<OnDrop>> = const { Cell::new(None) });
    KEPT.set(Some(OnDrop::new(code)));
}

pub(crate) fn waker(code: impl Fn() + Send + Sync + 'static) -> Waker {
    struct OnWake<F>(F);

    impl<F: Fn()> Wake for OnWake<F> {
        fn wake(self: Arc<Self>) {
            self.0();
        }
    }

    Arc::new(OnWake(code)).into()
}

/// A queue that calls a closure whenever it is asked its length.
pub(crate) struct Spy<Q, F>(pub(crate) Q, pub(crate) F);

impl<Q: BlockingQueue, F: Fn() + Send + Sync + 'static> BlockingQueue for Spy<Q, F> {
    fn offer(&self, task: Task) -> Result<(), Task> {
        self.0.offer(task)
    }
    fn poll(&self) -> Option<Task> {
        self.0.poll()
    }
    fn len(&self) -> usize {
        self.1();
        self.0.len()
    }
    fn capacity(&self) -> Option<usize> {
        self.0.capacity()
    }
    fn supports(&self, task: &TaskInfo) -> bool {
        self.0.supports(task)
    }
    fn readiness(&self) -> Readiness {
        self.0.readiness()
    }
    fn bypass(&self, task: &TaskInfo) -> bool {
        self.0.bypass(task)
    }
    fn remove_spent(&self, task: &TaskInfo) -> Option<Task> {
        self.0.remove_spent(task)
    }
}

/// Hooks that run `code` at one point.
pub(crate) fn at(point: Point, code: impl Fn() + Send + Sync + 'static) -> impl Hooks {
    AtHooks(move |reached| {
        if reached == point {
            code();
        }
    })
}

/// Code that waits at the gate each time that it is run.
pub(crate) fn waits_at(gate: &Gate) -> impl Fn() + Send + Sync + use<> {
    let gate = gate.clone();
    move || gate.pass()
}
