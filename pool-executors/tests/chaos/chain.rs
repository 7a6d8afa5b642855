//! Chains of dependent steps, whose ends are joined, cancelled, dropped or left to a callback.

use std::sync::Arc;

use fastrand::Rng;
use pool_executors::{JoinError, TaskInfo};

use crate::faults::{inject_panic, survive};
use crate::ledger::{Event, Mark};
use crate::probe::{Receipt, Stage};

/// Only steps are made in this file.
pub(crate) fn is_step(task: &TaskInfo) -> bool {
    task.location().file() == file!()
}

impl Stage {
    pub(crate) fn chain(self: &Arc<Self>, dice: &mut Rng) {
        let Some((mut last, mut end)) = self.child(dice) else { return };
        let mut tasks = vec![last];
        for _ in 0..dice.u8(..12) {
            let Some(probe) = self.probe(dice) else { break };
            let (stage, source) = (self.clone(), last);
            last = probe.task;
            tasks.push(last);
            self.ledger.note(Event::StepMade);
            end = end.then_submit(&self.pool, move |input| {
                stage.review(source, Ok(input));
                probe.run()
            });
        }
        match dice.u8(..6) {
            0 => self.review_chain(&tasks, end.join()),
            1 => {
                self.review_cancellation(last, end.cancel());
                self.review_chain(&tasks, end.join());
            }
            2 => _ = survive(|| drop(end.cancel_on_drop())),
            3 => _ = survive(|| drop(end)),
            panics => {
                let stage = self.clone();
                self.ledger.note(Event::CallbackSet);
                end.on_complete(move |result| {
                    stage.review_chain(&tasks, result);
                    stage.ledger.note(Event::CallbackCalled);
                    if panics == 4 {
                        inject_panic();
                    }
                });
            }
        }
    }

    fn review_chain(&self, tasks: &[usize], result: Result<Receipt, JoinError>) {
        let last = tasks[tasks.len() - 1];
        // A panic is told of the task that had it, however far it has been passed down.
        let panicked = tasks.iter().find(|&&task| self.ledger.has(task, Mark::Panicked));
        let culprit = panicked.filter(|_| matches!(result, Err(JoinError::Panicked(_))));
        self.review(*culprit.unwrap_or(&last), result);
    }
}
