//! The pool's time in a loom model. It stands still until the model moves it on.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Observed, Sleeper};

loom::lazy_static! {
    static ref CLOCK: Observed<Clock> = Observed::default();
}

struct Clock {
    now: Instant,
    alarms: Vec<(Instant, Arc<Sleeper>)>,
}

impl Default for Clock {
    fn default() -> Self {
        Self { now: Instant::now(), alarms: Vec::new() }
    }
}

impl Clock {
    fn ring(&mut self) {
        let due = self.alarms.extract_if(.., |(deadline, _)| *deadline <= self.now);
        due.for_each(|(_, sleeper)| sleeper.wake());
    }
}

/// The simulated time.
pub fn now() -> Instant {
    CLOCK.with(|clock| clock.now)
}

/// Moves time on. The waits that this ends then race with whatever the caller does next.
pub fn advance(time: Duration) {
    CLOCK.with(|clock| {
        clock.now += time;
        clock.ring();
    });
}

pub(super) fn set_alarm(deadline: Instant, sleeper: Arc<Sleeper>) {
    CLOCK.with(|clock| {
        clock.alarms.push((deadline, sleeper));
        clock.ring();
    });
}
