//! Submitting a task with options.

use std::hash::Hash;
use std::ops::ControlFlow;
use std::panic::Location;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{RepeatError, Spawner, SubmitAsync};
use crate::parts::Rejected;
use crate::task::{
    Attachments, Label, Number, Repeat, SelfPaced, Series, Task, TaskHandle, TaskInfo, Time, Work,
};
use crate::util::time;

/// The options of one task, from [`task`](Spawner::task). End with any way of submitting.
///
/// ```
/// use pool_executors::PriorityQueue;
///
/// let pool = pool_executors::fixed(2).queue(PriorityQueue::unbounded()).build()?;
/// pool.task().priority(5).label("reindex").execute(|| ())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "no task is submitted until `execute`, `submit` or the like is called"]
pub struct TaskBuilder<'a> {
    spawner: &'a Spawner,
    priority: Option<i32>,
    label: Option<Label>,
    key: Option<i64>,
    delay: Option<Duration>,
    delay_until: Option<Instant>,
    expire_after: Option<Duration>,
    deadline: Option<Instant>,
    tenant: Option<i64>,
    attachments: Attachments,
}

impl<'a> TaskBuilder<'a> {
    #[inline]
    pub(crate) fn new(spawner: &'a Spawner) -> Self {
        Self {
            spawner,
            priority: None,
            label: None,
            key: None,
            delay: None,
            delay_until: None,
            expire_after: None,
            deadline: None,
            tenant: None,
            attachments: Attachments::default(),
        }
    }

    /// Higher runs first; the default is 0. A hint, which only a priority queue follows.
    #[inline]
    pub fn priority(mut self, priority: i32) -> Self {
        self.priority = Some(priority);
        self
    }

    /// Names the task for hooks.
    #[inline]
    pub fn label(mut self, label: impl Into<Arc<str>>) -> Self {
        self.label = Some(Label::new(label));
        self
    }

    /// Drops the task, as [`Expired`](crate::JoinError::Expired), if no worker has started it this
    /// long after its submission. A [`delay`](Self::delay) counts towards that time.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let pool = pool_executors::single().build()?;
    /// let (_open, gate) = std::sync::mpsc::channel::<()>();
    /// pool.execute(move || _ = gate.recv())?;
    /// let stale = pool.task().expire_after(Duration::from_millis(1)).submit(|| ())?;
    /// assert!(matches!(stale.join(), Err(pool_core::JoinError::Expired)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn expire_after(mut self, time: Duration) -> Self {
        self.expire_after = Some(time);
        self
    }

    /// Like [`expire_after`](Self::expire_after), at a given time. With both, the earlier counts.
    pub fn deadline(mut self, deadline: Instant) -> Self {
        self.deadline = Some(deadline);
        self
    }

    /// Says whom the task is for. A hint, which only a fair queue follows.
    ///
    /// Only a 64-bit hash is kept, so name a tenant by the same type everywhere: `"a"` and a `String`
    /// agree, but `7_u32` and `7_u64` do not.
    #[inline]
    pub fn tenant(mut self, tenant: impl Hash) -> Self {
        self.tenant = Some(TaskInfo::short_hash_of(tenant));
        self
    }

    /// Gives queues, policies and hooks a value to read with [`TaskInfo::attached`], in place of any
    /// earlier one of that type.
    pub fn attach<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.attachments.insert(value);
        self
    }

    /// Holds the task back this long. Any but a delay queue refuses it as
    /// [`Unsupported`](crate::RejectReason::Unsupported).
    #[inline]
    pub fn delay(mut self, delay: Duration) -> Self {
        self.delay = Some(delay);
        self
    }

    /// Like [`delay`](Self::delay), until a given time, which may have passed. With both, the later
    /// counts.
    ///
    /// ```
    /// # use std::time::{Duration, Instant};
    /// let pool = pool_executors::scheduled(1).build()?;
    /// let opening = Instant::now() + Duration::from_millis(5);
    /// assert!(pool.task().delay_until(opening).submit(Instant::now)?.join()? >= opening);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn delay_until(mut self, time: Instant) -> Self {
        self.delay_until = Some(time);
        self
    }

    /// Runs the task after, and never beside, earlier ones with an equal key. Any but a keyed queue
    /// refuses it as [`Unsupported`](crate::RejectReason::Unsupported).
    ///
    /// Only a 64-bit hash of the key is kept. Two keys that collide share one order.
    #[inline]
    pub fn key(mut self, key: impl Hash) -> Self {
        self.key = Some(TaskInfo::short_hash_of(key));
        self
    }

    /// See [`Spawner::execute`].
    #[inline]
    #[track_caller]
    pub fn execute(self, f: impl FnOnce() + Send + 'static) -> Result<(), Rejected> {
        self.execute_task(Task::new(f))
    }

    /// See [`Spawner::submit`].
    #[inline]
    #[track_caller]
    pub fn submit<F, T>(self, f: F) -> Result<TaskHandle<T>, Rejected>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let (task, handle) = Task::with_handle(f);
        self.execute_task(task).map(|()| handle)
    }

    /// See [`Spawner::execute_task`]. The task keeps those of its options that are not set here.
    #[inline]
    pub fn execute_task(self, task: Task) -> Result<(), Rejected> {
        self.spawner.execute_task(self.apply(task))
    }

    /// See [`Spawner::try_execute`].
    #[inline]
    #[track_caller]
    pub fn try_execute(self, f: impl FnOnce() + Send + 'static) -> Result<(), Rejected> {
        self.try_execute_task(Task::new(f))
    }

    /// See [`Spawner::try_submit`].
    #[inline]
    #[track_caller]
    pub fn try_submit<F, T>(self, f: F) -> Result<TaskHandle<T>, Rejected>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let (task, handle) = Task::with_handle(f);
        self.try_execute_task(task).map(|()| handle)
    }

    /// See [`Spawner::try_execute_task`].
    #[inline]
    pub fn try_execute_task(self, task: Task) -> Result<(), Rejected> {
        self.spawner.try_execute_task(self.apply(task))
    }

    /// See [`Spawner::submit_async`].
    #[inline]
    #[track_caller]
    pub fn submit_async<F, T>(self, f: F) -> SubmitAsync<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let (task, handle) = Task::with_handle(f);
        SubmitAsync::new(self.spawner.clone(), self.apply(task), handle)
    }

    /// Runs `f` again and again, first after the [`delay`](Self::delay), on a pool with a delay
    /// queue. The handle settles only when the series ends: by `cancel`, shutdown or a panic.
    ///
    /// ```
    /// # use std::time::Duration;
    /// use pool_core::{MissedTicks, Repeat};
    ///
    /// let pool = pool_executors::scheduled(1).build()?;
    /// let every_second = Repeat::at_fixed_rate(Duration::from_secs(1))
    ///     .missed_ticks(MissedTicks::CatchUp)
    ///     .continue_after_panic(true);
    /// let heartbeat = pool.task().label("heartbeat").repeat(every_second, || ())?;
    /// heartbeat.cancel();
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the period is zero, or the first run is not admitted.
    #[track_caller]
    pub fn repeat(
        mut self,
        repeat: Repeat,
        f: impl FnMut() + Send + 'static,
    ) -> Result<TaskHandle<()>, RepeatError> {
        let due = self.take_first_due();
        let series = Series::new(f, repeat, due).ok_or(RepeatError::ZeroPeriod)?;
        self.start_series(series, due).map_err(RepeatError::Rejected)
    }

    /// Like [`repeat`](Self::repeat), but each run gives the delay from its end to the next run, which
    /// may be zero, or ends the series with a value for its handle. A panic ends it too.
    ///
    /// ```
    /// use std::{ops::ControlFlow, time::Duration};
    ///
    /// let pool = pool_executors::scheduled(1).build()?;
    /// let mut tries = 0;
    /// let connecting = pool.task().repeat_with(move || {
    ///     tries += 1;
    ///     match tries {
    ///         ..3 => ControlFlow::Continue(Duration::from_millis(1 << tries)),
    ///         _ => ControlFlow::Break(tries),
    ///     }
    /// })?;
    /// assert_eq!(connecting.join()?, 3);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the first run is not admitted.
    #[track_caller]
    pub fn repeat_with<F, T>(mut self, f: F) -> Result<TaskHandle<T>, Rejected>
    where
        F: FnMut() -> ControlFlow<T, Duration> + Send + 'static,
        T: Send + 'static,
    {
        let due = self.take_first_due();
        self.start_series(SelfPaced(f), due)
    }

    #[track_caller]
    fn start_series<W: Work + 'static>(
        self,
        series: W,
        due: Instant,
    ) -> Result<TaskHandle<W::Output>, Rejected> {
        let (mut task, handle) = Task::with_work(series, Location::caller());
        task.info.options_mut().block_mut().repeats = true;
        self.delay_until(due).execute_task(task).map(|()| handle)
    }

    /// Fixes the time of a series' first run, from which its ticks count.
    fn take_first_due(&mut self) -> Instant {
        let due = self.due().unwrap_or_else(|| self.spawner.now());
        self.delay = None;
        due
    }

    #[inline(always)]
    fn due(&self) -> Option<Instant> {
        self.delay.map(|delay| time::after(self.spawner.now(), delay)).max(self.delay_until)
    }

    /// Inlined, so that only the options that the caller has set cost anything.
    #[inline(always)]
    pub(super) fn apply(self, mut task: Task) -> Task {
        let (info, from_now) = (&mut task.info, |wait| time::after(self.spawner.now(), wait));
        if let Some(priority) = self.priority {
            info.options_mut().set_number(Number::Priority, priority.into());
        }
        if let Some(key) = self.key {
            info.options_mut().set_number(Number::Key, key);
        }
        if let Some(tenant) = self.tenant {
            info.options_mut().set_number(Number::Tenant, tenant);
        }
        if let Some(due) = self.due() {
            info.options_mut().set_time(Time::Due, Some(due));
        }
        if self.label.is_some() {
            info.options_mut().block_mut().label = self.label;
        }
        if !self.attachments.is_empty() {
            info.options_mut().block_mut().attachments.extend(&self.attachments);
            info.options_mut().block_mut().is_opaque = true;
        }
        if let Some(expiry) = time::earlier(self.expire_after.map(from_now), self.deadline) {
            info.options_mut().set_time(Time::Expiry, Some(expiry));
            task.give_cell();
        }
        task
    }
}
