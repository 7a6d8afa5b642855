//! [`WorkStealingQueue`]: a deque for each worker, and one shared queue (`outside`) for the tasks
//! that other threads submit.
//!
//! A worker polls its own deque, then the shared queue, then the other deques. [`pace`] changes
//! that order from time to time, so that no task starves.

mod deque;
mod pace;

use std::cell::{Cell, RefCell};
use std::num::NonZero;
use std::rc::Rc;
use std::sync::{Mutex, OnceLock};
use std::{iter, ptr, thread};

use pool_core::{BlockingQueue, PerWorker, Task, TaskInfo};

use crate::lock::lock;
use crate::lock_free::{Back, Front, List};
use crate::sync::wait_until;
pub(crate) use deque::OwnerEnd;
use deque::StealEnd;
use pace::Turn;

/// There are at most this many deques, or two for each CPU if that is more. Every search for a task
/// visits them all, so with one each, starting thousands of workers would take quadratic time.
const MOST_DEQUES: usize = 64;

/// The most tasks in one deque. Further tasks go to the shared queue, because a deque does not free
/// its memory when other threads steal its tasks.
const DEQUE_LIMIT: usize = 1024;

/// If a worker's purge finds this many spent tasks in its own deque, it skips the other deques.
const ENOUGH_SPENT: usize = 16;

/// When a purge finds few spent tasks in the worker's own deque, and the deque is longer than this,
/// its tasks are moved to the front, where each gets a place. Otherwise cancelling them one by one
/// could search the deque once for each.
const CHEAP_TO_SEARCH: usize = 64;

/// For tasks that submit tasks: a worker's submissions go to its own deque, where it takes the
/// newest first and the other workers steal the oldest. Unbounded, and in no promised order.
///
/// No task starves: after a millisecond of its own tasks, or 64 of them, a worker takes older work.
/// Only the first 64 workers have a deque, or two for each CPU if that is more. The rest submit to
/// a shared queue, as threads outside the pool do.
///
/// Tasks are stolen one at a time, so every waiting task is always visible to idle workers.
///
/// ```
/// use pool_core::{Executor, current, policy_fn};
///
/// fn count_leaves(depth: u32) -> u32 {
///     if depth == 0 {
///         return 1;
///     }
///     let left = current::spawner().unwrap().submit(move || count_leaves(depth - 1)).unwrap();
///     count_leaves(depth - 1) + left.join().unwrap()
/// }
///
/// let hand_back = policy_fn(|rejected, _| Err(rejected));
/// let pool = Executor::builder(pool_queues::WorkStealingQueue::new(), hand_back).build()?;
/// assert_eq!(pool.submit(|| count_leaves(6))?.join()?, 64);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Default)]
pub struct WorkStealingQueue {
    outside: List,
    /// The live tasks that purges have taken from `outside` and the deques. Polled before
    /// `outside`.
    front: Front,
    /// Every deque that has been made, whether or not it has a worker now.
    steal_ends: PerWorker<OnceLock<StealEnd>>,
    deques: Mutex<Deques>,
}

#[derive(Debug, Default)]
struct Deques {
    made: usize,
    /// The number of CPUs. It is read only when [`MOST_DEQUES`] deques have been made.
    cpus: Option<usize>,
    /// The deques of retired workers, for reuse. Tasks that were left in them can still be stolen.
    spare: Vec<OwnerEnd>,
}

impl Deques {
    fn may_make_another(&mut self) -> bool {
        let count_cpus = || thread::available_parallelism().map_or(1, NonZero::get);
        self.made < MOST_DEQUES || self.made < 2 * *self.cpus.get_or_insert_with(count_cpus)
    }
}

thread_local! {
    /// The queue of the pool in which this thread is a worker, or null. `DEQUE` is the thread's
    /// deque in that queue, if it has one.
    static ATTACHED_TO: Cell<*const WorkStealingQueue> = const { Cell::new(ptr::null()) };
    static DEQUE: RefCell<Option<Rc<OwnerEnd>>> = const { RefCell::new(None) };
}

impl WorkStealingQueue {
    /// An empty queue.
    pub fn new() -> Self {
        Self::default()
    }

    #[inline(always)]
    fn is_on_worker(&self) -> bool {
        ATTACHED_TO.try_with(|queue| ptr::eq(queue.get(), self)) == Ok(true)
    }

    #[cold]
    fn overflow(&self, task: Task) {
        self.outside.push(task);
    }

    fn steal(&self) -> Option<Task> {
        self.take_outside().or_else(|| self.steal_ends().find_map(StealEnd::steal))
    }

    #[inline]
    fn take_outside(&self) -> Option<Task> {
        self.front.poll(&self.outside)
    }

    fn steal_ends(&self) -> impl Iterator<Item = &StealEnd> + Clone {
        self.steal_ends.iter().map_while(OnceLock::get)
    }

    /// Finds a task for a worker whose own deque is empty.
    fn steal_as_worker(&self) -> Option<Task> {
        if let Some(turn) = pace::count_steal()
            && let Some(task) = self.steal_in_turn(turn)
        {
            return Some(task);
        }
        self.steal()
    }

    /// For a worker that has tasks of its own: takes an older one if it is time for that.
    #[cold]
    fn take_older(&self) -> Option<Task> {
        match pace::whose_turn(self.front.may_have_tasks(&self.outside), own_tasks())? {
            Turn::Outside => self.take_outside(),
            Turn::Deques(turn) => self.steal_in_turn(turn),
        }
    }

    /// Steals from the deques, beginning with a different one in each turn.
    #[cold]
    fn steal_in_turn(&self, turn: usize) -> Option<Task> {
        let first = turn.checked_rem(self.steal_ends().count())?;
        self.steal_ends().skip(first).chain(self.steal_ends().take(first)).find_map(StealEnd::steal)
    }

    /// Purges the shared queue and every deque except `skipped`. Their live tasks move to the
    /// front.
    fn purge_elsewhere(&self, skipped: Option<&OwnerEnd>) -> Vec<Task> {
        let others = self.steal_ends().filter(|deque| skipped.is_none_or(|own| !own.is_of(deque)));
        let stolen = others.flat_map(|deque| iter::from_fn(|| deque.steal()).take(deque.len()));
        self.front.purge(&self.outside, stolen)
    }

    /// Purges the calling worker's deque, and the other deques only if that finds few spent tasks.
    /// Those deques are short, and their owners purge them too.
    fn purge_as_worker(&self, own: &OwnerEnd) -> Vec<Task> {
        let mut spent = own.purge();
        if spent.len() < ENOUGH_SPENT {
            spent
                .extend(self.purge_elsewhere(Some(own).filter(|own| own.len() <= CHEAP_TO_SEARCH)));
        } else if self.outside.len() > spent.len() {
            spent.extend(self.front.purge(&self.outside, iter::empty()));
        }
        spent
    }
}

/// This thread's deque. The caller must have checked
/// [`is_on_worker`](WorkStealingQueue::is_on_worker), or the deque may be another queue's.
///
/// Returns an `Rc` rather than lend the deque to a closure. A task that passes through a closure is
/// copied several times, which is a measurable part of a fork and a join.
#[inline(always)]
fn own_deque() -> Option<Rc<OwnerEnd>> {
    // Unlike `with` and `get`, `try_with` is marked for inlining.
    DEQUE.try_with(|own| own.borrow().clone()).expect("a worker's thread is not ending")
}

#[inline(always)]
fn own_tasks() -> usize {
    own_deque().map_or(0, |own| own.len())
}

impl BlockingQueue for WorkStealingQueue {
    #[inline(always)]
    fn offer(&self, task: Task) -> Result<(), Task> {
        if self.is_on_worker() {
            match &own_deque() {
                Some(own) if own.len() < DEQUE_LIMIT => own.push(task),
                _ => self.overflow(task),
            }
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
        if pace::count_poll(|| self.front.may_have_tasks(&self.outside)) {
            if own_tasks() == 0 {
                return self.steal_as_worker();
            } else if let Some(old) = self.take_older() {
                return Some(old);
            }
        }
        own_deque().and_then(|own| own.pop()).or_else(|| self.steal_as_worker())
    }

    /// Counts the deques before the front, so that a task that a purge is moving is not missed.
    fn len(&self) -> usize {
        self.steal_ends().map(StealEnd::len).sum::<usize>() + self.front.len(&self.outside)
    }

    #[inline]
    fn capacity(&self) -> Option<usize> {
        None
    }

    fn is_empty(&self) -> bool {
        self.outside.is_empty()
            && self.steal_ends().all(|deque| deque.len() == 0)
            && self.front.is_empty(&self.outside)
    }

    /// Polls until `is_empty`. An empty poll is not enough, because a worker that is purging its
    /// deque may have taken a live task out for a moment.
    fn drain(&self) -> Vec<Task> {
        let mut tasks = Vec::new();
        wait_until(|| {
            tasks.extend(iter::from_fn(|| self.poll()));
            self.is_empty()
        });
        tasks
    }

    fn purge(&self) -> Vec<Task> {
        match self.is_on_worker().then(own_deque).flatten() {
            Some(own) => self.purge_as_worker(&own),
            None => self.purge_elsewhere(None),
        }
    }

    #[inline]
    fn remove_spent(&self, task: &TaskInfo) -> Option<Task> {
        match self.front.remove_spent(task) {
            None if self.is_on_worker() => own_deque()?.pop_spent(),
            found => found,
        }
    }

    fn attach_worker(&self) {
        let mut deques = lock(&self.deques);
        let deque = deques.spare.pop().or_else(|| {
            let deque = deques.may_make_another().then(OwnerEnd::new)?;
            self.steal_ends.get(deques.made).get_or_init(|| deque.steal_end());
            deques.made += 1;
            Some(deque)
        });
        DEQUE.set(deque.map(Rc::new));
        pace::reset();
        ATTACHED_TO.set(self);
    }

    fn detach_worker(&self) {
        ATTACHED_TO.set(ptr::null());
        lock(&self.deques).spare.extend(DEQUE.take().and_then(Rc::into_inner));
    }
}
