//! From samples to a size. It reads no clock and knows no pool.
//!
//! CPU time gives a ceiling: the size at which the tasks would keep every CPU busy. Below that, a
//! [`Search`] finds how many workers are of any use. Searches grow rarer for as long as they
//! confirm the size, and begin at once when the load changes.

use std::mem;
use std::ops::RangeInclusive;

use super::Decision;
use super::search::Direction::{Down, Up};
use super::search::{self, Direction, Point, Search, Verdict};
use super::usage::Usage;

/// A size within this factor of the ceiling is left alone.
const TOLERANCE: f64 = 1.18;
/// The seconds over which the ceiling is measured.
const CEILING_SPAN: f64 = 0.14;
/// The seconds over which throughput is measured to notice a small change.
const REVIEW_SPAN: f64 = 0.8;
/// The fewest seconds without an end of a task that mean being stuck.
const STUCK_AFTER: f64 = 0.09;
/// The seconds without a backlog after which what has been learnt is out of date.
const FORGET_AFTER: f64 = 10.0;
/// A pool this large whose throughput falls tries fewer workers first, since more take long to undo.
const LARGE: usize = 32;
/// The seconds before a search, by how many in a row have confirmed the size.
const PAUSES: [f64; 7] = [0.0, 0.0, 0.5, 2.0, 6.0, 15.0, 30.0];

pub(super) struct Controller {
    cpus: usize,
    size: usize,
    limits: RangeInclusive<usize>,
    state: State,
    /// How many tasks must still end before the latest change has taken effect.
    unsettled: f64,
    /// The seconds that a task takes, as last measured.
    task_time: f64,
    last_ceiling: f64,

    /// Since the size settled, or was last reviewed.
    seen: Usage,
    /// Since the ceiling was last measured.
    recent: Usage,
    /// Since a task last ended, under a backlog.
    silence: Usage,
    /// Since there was last a backlog.
    slack: Usage,
}

#[derive(Clone, Copy)]
enum State {
    Holding(Hold),
    Searching { search: Search, confirmations: usize },
}

#[derive(Clone, Copy)]
struct Hold {
    seconds: f64,
    confirmations: usize,
    next: Direction,
    /// The throughput for which the size was chosen, if it was.
    expected: Option<f64>,
}

impl Hold {
    /// For a load of which nothing is known.
    const NEW: Self = Self { seconds: 0.0, confirmations: 0, next: Up, expected: None };

    fn found(throughput: f64) -> Self {
        Self { confirmations: 2, expected: Some(throughput), ..Self::NEW }
    }

    fn confirmed(throughput: f64, tried: Direction, before: usize) -> Self {
        let next = if tried == Up { Down } else { Up };
        Self { next, confirmations: (before + 1).min(PAUSES.len() - 1), ..Self::found(throughput) }
    }
}

impl Controller {
    pub(super) fn new(cpus: usize, limits: RangeInclusive<usize>) -> Self {
        let (seen, recent, silence, slack) = Default::default();
        Self {
            cpus,
            size: cpus.clamp(*limits.start(), *limits.end()),
            limits,
            state: State::Holding(Hold::NEW),
            unsettled: 0.0,
            task_time: 0.0,
            last_ceiling: f64::INFINITY,
            seen,
            recent,
            silence,
            slack,
        }
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    /// Takes what has happened since the last call, and gives a new size if one is due.
    pub(super) fn decide(
        &mut self,
        sample: Usage,
        limits: RangeInclusive<usize>,
    ) -> Option<Decision> {
        let urgent = [
            self.follow(limits),
            self.cut_to_ceiling(sample),
            self.get_unstuck(sample),
            self.forget(sample),
        ];
        let decision = match urgent.into_iter().flatten().next() {
            Some(decision) => {
                self.state = State::Holding(Hold::NEW);
                decision
            }
            None => self.experiment(sample)?,
        };
        let size = self.within_limits(decision.size);
        let before = mem::replace(&mut self.size, size);
        // New workers take as long as the old to end a task, and surplus ones have one to end.
        let running = sample.mean_running();
        self.unsettled = if size > before { running } else { running - size as f64 };
        self.seen = Usage::default();
        (size != before).then_some(Decision { size, ..decision })
    }

    fn within_limits(&self, size: usize) -> usize {
        size.clamp(*self.limits.start(), *self.limits.end())
    }

    fn follow(&mut self, limits: RangeInclusive<usize>) -> Option<Decision> {
        let have_changed = mem::replace(&mut self.limits, limits) != self.limits;
        have_changed.then_some(Decision { size: self.size, reason: "the limits have changed" })
    }

    fn cut_to_ceiling(&mut self, sample: Usage) -> Option<Decision> {
        self.recent += sample;
        let recent = take_after(&mut self.recent, CEILING_SPAN)?;
        // A wait for a CPU is reported when it ends, so one span may get what belongs to another.
        let latest = recent.size_to_fill(self.cpus);
        let ceiling = latest.max(mem::replace(&mut self.last_ceiling, latest));
        let in_use = if recent.has_backlog() { f64::INFINITY } else { recent.mean_running() };
        let cut = Decision::new(ceiling, "fewer workers keep the CPUs busy");
        // With a little more, so that a ceiling between two small sizes does not choose each in turn.
        let is_due = in_use.min(self.size as f64) > TOLERANCE * ceiling + 0.4;
        (is_due && self.within_limits(cut.size) < self.size).then_some(cut)
    }

    /// No experiment can tell anything while no task ends.
    fn get_unstuck(&mut self, sample: Usage) -> Option<Decision> {
        self.silence += sample;
        if sample.completed > 0.0 || !sample.has_backlog() {
            self.silence = Usage::default();
        }
        let silence = take_after(&mut self.silence, STUCK_AFTER.max(2.0 * self.task_time))?;
        let (size, ceiling) = (self.size as f64, silence.least_size_to_fill(self.cpus));
        // A long computation is not stuck, even if some of its CPU time is yet to be reported.
        (ceiling > 4.0 * size).then(|| {
            self.task_time = 0.0;
            Decision::new(2.0 * size, "every worker is stuck")
        })
    }

    fn forget(&mut self, sample: Usage) -> Option<Decision> {
        self.slack += sample;
        if sample.has_backlog() {
            self.slack = Usage::default();
        }
        let slack = take_after(&mut self.slack, FORGET_AFTER)?;
        self.task_time = 0.0;
        let size = (3.0 * slack.mean_running()).min(self.size as f64).max(self.cpus as f64);
        Some(Decision::new(size, "there has been no backlog"))
    }

    fn experiment(&mut self, sample: Usage) -> Option<Decision> {
        if self.unsettled > 0.0 && sample.has_backlog() {
            self.unsettled -= sample.completed;
            return None;
        }
        self.seen += sample;
        if !self.seen.has_backlog() {
            // The throughput is then that of the submitters, which says nothing about the size.
            take_after(&mut self.seen, CEILING_SPAN)?;
            return self.give_up_search();
        } else if !search::is_sample(&self.seen) {
            return None;
        }
        self.task_time = self.seen.running / self.seen.completed;
        match self.state {
            State::Holding(hold) => self.review(hold),
            State::Searching { search, confirmations } => self.judge(search, confirmations),
        }
    }

    /// Keeps the larger of the two sizes that were being compared.
    fn give_up_search(&mut self) -> Option<Decision> {
        self.unsettled = 0.0;
        let State::Searching { search, .. } = self.state else { return None };
        self.state = State::Holding(Hold::NEW);
        let size = search.origin().max(self.size as f64);
        Some(Decision::new(size, "the backlog ended during a trial"))
    }

    /// Begins a search if the load has changed, or the last was long enough ago.
    fn review(&mut self, mut hold: Hold) -> Option<Decision> {
        let Usage { seconds, completed, .. } = self.seen;
        let throughput = self.seen.throughput();
        // Counts stray by their square root, and any machine stalls for a moment now and then.
        let chance = 0.08 + 2.0 / completed.sqrt() + 0.04 / seconds;
        let expected = match hold.expected {
            Some(expected) if (throughput / expected).ln().abs() < chance => {
                let is_due = hold.seconds + seconds >= PAUSES[hold.confirmations];
                if !is_due && seconds < REVIEW_SPAN {
                    return None;
                }
                expected + (throughput - expected) * (seconds / REVIEW_SPAN).min(1.0) / 2.0
            }
            earlier => {
                let has_fallen = earlier.is_some_and(|earlier| throughput < earlier);
                let next = if has_fallen && self.size >= LARGE { Down } else { Up };
                hold = Hold { next, ..Hold::NEW };
                throughput
            }
        };
        hold = Hold { seconds: hold.seconds + seconds, expected: Some(expected), ..hold };

        self.state = State::Holding(hold);
        let mut step = None;
        if hold.seconds >= PAUSES[hold.confirmations] && !self.is_at_ceiling() {
            let from = Point { size: self.size as f64, throughput: expected };
            self.state = State::Holding(Hold::confirmed(expected, hold.next, hold.confirmations));
            step = self.take_step(Search::begin(from, hold.next), hold.confirmations);
        }
        self.seen = Usage::default();
        step
    }

    fn is_at_ceiling(&self) -> bool {
        TOLERANCE * self.size as f64 >= self.seen.least_size_to_fill(self.cpus)
    }

    fn judge(&mut self, search: Search, confirmations: usize) -> Option<Decision> {
        if search.direction() == Up && self.is_at_ceiling() {
            self.state = State::Holding(Hold::found(self.seen.throughput()));
            return None;
        }
        let (hold, decision) = match search.judge(self.size as f64, &self.seen) {
            Verdict::Unsure => return None,
            Verdict::GoOn(next) => {
                self.state = State::Holding(Hold::found(self.seen.throughput()));
                return self.take_step(next, confirmations);
            }
            Verdict::Confirmed(Point { size, throughput }) => {
                let reason = match search.direction() {
                    Up => "more workers got no more done",
                    Down => "fewer workers got less done",
                };
                let hold = Hold::confirmed(throughput, search.direction(), confirmations);
                (hold, Decision::new(size, reason))
            }
            Verdict::Found(Point { size, throughput }) => {
                let size = size.min(self.seen.size_to_fill(self.cpus));
                (Hold::found(throughput), Decision::new(size, "throughput levels off here"))
            }
        };
        self.state = State::Holding(hold);
        Some(decision)
    }

    /// `None` if the limits or the ceiling leave no room. A step too small to judge is just taken.
    fn take_step(&mut self, search: Search, confirmations: usize) -> Option<Decision> {
        let mut step = search.step();
        if search.direction() == Up {
            let ceiling = self.seen.size_to_fill(self.cpus).round() as usize;
            step.size = step.size.min(ceiling).max(self.size);
        }
        let factor = self.within_limits(step.size) as f64 / self.size as f64;
        if factor.max(1.0 / factor) >= TOLERANCE {
            self.state = State::Searching { search, confirmations };
        }
        (factor != 1.0).then_some(step)
    }
}

/// Empties `usage` once it spans this many seconds.
fn take_after(usage: &mut Usage, seconds: f64) -> Option<Usage> {
    (usage.seconds >= seconds).then(|| mem::take(usage))
}
