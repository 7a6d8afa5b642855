//! The worker time that one tenant has had.

/// Worker time divided by weight, in fixed point. It would take centuries to overflow.
pub(super) type Usage = u128;

/// The usage of one nanosecond at weight 1, which leaves 16 bits at the largest weight.
const UNIT: u64 = 1 << 48;

/// Times are in nanoseconds. The time of all its running tasks is added up as it passes, so no task
/// needs a record of its own.
#[derive(Debug)]
pub(super) struct Account {
    /// The usage of one nanosecond.
    rate: u64,
    used: Usage,
    running: usize,
    settled_at: u64,
    /// Worker time since a task last ended, which on average is the time of one task.
    since_last_end: u64,
    task_time: u64,
}

impl Account {
    pub(super) fn new(weight: u32, task_time: u64) -> Self {
        let rate = UNIT / u64::from(weight.max(1));
        Self { rate, used: 0, running: 0, settled_at: 0, since_last_end: 0, task_time }
    }

    pub(super) fn used(&self) -> Usage {
        self.used
    }

    pub(super) fn running(&self) -> usize {
        self.running
    }

    pub(super) fn task_time(&self) -> u64 {
        self.task_time
    }

    /// The expected cost of one task.
    pub(super) fn estimate(&self) -> Usage {
        self.usage(self.task_time.max(1))
    }

    /// With an estimate for each running task, so that workers that poll together spread out.
    pub(super) fn committed(&self) -> Usage {
        self.used + self.running as Usage * self.estimate()
    }

    /// Takes away any credit.
    pub(super) fn raise_to(&mut self, floor: Usage) {
        self.used = self.used.max(floor);
    }

    /// Charges for the running tasks up to `now`, and says whether that cost anything.
    pub(super) fn settle(&mut self, now: u64) -> bool {
        let time = (now - self.settled_at).saturating_mul(self.running as u64);
        self.used += self.usage(time);
        self.since_last_end = self.since_last_end.saturating_add(time);
        self.settled_at = now;
        time > 0
    }

    pub(super) fn start_task(&mut self, now: u64) {
        self.settle(now);
        self.running += 1;
    }

    pub(super) fn end_task(&mut self, now: u64) {
        self.settle(now);
        self.running -= 1;
        // No task is free, so weights hold even on a clock too coarse to time one.
        self.used += self.usage(1);
        self.task_time = self.task_time - self.task_time / 4 + self.since_last_end / 4;
        self.since_last_end = 0;
    }

    fn usage(&self, time: u64) -> Usage {
        Usage::from(time) * Usage::from(self.rate)
    }
}
