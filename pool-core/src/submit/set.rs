//! Results in order of completion, like Java's `CompletionService`.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use super::invoke_all::cancel_all;
use crate::context;
use crate::task::{JoinError, TaskHandle};
use crate::util::sync::Mutex;
use crate::util::time;
use crate::util::wait::WaitList;

/// Handles, from any pools, whose results come out as their tasks end.
///
/// As an iterator it blocks for the next result, and ends when the set is empty. Each result comes
/// with the number that [`insert`](Self::insert) gave. Like [`join`](TaskHandle::join), a worker
/// runs unstarted members of its own pool rather than wait for them. Dropping the set drops its
/// handles.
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
    /// Members below this number have had their chance to be run by the waiter.
    helped: usize,
    /// Members below this number know that they have been waited for.
    marked: AtomicUsize,
    ended: Arc<Ended>,
}

#[derive(Default)]
struct Ended {
    numbers: Mutex<VecDeque<usize>>,
    waiters: WaitList,
}

struct Bell {
    number: usize,
    ended: Weak<Ended>,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        if let Some(ended) = self.ended.upgrade() {
            ended.numbers.lock().push_back(self.number);
            ended.waiters.wake_all();
        }
    }
}

impl<T> TaskSet<T> {
    /// An empty set.
    pub fn new() -> Self {
        let (members, marked, ended) = Default::default();
        Self { members, inserted: 0, helped: 0, marked, ended }
    }

    /// Adds a task, and gives its number: 0 for the first, and so on.
    pub fn insert(&mut self, handle: TaskHandle<T>) -> usize {
        let number = self.inserted;
        self.inserted += 1;
        let bell = Arc::new(Bell { number, ended: Arc::downgrade(&self.ended) });
        let header = handle.job().header();
        if header.set_waker(Waker::from(bell)) {
            // It has ended already. Whichever of us and its worker takes the waker rings it.
            header.wake();
        }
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
        self.mark_needed();
        self.ended.waiters.until(|| self.is_ready()).await;
        self.take_ended()
    }

    /// [Cancels](TaskHandle::cancel) every member. Their results still come out.
    pub fn cancel_all(&self) {
        cancel_all(self.members.values());
    }

    pub(super) fn wait_until(&self, deadline: Option<Instant>) -> bool {
        self.mark_needed();
        let ready = || self.is_ready().then_some(());
        self.is_ready() || self.ended.waiters.wait(deadline, ready).is_some()
    }

    fn mark_needed(&self) {
        if context::worker_index().is_some() {
            let unmarked = self.members.range(self.marked.swap(self.inserted, Relaxed)..);
            unmarked.for_each(|(_, member)| member.job().mark_needed());
        }
    }

    fn take_ended(&mut self) -> Option<(usize, Result<T, JoinError>)> {
        let number = self.ended.numbers.lock().pop_front()?;
        Some((number, self.members.remove(&number)?.join()))
    }

    fn is_ready(&self) -> bool {
        self.is_empty() || !self.ended.numbers.lock().is_empty()
    }
}

impl<T> Iterator for TaskSet<T> {
    type Item = (usize, Result<T, JoinError>);

    fn next(&mut self) -> Option<Self::Item> {
        while !self.is_ready()
            && let Some((number, member)) = self.members.range(self.helped..).next()
        {
            self.helped = number + 1;
            member.job().run_if_ours();
            member.job().run_chain_if_ours();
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

impl<T> fmt::Debug for TaskSet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(&self.members).finish()
    }
}
