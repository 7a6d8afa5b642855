//! A line of waiters, and the rules for whose turn it is. The code is sequential: the caller holds
//! the lock, and passes in the time and the amount of room.
//!
//! A waiter gets a number when it enters, which fixes its order in the line. A *try* is one attempt
//! to admit its task. The waiter is in one of three *standings*, which decides when it is woken:
//!
//! ```text
//!          a try fails though there is room
//! general ----------------------------------> refused
//!  |  ^   <----------------------------------    |
//!  |  |    a try fails and there is no room      |
//!  |  |                                          |
//!  |  +---- is polled after all ---- absent <----+  woken, and not polled in time
//!  |                                   ^
//!  +-- woken, and not polled in time --+
//! ```
//!
//! - **General** waiters can use any room, as far as is known. Only the first is woken, and the
//!   next is woken when the first leaves, which keeps their order.
//! - **Refused** waiters were turned away because of a property of their task, such as its key. A
//!   slot that a task frees is offered to the first waiter of that task's [`Class`]. Other room is
//!   offered to one class after another. Only the queue knows which other classes could use the
//!   room, so a little later a *sweep* lets the first waiter of every class try.
//! - **Absent** waiters are futures that were woken and have not been polled since. They may never
//!   be, so nobody waits behind them.
//!
//! A *newcomer*, a submission that has not waited, may overtake the line, which keeps a busy pool
//! fast. Once the first in line has waited for [`OVERTAKING_LIMIT`], it is **starving**, and
//! newcomers give way to it. A starving waiter that was refused also tries before the other classes
//! of its *group*, the tasks with the same key or tenant, because they may compete for the same
//! slots.

mod waking;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;
use std::task::Waker;
use std::time::{Duration, Instant};

use crate::task::Class;

/// How long a waiter may be overtaken, as in Go's mutex.
const OVERTAKING_LIMIT: Duration = Duration::from_millis(1);

/// How long a woken future may go unpolled before it counts as absent. The short period applies
/// while room is going unused: a worker is available, or more than one slot is free.
const SHORT_GRACE: Duration = Duration::from_millis(5);
const LONG_GRACE: Duration = Duration::from_millis(100);

/// The delay before a sweep, and the extra delay for each waiter that the previous sweep woke.
const SWEEP_PAUSE: Duration = Duration::from_millis(10);
const SWEEP_PAUSE_EACH: Duration = Duration::from_micros(100);

#[derive(Clone, Copy)]
pub(super) struct Vacancy {
    /// How many more tasks the queue and the workers could take, ignoring limits for each key or
    /// tenant.
    pub(super) room: usize,
    /// The part of `room` that is occupied by dead entries which a purge has failed to remove. A
    /// submitter is woken to try for it, but `ready()` does not report it as room.
    pub(super) unpurged: usize,
    pub(super) has_available_worker: bool,
}

#[derive(Default)]
pub(super) struct Line {
    /// Whether another line waits for the room that this one [leaves](Self::room_left).
    pub(super) is_followed: bool,
    arrivals: u64,
    waiters: BTreeMap<u64, Member>,
    general: BTreeSet<u64>,
    /// The refused waiters, as (class, number).
    refused: BTreeSet<(u64, u64)>,
    /// The refused waiters again, as (group, number).
    refused_by_group: BTreeSet<(u64, u64)>,
    /// How many refused waiters are starving.
    starving_refused: usize,
    /// Classes for which room has appeared, but whose wake-up is put off until a starving waiter of
    /// the same group has tried.
    deferred: Vec<Class>,
    /// The class that was last offered room in rotation, because no waiter matched the freed slot.
    last_probed: u64,
    /// Whether some class may not have tried since room last appeared.
    needs_sweep: bool,
    sweep_at: Option<Instant>,
    /// How many waiters the last sweep woke.
    swept: u32,
    /// When to let a refused waiter try again. The queue gave this time when it refused to let a
    /// task go straight to a worker.
    retry_at: Option<Instant>,
    /// The futures that have been woken, oldest first, each with the time of its wake-up. `advance`
    /// fills in that time. A future that has been polled since stays here until it reaches the
    /// front.
    unanswered: VecDeque<(u64, Option<Instant>)>,
    /// Whether a future has been found absent since a woken waiter was last polled.
    found_absent: bool,
    alarm: Option<Instant>,
    alarm_to_set: Option<Instant>,
    to_wake: Vec<Waker>,
    /// Refused waiters that `mark_starving` has to check, because they may be starving by now.
    may_be_starving: Vec<u64>,
}

struct Member {
    class: u64,
    group: u64,
    /// The room that there was when its last try failed.
    room_at_refusal: usize,
    since: Instant,
    is_future: bool,
    is_starving: bool,
    /// Whether one of its tries has failed, or a starving waiter ahead of it has left the line.
    was_overtaken: bool,
    /// Whether a task of its group has left the queue since its last try, and no other waiter has
    /// taken that slot.
    has_slot_to_try: bool,
    standing: Standing,
    state: State,
    waker: Option<Waker>,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    General,
    Refused,
    Absent,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Asleep,
    Woken,
    Trying,
    /// The waiter is awake and should try next: it has been polled after a wake-up, or room may
    /// have appeared since its last try began.
    Due,
}

/// Calls that a waiter makes.
impl Line {
    pub(super) fn enter(&mut self, class: Class, is_future: bool, since: Instant) -> u64 {
        self.arrivals += 1;
        let waiter = Member {
            class: class.id.unwrap_or(self.arrivals),
            group: class.group,
            room_at_refusal: 0,
            since,
            is_future,
            is_starving: false,
            was_overtaken: false,
            has_slot_to_try: false,
            standing: Standing::General,
            state: State::Asleep,
            waker: None,
        };
        self.waiters.insert(self.arrivals, waiter);
        self.general.insert(self.arrivals);
        self.arrivals
    }

    /// Updates a waiter's state and standing when it is polled. If its state is `Trying`, that try
    /// has failed.
    pub(super) fn on_poll(&mut self, number: u64, vacancy: impl FnOnce() -> Vacancy) {
        let waiter = self.waiter(number);
        let (standing, state) = (waiter.standing, waiter.state);
        if state == State::Trying {
            (waiter.was_overtaken, waiter.room_at_refusal) = (true, vacancy().room);
            waiter.has_slot_to_try = false;
        }
        let is_full = waiter.room_at_refusal == 0;
        let (standing, state) = match state {
            State::Asleep => return,
            State::Woken | State::Due => {
                self.found_absent = false;
                (
                    if standing == Standing::Absent { Standing::General } else { standing },
                    State::Due,
                )
            }
            State::Trying if is_full => (Standing::General, State::Asleep),
            State::Trying if standing == Standing::Refused => (Standing::Refused, State::Asleep),
            // The try failed although there is room. That room may have appeared just after the
            // try, and a general waiter that is awake is not told of new room. So the waiter tries
            // once more as a refused waiter, because those are always told.
            State::Trying => (Standing::Refused, State::Due),
        };
        self.waiter(number).state = state;
        self.move_to(number, standing);
    }

    /// Begins a try and returns true if it is this waiter's turn. Otherwise swaps `waker` with the
    /// stored one, which the caller must drop after unlocking.
    pub(super) fn take_turn(&mut self, number: u64, waker: &mut Option<Waker>) -> bool {
        let waiter = self.waiter(number);
        if waiter.state == State::Asleep {
            mem::swap(&mut waiter.waker, waker);
            return false;
        }
        waiter.state = State::Trying;
        true
    }

    /// Lets a refused waiter try again at `time`, even if no room appears meanwhile.
    pub(super) fn retry_by(&mut self, time: Instant) {
        self.retry_at = Some(self.retry_at.map_or(time, |earlier| earlier.min(time)));
    }

    /// Puts a waiter to sleep as a general waiter, after it has seen for itself that there is no
    /// room. Returns its previous waker.
    pub(super) fn sleep_again(&mut self, number: u64, waker: Waker) -> Option<Waker> {
        self.found_absent &= self.waiter(number).state == State::Asleep;
        self.move_to(number, Standing::General);
        let waiter = self.waiter(number);
        waiter.state = State::Asleep;
        waiter.waker.replace(waker)
    }

    /// Removes a waiter. Returns its waker, for the caller to drop after unlocking, because a
    /// waker's destructor is user code.
    pub(super) fn leave(&mut self, number: u64) -> Option<Waker> {
        let Member { class, group, standing, is_starving, .. } = *self.waiter(number);
        self.move_to(number, Standing::Absent);
        if standing == Standing::Refused {
            // Let the next refused waiter try, since there may be room for it too.
            self.room_appeared(Class { group, id: Some(class) });
            if let Some(first) = self.oldest_in_group(group) {
                self.waiter(first).has_slot_to_try = false;
            }
        } else if let (true, Some(&next)) = (is_starving, self.general.first()) {
            self.waiter(next).was_overtaken = true;
        }
        self.waiters.remove(&number)?.waker
    }
}

/// Calls that the pool makes.
impl Line {
    /// Whether a newcomer of this class has to leave the room to a starving waiter.
    pub(super) fn is_owed(&mut self, class: Class, vacancy: Vacancy) -> bool {
        let is_starving = |number: &u64| self.waiters[number].is_starving;
        self.general.first().is_some_and(is_starving) && vacancy.room <= self.general.len()
            || class.id.and_then(|id| self.first_of(id)).as_ref().is_some_and(is_starving)
            || self.group_tries_first(class.group, vacancy)
    }

    /// The room that is left over if every general waiter takes one slot.
    pub(super) fn room_left(&self, vacancy: Vacancy) -> Vacancy {
        Vacancy { room: vacancy.room.saturating_sub(self.general.len()), ..vacancy }
    }

    /// Offers a slot that a task of `class` has freed to the refused waiters. General waiters are
    /// woken by `advance`.
    pub(super) fn room_appeared(&mut self, class: Class) {
        let Some(&(lowest, _)) = self.refused.first() else { return };
        self.needs_sweep |= self.refused.last().is_some_and(|&(highest, _)| highest != lowest);
        if let Some(first) = self.oldest_in_group(class.group) {
            self.waiter(first).has_slot_to_try = true;
            self.may_be_starving.push(first);
        }
        match self.starving_in_group(class.group) {
            Some(first) if Some(self.waiters[&first].class) != class.id => {
                self.wake(first);
                if !self.deferred.iter().any(|other| other.id == class.id) {
                    self.deferred.push(class);
                }
            }
            _ => self.wake_class(class),
        }
    }

    /// Wakes the first refused waiter of every class.
    pub(super) fn sweep(&mut self) {
        (self.needs_sweep, self.sweep_at, self.swept) = (false, None, 0);
        let mut next = self.refused.first().copied();
        while let Some((class, number)) = next {
            self.wake(number);
            self.swept += 1;
            next = self.refused.range((class, u64::MAX)..).next().copied();
        }
    }

    /// Lets every waiter try once more, whatever the room.
    pub(super) fn wake_all(&mut self) {
        let numbers: Vec<u64> = self.waiters.keys().copied().collect();
        numbers.into_iter().for_each(|number| self.wake(number));
    }

    /// Forgets the pending alarm, even one that is not due yet: the clock keeps only the earliest
    /// alarm, so a later one must be requested again.
    pub(super) fn forget_alarm(&mut self) {
        self.alarm = None;
    }

    /// Handles the timers that are due, picks the waiters that should try now, and requests the
    /// next alarm. The caller gets the wakers and the alarm from `take_wakers_and_alarm`.
    pub(super) fn advance(&mut self, vacancy: Vacancy, now: Instant) {
        // Forget an alarm whose time has passed. It may never ring, if the clock's thread could not
        // be started.
        self.alarm.take_if(|alarm| *alarm <= now);
        if self.sweep_at.is_some_and(|time| time <= now) {
            self.sweep();
        }
        if self.retry_at.take_if(|time| *time <= now).is_some() {
            self.room_appeared(Class::UNKNOWN);
        } else if let Some(time) = self.retry_at.filter(|_| !self.is_empty()) {
            self.set_alarm(time);
        }
        let wastes_room = vacancy.has_available_worker || vacancy.room > 1;
        let grace = if wastes_room { SHORT_GRACE } else { LONG_GRACE };
        self.pass_over_absent(grace, now);
        self.wake_deferred();
        if vacancy.room > 0 {
            self.wake_first(vacancy);
        }
        self.mark_starving(vacancy, now);

        if self.needs_sweep && !self.refused.is_empty() {
            let time =
                *self.sweep_at.get_or_insert(now + SWEEP_PAUSE + SWEEP_PAUSE_EACH * self.swept);
            self.set_alarm(time);
        }
        let unstamped = self.unanswered.iter_mut().rev().take_while(|(_, woken)| woken.is_none());
        unstamped.for_each(|(_, woken)| *woken = Some(now));
        if let Some(&(_, Some(woken))) = self.unanswered.front()
            && (self.general.len() + self.refused.len() > 1 || self.is_followed)
        {
            self.set_alarm(woken + grace);
        }
    }

    pub(super) fn take_wakers_and_alarm(&mut self) -> (Vec<Waker>, Option<Instant>) {
        (mem::take(&mut self.to_wake), self.alarm_to_set.take())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.general.is_empty() && self.refused.is_empty()
    }

    /// Whether the line has to be told when room appears. It need not be if nobody is refused and
    /// the first waiter is a thread that is awake, because that thread looks for room itself. For a
    /// woken future it must be, because the grace period depends on the amount of room.
    pub(super) fn wants_events(&self) -> bool {
        let needs_waking = |waiter: &Member| waiter.state == State::Asleep || waiter.is_future;
        !self.refused.is_empty() || self.first().is_some_and(needs_waking)
    }

    pub(super) fn has_starving(&self) -> bool {
        self.starving_refused > 0 || self.first().is_some_and(|waiter| waiter.is_starving)
    }
}

impl Line {
    /// Marks as starving the waiters that are first in line and have waited long enough.
    ///
    /// While a worker is available, a future is marked only if `was_overtaken` is set. The future
    /// may never be polled again, and the worker would stay idle while newcomers gave way to it.
    fn mark_starving(&mut self, vacancy: Vacancy, now: Instant) {
        for number in self.may_be_starving.drain(..).chain(self.general.first().copied()) {
            let Some(waiter) = self.waiters.get_mut(&number) else { continue };
            let may_be_absent =
                waiter.is_future && vacancy.has_available_worker && !waiter.was_overtaken;
            if !waiter.is_starving && !may_be_absent && waiter.since + OVERTAKING_LIMIT <= now {
                waiter.is_starving = true;
                self.starving_refused += usize::from(waiter.standing == Standing::Refused);
            }
        }
    }

    fn move_to(&mut self, number: u64, standing: Standing) {
        let waiter = self.waiters.get_mut(&number).expect("it is waiting");
        let (class, group, starving) =
            (waiter.class, waiter.group, usize::from(waiter.is_starving));
        match mem::replace(&mut waiter.standing, standing) {
            earlier if earlier == standing => return,
            Standing::General => _ = self.general.remove(&number),
            Standing::Refused => {
                self.refused.remove(&(class, number));
                self.refused_by_group.remove(&(group, number));
                self.starving_refused -= starving;
            }
            Standing::Absent => {}
        }
        match standing {
            Standing::General => _ = self.general.insert(number),
            Standing::Refused => {
                self.refused.insert((class, number));
                self.refused_by_group.insert((group, number));
                self.starving_refused += starving;
            }
            Standing::Absent => {}
        }
    }

    fn set_alarm(&mut self, time: Instant) {
        if self.alarm.is_none_or(|alarm| time < alarm) {
            (self.alarm, self.alarm_to_set) = (Some(time), Some(time));
        }
    }

    fn first(&self) -> Option<&Member> {
        self.general.first().map(|number| &self.waiters[number])
    }

    fn first_of(&self, class: u64) -> Option<u64> {
        self.all_of(class).next()
    }

    fn oldest_in_group(&self, group: u64) -> Option<u64> {
        self.refused_by_group
            .range((group, 0)..=(group, u64::MAX))
            .map(|&(_, number)| number)
            .next()
    }

    fn starving_in_group(&self, group: u64) -> Option<u64> {
        self.oldest_in_group(group).filter(|number| self.waiters[number].is_starving)
    }

    fn all_of(&self, class: u64) -> impl Iterator<Item = u64> {
        self.refused.range((class, 0)..=(class, u64::MAX)).map(|&(_, number)| number)
    }

    fn waiter(&mut self, number: u64) -> &mut Member {
        self.waiters.get_mut(&number).expect("it is waiting")
    }
}

#[cfg(all(test, not(pool_loom)))]
mod tests;
