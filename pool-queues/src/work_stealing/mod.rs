//! A deque for each worker, and one shared queue for everyone else.

mod deque;

use std::cell::{Cell, RefCell};
use std::sync::{Mutex, OnceLock};
use std::{iter, ptr};

use pool_core::{BlockingQueue, PerWorker, Task, TaskInfo};

use crate::backoff::wait_until;
use crate::lock::lock;
use crate::lock_free::{Back, Front, List};
use deque::{FarEnd, NearEnd};

/// One poll in this many takes an old task rather than the worker's newest, so that none starves.
const FAIR_POLL_INTERVAL: usize = 64;

/// Further tasks go to the shared queue, since a deque that thieves have emptied never shrinks.
const DEQUE_LIMIT: usize = 1024;

/// A worker that finds this many spent tasks in its own deque has found the reason for a purge.
const WORTH_A_PURGE: usize = 16;

/// For tasks that submit tasks: a worker's submissions go to its own deque, where it takes the
/// newest first and the other workers steal the oldest. Unbounded, and in no promised order.
///
/// Tasks are stolen one at a time, so none is ever out of sight between two deques.
#[derive(Debug, Default)]
pub struct WorkStealingQueue {
    outside: List,
    /// In front of `outside`.
    front: Front,
    /// Every deque that has been made, whether or not it has a worker now.
    far_ends: PerWorker<OnceLock<FarEnd>>,
    deques: Mutex<Deques>,
}

#[derive(Debug, Default)]
struct Deques {
    made: usize,
    /// Those of retired workers. Tasks that were left in them can still be stolen.
    spare: Vec<NearEnd>,
}

thread_local! {
    /// The queue for which this thread works, and its deque there.
    static EMPLOYER: Cell<*const WorkStealingQueue> = const { Cell::new(ptr::null()) };
    static DEQUE: RefCell<Option<NearEnd>> = const { RefCell::new(None) };
    static POLLS: Cell<usize> = const { Cell::new(0) };
}

impl WorkStealingQueue {
    /// An empty queue.
    pub fn new() -> Self {
        Self::default()
    }

    #[inline(always)]
    fn is_on_worker(&self) -> bool {
        ptr::eq(EMPLOYER.get(), self)
    }

    #[cold]
    fn overflow(&self, task: Task) {
        self.outside.push(task);
    }

    fn steal(&self) -> Option<Task> {
        self.take_outside().or_else(|| self.far_ends().find_map(FarEnd::steal))
    }

    #[inline]
    fn take_outside(&self) -> Option<Task> {
        self.front.poll(&self.outside)
    }

    fn far_ends(&self) -> impl Iterator<Item = &FarEnd> + Clone {
        self.far_ends.iter().map_while(OnceLock::get)
    }

    /// Fair polls alternate between outside work and each deque in turn.
    #[cold]
    fn take_fairly(&self, turn: usize) -> Option<Task> {
        if turn.is_multiple_of(2) {
            return self.take_outside();
        }
        self.far_ends().nth(turn / 2 % self.far_ends().count())?.steal()
    }

    /// Purges the shared queue, and moves the live tasks of other workers' deques there.
    fn purge_elsewhere(&self, own: Option<&NearEnd>) -> Vec<Task> {
        let others = self.far_ends().filter(|deque| own.is_none_or(|own| !own.is_of(deque)));
        let stolen = others.flat_map(|deque| iter::from_fn(|| deque.steal()).take(deque.len()));
        self.front.purge(&self.outside, stolen)
    }

    /// Leaves other workers alone if it can: their deques are short, and they purge them too.
    fn purge_as_worker(&self, own: &NearEnd) -> Vec<Task> {
        let mut spent = own.purge();
        if spent.len() < WORTH_A_PURGE {
            spent.extend(self.purge_elsewhere(Some(own)));
        } else if self.outside.len() > spent.len() {
            spent.extend(self.front.purge(&self.outside, iter::empty()));
        }
        spent
    }
}

/// Only for a thread that [is a worker](WorkStealingQueue::is_on_worker).
#[inline(always)]
fn with_own_deque<T>(work: impl FnOnce(&NearEnd) -> T) -> T {
    DEQUE.with_borrow(|deque| work(deque.as_ref().expect("a worker has a deque")))
}

impl BlockingQueue for WorkStealingQueue {
    #[inline(always)]
    fn offer(&self, task: Task) -> Result<(), Task> {
        if self.is_on_worker() {
            with_own_deque(|deque| match deque.len() {
                ..DEQUE_LIMIT => deque.push(task),
                _ => self.overflow(task),
            });
        } else {
            self.outside.push(task);
        }
        Ok(())
    }

    #[inline]
    fn poll(&self) -> Option<Task> {
        if !self.is_on_worker() {
            return self.steal();
        }
        let polls = POLLS.get().wrapping_add(1);
        POLLS.set(polls);
        if polls.is_multiple_of(FAIR_POLL_INTERVAL)
            && let Some(old) = self.take_fairly(polls / FAIR_POLL_INTERVAL)
        {
            return Some(old);
        }
        with_own_deque(NearEnd::pop).or_else(|| self.steal())
    }

    /// The deques come first, since a purge moves tasks from them to the front.
    fn len(&self) -> usize {
        self.far_ends().map(FarEnd::len).sum::<usize>() + self.front.len(&self.outside)
    }

    #[inline]
    fn capacity(&self) -> Option<usize> {
        None
    }

    fn is_empty(&self) -> bool {
        self.outside.is_empty()
            && self.far_ends().all(|deque| deque.len() == 0)
            && self.front.is_empty(&self.outside)
    }

    /// A worker may have a live task out of its deque for a moment.
    fn drain(&self) -> Vec<Task> {
        let mut tasks = Vec::new();
        wait_until(|| {
            tasks.extend(iter::from_fn(|| self.poll()));
            self.is_empty()
        });
        tasks
    }

    fn purge(&self) -> Vec<Task> {
        if self.is_on_worker() {
            with_own_deque(|own| self.purge_as_worker(own))
        } else {
            self.purge_elsewhere(None)
        }
    }

    #[inline]
    fn remove_spent(&self, task: &TaskInfo) -> Option<Task> {
        let own = || self.is_on_worker().then(|| with_own_deque(NearEnd::pop_spent))?;
        self.front.remove_spent(task).or_else(own)
    }

    fn attach_worker(&self) {
        let mut deques = lock(&self.deques);
        let deque = deques.spare.pop().unwrap_or_else(|| {
            let deque = NearEnd::new();
            self.far_ends.get(deques.made).get_or_init(|| deque.far_end());
            deques.made += 1;
            deque
        });
        DEQUE.set(Some(deque));
        EMPLOYER.set(self);
    }

    fn detach_worker(&self) {
        EMPLOYER.set(ptr::null());
        lock(&self.deques).spare.extend(DEQUE.take());
    }
}
