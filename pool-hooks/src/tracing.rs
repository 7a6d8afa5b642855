//! Carrying the submitter's span to the worker.

use std::cell::RefCell;
use std::{iter, mem, ptr};

use pool_core::{Hooks, Outcome, TaskInfo};
use tracing::dispatcher::{self, DefaultGuard};
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, Span};

/// Runs each task inside the [`tracing`] span, and under the subscriber, that were current when it
/// was submitted.
///
/// The task sees no other span: neither one that an earlier task left entered, nor those of a task
/// that joins it and runs it inline. Add this hook before any that logs or enters spans of its own.
///
/// A task keeps its span open until it has run or been dropped, and a series until it ends.
///
/// ```
/// let pool = pool_executors::fixed(2).hooks(pool_hooks::Tracing::new()).build()?;
/// let request = tracing::info_span!("request", id = 7);
/// let handle = request.in_scope(|| pool.submit(|| tracing::info!("part of request 7")))?;
/// handle.join()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Tracing;

impl Tracing {
    /// The hook. It has no state, so its clones can serve any number of pools.
    pub fn new() -> Self {
        Self
    }
}

thread_local! {
    /// A stack, since tasks nest when a worker runs one that it joins.
    static VISITS: RefCell<Vec<Option<Visit>>> = const { RefCell::new(Vec::new()) };
    /// Where `tracing` keeps a subscriber that is set for this thread alone.
    static LOCAL_SLOT: usize =
        dispatcher::with_default(&Dispatch::none(), || dispatcher::get_default(address));
}

impl Hooks for Tracing {
    fn submitted(&self, task: &mut TaskInfo) {
        // Found first, since that sets a subscriber, which cannot be done inside `get_default`.
        let local_slot = LOCAL_SLOT.with(|&slot| slot);
        let (subscriber, at) = dispatcher::get_default(|it| (it.clone(), address(it)));
        let global_at = Some(at).filter(|&at| at != local_slot);
        let is_silent = global_at.is_some() && subscriber.is::<NoSubscriber>();
        // A task that is submitted again must lose its first origin, even to an empty one.
        if !is_silent || task.attached::<Origin>().is_some() {
            let subscriber = (!is_silent).then_some(subscriber);
            task.attach(Origin { subscriber, global_at, span: Span::current() });
        }
    }

    fn before_execute(&self, task: &TaskInfo) {
        // The place is taken first, so that the stack stays in step if the subscriber panics.
        VISITS.with_borrow_mut(|visits| visits.push(None));
        let visit = Visit::begin(task.attached());
        VISITS.with_borrow_mut(|visits| visits.last_mut().map(|place| place.replace(visit)));
    }

    fn after_execute(&self, task: &TaskInfo, _: &Outcome) {
        let visit = VISITS.with_borrow_mut(Vec::pop).flatten();
        // The visit would find this span too, but only by cloning it.
        if let (Some(_), Some(Origin { span, .. })) = (&visit, task.attached()) {
            span.with_subscriber(|(id, subscriber)| subscriber.exit(id));
        }
    }
}

/// Subscribers cannot be compared, but the global one is always lent out from the same address.
fn address(subscriber: &Dispatch) -> usize {
    ptr::from_ref(subscriber).addr()
}

/// Where a task was submitted.
struct Origin {
    /// `None` if there was none at all.
    subscriber: Option<Dispatch>,
    /// The subscriber's address, if it is the global one.
    global_at: Option<usize>,
    span: Span,
}

impl Origin {
    /// Makes its subscriber this thread's. That writes to a count that the whole process shares, so
    /// it is left out if the subscriber is current already.
    fn switch_subscriber(&self) -> Option<DefaultGuard> {
        let is_current = self.global_at == Some(dispatcher::get_default(address));
        self.subscriber.as_ref().filter(|_| !is_current).map(dispatcher::set_default)
    }
}

impl Drop for Origin {
    /// `tracing-subscriber` releases a closed span's parent through the current subscriber, so that
    /// must be the span's own.
    fn drop(&mut self) {
        if !self.span.is_none() {
            let _subscriber = self.switch_subscriber();
            drop(mem::replace(&mut self.span, Span::none()));
        }
    }
}

/// A worker's stay in a task's origin. Dropping it puts the thread back as it was.
struct Visit {
    /// The spans that the thread was in, innermost first.
    suspended: Vec<Span>,
    /// Last, so that the spans are dropped under their subscriber.
    _subscriber: Option<DefaultGuard>,
}

impl Visit {
    fn begin(origin: Option<&Origin>) -> Self {
        let _subscriber = origin.and_then(Origin::switch_subscriber);
        let visit = Self { suspended: exit_spans().collect(), _subscriber };
        origin.inspect(|origin| enter(&origin.span));
        visit
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        exit_spans().for_each(drop);
        self.suspended.iter().rev().for_each(enter);
    }
}

fn enter(span: &Span) {
    span.with_subscriber(|(id, subscriber)| subscriber.enter(id));
}

/// Exits the thread's spans, innermost first. Entering another on top would not hide them: a task
/// may have no span, and a span that is entered twice does not become the current one again.
fn exit_spans() -> impl Iterator<Item = Span> {
    /// Ends the search under a subscriber whose current span never changes.
    const MAX_DEPTH: usize = 1024;
    let exit_current = || {
        let span = Span::current();
        span.with_subscriber(|(id, subscriber)| subscriber.exit(id))?;
        Some(span)
    };
    iter::from_fn(exit_current).take(MAX_DEPTH)
}
