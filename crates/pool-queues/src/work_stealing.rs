//! A deque for each worker, and one shared queue for everyone else.

use std::cell::RefCell;
use std::sync::{Mutex, OnceLock};
use std::{iter, ptr};

use crossbeam_deque::{Injector, Steal, Stealer, Worker};
use pool_core::{BlockingQueue, PerWorker, Task};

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
    outside: Injector<Task>,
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
    polls: usize,
}

thread_local! {
    static LOCAL: RefCell<Option<Local>> = const { RefCell::new(None) };
}

impl WorkStealingQueue {
    /// An empty queue.
    pub fn new() -> Self {
        Self::default()
    }

    /// Calls `f` if this thread is one of this queue's workers.
    #[inline]
    fn with_local<T>(&self, f: impl FnOnce(&mut Local) -> Option<T>) -> Option<T> {
        let is_ours = |local: &&mut Local| ptr::eq(local.queue, self);
        LOCAL.try_with(|local| local.borrow_mut().as_mut().filter(is_ours).and_then(f)).ok()?
    }

    fn stealers(&self) -> impl Iterator<Item = &Stealer<Task>> + Clone {
        self.stealers.iter().map_while(OnceLock::get)
    }

    fn take_outside(&self) -> Option<Task> {
        until_decided(|| self.outside.steal())
    }

    /// Fair polls alternate between outside work and each deque in turn.
    #[cold]
    fn take_fairly(&self, turn: usize) -> Option<Task> {
        if turn.is_multiple_of(2) {
            return self.take_outside();
        }
        let victim = self.stealers().nth(turn / 2 % self.stealers().count())?;
        until_decided(|| victim.steal())
    }
}

/// A steal that lost a race says nothing about whether there are more tasks.
fn until_decided(steal: impl FnMut() -> Steal<Task>) -> Option<Task> {
    iter::repeat_with(steal).find(|attempt| !attempt.is_retry())?.success()
}

impl BlockingQueue for WorkStealingQueue {
    #[inline]
    fn offer(&self, task: Task) -> Result<(), Task> {
        let mut task = Some(task);
        self.with_local(|Local { deque, .. }| {
            task.take_if(|_| deque.len() < DEQUE_LIMIT).map(|task| deque.push(task))
        });
        if let Some(task) = task {
            self.outside.push(task);
        }
        Ok(())
    }

    #[inline]
    fn poll(&self) -> Option<Task> {
        let own = self.with_local(|local| {
            local.polls = local.polls.wrapping_add(1);
            let fair = local.polls.is_multiple_of(FAIR_POLL_INTERVAL);
            let old = fair.then(|| self.take_fairly(local.polls / FAIR_POLL_INTERVAL));
            old.flatten().or_else(|| local.deque.pop())
        });
        own.or_else(|| self.take_outside())
            .or_else(|| self.stealers().find_map(|victim| until_decided(|| victim.steal())))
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
        LOCAL.set(Some(Local { queue: self, deque, polls: 0 }));
    }

    fn detach_worker(&self) {
        lock(&self.deques).spare.extend(LOCAL.take().map(|local| local.deque));
    }
}
