//! Workers and clients around a bare queue, in steps of simulated time.

use std::time::Duration;

use pool_core::{BlockingQueue, Task};

use super::task_with;
use crate::clock::manual::advance;

pub(super) const STEP: Duration = Duration::from_micros(100);

/// A task as the simulation sees it. Times are in steps.
#[derive(Clone, Copy, Debug)]
pub(super) struct Request {
    pub(super) tenant: usize,
    pub(super) length: usize,
    pub(super) came: usize,
}

pub(super) struct Simulation<Q> {
    pub(super) queue: Q,
    pub(super) now: usize,
    /// Each worker's task, and when it ends.
    workers: Vec<Option<(Task, usize)>>,
    /// With the time that each waited.
    pub(super) started: Vec<(Request, usize)>,
    pub(super) shed: Vec<Request>,
    /// The tenant of each step that a worker has spent on a task.
    worked: Vec<usize>,
}

fn request(task: &Task) -> Request {
    *task.info().attached().unwrap()
}

impl<Q: BlockingQueue> Simulation<Q> {
    pub(super) fn new(workers: usize, queue: impl FnOnce() -> Q) -> Self {
        advance(Duration::ZERO);
        let (started, shed, worked) = Default::default();
        let workers = (0..workers).map(|_| None).collect();
        Self { queue: queue(), now: 0, workers, started, shed, worked }
    }

    pub(super) fn submit(&self, tenant: usize, length: usize) -> bool {
        let request = Request { tenant, length, came: self.now };
        self.queue.offer(task_with(|task| task.tenant(tenant).attach(request))).is_ok()
    }

    pub(super) fn flood(&self, tenant: usize, length: usize) {
        while self.submit(tenant, length) {}
    }

    /// Starts what can start, lets one step pass, and gives the requests that have ended.
    pub(super) fn step(&mut self) -> Vec<Request> {
        for worker in 0..self.workers.len() {
            self.workers[worker] = self.workers[worker].take().or_else(|| self.next_task());
        }
        self.worked.extend(self.workers.iter().flatten().map(|(task, _)| request(task).tenant));
        advance(STEP);
        self.now += 1;
        let ended = self.workers.iter_mut().filter_map(|it| it.take_if(|it| it.1 == self.now));
        let ended = ended.inspect(|(task, _)| self.queue.finished(task.info()));
        ended.map(|(task, _)| request(&task)).collect()
    }

    fn next_task(&mut self) -> Option<(Task, usize)> {
        loop {
            let task = self.queue.poll()?;
            let request = request(&task);
            if !task.info().is_shed() {
                self.started.push((request, self.now - request.came));
                return Some((task, self.now + request.length));
            }
            self.queue.finished(task.info());
            self.shed.push(request);
        }
    }

    /// Calls `arrivals` before each step.
    pub(super) fn run(&mut self, steps: usize, mut arrivals: impl FnMut(&Self)) {
        for _ in 0..steps {
            arrivals(self);
            self.step();
        }
    }

    pub(super) fn forget_the_past(&mut self) {
        (self.started, self.shed, self.worked) = Default::default();
    }

    pub(super) fn busy_steps(&self) -> usize {
        self.worked.len()
    }

    /// A tenant's part of all the work that has been done.
    pub(super) fn share(&self, tenant: usize) -> f64 {
        self.worked.iter().filter(|&&served| served == tenant).count() as f64
            / self.worked.len() as f64
    }

    pub(super) fn waits(&self, tenant: usize) -> Vec<usize> {
        let own = self.started.iter().filter(|(request, _)| request.tenant == tenant);
        own.map(|&(_, wait)| wait).collect()
    }
}
