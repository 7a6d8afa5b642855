//! Finds by experiment the size beyond which more workers get no more done.
//!
//! Throughput rises in proportion to the size up to some knee, and is flat from there. So the
//! throughputs at two sizes say whether the knee is above both, below both, or where between them.

use super::Decision;
use super::usage::Usage;

/// The factor of each step, of which the last repeats. The first often only confirms the size.
const STEPS_UP: [f64; 2] = [1.5, 2.0];
const STEPS_DOWN: [f64; 3] = [1.5, 2.0, 3.0];

/// A step up has paid if it gained this share of what it could have, and was idle below the other.
const PAID: f64 = 0.7;
const IDLE: f64 = 0.35;
/// A step down was free if the larger size got no more than this many times as much done.
const FREE: f64 = 1.12;
/// From this many times on, it costs too much to wait for a good sample.
const COSTLY: f64 = 1.35;

/// How far above the knee a search ends, since real knees are rounded.
const HEADROOM: f64 = 1.25;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Direction {
    Up,
    Down,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub(super) size: f64,
    pub(super) throughput: f64,
}

/// A step that has been taken, and is yet to be judged.
#[derive(Clone, Copy, Debug)]
pub(super) struct Search {
    from: Point,
    direction: Direction,
    /// How many came before it.
    steps: usize,
}

pub(super) enum Verdict {
    /// It takes more tasks to tell.
    Unsure,
    GoOn(Search),
    /// The first step found nothing better than where it came from.
    Confirmed(Point),
    Found(Point),
}

impl Search {
    pub(super) fn begin(from: Point, direction: Direction) -> Self {
        Self { from, direction, steps: 0 }
    }

    pub(super) fn direction(&self) -> Direction {
        self.direction
    }

    pub(super) fn origin(&self) -> f64 {
        self.from.size
    }

    /// Where this step leads, limits aside.
    pub(super) fn step(&self) -> Decision {
        let size = self.from.size;
        let factor = |steps: &[f64]| steps[self.steps.min(steps.len() - 1)];
        let (up, down) = ((size * factor(&STEPS_UP)).max(size + 2.0), size / factor(&STEPS_DOWN));
        match (self.direction, self.steps) {
            (Direction::Up, 0) => Decision::new(up, "trying more workers"),
            (Direction::Up, _) => Decision::new(up, "more workers got more done"),
            (Direction::Down, 0) => Decision::new(down, "trying fewer workers"),
            (Direction::Down, _) => Decision::new(down, "fewer workers got as much done"),
        }
    }

    /// Judges the step by what has been `seen` at the `size` that it led to.
    ///
    /// Going on by mistake is soon mended, so it takes less evidence than stopping.
    pub(super) fn judge(&self, size: f64, seen: &Usage) -> Verdict {
        let here = Point { size, throughput: seen.throughput() };
        let (small, large) =
            if self.direction == Direction::Up { (self.from, here) } else { (here, self.from) };
        let gain = large.throughput / small.throughput;
        let share = gain.ln() / (large.size / small.size).ln();
        let (is_fair, is_good) = (is_fair_sample(seen), is_good_sample(seen));
        let (goes_on, stops, confirms) = match self.direction {
            Direction::Up => (share > PAID, is_good, share < IDLE),
            Direction::Down => {
                let is_clear = is_good || is_fair && self.steps > 0;
                let is_long = is_good && seen.seconds >= 0.44;
                (gain < FREE && is_clear, is_long || is_fair && gain > COSTLY, true)
            }
        };
        if goes_on {
            Verdict::GoOn(Self { from: here, steps: self.steps + 1, ..*self })
        } else if !stops {
            Verdict::Unsure
        } else if self.steps == 0 && confirms {
            Verdict::Confirmed(self.from)
        } else {
            let knee = (small.size * gain).clamp(small.size, large.size);
            Verdict::Found(Point { size: knee * HEADROOM, ..large })
        }
    }
}

/// Whether enough tasks have ended to say anything. Tasks that began together may end together, so
/// that takes more than one round of the workers, unless they are ending at an even pace.
pub(super) fn is_sample(seen: &Usage) -> bool {
    let is_round = seen.completed >= (1.5 * seen.mean_running()).max(8.0);
    let is_even = seen.completed >= 100.0 && seen.peak < 1.3 * seen.throughput();
    is_round && seen.seconds >= 0.09 || is_even && seen.seconds >= 0.14
}

fn is_fair_sample(seen: &Usage) -> bool {
    seen.completed >= 60.0 || seen.seconds >= 1.0
}

/// Whether chance is down to a few percent, or it would take too long to get it there.
pub(super) fn is_good_sample(seen: &Usage) -> bool {
    seen.seconds >= 0.19 && (seen.completed >= 200.0 || seen.seconds >= 0.6 && is_fair_sample(seen))
}
