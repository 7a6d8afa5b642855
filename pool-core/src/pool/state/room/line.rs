//! Who waits for room, and whose turn it is. Plain sequential code, given the time and the room.
//!
//! A waiter keeps its number, and stands in one of three places:
//!
//! ```text
//!          fails though there is room            woken, and not polled in time
//! general ---------------------------> picky ----------------------------------> absent
//!    ^  <--------------------------------+                                         |
//!    |        fails, and there is none                                             |
//!    +------------------------------- is polled after all -------------------------+
//! ```
//!
//! - **General** waiters can use any room, as far as is known. Only the first is woken, and wakes the
//!   next as it leaves, which keeps their order.
//! - **Picky** ones have been refused for what their task is, such as its key. Room that a task of
//!   their [`Class`] leaves goes to the first of that class, and any other to each class in turn.
//!   Only the queue knows whom else it would suit, so an alarm lets the first of every class try.
//! - **Absent** ones are futures that may never be polled again. Nobody waits for them.
//!
//! Newcomers may overtake, which keeps a busy pool fast, until the first in line is **senior**.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;
use std::task::Waker;
use std::time::{Duration, Instant};

/// How long a waiter may be overtaken, as in Go's mutex.
const SENIORITY: Duration = Duration::from_millis(1);

/// How long a woken future has to answer, if room is going to waste meanwhile, and if not.
const SHORT_GRACE: Duration = Duration::from_millis(5);
const LONG_GRACE: Duration = Duration::from_millis(100);

/// The pause between two sweeps of the picky, and what each waiter that was woken adds to it.
const SWEEP_PAUSE: Duration = Duration::from_millis(10);
const SWEEP_PAUSE_EACH: Duration = Duration::from_micros(100);

/// The same for tasks that a queue would treat alike. `None` if there is no telling.
pub(crate) type Class = Option<u64>;

#[derive(Clone, Copy)]
pub(crate) struct Vacancy {
    /// How many more tasks the queue and the workers could take, if they are not choosy.
    pub(crate) room: usize,
    pub(crate) has_idle_worker: bool,
}

#[derive(Default)]
pub(super) struct Line {
    /// Others wait for the room that this line [`leaves`](Self::leaves).
    pub(super) is_followed: bool,
    arrivals: u64,
    waiters: BTreeMap<u64, Waiter>,
    general: BTreeSet<u64>,
    /// By class, then number.
    picky: BTreeSet<(u64, u64)>,
    picky_seniors: usize,
    /// The class that last got room that was not its own.
    last_probed: u64,
    /// Some class has not tried since room last appeared.
    needs_sweep: bool,
    sweep_at: Option<Instant>,
    swept: u32,
    /// Futures in the order in which they were woken, and when. Some have answered since.
    unanswered: VecDeque<(u64, Option<Instant>)>,
    /// A future has been found absent since one last answered.
    has_absentees: bool,
    is_closed: bool,
    alarm: Option<Instant>,
    alarm_to_set: Option<Instant>,
    to_wake: Vec<Waker>,
    /// Picky waiters that have been woken since the time was last looked at.
    to_promote: Vec<u64>,
}

struct Waiter {
    class: u64,
    since: Instant,
    is_future: bool,
    is_senior: bool,
    /// It has seen room go to another.
    was_overtaken: bool,
    place: Place,
    state: State,
    waker: Option<Waker>,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    General,
    Picky,
    Absent,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Asleep,
    Woken,
    Trying,
    /// It is here, and is owed a try: it was woken, or room has appeared since its last try began.
    Due,
}

/// What waiters do.
impl Line {
    pub(super) fn enter(&mut self, class: Class, is_future: bool, since: Instant) -> u64 {
        self.arrivals += 1;
        let waiter = Waiter {
            class: class.unwrap_or(self.arrivals),
            since,
            is_future,
            is_senior: false,
            was_overtaken: false,
            place: Place::General,
            state: State::Asleep,
            waker: None,
        };
        self.waiters.insert(self.arrivals, waiter);
        self.general.insert(self.arrivals);
        self.arrivals
    }

    /// Takes in that a waiter is here, and has failed if it was trying.
    pub(super) fn report(&mut self, number: u64, vacancy: impl FnOnce() -> Vacancy) {
        let waiter = self.waiter(number);
        let (place, state) = (waiter.place, waiter.state);
        waiter.was_overtaken |= state == State::Trying;
        let (place, state) = match state {
            State::Asleep => return,
            State::Woken | State::Due => {
                self.has_absentees = false;
                (if place == Place::Absent { Place::General } else { place }, State::Due)
            }
            State::Trying if vacancy().room == 0 => (Place::General, State::Asleep),
            State::Trying if place == Place::Picky => (Place::Picky, State::Asleep),
            // The room may have come just after the try. From now on it would hear of that.
            State::Trying => (Place::Picky, State::Due),
        };
        self.waiter(number).state = state;
        self.move_to(number, place);
    }

    /// Begins a try if it is this waiter's turn, and otherwise swaps the waker for its earlier one.
    pub(super) fn take_turn(&mut self, number: u64, waker: &mut Option<Waker>) -> bool {
        let is_closed = self.is_closed;
        let waiter = self.waiter(number);
        if waiter.state == State::Asleep && !is_closed {
            mem::swap(&mut waiter.waker, waker);
            return false;
        }
        waiter.state = State::Trying;
        true
    }

    /// For a waiter that has seen for itself that there is no room. Gives back its earlier waker.
    pub(super) fn rest(&mut self, number: u64, waker: Waker) -> Option<Waker> {
        self.has_absentees &= self.waiter(number).state == State::Asleep;
        self.move_to(number, Place::General);
        let waiter = self.waiter(number);
        waiter.state = State::Asleep;
        waiter.waker.replace(waker)
    }

    /// Gives back the waker, whose destructor is user code.
    pub(super) fn leave(&mut self, number: u64) -> Option<Waker> {
        let Waiter { class, place, is_senior, .. } = *self.waiter(number);
        self.move_to(number, Place::Absent);
        if place == Place::Picky {
            self.room_appeared(Some(class));
        } else if let (true, Some(&next)) = (is_senior, self.general.first()) {
            self.waiter(next).was_overtaken = true;
        }
        self.waiters.remove(&number)?.waker
    }
}

/// What the pool does.
impl Line {
    /// Whether the room that a newcomer of this class could use is owed to a senior.
    pub(super) fn is_owed(&self, class: Class, vacancy: Vacancy) -> bool {
        let is_senior = |number: &u64| self.waiters[number].is_senior;
        self.general.first().is_some_and(is_senior) && vacancy.room <= self.general.len()
            || class.and_then(|class| self.first_of(class)).as_ref().is_some_and(is_senior)
    }

    /// The room that is left if everyone here who could use some does.
    pub(super) fn leaves(&self, vacancy: Vacancy) -> Vacancy {
        Vacancy { room: vacancy.room.saturating_sub(self.general.len()), ..vacancy }
    }

    pub(super) fn room_appeared(&mut self, class: Class) {
        let Some(&(lowest, _)) = self.picky.first() else { return };
        let own = class.and_then(|class| self.first_of(class));
        let number = own.unwrap_or_else(|| {
            let next = self.picky.range((self.last_probed, u64::MAX)..).chain(&self.picky).next();
            let number;
            (self.last_probed, number) = *next.expect("there is a picky waiter");
            number
        });
        self.wake(number);
        self.needs_sweep |= self.picky.last().is_some_and(|&(highest, _)| highest != lowest);
    }

    /// Lets the first of every class try.
    pub(super) fn sweep(&mut self) {
        (self.needs_sweep, self.sweep_at, self.swept) = (false, None, 0);
        let mut next = self.picky.first().copied();
        while let Some((class, number)) = next {
            self.wake(number);
            self.swept += 1;
            next = self.picky.range((class, u64::MAX)..).next().copied();
        }
    }

    pub(super) fn close(&mut self) {
        self.is_closed = true;
        self.to_wake.extend(self.waiters.values_mut().filter_map(|waiter| waiter.waker.take()));
    }

    /// Even a later one, since the clock keeps only the earliest that it has been asked for.
    pub(super) fn forget_alarm(&mut self) {
        self.alarm = None;
    }

    /// Wakes whoever should try now.
    pub(super) fn advance(&mut self, vacancy: Vacancy, now: Instant) {
        // It has not rung if the clock's thread could not be started.
        self.alarm.take_if(|alarm| *alarm <= now);
        if self.sweep_at.is_some_and(|time| time <= now) {
            self.sweep();
        }
        let wastes_room = vacancy.has_idle_worker || vacancy.room > 1;
        let grace = if wastes_room { SHORT_GRACE } else { LONG_GRACE };
        self.pass_over_absentees(grace, now);
        if vacancy.room > 0 {
            self.wake_first();
        }
        self.promote(vacancy, now);

        if self.needs_sweep && !self.picky.is_empty() {
            let time =
                *self.sweep_at.get_or_insert(now + SWEEP_PAUSE + SWEEP_PAUSE_EACH * self.swept);
            self.set_alarm(time);
        }
        let unstamped = self.unanswered.iter_mut().rev().take_while(|(_, woken)| woken.is_none());
        unstamped.for_each(|(_, woken)| *woken = Some(now));
        if let Some(&(_, Some(woken))) = self.unanswered.front()
            && (self.general.len() + self.picky.len() > 1 || self.is_followed)
        {
            self.set_alarm(woken + grace);
        }
    }

    pub(super) fn take_duties(&mut self) -> (Vec<Waker>, Option<Instant>) {
        (mem::take(&mut self.to_wake), self.alarm_to_set.take())
    }

    pub(super) fn is_closed(&self) -> bool {
        self.is_closed
    }

    pub(super) fn is_empty(&self) -> bool {
        self.general.is_empty() && self.picky.is_empty()
    }

    /// A thread that has been woken looks for room itself. A future's grace depends on the room.
    pub(super) fn wants_events(&self) -> bool {
        let needs_waking = |waiter: &Waiter| waiter.state == State::Asleep || waiter.is_future;
        !self.picky.is_empty() || self.first().is_some_and(needs_waking)
    }

    pub(super) fn has_seniors(&self) -> bool {
        self.picky_seniors > 0 || self.first().is_some_and(|waiter| waiter.is_senior)
    }
}

impl Line {
    /// Wakes the first general waiter that has no elder of its class among the picky.
    fn wake_first(&mut self) {
        while let Some(&number) = self.general.first()
            && let Waiter { class, state: State::Asleep, .. } = self.waiters[&number]
        {
            match self.first_of(class).filter(|&first| first < number) {
                None => return self.wake(number),
                Some(elder) => match self.waiters[&elder].state {
                    State::Asleep | State::Woken => self.move_to(number, Place::Picky),
                    // It may yet turn out not to be picky.
                    State::Trying | State::Due => return,
                },
            }
        }
    }

    fn wake(&mut self, number: u64) {
        let waiter = self.waiters.get_mut(&number).expect("it is waiting");
        match waiter.state {
            State::Asleep => {
                waiter.state = State::Woken;
                self.to_wake.extend(waiter.waker.take());
                self.unanswered.extend(waiter.is_future.then_some((number, None)));
            }
            State::Trying => waiter.state = State::Due,
            State::Woken | State::Due => {}
        }
        if waiter.place == Place::Picky && !waiter.is_senior {
            self.to_promote.push(number);
        }
    }

    /// Gives up on futures that have not answered in time, and wakes others in their stead.
    fn pass_over_absentees(&mut self, grace: Duration, now: Instant) {
        let mut left_behind = Vec::new();
        while let Some(&(number, woken)) = self.unanswered.front() {
            let silent = self.waiters.get(&number).filter(|waiter| waiter.state == State::Woken);
            if silent.is_some() && woken.is_none_or(|woken| now < woken + grace) {
                break;
            }
            self.unanswered.pop_front();
            if let Some(&Waiter { place, class, .. }) =
                silent.filter(|it| it.place != Place::Absent)
            {
                left_behind.push((place == Place::Picky).then_some(class));
                self.move_to(number, Place::Absent);
            }
        }
        left_behind.sort_unstable();
        for absentees in left_behind.chunk_by(|a, b| a == b) {
            // Several for each, so that a long line of them is soon got through.
            let count = if self.has_absentees { 8 * absentees.len() } else { 1 };
            let successors: Vec<u64> = match absentees[0] {
                None => self.general.iter().copied().take(count).collect(),
                Some(class) => self.all_of(class).take(count).collect(),
            };
            successors.into_iter().for_each(|number| self.wake(number));
        }
        self.has_absentees |= !left_behind.is_empty();
    }

    /// Makes seniors of those who are first in line and have waited long enough. An idle worker is
    /// not kept for a future that has never had to miss its turn, since that may be absent.
    fn promote(&mut self, vacancy: Vacancy, now: Instant) {
        for number in self.to_promote.drain(..).chain(self.general.first().copied()) {
            let Some(waiter) = self.waiters.get_mut(&number) else { continue };
            let may_be_absent =
                waiter.is_future && vacancy.has_idle_worker && !waiter.was_overtaken;
            if !waiter.is_senior && !may_be_absent && waiter.since + SENIORITY <= now {
                waiter.is_senior = true;
                self.picky_seniors += usize::from(waiter.place == Place::Picky);
            }
        }
    }

    fn move_to(&mut self, number: u64, place: Place) {
        let waiter = self.waiters.get_mut(&number).expect("it is waiting");
        let (class, seniors) = (waiter.class, usize::from(waiter.is_senior));
        match mem::replace(&mut waiter.place, place) {
            earlier if earlier == place => return,
            Place::General => _ = self.general.remove(&number),
            Place::Picky => {
                self.picky.remove(&(class, number));
                self.picky_seniors -= seniors;
            }
            Place::Absent => {}
        }
        match place {
            Place::General => _ = self.general.insert(number),
            Place::Picky => {
                self.picky.insert((class, number));
                self.picky_seniors += seniors;
            }
            Place::Absent => {}
        }
    }

    fn set_alarm(&mut self, time: Instant) {
        if self.alarm.is_none_or(|alarm| time < alarm) {
            (self.alarm, self.alarm_to_set) = (Some(time), Some(time));
        }
    }

    fn first(&self) -> Option<&Waiter> {
        self.general.first().map(|number| &self.waiters[number])
    }

    fn first_of(&self, class: u64) -> Option<u64> {
        self.all_of(class).next()
    }

    fn all_of(&self, class: u64) -> impl Iterator<Item = u64> {
        self.picky.range((class, 0)..=(class, u64::MAX)).map(|&(_, number)| number)
    }

    fn waiter(&mut self, number: u64) -> &mut Waiter {
        self.waiters.get_mut(&number).expect("it is waiting")
    }
}

#[cfg(all(test, not(pool_loom)))]
mod tests;
