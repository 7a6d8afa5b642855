//! What happened in a round, kept apart from the pool's own counters, and the audit of the two.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};

use pool_executors::Stats;

use crate::recipe::MOST_WORKERS;

/// What can happen to one task, once at most.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Mark {
    /// For a series, a run that ended it.
    Ran,
    Panicked,
    /// Its submitter got it back.
    Refused,
    CapturesDropped,
    ResultMade,
    ResultDropped,
}

#[derive(Clone, Copy)]
pub(crate) enum Event {
    RunOnWorker,
    PanicOnWorker,
    HandleDiscarded,
    HandleExpired,
    StepMade,
    StepSubmitted,
    CallbackSet,
    CallbackCalled,
    RejectedHook,
    DiscardedHook,
    CancelledHook,
    ExpiredHook,
    ShedHook,
    BeforeHook,
    AfterHook,
    AfterHookSawPanic,
    WorkerStartedHook,
    WorkerStoppedHook,
    ShutdownHook,
    TerminatedHook,
    SpawnFailed,
    ThreadSpawned,
    ThreadEnded,
}

/// Everything is relaxed, so that the ledger adds no ordering that the pool should have given.
pub(crate) struct Ledger {
    marks: Vec<AtomicU8>,
    issued: AtomicUsize,
    events: [AtomicU64; Event::ThreadEnded as usize + 1],
    /// The pool would swallow a failed assertion in a task.
    complaints: Mutex<Vec<String>>,
}

impl Ledger {
    pub(crate) fn new(tasks: usize) -> Self {
        Self {
            marks: (0..tasks).map(|_| AtomicU8::new(0)).collect(),
            issued: AtomicUsize::new(0),
            events: Default::default(),
            complaints: Mutex::default(),
        }
    }

    /// The number of a new task, while the round has any left.
    pub(crate) fn issue(&self) -> Option<usize> {
        Some(self.issued.fetch_add(1, Relaxed)).filter(|&task| task < self.marks.len())
    }

    pub(crate) fn is_nearly_over(&self) -> bool {
        self.issued.load(Relaxed) > self.marks.len() / 10 * 9
    }

    pub(crate) fn mark(&self, task: usize, mark: Mark) {
        let bit = 1 << mark as u8;
        if self.marks[task].fetch_or(bit, Relaxed) & bit != 0 {
            self.check(task, false, &format!("{mark:?} twice"));
        }
    }

    pub(crate) fn has(&self, task: usize, mark: Mark) -> bool {
        self.marks[task].load(Relaxed) & 1 << mark as u8 != 0
    }

    /// Counts an event, and says how many came before it.
    pub(crate) fn note(&self, event: Event) -> u64 {
        self.events[event as usize].fetch_add(1, Relaxed)
    }

    pub(crate) fn check(&self, task: usize, holds: bool, complaint: &str) {
        if !holds {
            self.complaints.lock().unwrap().push(format!("task {task}: {complaint}"));
        }
    }

    /// Call once the pool has terminated.
    pub(crate) fn audit(&self, stats: &Stats) {
        let unrun = (0..self.marks.len()).filter(|&task| self.audit_task(task)).count() as u64;
        let complaints = self.complaints.lock().unwrap();
        assert!(complaints.is_empty(), "{:#?}", &complaints[..complaints.len().min(10)]);

        let count = |event: Event| self.events[event as usize].load(Relaxed);
        let skipped = stats.discarded + stats.cancelled + stats.expired + stats.shed;
        let unreached_steps = count(Event::StepMade) - count(Event::StepSubmitted);
        for (what, found, expected) in [
            ("accepted but not run", skipped, unrun - unreached_steps),
            ("callbacks", count(Event::CallbackCalled), count(Event::CallbackSet)),
            ("completed", stats.completed, count(Event::RunOnWorker)),
            ("panicked", stats.panicked, count(Event::PanicOnWorker)),
            ("failed spawns", stats.spawn_failures, count(Event::SpawnFailed)),
            ("before hooks", count(Event::BeforeHook), stats.completed),
            ("after hooks", count(Event::AfterHook), stats.completed),
            ("panics in after hooks", count(Event::AfterHookSawPanic), stats.panicked),
            ("rejected hooks", count(Event::RejectedHook), stats.rejected),
            ("discarded hooks", count(Event::DiscardedHook), stats.discarded),
            ("cancelled hooks", count(Event::CancelledHook), stats.cancelled),
            ("expired hooks", count(Event::ExpiredHook), stats.expired),
            ("shed hooks", count(Event::ShedHook), stats.shed),
            ("shutdown hooks", count(Event::ShutdownHook), 1),
            ("terminated hooks", count(Event::TerminatedHook), 1),
            ("workers stopped", count(Event::WorkerStoppedHook), count(Event::WorkerStartedHook)),
            ("threads ended", count(Event::ThreadEnded), count(Event::ThreadSpawned)),
        ] {
            assert_eq!(found, expected, "{what}: {stats:?}");
        }
        assert!(count(Event::HandleExpired) <= stats.expired, "{stats:?}");
        assert!(count(Event::HandleDiscarded) <= stats.discarded);
        assert_eq!(
            (stats.pool_size, stats.active, stats.blocked, stats.queued, stats.waiting_submitters),
            (0, 0, 0, 0, 0),
            "{stats:?}"
        );
        assert!(stats.largest_pool_size <= MOST_WORKERS, "{stats:?}");
    }

    /// Says whether the task was accepted and never ran.
    fn audit_task(&self, task: usize) -> bool {
        let has = |mark| self.has(task, mark);
        self.check(task, has(Mark::CapturesDropped), "its captures were leaked");
        self.check(task, has(Mark::ResultMade) == has(Mark::ResultDropped), "its result leaked");
        self.check(task, !(has(Mark::Ran) && has(Mark::Refused)), "it was refused and ran");
        !has(Mark::Ran) && !has(Mark::Refused)
    }
}
