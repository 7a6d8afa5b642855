//! A task's options, as queues, policies and hooks see them.

use std::fmt;
use std::hash::{BuildHasher, Hash, RandomState};
use std::panic::Location;
use std::time::Instant;

use once_cell::race::OnceBox;

use super::attachments::Attachments;
use super::context;
use super::label::Label;
use super::options::{Number, Options, Time, VALUE_SHIFT};
use crate::util::time;
use crate::util::unwind::contain;

// The layout of `Number::Entry`: two flags, and above them the task's position in the queue, plus
// one.
const SHARES_WORKER: i64 = 1;
const UNSTARTED: i64 = 2;
const PLACE_SHIFT: u32 = 2;

/// A task's options and origin, as queues, policies and hooks see them. The submitter sets the
/// options with a [`TaskBuilder`](crate::TaskBuilder).
///
/// ```
/// use pool_core::TaskInfo;
///
/// let pool = pool_executors::single().build()?;
/// pool.shutdown();
/// let refused = pool.task().label("report").priority(3).tenant("acme").execute(|| ()).unwrap_err();
///
/// let info: &TaskInfo = refused.info();
/// assert_eq!((info.label(), info.priority()), (Some("report"), 3));
/// assert_eq!((info.tenant(), info.key()), (Some(TaskInfo::hash_of("acme")), None));
/// assert_eq!((info.due(), info.expiry(), info.repeats()), (None, None, false));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct TaskInfo {
    pub(super) location: &'static Location<'static>,
    pub(super) options: Options,
}

impl TaskInfo {
    #[inline]
    #[track_caller]
    pub(crate) fn here() -> Self {
        Self::at(Location::caller())
    }

    #[inline]
    pub(super) fn at(location: &'static Location<'static>) -> Self {
        Self { location, options: Options::default() }
    }

    /// The line that submitted the task, or that made it with [`Task::new`](crate::Task::new).
    ///
    /// ```
    /// let (task, line) = (pool_core::Task::new(|| ()), line!());
    /// assert_eq!(task.info().location().line(), line);
    /// ```
    pub fn location(&self) -> &'static Location<'static> {
        self.location
    }

    /// The task's [label](crate::TaskBuilder::label).
    pub fn label(&self) -> Option<&str> {
        self.options.block()?.label.as_ref().map(Label::as_str)
    }

    /// The same as [`current::worker_index`](crate::current::worker_index). In `before_execute` and
    /// `after_execute`, that is the worker that runs this task.
    #[inline]
    pub fn worker_index(&self) -> Option<usize> {
        context::worker_index()
    }

    /// The task's [priority](crate::TaskBuilder::priority). A priority queue runs higher numbers
    /// first. The default is 0.
    #[inline]
    pub fn priority(&self) -> i32 {
        self.options.number(Number::Priority).map_or(0, |priority| priority as i32)
    }

    /// The [hash](Self::hash_of) of the task's [key](crate::TaskBuilder::key).
    #[inline]
    pub fn key(&self) -> Option<u64> {
        self.options.number(Number::Key).map(spread)
    }

    /// The [hash](Self::hash_of) of the task's [tenant](crate::TaskBuilder::tenant).
    #[inline]
    pub fn tenant(&self) -> Option<u64> {
        self.options.number(Number::Tenant).map(spread)
    }

    /// What [`key`](Self::key) and [`tenant`](Self::tenant) give for this value, in this process.
    /// The bits are well mixed and unpredictable, so a table need not hash them again.
    ///
    /// ```
    /// use pool_core::TaskInfo;
    ///
    /// assert_eq!(TaskInfo::hash_of("acme"), TaskInfo::hash_of(String::from("acme")));
    /// ```
    pub fn hash_of(value: impl Hash) -> u64 {
        spread(Self::short_hash_of(value))
    }

    /// Short enough to be stored without a block.
    pub(crate) fn short_hash_of(value: impl Hash) -> i64 {
        static HASHER: OnceBox<RandomState> = OnceBox::new();
        HASHER.get_or_init(Box::default).hash_one(value).cast_signed() >> VALUE_SHIFT
    }

    /// The time at which the task expires unless it has started.
    #[inline]
    pub fn expiry(&self) -> Option<Instant> {
        self.options.time(Time::Expiry)
    }

    /// When the task was submitted, if a hook has asked for that with
    /// [`note_submission`](Self::note_submission).
    #[inline]
    pub fn submitted_at(&self) -> Option<Instant> {
        self.options.time(Time::Submitted)
    }

    /// For the [`submitted`](crate::Hooks::submitted) hook: records the time, for
    /// [`submitted_at`](Self::submitted_at). However many hooks call this, the clock is read once.
    ///
    /// ```
    /// use std::sync::mpsc::{self, Sender};
    /// use std::time::{Duration, Instant};
    /// use pool_core::{Hooks, TaskInfo};
    ///
    /// struct QueueTime(Sender<Duration>);
    ///
    /// impl Hooks for QueueTime {
    ///     fn submitted(&self, task: &mut TaskInfo) {
    ///         task.note_submission();
    ///     }
    ///     fn before_execute(&self, task: &TaskInfo) {
    ///         let _ = self.0.send(task.submitted_at().unwrap().elapsed());
    ///     }
    /// }
    ///
    /// let ((log, logged), start) = (mpsc::channel(), Instant::now());
    /// let pool = pool_executors::single().hooks(QueueTime(log)).build()?;
    /// pool.execute(|| ())?;
    /// assert!(logged.recv()? <= start.elapsed());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn note_submission(&mut self) {
        if !self.options.has_time(Time::Submitted) {
            self.options_mut().set_time(Time::Submitted, Some(time::now()));
        }
    }

    /// Clears the submission time, so that a task that is submitted again gets a new one.
    #[inline]
    pub(crate) fn forget_submission(&mut self) {
        if self.options.has_time(Time::Submitted) {
            self.clear_submitted_at();
        }
    }

    #[cold]
    fn clear_submitted_at(&mut self) {
        self.options_mut().set_time(Time::Submitted, None);
    }

    /// What a queue last gave to [`Task::set_queued_at`](crate::Task::set_queued_at).
    #[inline]
    pub fn queued_at(&self) -> Option<Instant> {
        self.options.time(Time::Queued)
    }

    /// In [`remove_spent`](crate::BlockingQueue::remove_spent) and
    /// [`bypass`](crate::BlockingQueue::bypass), what a queue last gave to
    /// [`Task::set_place`](crate::Task::set_place). The task may have left that place since.
    #[inline]
    pub fn place(&self) -> Option<u32> {
        ((self.options.number(Number::Entry)? >> PLACE_SHIFT) as u32).checked_sub(1)
    }

    /// In [`bypass`](crate::BlockingQueue::bypass) and
    /// [`finished`](crate::BlockingQueue::finished), whether the task runs while another task of
    /// the same tenant waits: either on that task's thread, or using that task's share of the
    /// tenant's limit.
    ///
    /// The tenant then occupies no more workers than before. A queue that limits running tasks
    /// should let such a task through without counting it, so that a parent can join its child.
    #[inline]
    pub fn shares_worker(&self) -> bool {
        self.options.number(Number::Entry).is_some_and(|entry| entry & SHARES_WORKER != 0)
    }

    /// In [`finished`](crate::BlockingQueue::finished), whether the pool did not start the task
    /// after the queue had released it. It was cancelled, had expired or was shed, or another
    /// thread got to it first.
    ///
    /// ```
    /// /// What a queue that counts starts would take off its count in `finished`.
    /// fn refund(task: &pool_core::TaskInfo) -> u32 {
    ///     u32::from(task.is_unstarted())
    /// }
    /// assert_eq!(refund(pool_core::Task::new(|| ()).info()), 0);
    /// ```
    #[inline]
    pub fn is_unstarted(&self) -> bool {
        self.options.number(Number::Entry).is_some_and(|entry| entry & UNSTARTED != 0)
    }

    #[inline]
    pub(crate) fn set_unstarted(&mut self) {
        let entry = self.options.number(Number::Entry).unwrap_or(0);
        self.options.set_number(Number::Entry, entry | UNSTARTED);
    }

    /// Sets [`place`](Self::place) and [`shares_worker`](Self::shares_worker). They share one number,
    /// so that a task without other options needs no block for them.
    #[inline]
    pub(crate) fn set_entry(&mut self, place: Option<u32>, shares_worker: bool) {
        let entry = place.map_or(0, |place| i64::from(place) + 1) << PLACE_SHIFT
            | if shares_worker { SHARES_WORKER } else { 0 };
        if entry != 0 {
            self.options.set_number(Number::Entry, entry);
        }
    }

    /// The time before which a delayed task must not start.
    #[inline]
    pub fn due(&self) -> Option<Instant> {
        self.options.time(Time::Due)
    }

    /// Whether the task is one run of a series.
    #[inline]
    pub fn repeats(&self) -> bool {
        self.options.block().is_some_and(|block| block.repeats)
    }

    /// Stores a hook's state on the task, in place of any earlier value of that type. Use a type
    /// that is private to the hook.
    ///
    /// ```
    /// use std::sync::mpsc::{self, Sender};
    /// use std::thread::{self, ThreadId};
    /// use pool_core::{Hooks, TaskInfo};
    ///
    /// struct Submitter(ThreadId);
    /// struct LogSubmitter(Sender<ThreadId>);
    ///
    /// impl Hooks for LogSubmitter {
    ///     fn submitted(&self, task: &mut TaskInfo) {
    ///         task.attach(Submitter(thread::current().id()));
    ///     }
    ///     fn before_execute(&self, task: &TaskInfo) {
    ///         if let Some(Submitter(id)) = task.attached() {
    ///             let _ = self.0.send(*id);
    ///         }
    ///     }
    /// }
    ///
    /// let (log, logged) = mpsc::channel();
    /// let pool = pool_executors::single().hooks(LogSubmitter(log)).build()?;
    /// pool.execute(|| ())?;
    /// assert_eq!(logged.recv()?, thread::current().id());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn attach<T: Send + Sync + 'static>(&mut self, value: T) {
        self.options.block_mut().attachments.insert(value);
    }

    /// The value of this type that was [attached](Self::attach).
    #[inline]
    pub fn attached<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.options.block()?.attachments.get()
    }

    /// Drops the options, and contains any panic from the destructors of the attachments.
    #[inline(always)]
    pub(crate) fn drop_options(&mut self) {
        contain(|| self.options = Options::default());
    }

    /// Whether the submitter has attached a value. The pool cannot know how the queue treats the
    /// task.
    #[inline]
    pub(crate) fn is_opaque(&self) -> bool {
        self.options.block().is_some_and(|block| block.is_opaque)
    }

    /// Whether a queue has [shed](crate::Task::shed) the task.
    #[inline]
    pub fn is_shed(&self) -> bool {
        self.options.block().is_some_and(|block| block.is_shed)
    }

    #[inline]
    pub(crate) fn can_expire(&self) -> bool {
        self.options.has_time(Time::Expiry)
    }

    /// Whether the task has a key or a delay, so that only the queue can say when it may start.
    #[inline]
    pub(crate) fn is_ordered(&self) -> bool {
        self.key().is_some() || self.options.has_time(Time::Due)
    }

    #[inline]
    pub(crate) fn has_options(&self) -> bool {
        !self.options.is_empty()
    }

    /// Whether the options are in an allocated block. Dropping one frees memory and may run user
    /// code.
    #[inline]
    pub(crate) fn has_block(&self) -> bool {
        self.options.block().is_some()
    }

    #[inline]
    pub(crate) fn has_attachments(&self) -> bool {
        self.options.block().is_some_and(|block| !block.attachments.is_empty())
    }

    #[inline]
    pub(crate) fn drop_attachments(&mut self) {
        if self.has_attachments() {
            contain(|| self.options.block_mut().attachments = Attachments::default());
        }
    }

    #[inline]
    pub(crate) fn options_mut(&mut self) -> &mut Options {
        &mut self.options
    }
}

/// Spreads a short hash over all 64 bits. Different inputs give different outputs.
#[inline]
fn spread(short_hash: i64) -> u64 {
    short_hash.cast_unsigned().wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

impl fmt::Debug for TaskInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskInfo")
            .field("location", &format_args!("{}", self.location))
            .field("label", &self.label())
            .field("priority", &self.priority())
            .finish_non_exhaustive()
    }
}
