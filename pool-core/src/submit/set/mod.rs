//! Results in order of completion, like Java's `CompletionService`.

mod helper;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};
use std::{fmt, mem};

use super::invoke_all::cancel_all;
use crate::task::{
    Awaited, JoinError, SharedJob, TaskHandle, Wait, WaitKind, block_until, can_help, context,
    help_until,
};
use crate::util::sync::Mutex;
use crate::util::time;
use crate::util::wait::WaitList;
use helper::{NextResult, Offers};

/// Handles, from any pools, whose results come out as their tasks end.
///
/// As an iterator it blocks for the next result, and ends when the set is empty. Each result comes
/// with the number that [`insert`](Self::insert) gave. A worker runs a member of its own pool, or
/// a task of a member's chain, when no other worker is free to. A member that could never end while
/// the caller waits gives [`JoinError::WouldDeadlock`]. Dropping the set drops its handles.
///
/// ```
/// let pool = pool_executors::fixed(2).build()?;
/// let (open, gate) = std::sync::mpsc::channel();
///
/// let mut set = pool_core::TaskSet::new();
/// let slow = set.insert(pool.submit(move || gate.recv().unwrap())?);
/// let quick = set.insert(pool.submit(|| "quick")?);
/// assert!(matches!(set.next(), Some((number, Ok("quick"))) if number == quick));
/// open.send("slow")?;
/// assert!(matches!(set.next(), Some((number, Ok("slow"))) if number == slow));
/// assert!(set.next().is_none());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct TaskSet<T> {
    members: BTreeMap<usize, TaskHandle<T>>,
    inserted: usize,
    signals: Arc<Signals>,
    offers: Offers,
    /// The members' cells, where other threads of a waiting worker's pool can read them. They are
    /// copied here only when a worker waits, so only those with numbers below `shared_up_to` are
    /// present.
    shared: Arc<Mutex<BTreeMap<usize, SharedJob>>>,
    shared_up_to: AtomicUsize,
}

/// What the members' wakers tell the set.
#[derive(Default)]
struct Signals {
    /// Members that have ended, in that order.
    ended: Mutex<VecDeque<usize>>,
    /// Members with which a worker may now be able to help.
    changed: Mutex<BTreeSet<usize>>,
    waiters: WaitList,
}

/// Woken when a member ends.
struct Ended {
    number: usize,
    signals: Weak<Signals>,
}

impl Wake for Ended {
    fn wake(self: Arc<Self>) {
        if let Some(signals) = self.signals.upgrade() {
            signals.ended.lock().push_back(self.number);
            signals.waiters.wake_all();
        }
    }
}

impl<T> TaskSet<T> {
    /// An empty set.
    pub fn new() -> Self {
        let (members, signals, offers, shared, shared_up_to) = Default::default();
        Self { members, inserted: 0, signals, offers, shared, shared_up_to }
    }

    /// Adds a task, and gives its number: 0 for the first, and so on.
    ///
    /// ```
    /// let pool = pool_executors::fixed(2).build()?;
    /// let names = ["first", "second"];
    /// let mut set = pool_core::TaskSet::new();
    /// for name in names {
    ///     set.insert(pool.submit(move || name.len())?);
    /// }
    /// for (number, length) in set {
    ///     assert_eq!(length?, names[number].len());
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn insert(&mut self, handle: TaskHandle<T>) -> usize {
        let number = self.inserted;
        self.inserted += 1;
        let ended = Ended { number, signals: Arc::downgrade(&self.signals) };
        handle.job().subscribe_handle(Waker::from(Arc::new(ended)));
        self.members.insert(number, handle);
        number
    }

    /// How many results have yet to be taken.
    pub fn len(&self) -> usize {
        self.members.len()
    }

    /// Whether every result has been taken.
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// Waits up to `timeout` until [`next`](Iterator::next) would not block, and says whether that
    /// is so. Never runs a task itself.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let pool = pool_executors::fixed(2).build()?;
    /// let (open, gate) = std::sync::mpsc::channel::<()>();
    /// let mut set = pool_core::TaskSet::new();
    /// set.insert(pool.submit(move || gate.recv())?);
    /// assert!(!set.wait_timeout(Duration::from_millis(1)));
    /// drop(open);
    /// assert!(set.wait_timeout(Duration::MAX));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use = "there may be no result yet"]
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.wait_until(time::deadline(timeout))
    }

    /// [`next`](Iterator::next) for async code, on any runtime. Dropping the future loses no result,
    /// so it is safe in a `select!`. Never runs a task itself.
    ///
    /// ```
    /// # futures_lite::future::block_on(async {
    /// let pool = pool_executors::fixed(2).build()?;
    /// let mut set = pool_core::TaskSet::new();
    /// set.insert(pool.submit(|| 42)?);
    /// assert!(matches!(set.join_next().await, Some((0, Ok(42)))));
    /// assert!(set.join_next().await.is_none());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// # }).unwrap();
    /// ```
    pub async fn join_next(&mut self) -> Option<(usize, Result<T, JoinError>)> {
        let _wait = Wait::begin(WaitKind::Future, || self.awaited());
        self.signals.waiters.until(|| self.is_ready()).await;
        self.take_ended()
    }

    /// [Cancels](TaskHandle::cancel) every member. Their results still come out.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let pool = pool_executors::scheduled(1).build()?;
    /// let mut set = pool_core::TaskSet::new();
    /// set.insert(pool.task().delay(Duration::from_secs(3600)).submit(|| ())?);
    /// set.cancel_all();
    /// assert!(matches!(set.next(), Some((0, Err(pool_core::JoinError::Cancelled)))));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn cancel_all(&self) {
        cancel_all(self.members.values());
    }

    pub(super) fn wait_until(&self, deadline: Option<Instant>) -> bool {
        self.is_ready() || {
            let _wait = Wait::begin(WaitKind::Timed, || self.awaited());
            block_until(&self.signals.waiters, deadline, || self.is_ready())
        }
    }

    /// Waits until there is a result, and meanwhile runs members on this thread if their pool
    /// allows that. If the wait could never end, returns the number of the member that is the
    /// cause.
    fn help(&mut self) -> Option<usize> {
        let mut offers = mem::take(&mut self.offers).for_pool(context::helped_pool());
        let listener = self.signals.waiters.listener();
        let mut wanted = NextResult { set: self, offers: &mut offers, listener };
        let waited = help_until(&mut wanted);
        drop(wanted);
        let deadlocked = waited.err().and_then(|_| offers.take_deadlocked());
        self.offers = offers;
        deadlocked
    }

    fn awaited(&self) -> Awaited {
        let mut shared = self.shared.lock();
        let new = self.members.range(self.shared_up_to.swap(self.inserted, Relaxed)..);
        shared.extend(new.map(|(&number, member)| (number, member.share_job())));
        Awaited::Any(self.shared.clone())
    }

    fn remove(&mut self, number: usize) -> Option<TaskHandle<T>> {
        if number < *self.shared_up_to.get_mut() {
            self.shared.lock().remove(&number);
        }
        self.offers.forget(number);
        self.members.remove(&number)
    }

    fn take_ended(&mut self) -> Option<(usize, Result<T, JoinError>)> {
        let number = self.signals.ended.lock().pop_front()?;
        Some((number, self.remove(number)?.join()))
    }

    fn is_ready(&self) -> bool {
        let mut ended = self.signals.ended.lock();
        // Discard the numbers of members that are gone. A member that has given `WouldDeadlock` is
        // removed at once, but its task still adds its number here when it ends.
        while ended.front().is_some_and(|number| !self.members.contains_key(number)) {
            ended.pop_front();
        }
        self.is_empty() || !ended.is_empty()
    }
}

impl<T> Iterator for TaskSet<T> {
    type Item = (usize, Result<T, JoinError>);

    fn next(&mut self) -> Option<Self::Item> {
        while can_help()
            && !self.is_ready()
            && let Some(number) = self.help()
        {
            if self.remove(number).is_some() {
                return Some((number, Err(JoinError::WouldDeadlock)));
            }
        }
        self.wait_until(None);
        self.take_ended()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len(), Some(self.len()))
    }
}

impl<T> FromIterator<TaskHandle<T>> for TaskSet<T> {
    fn from_iter<I: IntoIterator<Item = TaskHandle<T>>>(handles: I) -> Self {
        let mut set = Self::new();
        for handle in handles {
            set.insert(handle);
        }
        set
    }
}

impl<T> Default for TaskSet<T> {
    fn default() -> Self {
        Self::new()
    }
}

// As with a `TaskHandle`, a task's panic is only its result.
impl<T> UnwindSafe for TaskSet<T> {}
impl<T> RefUnwindSafe for TaskSet<T> {}

impl<T> fmt::Debug for TaskSet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(&self.members).finish()
    }
}
