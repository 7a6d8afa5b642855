//! A task's options, as queues, policies and hooks see them.

use std::fmt;
use std::hash::{BuildHasher, Hash, RandomState};
use std::panic::Location;
use std::sync::LazyLock;
use std::time::Instant;

use super::attachments::Attachments;
use super::label::Label;
use super::options::{Number, Options, Time};
use crate::context;
use crate::util::memory::Counted;
use crate::util::time;
use crate::util::unwind::contain;

/// Everything about a task but its closure.
#[derive(Clone)]
pub struct TaskInfo {
    pub(super) location: &'static Location<'static>,
    /// Absent on most tasks, which keeps them small and free of allocation (promise 10).
    pub(super) options: Option<Counted<Options>>,
}

impl TaskInfo {
    #[inline]
    #[track_caller]
    pub(crate) fn here() -> Self {
        let (location, options) = (Location::caller(), None);
        Self { location, options }
    }

    /// The line that submitted the task, or that made it with [`Task::new`](crate::Task::new).
    pub fn location(&self) -> &'static Location<'static> {
        self.location
    }

    /// The task's label.
    pub fn label(&self) -> Option<&str> {
        self.options.as_ref()?.extras()?.label.as_ref().map(Label::as_str)
    }

    /// The index of the worker on which this is called: in the execution hooks, the one that runs
    /// the task.
    #[inline]
    pub fn worker_index(&self) -> Option<usize> {
        context::worker_index()
    }

    /// Higher runs first. The default is 0.
    #[inline]
    pub fn priority(&self) -> i32 {
        self.options.as_ref().map_or(0, |options| options.priority)
    }

    /// The hash of the task's key.
    #[inline]
    pub fn key(&self) -> Option<u64> {
        self.number(Number::Key)
    }

    /// The hash of the task's tenant.
    #[inline]
    pub fn tenant(&self) -> Option<u64> {
        self.number(Number::Tenant)
    }

    /// What [`key`](Self::key) and [`tenant`](Self::tenant) give for this value, in this process.
    /// The bits are well mixed and unpredictable, so a table need not hash them again.
    pub fn hash_of(value: impl Hash) -> u64 {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        HASHER.hash_one(value)
    }

    /// The time at which the task expires unless it has started.
    #[inline]
    pub fn expiry(&self) -> Option<Instant> {
        self.time(Time::Expiry)
    }

    /// When the task was submitted, if a hook has asked for that with
    /// [`note_submission`](Self::note_submission).
    #[inline]
    pub fn submitted_at(&self) -> Option<Instant> {
        self.time(Time::Submitted)
    }

    /// For the `submitted` hook: keeps the time. However many hooks ask, the clock is read once.
    #[inline]
    pub fn note_submission(&mut self) {
        if self.submitted_at().is_none() {
            self.options_mut().set_time(Time::Submitted, Some(time::now()));
        }
    }

    /// A task that is submitted again gets a new time.
    #[inline]
    pub(crate) fn forget_submission(&mut self) {
        if self.submitted_at().is_some() {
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
        self.time(Time::Queued)
    }

    /// In [`remove_spent`](crate::BlockingQueue::remove_spent), what a queue last gave to
    /// [`Task::set_place`](crate::Task::set_place). The task may have left that place since.
    pub fn place(&self) -> Option<u32> {
        self.number(Number::Place).map(|place| place as u32)
    }

    /// The time before which a delayed task must not start.
    #[inline]
    pub fn due(&self) -> Option<Instant> {
        self.time(Time::Due)
    }

    /// Whether the task is one run of a series.
    #[inline]
    pub fn repeats(&self) -> bool {
        self.number(Number::Repeats).is_some()
    }

    /// Stores a hook's state on the task, in place of any earlier value of that type. Use a type
    /// that is private to the hook.
    #[inline]
    pub fn attach<T: Send + Sync + 'static>(&mut self, value: T) {
        self.options_mut().extras_mut().attachments.insert(value);
    }

    /// The value of this type that was [attached](Self::attach).
    #[inline]
    pub fn attached<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.options.as_ref()?.extras()?.attachments.get()
    }

    /// The same for tasks that a queue has no reason to tell apart. `None` if there is no telling.
    pub(crate) fn class(&self) -> Option<u64> {
        let Some(options) = &self.options else { return Some(0) };
        self.key().or(self.tenant()).or_else(|| match (options.priority, self.label()) {
            _ if options.is_opaque => None,
            (0, None) => Some(0),
            hints => Some(Self::hash_of(hints)),
        })
    }

    /// Whether a queue has [shed](crate::Task::shed) the task.
    #[inline]
    pub fn is_shed(&self) -> bool {
        self.options.as_ref().is_some_and(|options| options.is_shed)
    }

    /// Whether only the queue can say when the task may start.
    #[inline]
    pub(crate) fn is_ordered(&self) -> bool {
        self.key().is_some() || self.due().is_some()
    }

    #[inline]
    pub(crate) fn has_options(&self) -> bool {
        self.options.is_some()
    }

    #[inline]
    pub(crate) fn drop_attachments(&mut self) {
        if self
            .options
            .as_ref()
            .and_then(|it| it.extras())
            .is_some_and(|it| !it.attachments.is_empty())
        {
            contain(|| self.options_mut().extras_mut().attachments = Attachments::default());
        }
    }

    #[inline]
    pub(crate) fn options_mut(&mut self) -> &mut Options {
        self.options.get_or_insert_with(|| Counted::new(Options::default())).make_mut()
    }

    #[inline]
    fn number(&self, kind: Number) -> Option<u64> {
        self.options.as_ref()?.number(kind)
    }

    #[inline]
    fn time(&self, kind: Time) -> Option<Instant> {
        self.options.as_ref()?.time(kind)
    }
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
