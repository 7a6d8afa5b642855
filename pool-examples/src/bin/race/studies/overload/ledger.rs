//! What ran when, and what that comes to.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::{DEADLINE, WORKERS};
use crate::heat::percentile;

#[derive(Clone, Copy, Hash, PartialEq)]
pub(super) enum Tenant {
    Quiet,
    Noisy,
}

#[derive(Clone, Copy)]
pub(super) struct Request {
    pub(super) tenant: Tenant,
    pub(super) arrived: Instant,
}

struct Run {
    request: Request,
    started: Instant,
    ended: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Figures {
    /// Answers a second that came before the deadline.
    pub(super) in_time: f64,
    /// Answers a second that nobody was waiting for any more.
    pub(super) late: f64,
    /// The 99th percentile of the waits of the tasks that ran, in milliseconds.
    pub(super) tail_wait: f64,
    /// The percentage of the quiet tenant's requests that were answered in time.
    pub(super) quiet_in_time: f64,
    /// The percentage of the workers' time that went into tasks.
    pub(super) busy: f64,
}

/// The tasks write it themselves, so that every server is measured alike.
#[derive(Default)]
pub(super) struct Ledger(Arc<Mutex<Vec<Run>>>);

impl Ledger {
    pub(super) fn task(&self, request: Request, work: Duration) -> impl FnOnce() + Send + use<> {
        let runs = self.0.clone();
        move || {
            let started = Instant::now();
            thread::sleep(work);
            let run = Run { request, started, ended: Instant::now() };
            runs.lock().unwrap().push(run);
        }
    }

    /// The percentage of the workers' time in the window that went to one tenant.
    pub(super) fn share(&self, tenant: Tenant, window: &Range<Instant>) -> f64 {
        let within = |run: &Run| run.ended.min(window.end) - run.started.max(window.start);
        let runs = self.0.lock().unwrap();
        let time: Duration =
            runs.iter().filter(|run| run.request.tenant == tenant).map(within).sum();
        100.0 * time.div_duration_f64(window.end - window.start) / WORKERS as f64
    }

    /// For the requests that arrived in the window.
    pub(super) fn figures(&self, sent: &[Request], window: &Range<Instant>) -> Figures {
        let busy = self.share(Tenant::Quiet, window) + self.share(Tenant::Noisy, window);
        let counts = |request: &Request| window.contains(&request.arrived);
        let is_quiet = |request: &Request| request.tenant == Tenant::Quiet;
        let runs = self.0.lock().unwrap();
        let runs = runs.iter().filter(|run| counts(&run.request));
        let waits = runs.clone().map(|run| (run.started - run.request.arrived).as_secs_f64() * 1e3);
        let (in_time, late): (Vec<_>, Vec<_>) =
            runs.partition(|run| run.ended <= run.request.arrived + DEADLINE);
        let quiet_in_time = in_time.iter().filter(|run| is_quiet(&run.request)).count();
        let quiet_sent = sent.iter().filter(|request| counts(request) && is_quiet(request)).count();
        let seconds = (window.end - window.start).as_secs_f64();
        Figures {
            in_time: in_time.len() as f64 / seconds,
            late: late.len() as f64 / seconds,
            tail_wait: percentile(waits.collect(), 99),
            quiet_in_time: 100.0 * quiet_in_time as f64 / quiet_sent as f64,
            busy,
        }
    }
}
