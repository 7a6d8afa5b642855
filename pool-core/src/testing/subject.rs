//! The queue under test, and a count of the tasks that were made and run.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Instant;

use crate::parts::{BlockingQueue, Readiness};
use crate::task::Number;
use crate::task::{SharedJob, Task, TaskHandle, TaskInfo};

/// The most tasks that a check stores at once.
pub(super) const MOST_TASKS: usize = 5_000;

/// Enough tasks for a check that is not about size.
pub(super) const A_FEW: usize = 10;

/// Numbers the kit's tasks. A queue cannot create one, so a task that it substitutes or wraps has
/// none.
struct Serial(usize);

/// Makes tasks, and counts their runs. Its counters are relaxed so as not to hide a queue's races.
#[derive(Clone, Default)]
pub(super) struct Ledger(Arc<Counts>);

#[derive(Default)]
struct Counts {
    made: AtomicUsize,
    ran: AtomicUsize,
}

impl Ledger {
    pub(super) fn task(&self) -> Task {
        let counts = self.0.clone();
        self.mark(Task::new(move || _ = counts.ran.fetch_add(1, Relaxed)))
    }

    /// A task that has been cancelled already.
    pub(super) fn spent_task(&self) -> Task {
        let (task, handle) = Task::with_handle(|| ());
        handle.cancel();
        self.0.ran.fetch_add(1, Relaxed);
        self.mark(task)
    }

    /// A task that can be cancelled through the [`Canceller`], and then counts as run.
    pub(super) fn cancellable_task(&self) -> (Task, Canceller) {
        let counted = CountsDrop(self.0.clone());
        let (task, handle) = Task::with_handle(move || drop(counted));
        let task = self.mark(task);
        let (job, info) = (task.job().expect("it has a handle").clone(), task.info().clone());
        (task, Canceller { handle, job, info })
    }

    /// Attaches a [`Serial`]. Also gives each task a tenant of its own, so that a limit for each
    /// tenant does not keep the queue from filling.
    fn mark(&self, mut task: Task) -> Task {
        let serial = self.0.made.fetch_add(1, Relaxed);
        task.info.attach(Serial(serial));
        task.info.options_mut().set_number(Number::Tenant, TaskInfo::short_hash_of(serial));
        task
    }

    pub(super) fn expect_all_ran(&self) {
        let (made, ran) = (self.0.made.load(Relaxed), self.0.ran.load(Relaxed));
        assert!(ran >= made, "{} of {made} tasks were lost", made - ran);
        assert!(ran == made, "{made} tasks ran {ran} times");
    }
}

struct CountsDrop(Arc<Counts>);

impl Drop for CountsDrop {
    fn drop(&mut self) {
        self.0.ran.fetch_add(1, Relaxed);
    }
}

pub(super) struct Canceller {
    handle: TaskHandle<()>,
    job: SharedJob,
    info: TaskInfo,
}

impl Canceller {
    /// The task's options with its position in the queue, as a pool would pass them to
    /// `remove_spent`.
    pub(super) fn info(&self) -> TaskInfo {
        self.job.info_of_entry(&self.info)
    }

    pub(super) fn cancel(&self) -> TaskInfo {
        self.handle.cancel();
        self.info()
    }
}

/// Which of the ledger's tasks this is.
pub(super) fn serial(task: &Task) -> usize {
    let fault = "a task came out that never went in: an extra, a substitute or a wrapper";
    task.info().attached::<Serial>().expect(fault).0
}

/// Runs tasks that left the queue by some way other than `poll`, and counts them.
pub(super) fn run_all(tasks: impl IntoIterator<Item = Task>) -> usize {
    tasks.into_iter().inspect(|task| _ = serial(task)).map(Task::run).count()
}

pub(super) struct Subject {
    pub(super) queue: Box<dyn BlockingQueue>,
    pub(super) ledger: Ledger,
}

impl Subject {
    pub(super) fn new(queue: impl BlockingQueue) -> Self {
        Self { queue: Box::new(queue), ledger: Ledger::default() }
    }

    /// How many of `wanted` tasks fit.
    pub(super) fn room_for(&self, wanted: usize) -> usize {
        self.queue.capacity().map_or(wanted, |capacity| capacity.min(wanted))
    }

    /// Whether the queue would honour a task with the options that `set` gives it.
    pub(super) fn supports(&self, set: impl FnOnce(Task) -> Task) -> bool {
        self.queue.supports(set(Task::new(|| ())).info())
    }

    /// Offers a task for which there is room.
    pub(super) fn store(&self, task: Task) {
        let capacity = self.queue.capacity();
        let stored = self.queue.offer(task).is_ok();
        assert!(stored, "offer refused a task although a capacity of {capacity:?} left room");
    }

    /// Stores as many of `wanted` tasks as fit in an empty queue, and says how many.
    pub(super) fn fill(&self, wanted: usize) -> usize {
        let count = self.room_for(wanted);
        for stored in 1..=count {
            self.store(self.ledger.task());
            self.expect_len(stored);
        }
        count
    }

    /// Checks that `removed` of the `stored` tasks have left and freed their slots, and empties it.
    pub(super) fn refill(&self, stored: usize, removed: usize) {
        self.expect_len(stored - removed);
        (0..removed).for_each(|_| self.store(self.ledger.task()));
        self.empty(stored);
    }

    pub(super) fn expect_full(&self) {
        let (task, len, capacity) = (self.ledger.task(), self.queue.len(), self.queue.capacity());
        let offered = serial(&task);
        let Err(refused) = self.queue.offer(task) else {
            panic!("offer took a task beyond a capacity of {capacity:?}");
        };
        assert!(serial(&refused) == offered, "offer gave back a task other than the one offered");
        refused.run();
        self.expect_len(len);
    }

    pub(super) fn expect_len(&self, stored: usize) {
        let (len, is_empty) = (self.queue.len(), self.queue.is_empty());
        assert!(len == stored, "len is {len} when it should be {stored}");
        assert!(is_empty == (len == 0), "is_empty is {is_empty} when len is {len}");
    }

    /// Polls as a worker would, waiting if the queue names a time, and checks that `readiness`
    /// agrees with the result. No other thread may be using the queue.
    pub(super) fn poll(&self) -> Option<Task> {
        loop {
            let (readiness, before) = (self.queue.readiness(), Instant::now());
            let task = self.queue.poll().inspect(|task| _ = serial(task));
            let is_true = match (readiness, &task) {
                (Readiness::At(time), None) if before < time => {
                    thread::sleep(time - before);
                    continue;
                }
                (Readiness::At(time), Some(_)) => time <= Instant::now(),
                (Readiness::Ready, Some(_)) | (Readiness::Nothing, None) => true,
                _ => false,
            };
            let found = if task.is_some() { "a task" } else { "nothing" };
            assert!(is_true, "readiness said {readiness:?}, but poll gave {found}");
            return task;
        }
    }

    /// Polls a task that is known to be there.
    pub(super) fn take(&self) -> Task {
        self.poll().expect("poll gave nothing although a task was stored: it is lost or hidden")
    }

    /// Runs a task that was polled.
    pub(super) fn finish(&self, task: Task) {
        let info = task.info().clone();
        run_all([task]);
        self.queue.finished(&info);
    }

    /// Takes and runs the `stored` tasks that should be left, and checks that every task ran once.
    pub(super) fn empty(&self, stored: usize) {
        self.expect_len(stored);
        for left in (0..stored).rev() {
            self.finish(self.take());
            self.expect_len(left);
        }
        assert!(self.poll().is_none(), "poll gave a task from an empty queue");
        self.ledger.expect_all_ran();
    }
}
