//! Timed work that must happen even if every worker is stuck: expiring tasks, and two
//! [alarms](Alarm).
//!
//! A [`Background`] thread does this work. A pool on manual time has no such thread, so the thread
//! that advances the time does the work instead.

mod agenda;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;
use std::{io, mem};

use super::Shared;
use crate::background::Background;
use crate::parts::{BlockingQueue, Hooks, Reject};
use crate::task::{Job, SharedJob};
use crate::util::sync::Mutex;
use crate::util::time;
use crate::util::time_source::TimeSource;
use agenda::Agenda;
pub(super) use agenda::Alarm;

pub(super) struct Clock {
    source: TimeSource,
    /// Lets [`first_expired`](Self::first_expired) skip the lock.
    has_expiries: AtomicBool,
    state: Mutex<State>,
    thread: Background,
}

#[derive(Default)]
struct State {
    agenda: Agenda,
    /// The next entry is more than a keep-alive away. If the agenda empties, the thread must be
    /// woken so that it can exit.
    sleeps_long: bool,
    is_stopped: bool,
}

impl Clock {
    /// `thread` must call [`Shared::run_due`].
    pub(super) fn new(source: TimeSource, thread: Background) -> Self {
        Self { source, has_expiries: AtomicBool::new(false), state: Mutex::default(), thread }
    }

    /// The current time for delays and expiry, which may be manual time.
    #[inline]
    pub(super) fn now(&self) -> Instant {
        self.source.now()
    }

    #[inline]
    pub(super) fn has_passed(&self, time: Option<Instant>) -> bool {
        time.is_some_and(|time| time <= self.now())
    }

    #[inline]
    pub(super) fn is_manual(&self) -> bool {
        self.source.is_manual()
    }

    /// Makes the clock's thread check the agenda by `time`, and starts the thread if there is none.
    ///
    /// The check is never put off by more than the thread's keep-alive. So a distant entry that is
    /// soon removed needs no wake-up: the thread finds the agenda empty at that check, and can
    /// exit.
    pub(super) fn wake_by(&self, time: Instant) -> io::Result<()> {
        if self.is_manual() {
            return Ok(());
        }
        self.thread.wake_by(time.min(time::now() + Background::KEEP_ALIVE))
    }

    pub(super) fn add_expiry(&self, job: &SharedJob, expiry: Instant) {
        self.add(expiry, |agenda| {
            // A claimed task can no longer expire. A thread that claims the task after this check
            // takes the same lock to remove the entry, so no entry is left behind.
            if !job.is_claimed() {
                agenda.add_expiry(job, expiry);
                self.has_expiries.store(true, Relaxed);
            }
        });
    }

    pub(super) fn set_alarm(&self, alarm: Alarm, time: Instant) {
        self.add(time, |agenda| {
            *agenda.alarm(alarm) = time::earlier(*agenda.alarm(alarm), Some(time));
        });
    }

    fn add(&self, time: Instant, add: impl FnOnce(&mut Agenda)) {
        let mut state = self.state.lock();
        if !state.is_stopped {
            let is_first = state.agenda.next().is_none_or(|next| time < next);
            add(&mut state.agenda);
            drop(state);
            if is_first {
                // If the thread fails to start, `BackgroundThreads::retry` tries again.
                let _ = self.wake_by(time);
            }
        }
    }

    pub(super) fn remove_expiry(&self, job: &(dyn Job + 'static), expiry: Instant) {
        let mut state = self.state.lock();
        state.agenda.remove_expiry(job, expiry);
        if state.agenda.next().is_none() && mem::take(&mut state.sleeps_long) {
            drop(state);
            self.thread.wake();
        }
    }

    /// The task with the earliest expiry, and that expiry, if it has passed. The task stays listed.
    pub(super) fn first_expired(&self) -> Option<(SharedJob, Instant)> {
        if !self.has_expiries.load(Relaxed) {
            return None;
        }
        let (now, state) = (self.now(), self.state.lock());
        self.has_expiries.store(state.agenda.has_expiries(), Relaxed);
        state.agenda.first_expired(now)
    }

    /// When the alarm will ring, if it is set.
    pub(super) fn alarm(&self, alarm: Alarm) -> Option<Instant> {
        *self.state.lock().agenda.alarm(alarm)
    }

    /// Says whether the alarm is due, and if so, turns it off.
    fn take_alarm(&self, alarm: Alarm) -> bool {
        let now = self.now();
        self.state.lock().agenda.alarm(alarm).take_if(|time| *time <= now).is_some()
    }

    /// Returns when the thread must check the agenda again, and updates `sleeps_long`.
    fn next(&self) -> Option<Instant> {
        let (soon, mut state) = (self.now() + Background::KEEP_ALIVE, self.state.lock());
        let next = state.agenda.next();
        state.sleeps_long = next.is_some_and(|next| next > soon);
        next
    }

    /// Empties the agenda when the pool terminates, and ignores later entries. This drops the
    /// references to any tasks that `shutdown_now` has handed back.
    pub(super) fn stop(&self) {
        let _entries =
            mem::replace(&mut *self.state.lock(), State { is_stopped: true, ..State::default() });
    }
}

impl<Q: BlockingQueue, R: Reject, H: Hooks> Shared<Q, R, H> {
    /// Expires tasks and handles the alarms that are due. Returns when to be called again.
    pub(crate) fn run_due(&self) -> Option<Instant> {
        self.ledger().expire_all_late();
        if self.clock.take_alarm(Alarm::Room) {
            self.room().alarm_rang();
        }
        if self.clock.take_alarm(Alarm::Backlog) {
            self.retry_workers();
        }
        self.clock.next()
    }

    /// On manual time, does what the clock's thread would have done by now.
    pub(crate) fn keep_manual_time(&self) {
        self.run_due();
        self.helping().notify();
    }
}
