//! What the clock has to do, and when.

use std::collections::BTreeMap;
use std::time::Instant;

use crate::task::{Job, SharedJob};
use crate::util::time;

#[derive(Default)]
pub(super) struct Agenda {
    /// The tasks that can expire and have not started, ordered by expiry time. The job's address
    /// makes each key unique.
    expiries: BTreeMap<(Instant, usize), SharedJob>,
    /// Indexed by [`Alarm`].
    alarms: [Option<Instant>; 2],
}

/// Something that the pool wants to be reminded of. Only the earliest time for each is kept.
#[derive(Clone, Copy)]
pub(in crate::pool) enum Alarm {
    /// The line of waiting submitters must be checked again. For example, a future that was woken
    /// for room and has not been polled loses its turn.
    Room,
    /// Queued tasks may need a worker: it is time to retry a failed launch, or a guest pool's
    /// delayed task is due.
    Backlog,
}

impl Agenda {
    pub(super) fn add_expiry(&mut self, job: &SharedJob, expiry: Instant) {
        self.expiries.insert((expiry, job.address()), job.clone());
    }

    pub(super) fn remove_expiry(&mut self, job: &(dyn Job + 'static), expiry: Instant) {
        self.expiries.remove(&(expiry, job.address()));
    }

    pub(super) fn has_expiries(&self) -> bool {
        !self.expiries.is_empty()
    }

    pub(super) fn first_expired(&self, now: Instant) -> Option<(SharedJob, Instant)> {
        let (&(expiry, _), job) = self.expiries.first_key_value()?;
        (expiry <= now).then(|| (job.clone(), expiry))
    }

    pub(super) fn alarm(&mut self, alarm: Alarm) -> &mut Option<Instant> {
        &mut self.alarms[alarm as usize]
    }

    /// The time of the earliest entry.
    pub(super) fn next(&self) -> Option<Instant> {
        let first_expiry = self.expiries.first_key_value().map(|(&(expiry, _), _)| expiry);
        self.alarms.into_iter().fold(first_expiry, time::earlier)
    }
}

#[cfg(all(test, not(pool_loom)))]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::task::Task;

    #[test]
    fn only_tasks_that_are_due_and_still_listed_come_out_earliest_first() {
        let (mut agenda, now, second) = (Agenda::default(), Instant::now(), Duration::from_secs(1));
        let tasks = [(); 4].map(|()| Task::with_handle(|| ()).0);
        let jobs = tasks.each_ref().map(|task| task.job().unwrap());
        let times = [now, now - second, now, now + second];
        (0..4).for_each(|n| agenda.add_expiry(jobs[n], times[n]));
        agenda.remove_expiry(&**jobs[2], times[2]);
        for expected in [1, 0] {
            let (job, expiry) = agenda.first_expired(now).unwrap();
            assert_eq!(job.address(), jobs[expected].address());
            agenda.remove_expiry(&*job, expiry);
        }
        assert!(agenda.first_expired(now).is_none());
        assert_eq!(agenda.next(), Some(times[3]));
    }
}
