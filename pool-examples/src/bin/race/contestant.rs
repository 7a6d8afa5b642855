//! What the race needs of a pool.

use pool_executors::{BlockingQueue, Executor, Hooks, Reject, Spawner};

pub(crate) trait Contestant: Sync + 'static {
    fn execute(&self, task: impl FnOnce() + Send + 'static);

    /// Gives a closure that waits for the result. A pool without handles gets a one-shot channel.
    fn submit(&self, task: impl FnOnce() -> usize + Send + 'static) -> impl FnOnce() -> usize {
        let (sender, receiver) = oneshot::channel();
        self.execute(move || sender.send(task()).unwrap());
        || receiver.recv().unwrap()
    }
}

impl<Q: BlockingQueue, R: Reject, H: Hooks> Contestant for Executor<Q, R, H> {
    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.execute(task).unwrap();
    }

    fn submit(&self, task: impl FnOnce() -> usize + Send + 'static) -> impl FnOnce() -> usize {
        let handle = self.submit(task).unwrap();
        || handle.join().unwrap()
    }
}

impl Contestant for Spawner {
    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.execute(task).unwrap();
    }

    fn submit(&self, task: impl FnOnce() -> usize + Send + 'static) -> impl FnOnce() -> usize {
        let handle = self.submit(task).unwrap();
        || handle.join().unwrap()
    }
}

/// Something to measure on a pool. The method is generic so that no contestant pays for boxing.
pub(crate) trait Trial: Copy + 'static {
    type Figure;

    fn run(self, pool: &'static impl Contestant) -> Self::Figure;
}

/// A contestant, ready to run one round and give its figure.
pub(crate) struct Entry<Figure = f64> {
    pub(crate) name: &'static str,
    pub(crate) run: Box<dyn Fn() -> Figure>,
}

impl<Figure> Entry<Figure> {
    /// The pool is leaked, so that its tasks can submit to it through a plain reference.
    pub(crate) fn new(
        name: &'static str,
        trial: impl Trial<Figure = Figure>,
        pool: impl Contestant,
    ) -> Self {
        let pool = &*Box::leak(Box::new(pool));
        Self::of(name, move || trial.run(pool))
    }

    /// For a workload that each contestant does in its own way.
    pub(crate) fn of(name: &'static str, run: impl Fn() -> Figure + 'static) -> Self {
        Self { name, run: Box::new(run) }
    }
}
