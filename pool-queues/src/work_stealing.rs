//! A deque for each worker, and one shared queue for everyone else.

use std::cell::{Cell, RefCell};
use std::ptr;
use std::rc::Rc;
use std::sync::{Mutex, OnceLock};

use crossbeam_deque::{Stealer, Worker};
use pool_core::{BlockingQueue, PerWorker, Task};

use crate::list::{List, until_decided};
use crate::lock::lock;

/// One poll in this many takes an old task rather than the worker's newest, so that none starves.
const FAIR_POLL_INTERVAL: usize = 64;

/// Further tasks go to the shared queue, since a deque that thieves have emptied never shrinks.
const DEQUE_LIMIT: usize = 1024;

/// For tasks that submit tasks: a worker's submissions go to its own deque, where it takes the
/// newest first and the other workers steal the oldest. Unbounded, and in no promised order.
///
/// Tasks are stolen one at a time, so none is ever out of sight between two deques.
#[derive(Debug, Default)]
pub struct WorkStealingQueue {
    outside: List,
    /// Every deque that has been made, whether or not it has a worker now.
    stealers: PerWorker<OnceLock<Stealer<Task>>>,
    deques: Mutex<Deques>,
}

#[derive(Debug, Default)]
struct Deques {
    made: usize,
    /// Those of retired workers. Tasks that were left in them can still be stolen.
    spare: Vec<Worker<Task>>,
}

/// A worker's end of its deque, which cannot be shared.
struct Local {
    queue: *const WorkStealingQueue,
    deque: Worker<Task>,
    polls: Cell<usize>,
}

thread_local! {
    static LOCAL: RefCell<Option<Rc<Local>>> = const { RefCell::new(None) };
}

impl WorkStealingQueue {
    /// An empty queue.
    pub fn new() -> Self {
        Self::default()
    }

    /// This thread's deque, if it is one of this queue's workers.
    #[inline]
    fn local(&self) -> Option<Rc<Local>> {
        let local = LOCAL.try_with(|local| local.borrow().clone()).ok().flatten();
        local.filter(|local| ptr::eq(local.queue, self))
    }

    fn steal(&self) -> Option<Task> {
        self.outside
            .pop()
            .or_else(|| self.stealers().find_map(|victim| until_decided(|| victim.steal())))
    }

    fn stealers(&self) -> impl Iterator<Item = &Stealer<Task>> + Clone {
        self.stealers.iter().map_while(OnceLock::get)
    }

    /// Fair polls alternate between outside work and each deque in turn.
    #[cold]
    fn take_fairly(&self, turn: usize) -> Option<Task> {
        if turn.is_multiple_of(2) {
            return self.outside.pop();
        }
        let victim = self.stealers().nth(turn / 2 % self.stealers().count())?;
        until_decided(|| victim.steal())
    }
}

impl BlockingQueue for WorkStealingQueue {
    #[inline(always)]
    fn offer(&self, task: Task) -> Result<(), Task> {
        match self.local() {
            Some(local) if local.deque.len() < DEQUE_LIMIT => local.deque.push(task),
            _ => self.outside.push(task),
        }
        Ok(())
    }

    #[inline]
    fn poll(&self) -> Option<Task> {
        let Some(local) = self.local() else { return self.steal() };
        let polls = local.polls.get().wrapping_add(1);
        local.polls.set(polls);
        if polls.is_multiple_of(FAIR_POLL_INTERVAL)
            && let Some(old) = self.take_fairly(polls / FAIR_POLL_INTERVAL)
        {
            return Some(old);
        }
        local.deque.pop().or_else(|| self.steal())
    }

    fn len(&self) -> usize {
        self.outside.len() + self.stealers().map(Stealer::len).sum::<usize>()
    }

    #[inline]
    fn capacity(&self) -> Option<usize> {
        None
    }

    fn is_empty(&self) -> bool {
        self.outside.is_empty() && self.stealers().all(Stealer::is_empty)
    }

    fn attach_worker(&self) {
        let mut deques = lock(&self.deques);
        let deque = deques.spare.pop().unwrap_or_else(|| {
            let deque = Worker::new_lifo();
            self.stealers.get(deques.made).get_or_init(|| deque.stealer());
            deques.made += 1;
            deque
        });
        LOCAL.set(Some(Rc::new(Local { queue: self, deque, polls: Cell::new(0) })));
    }

    fn detach_worker(&self) {
        lock(&self.deques)
            .spare
            .extend(LOCAL.take().and_then(Rc::into_inner).map(|local| local.deque));
    }
}
