//! The tasks: what they capture, do and return.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;
use std::{mem, thread};

use fastrand::Rng;
use pool_executors::{
    Cancellation, JoinError, MapError, Rejected, Scope, Spawner, TaskHandle, current,
};

use crate::faults::{inject_panic, survive};
use crate::ledger::{Event, Ledger, Mark};

thread_local! {
    static CALLER_RUNS_NEXT: Cell<bool> = const { Cell::new(false) };
}

/// Tells the task that `policy` may run that no hook or counter will see it.
pub(crate) fn as_caller<T>(policy: impl FnOnce() -> T) -> T {
    CALLER_RUNS_NEXT.set(true);
    let value = policy();
    CALLER_RUNS_NEXT.set(false);
    value
}

/// What it takes to make tasks and to check their ends, on a client or inside a task.
pub(crate) struct Stage {
    pub(crate) pool: Spawner,
    pub(crate) ledger: Arc<Ledger>,
}

/// Where a task panics.
#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Body,
    Captures,
    Result,
}

/// A task's captures. They are four words, so a closure that adds nothing is stored in place.
pub(crate) struct Probe {
    stage: Arc<Stage>,
    pub(crate) task: usize,
    dice: Rng,
    fault: Option<Fault>,
}

/// A task's result.
pub(crate) struct Receipt {
    stage: Arc<Stage>,
    task: usize,
    panics: bool,
}

impl Probe {
    pub(crate) fn run(mut self) -> Receipt {
        let panics = matches!(self.fault, Some(Fault::Body | Fault::Captures));
        self.begin_run(panics);
        self.stage.ledger.mark(self.task, Mark::Ran);
        match self.dice.u8(..100) {
            0..4 => self.stage.join_child(&mut self.dice),
            4..6 => self.stage.scope(&mut self.dice),
            6..12 => self.stage.execute(&mut self.dice),
            12 => thread::yield_now(),
            13 if self.dice.u8(..10) == 0 => current::sleep(Duration::from_micros(50)),
            14..20 => current::blocking(thread::yield_now),
            20 => current::blocking(|| self.stage.join_child(&mut self.dice)),
            21 => self.stage.chain(&mut self.dice),
            22..32 => self.listen_for_cancellation(),
            _ => {}
        }
        if self.fault == Some(Fault::Body) {
            if self.dice.bool() { current::blocking(inject_panic) } else { inject_panic() }
        }
        let (stage, task, panics) =
            (self.stage.clone(), self.task, self.fault == Some(Fault::Result));
        drop(self);
        stage.ledger.mark(task, Mark::ResultMade);
        Receipt { stage, task, panics }
    }

    fn listen_for_cancellation(&self) {
        let (stage, task) = (self.stage.clone(), self.task);
        let guard = current::on_cancel(move || {
            let is_over = stage.ledger.has(task, Mark::CapturesDropped);
            stage.ledger.check(task, !is_over, "its callback outlasted it");
            inject_panic();
        });
        thread::yield_now();
        drop(guard);
    }

    /// For `execute`, which has no result whose destructor could panic.
    pub(crate) fn run_for_effect(self) {
        self.run().panics = false;
    }

    /// One run of a series, which a panic ends.
    pub(crate) fn tick(&mut self) {
        let panics = self.dice.u8(..8) == 0;
        self.begin_run(panics);
        if panics {
            self.stage.ledger.mark(self.task, Mark::Ran);
            inject_panic();
        }
    }

    fn begin_run(&self, panics: bool) {
        let ledger = &self.stage.ledger;
        let on_worker = !CALLER_RUNS_NEXT.take();
        if on_worker {
            ledger.note(Event::RunOnWorker);
            ledger.check(self.task, current::worker_index().is_some(), "it ran off the pool");
        }
        if panics {
            ledger.mark(self.task, Mark::Panicked);
        }
        if panics && on_worker {
            ledger.note(Event::PanicOnWorker);
        }
    }

    pub(crate) fn check(&self, holds: bool, complaint: &str) {
        self.stage.ledger.check(self.task, holds, complaint);
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.stage.ledger.mark(self.task, Mark::CapturesDropped);
        if self.fault == Some(Fault::Captures) {
            inject_panic();
        }
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        self.stage.ledger.mark(self.task, Mark::ResultDropped);
        if self.panics {
            inject_panic();
        }
    }
}

impl Stage {
    pub(crate) fn probe(self: &Arc<Self>, dice: &mut Rng) -> Option<Probe> {
        let fault = [Fault::Body, Fault::Captures, Fault::Result].get(dice.usize(..100)).copied();
        Some(Probe { stage: self.clone(), task: self.ledger.issue()?, dice: dice.fork(), fault })
    }

    /// Submits a task and notes a refusal.
    pub(crate) fn offer<T>(
        &self,
        task: usize,
        submit: impl FnOnce() -> Result<T, Rejected>,
    ) -> Option<T> {
        let refuse = |rejected| {
            self.ledger.mark(task, Mark::Refused);
            drop(rejected);
        };
        survive(|| submit().map_err(refuse).ok()).flatten()
    }

    /// Checks what a handle gave against what the task did.
    pub(crate) fn review<T>(&self, task: usize, result: Result<T, JoinError>) {
        let has = |mark| self.ledger.has(task, mark);
        let agrees = match &result {
            Ok(_) => has(Mark::Ran) && !has(Mark::Panicked),
            Err(JoinError::Panicked(_)) => has(Mark::Panicked),
            Err(_) => !has(Mark::Ran),
        };
        self.ledger.check(task, agrees, "its handle tells another story");
        self.ledger.check(task, has(Mark::CapturesDropped), "it settled with live captures");
        match result {
            Err(JoinError::Discarded) => _ = self.ledger.note(Event::HandleDiscarded),
            Err(JoinError::Expired) => _ = self.ledger.note(Event::HandleExpired),
            result => _ = survive(|| drop(result)),
        }
    }

    pub(crate) fn review_cancellation(&self, task: usize, found: Cancellation) {
        let has = |mark| self.ledger.has(task, mark);
        let is_gone = has(Mark::CapturesDropped) && !has(Mark::Ran);
        self.ledger.check(
            task,
            found != Cancellation::Prevented || is_gone,
            "it was not prevented",
        );
    }

    pub(crate) fn execute(self: &Arc<Self>, dice: &mut Rng) {
        if let Some(probe) = self.probe(dice) {
            self.offer(probe.task, || self.pool.execute(|| probe.run_for_effect()));
        }
    }

    pub(crate) fn child(self: &Arc<Self>, dice: &mut Rng) -> Option<(usize, TaskHandle<Receipt>)> {
        let probe = self.probe(dice)?;
        let task = probe.task;
        Some((task, self.offer(task, || self.pool.submit(|| probe.run()))?))
    }

    fn join_child(self: &Arc<Self>, dice: &mut Rng) {
        if let Some((task, handle)) = self.child(dice) {
            self.review(task, handle.join());
        }
    }

    /// A scope of a few tasks, each of which borrows, and whose handles meet every end. It may be
    /// cancelled by a member, by its body, or with the task that it is in.
    pub(crate) fn scope(self: &Arc<Self>, dice: &mut Rng) {
        let probes: Vec<_> = (0..dice.u8(1..4)).filter_map(|_| self.probe(dice)).collect();
        let tasks: Vec<_> = probes.iter().map(|probe| probe.task).collect();
        survive(|| match dice.bool() {
            true => self.pool.scope(|scope| self.fill(scope, probes, &tasks, dice)),
            false => {
                _ = self.pool.try_scope(|scope| {
                    self.fill(scope, probes, &tasks, dice);
                    dice.bool().then_some(()).ok_or(())
                })
            }
        });
        for task in tasks {
            let has = |mark| self.ledger.has(task, mark);
            let is_over =
                has(Mark::CapturesDropped) && has(Mark::ResultMade) == has(Mark::ResultDropped);
            self.ledger.check(task, is_over, "it outlived its scope");
        }
    }

    fn fill<'scope>(
        &self,
        scope: &'scope Scope<'scope, '_>,
        probes: Vec<Probe>,
        borrowed: &'scope [usize],
        dice: &mut Rng,
    ) {
        for probe in probes {
            let (task, cancels) = (probe.task, dice.u8(..8) == 0);
            let member = move |probe: Probe| {
                probe.check(borrowed.contains(&task), "its borrow is corrupt");
                cancels.then(|| scope.cancel_all());
                probe.run()
            };
            let options = match dice.u8(..8) {
                0 => {
                    let result = survive(|| scope.map([probe], member).next().unwrap());
                    match result {
                        Some(Ok(receipt)) => self.review(task, Ok(receipt)),
                        Some(Err(MapError::Join(error))) => self.review::<()>(task, Err(error)),
                        Some(Err(_)) => self.ledger.mark(task, Mark::Refused),
                        None => {}
                    }
                    continue;
                }
                1 => scope.task().expire_after(Duration::from_micros(dice.u64(1..200))),
                2 => scope.task().priority(1).tenant(0),
                _ => scope.task(),
            };
            let submit = || options.submit(move || member(probe));
            let Some(handle) = self.offer(task, submit) else { continue };
            match dice.u8(..4) {
                0 => self.review(task, handle.join()),
                // Rarely, since this leaks the handle's cell.
                1 if dice.u16(..1000) == 0 => mem::forget(handle),
                2 => {
                    self.review_cancellation(task, handle.cancel());
                    survive(|| drop(handle));
                }
                _ => _ = survive(|| drop(handle)),
            }
        }
    }
}
