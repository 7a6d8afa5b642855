//! What a policy may do with its pool.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};
use std::{fmt, mem, thread};

use super::{Eviction, RejectReason, Rejected, Stats};
use crate::context::{self, PoolId};
use crate::task::{JoinError, Task, TaskInfo};
use crate::util::sync::Mutex;
use crate::util::time;
use crate::util::unwind::Finally;
use crate::util::wait::block_on;

/// What becomes of a task that is not admitted at its first try.
#[derive(Clone, Copy)]
pub(crate) enum OnRefusal {
    Return,
    /// The policy's wait for room ends at the deadline, at the latest.
    AskPolicy {
        deadline: Option<Instant>,
    },
}

impl OnRefusal {
    pub(crate) const ASK_POLICY: Self = Self::AskPolicy { deadline: None };
}

/// What a spawner needs of its pool.
pub(crate) trait Submit: Send + Sync {
    /// The one way in for a new task.
    fn execute(&self, task: Task, on_refusal: OnRefusal) -> Result<(), Rejected>;

    /// Goes on with a task that [`execute`](Self::execute) has returned without asking the policy.
    fn ask_policy(&self, rejected: Rejected) -> Result<(), Rejected> {
        Err(rejected)
    }

    /// Admits the waiter's task if it is its turn, and otherwise has `waker` woken for that.
    fn poll_room(&self, waiter: &mut Waiter, waker: &Waker) -> Poll<Result<(), Rejected>>;

    /// Gives up the waiter's place, if it has one.
    fn stop_waiting(&self, waiter: &mut Waiter);

    /// Says whether a newcomer would find room. If not, has `waker` woken for that, under a number
    /// that must end in [`stop_looking`](Self::stop_looking).
    fn poll_ready(&self, number: &mut Option<u64>, waker: &Waker) -> Poll<()>;

    fn stop_looking(&self, number: u64);

    /// `None` for a stand-in that is no pool.
    fn pool_id(&self) -> Option<PoolId>;

    /// Drops a task and accounts for it.
    fn skip(&self, task: Task, why: JoinError);

    fn stats(&self) -> Stats;

    /// The time that its tasks go by.
    fn now(&self) -> Instant {
        time::now()
    }
}

/// A task that waits for room.
pub(crate) struct Waiter {
    /// Present until the wait has ended.
    pub(crate) task: Option<Task>,
    /// Its place in line.
    pub(crate) number: Option<u64>,
    pub(crate) is_future: bool,
}

/// What a policy needs as well.
pub(crate) trait Admit: Submit {
    fn id(&self) -> PoolId;

    fn queue_capacity(&self) -> Option<usize>;

    /// Watches for a worker to become idle, for a few microseconds at most.
    fn spin_for_worker(&self) -> bool;

    /// Another try for a refused task, without hooks, counters or policy.
    fn retry(&self, task: Task, has_made_room: bool) -> Result<(), Rejected>;

    /// Frees a refused task from the pool, unless it has met another fate.
    fn confirm(&self, rejected: Rejected) -> Result<(), Rejected>;

    /// A victim's slot must go to [`offer_slot`](Self::offer_slot), since the policy need not use it.
    fn evict(&self, newcomer: Option<&TaskInfo>) -> Eviction;

    /// Tells those who wait for room that a task of this class has been evicted.
    fn offer_slot(&self, class: Option<u64>);
}

/// What a policy may do with the pool. It cannot reach the queue except through admission.
pub struct Admission<'a> {
    pool: &'a dyn Admit,
    /// When the submitter's own time-out ends, if it has one.
    deadline: Option<Instant>,
    /// The slot that an eviction frees is owed to nobody who waits.
    has_made_room: AtomicBool,
    /// The classes of the tasks evicted for a newcomer. Those who wait hear of them only after its
    /// try, since a dependent step would take the slot on the spot.
    kept_slots: Mutex<Vec<Option<u64>>>,
}

impl<'a> Admission<'a> {
    pub(crate) fn new(pool: &'a dyn Admit, deadline: Option<Instant>) -> Self {
        Self { pool, deadline, has_made_room: AtomicBool::new(false), kept_slots: Mutex::default() }
    }

    /// Tries to admit the task again, without waiting.
    ///
    /// # Errors
    ///
    /// Gives it back with the reason.
    pub fn try_admit(&self, task: Task) -> Result<(), Rejected> {
        let has_made_room = self.has_made_room.swap(false, Relaxed);
        let admitted = self.pool.retry(task, has_made_room);
        if has_made_room {
            self.offer_kept_slots();
        }
        admitted
    }

    /// Admits the task as soon as there is room and it is its turn (promise 12). A task that expires
    /// or is cancelled meanwhile has met its fate, and ends the wait without an error.
    ///
    /// # Errors
    ///
    /// [`TimedOut`](RejectReason::TimedOut), [`WouldDeadlock`](RejectReason::WouldDeadlock) if the
    /// caller is one of this pool's workers, or any reason for which waiting is no cure.
    pub fn admit_within(&self, mut task: Task, timeout: Duration) -> Result<(), Rejected> {
        let deadline = time::earlier(time::deadline(timeout), self.deadline);
        let may_wait = !context::is_inside(self.pool.id());
        for pauses in 0.. {
            match self.try_admit(task) {
                Err(full) if full.is_saturated() => task = full.into_task(),
                result => return result,
            }
            if !may_wait {
                return Err(Rejected::new(task, RejectReason::WouldDeadlock));
            } else if !self.pause(pauses) {
                break;
            }
        }
        self.wait(task, deadline)
    }

    /// Waits without sleeping, where that is cheaper, and says whether to try again.
    ///
    /// Behind a long queue, a submitter lets the workers have its core a few times. They free many
    /// slots meanwhile, which is far cheaper than being woken for each. Behind a short one, they
    /// would run dry while a yield cost it a time slice.
    fn pause(&self, pauses: u32) -> bool {
        const LONG_QUEUE: usize = 64;
        match self.pool.queue_capacity() {
            Some(0) => pauses == 0 && self.pool.spin_for_worker(),
            Some(LONG_QUEUE..) if pauses < 4 => {
                thread::yield_now();
                true
            }
            _ => false,
        }
    }

    fn wait(&self, task: Task, deadline: Option<Instant>) -> Result<(), Rejected> {
        let job = task.job().cloned();
        let waiter = RefCell::new(Waiter { task: Some(task), number: None, is_future: false });
        let _leave = Finally(|| self.pool.stop_waiting(&mut waiter.borrow_mut()));
        let mut watch = None;
        let result = block_on(deadline, |parker| {
            watch.get_or_insert_with(|| job.as_ref().map(|job| job.header().watch(parker)));
            match self.pool.poll_room(&mut waiter.borrow_mut(), &Waker::from(parker.clone())) {
                Poll::Ready(result) => Some(result),
                Poll::Pending => {
                    // This wakes the parker for one more poll.
                    job.as_deref().inspect(|job| job.skip_if_scope_is_cancelled());
                    None
                }
            }
        });
        result.unwrap_or_else(|| {
            let task = waiter.borrow_mut().task.take().expect("it was not admitted");
            self.pool.confirm(Rejected::new(task, RejectReason::TimedOut))
        })
    }

    /// Takes the queue's choice of victim out of it. `None` if it is empty or the pool is shut down.
    pub fn evict(&self) -> Option<Task> {
        let victim = self.evict_for_any(None).into_victim();
        victim.inspect(|victim| self.pool.offer_slot(victim.info().class()))
    }

    /// Asks the queue what to sacrifice so that `newcomer` fits, and takes that out of it.
    pub fn evict_for(&self, newcomer: &TaskInfo) -> Eviction {
        let eviction = self.evict_for_any(Some(newcomer));
        if let Eviction::Victim(victim) = &eviction {
            self.kept_slots.lock().push(victim.info().class());
        }
        eviction
    }

    fn offer_kept_slots(&self) {
        let classes = mem::take(&mut *self.kept_slots.lock());
        classes.into_iter().for_each(|class| self.pool.offer_slot(class));
    }

    fn evict_for_any(&self, newcomer: Option<&TaskInfo>) -> Eviction {
        let eviction = self.pool.evict(newcomer);
        self.has_made_room.fetch_or(matches!(eviction, Eviction::Victim(_)), Relaxed);
        eviction
    }

    /// Drops a task where [`Stats::discarded`], the hooks and its handle show it.
    pub fn discard(&self, task: Task) {
        self.pool.skip(task, JoinError::Discarded);
    }

    /// The pool's counters and limits.
    pub fn stats(&self) -> Stats {
        self.pool.stats()
    }
}

impl Drop for Admission<'_> {
    fn drop(&mut self) {
        if *self.has_made_room.get_mut() {
            self.offer_kept_slots();
        }
    }
}

impl fmt::Debug for Admission<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admission").finish_non_exhaustive()
    }
}
