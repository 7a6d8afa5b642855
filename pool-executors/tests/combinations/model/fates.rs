//! Every accepted task runs, and a submitter is given only errors that its case can explain.
//!
//! A closure cannot be called twice, so what is left to check is that it runs at all.

use std::iter;

use pool_executors::{JoinError, RejectReason, Rejected};

use super::{Id, Model, Phase, Record, State};
use crate::case::Role;
use crate::faults::{check, fault};
use crate::threads;

/// What a submitter knows about a task that need not run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Excuse {
    /// It was handed back, so it must not run.
    Refused,
    /// Its pool had it when `cancel` was called.
    Cancelled,
    /// It was given up, perhaps before any pool had seen it.
    Withdrawn,
    /// Its scope dropped it, because a task further down on the scope's thread holds its key.
    Deadlocked,
}

/// What submitters report.
impl Model {
    pub(crate) fn excuse(&self, id: Id, excuse: Excuse) {
        self.lock().records[id].excuse = Some(excuse);
    }

    /// To be called before `cancel`, which passes up a chain. A step may not have reached its pool.
    pub(crate) fn cancelling(&self, id: Id) {
        let (mut state, mut link) = (self.lock(), Some(id));
        while let Some(id) = link {
            let task = &mut state.records[id];
            link = task.plan.source;
            task.excuse.get_or_insert(if link.is_some() {
                Excuse::Withdrawn
            } else {
                Excuse::Cancelled
            });
        }
    }

    /// Checks the result of a submission, on the thread that made it.
    pub(crate) fn submitted<T>(&self, id: Id, result: Result<T, Rejected>) -> Option<T> {
        result.inspect_err(|rejected| self.refused(id, rejected.reason())).ok()
    }

    pub(crate) fn dropping_forwarded(&self, pool: Role) {
        self.lock().dropped_forwarded[pool as usize] += 1;
    }

    pub(crate) fn refused(&self, id: Id, reason: RejectReason) {
        self.check_refusal(id, reason);
        self.excuse(id, Excuse::Refused);
    }

    /// Checks that this task's pool may give this answer to this thread.
    pub(crate) fn check_refusal(&self, id: Id, reason: RejectReason) {
        let plan = self.lock().records[id].plan;
        let recipe = self.case.recipe(plan.pool);
        let is_explained = if reason == RejectReason::Shutdown {
            self.may_be_shut_out(plan.pool)
        } else if reason == RejectReason::SpawnFailed {
            self.may_lack_thread(id)
        } else {
            // Only the main pool's tasks submit more. Under `CallerRuns`, any thread may be running one.
            let runs_own_task = plan.pool == Role::Main && threads::nested_tasks() > 0;
            let is_own_thread = threads::belongs_to(plan.pool) || runs_own_task;
            let refusal = recipe.policy.refusal(plan.options.key.is_some(), is_own_thread);
            recipe.queue.can_be_full() && refusal == Some(reason)
        };
        let worker = threads::worker_of();
        check!(is_explained, "refusal: task {id} got {reason:?}, on a worker of {worker:?}");
    }

    /// To be called after `then_submit`, which does not say whether it has accepted the step.
    pub(crate) fn chained(&self, id: Id) {
        let pool = self.lock().records[id].plan.pool;
        if self.may_be_shut_out(pool) {
            self.excuse(id, Excuse::Withdrawn);
        }
    }

    /// To be called on the thread that has just ended a scope, with the scope's members. A scope
    /// cannot leave a member in the queue, so it drops one whose join gives `WouldDeadlock`.
    pub(crate) fn scope_ended(&self, members: &[Id]) {
        let mut state = self.lock();
        for &id in members {
            if self.explains(&state, &state.records[id], &JoinError::WouldDeadlock) {
                state.records[id].excuse.get_or_insert(Excuse::Deadlocked);
            }
        }
    }

    fn may_be_shut_out(&self, pool: Role) -> bool {
        let phase = self.lock().phase;
        // A client that calls from the exit of a host's thread may outlast every pool.
        let is_late = phase == Phase::Clearing && self.case.is_guest(Role::Main);
        is_late || phase >= Phase::Ending && self.case.ending.shuts_out(pool)
    }

    /// Checks what a handle has given.
    pub(crate) fn joined(&self, id: Id, result: Result<Id, JoinError>) {
        let state = self.lock();
        let task = &state.records[id];
        match result {
            Ok(value) => {
                check!(
                    value == id && task.is_dropped,
                    "result: task {id} gave {value}, or is alive"
                )
            }
            Err(error) => {
                let is_explained = state.chain(id).any(|link| self.explains(&state, link, &error));
                check!(is_explained && !task.has_started, "join error: {error:?} for task {id}");
            }
        }
    }
}

/// The rules.
impl Model {
    /// Whether the case lets this task end with this error, for a reason of its own.
    fn explains(&self, state: &State, task: &Record, error: &JoinError) -> bool {
        let recipe = self.case.recipe(task.plan.pool);
        let is_stopped = state.phase >= Phase::Ending && self.case.ending.stops(task.plan.pool);
        let is_evictable = recipe.policy.discards() && recipe.queue.can_be_full();
        match error {
            JoinError::Discarded => {
                let has_dropped = state.dropped_forwarded[task.plan.pool as usize] > 0;
                let is_dropped = task.plan.is_forwarded && has_dropped;
                is_stopped || is_evictable || is_dropped || task.excuse == Some(Excuse::Withdrawn)
            }
            JoinError::Cancelled => is_stopped || task.excuse.is_some(),
            JoinError::Expired => task.plan.options.may_expire(),
            JoinError::Shed => recipe.queue.sheds(),
            // A stuck worker runs the queue's next task inside its wait, and keeps its own key.
            JoinError::WouldDeadlock => {
                let limits = &state.limits[task.plan.pool as usize];
                task.plan.options.key.is_some_and(|key| limits.is_held_here(key))
            }
            _ => false,
        }
    }

    /// To be called when every pool has terminated.
    pub(crate) fn audit_fates(&self) {
        let state = self.lock();
        let losses =
            [JoinError::Discarded, JoinError::Cancelled, JoinError::Expired, JoinError::Shed];
        for (id, task) in state.records.iter().enumerate() {
            check!(task.is_dropped, "leak: task {id} has outlived its pool");
            if task.excuse == Some(Excuse::Refused) {
                check!(!task.has_started, "two fates: task {id} was refused, and ran");
            } else if !task.has_started
                && !state.lacks_input(task)
                && !losses.iter().any(|loss| self.explains(&state, task, loss))
            {
                fault!("lost work: {id} was accepted, and never ran: {task}");
            }
        }
    }
}

impl State {
    /// The task, and then those before it in its chain.
    fn chain(&self, id: Id) -> impl Iterator<Item = &Record> {
        iter::successors(Some(id), |&id| self.records[id].plan.source).map(|id| &self.records[id])
    }

    pub(super) fn lacks_input(&self, task: &Record) -> bool {
        task.plan.source.is_some_and(|source| !self.records[source].has_started)
    }
}
