//! Dimension: how a client submits a batch of tasks.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use fastrand::Rng;
use pool_executors::{AnyError, JoinError, MapError, Scope, Spawner, TaskHandle};

use crate::case::{Batch, Role, pick};
use crate::faults::{check, fault};
use crate::model::{Excuse, Id, Model, Plan};
use crate::options::{TaskOptions, task_with};
use crate::probe::Probe;
use crate::queues::Queue;
use crate::threads::{block_on, must_help};
use crate::waits::{Wait, wait_with_timeout};
use crate::world::World;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Way {
    Execute,
    Submit,
    SubmitAsync,
    /// A task on the first of these pools, and then a step on each of the others.
    Chain(&'static [Role]),
    ScopeExecute,
    ScopeSubmit,
    Map,
    InvokeAll,
    InvokeAny,
    /// Each task joins a later one with its own key. That is the one true cycle, and must be an error.
    JoinOwnKey,
}

impl Way {
    pub(crate) fn draw(dice: &mut Rng, queue: Queue) -> Self {
        use Role::{Main, Stage};
        use Way::*;
        if queue.has_keys() && dice.u8(..16) == 0 {
            return JoinOwnKey;
        }
        let routes: [&[Role]; 4] =
            [&[Main, Main], &[Main, Stage], &[Stage, Main], &[Main, Stage, Main, Main]];
        let chain = Chain(pick(dice, &routes));
        let scope = pick(dice, &[ScopeExecute, ScopeSubmit]);
        let invoke = pick(dice, &[InvokeAll, InvokeAny]);
        pick(dice, &[Execute, Submit, Submit, SubmitAsync, chain, chain, scope, Map, invoke])
    }
}

/// Submits the batch from this thread, and waits as it says.
pub(crate) fn submit(world: &Arc<World>, batch: &Batch) {
    let (model, main) = (&world.model, &batch.via.spawner(world, Role::Main));
    let submitter = Submitter { world, model, main, batch, number: model.new_submitter() };
    match batch.way {
        Way::Execute => submitter.execute(),
        Way::Submit => submitter.with_handles(|index| submitter.chain(index, &[Role::Main])),
        Way::SubmitAsync => submitter.with_handles(|index| submitter.submit_async(index)),
        Way::Chain(route) => submitter.with_handles(|index| submitter.chain(index, route)),
        Way::ScopeExecute => submitter.scope_execute(),
        Way::ScopeSubmit => model.scope_ended(&main.scope(|scope| submitter.scope_submit(scope))),
        Way::Map => submitter.map(),
        Way::InvokeAll => submitter.invoke_all(),
        Way::InvokeAny => submitter.invoke_any(),
        Way::JoinOwnKey => submitter.with_handles(|_| submitter.join_own_key()),
    }
}

struct Submitter<'a> {
    world: &'a Arc<World>,
    model: &'a Arc<Model>,
    main: &'a Spawner,
    batch: &'a Batch,
    number: usize,
}

type Submitted = Option<(Id, TaskHandle<Id>)>;

impl Submitter<'_> {
    fn probe(&self, index: usize, pool: Role, own: TaskOptions) -> Probe {
        let plan = Plan { submitter: Some(self.number), ..self.batch.via.plan(own, pool) };
        let probe = Probe::new(self.world, plan).slow_if(index % 4 < 2);
        match self.batch.children.clone() {
            Some(children) if pool == Role::Main && index.is_multiple_of(3) => {
                let world = self.world.clone();
                probe.then(move || submit(&world, &children))
            }
            _ => probe,
        }
    }

    /// Also gives the options that the task must set itself.
    fn probe_with_options(&self, index: usize, pool: Role) -> (Probe, TaskOptions) {
        let own = self.batch.via.accepted(self.batch.options.of_task(index), pool);
        (self.probe(index, pool, own), own)
    }

    /// For the ways whose tasks have no options of their own.
    fn plain_probes(&self) -> impl Iterator<Item = Probe> {
        (0..self.batch.tasks).map(|index| self.probe(index, Role::Main, TaskOptions::default()))
    }

    fn with_handles(&self, submit: impl Fn(usize) -> Submitted) {
        self.batch.wait.wait(self.model, (0..self.batch.tasks).filter_map(submit).collect());
    }

    fn execute(&self) {
        for index in 0..self.batch.tasks {
            let (probe, own) = self.probe_with_options(index, Role::Main);
            let (id, task) = (probe.id, task_with!(self.main, own));
            self.model.submitted(id, task.execute(|| _ = probe.run()));
        }
    }

    fn submit_async(&self, index: usize) -> Submitted {
        let (probe, own) = self.probe_with_options(index, Role::Main);
        let (id, task) = (probe.id, task_with!(self.main, own));
        let future = pin!(task.submit_async(|| probe.run()));
        let result = if !must_help() {
            block_on(future)
        } else if let Poll::Ready(result) = future.poll(&mut Context::from_waker(Waker::noop())) {
            result
        } else {
            self.model.cancelling(id);
            return None;
        };
        Some((id, self.model.submitted(id, result)?))
    }

    fn chain(&self, index: usize, route: &[Role]) -> Submitted {
        let (probe, own) = self.probe_with_options(index, route[0]);
        let (id, mut options) = (probe.id, probe.options);
        let first = self.batch.via.spawner(self.world, route[0]);
        let source = (id, self.model.submitted(id, task_with!(first, own).submit(|| probe.run()))?);
        let via = self.batch.via.for_steps();
        let add_step = |(source, handle), &pool| {
            let plan = via.plan(TaskOptions::default(), pool);
            options = plan.options.or(options.inherited());
            let plan = Plan { options, source: Some(source), ..plan };
            then_run(
                self.world,
                handle,
                &via.spawner(self.world, pool),
                plan,
                index.is_multiple_of(2),
            )
        };
        Some(route[1..].iter().fold(source, add_step))
    }

    fn scope_execute(&self) {
        let mut accepted = Vec::new();
        let ended = panic::catch_unwind(AssertUnwindSafe(|| {
            self.main.scope(|scope| {
                for index in 0..self.batch.tasks {
                    let (probe, own) = self.probe_with_options(index, Role::Main);
                    let (id, task) = (probe.id, task_with!(scope, own));
                    let result = self.model.submitted(id, task.execute(|| _ = probe.run()));
                    accepted.extend(result.map(|()| id));
                }
            });
        }));
        self.model.scope_ended(&accepted);
        let alive = accepted.iter().find(|&&id| !self.model.is_dropped(id));
        check!(alive.is_none(), "scope: it ended before task {alive:?}");
        match accepted.iter().find(|&&id| !self.model.has_started(id)) {
            Some(id) => check!(ended.is_err(), "scope: it returned, though task {id} never ran"),
            None => check!(ended.is_ok(), "scope: it panicked, though every task ran"),
        }
    }

    /// Gives the members that were accepted.
    fn scope_submit<'scope>(&self, scope: &'scope Scope<'scope, '_>) -> Vec<Id> {
        let submit = |index| {
            let (probe, own) = self.probe_with_options(index, Role::Main);
            let (id, task) = (probe.id, task_with!(scope, own));
            Some((id, self.model.submitted(id, task.submit(|| probe.run()))?))
        };
        let mut handles = Vec::from_iter((0..self.batch.tasks).filter_map(submit));
        let accepted = Vec::from_iter(handles.iter().map(|&(id, _)| id));
        match self.batch.wait {
            Wait::None | Wait::Callback => handles.clear(),
            Wait::JoinBackwards => handles.reverse(),
            _ => {}
        }
        for (id, handle) in handles {
            if self.batch.wait == Wait::Timeout {
                wait_with_timeout(id, |time| handle.wait_timeout(time));
            }
            self.model.joined(id, handle.join());
        }
        accepted
    }

    fn map(&self) {
        map(self.world, self.main, self.plain_probes(), Probe::run);
    }

    fn invoke_all(&self) {
        let probes = Vec::from_iter(self.plain_probes());
        let ids = Vec::from_iter(probes.iter().map(|probe| probe.id));
        match self.main.invoke_all(probes.into_iter().map(|probe| || probe.run())) {
            Ok(results) => {
                check!(results.len() == ids.len(), "result: {} for {ids:?}", results.len());
                ids.into_iter().zip(results).for_each(|(id, result)| self.model.joined(id, result));
            }
            Err(rejected) => {
                self.model.check_refusal(ids[0], rejected.reason());
                ids.into_iter().for_each(|id| self.model.excuse(id, Excuse::Withdrawn));
            }
        }
    }

    /// Only the last task succeeds for certain, so that the others are not all cancelled at once.
    fn invoke_any(&self) {
        let probes = Vec::from_iter(self.plain_probes());
        let ids = Vec::from_iter(probes.iter().map(|probe| probe.id));
        let (first, last) = (ids[0], ids[ids.len() - 1]);
        let succeeds = move |id: Id| id == last || (id - first) % 4 == 3;
        let attempt = |probe: Probe| move || Some(probe.run()).filter(|&id| succeeds(id)).ok_or(());
        match self.main.invoke_any(probes.into_iter().map(attempt)) {
            Ok(id) => check!(ids.contains(&id) && succeeds(id), "result: {id} won among {ids:?}"),
            Err(AnyError::Rejected(rejected)) => self.model.check_refusal(first, rejected.reason()),
            // Nothing was cancelled, so the model's usual rules say whether the last task may be lost.
            Err(AnyError::AllFailed(_)) => {
                return check!(!self.model.has_started(last), "result: task {last} did not win");
            }
            Err(error) => fault!("result: invoke_any gave {error:?}"),
        }
        ids.into_iter().for_each(|id| self.model.excuse(id, Excuse::Withdrawn));
    }

    fn join_own_key(&self) -> Submitted {
        let options = TaskOptions { key: Some((u8::MAX, self.number)), ..TaskOptions::default() };
        let (world, plan) = (self.world.clone(), Plan { options, ..Plan::on(Role::Main) });
        let parent = Probe::new(self.world, plan).then(move || {
            let child = Probe::new(&world, plan);
            let (id, task) = (child.id, task_with!(world.pool(Role::Main), options));
            match world.model.submitted(id, task.submit(|| child.run())).map(TaskHandle::join) {
                None | Some(Err(JoinError::WouldDeadlock)) => {}
                Some(result) => world.model.joined(id, result),
            }
        });
        let (id, task) = (parent.id, task_with!(self.world.pool(Role::Main), options));
        Some((id, self.model.submitted(id, task.submit(|| parent.run()))?))
    }
}

/// Adds a step to a chain.
pub(crate) fn then_run(
    world: &Arc<World>,
    chain: TaskHandle<Id>,
    spawner: &Spawner,
    plan: Plan,
    is_slow: bool,
) -> (Id, TaskHandle<Id>) {
    let probe = Probe::new(world, plan).slow_if(is_slow);
    let id = probe.id;
    let handle = chain.then_submit(spawner, move |input| {
        check!(plan.source == Some(input), "result: step {id} was given that of task {input}");
        probe.run()
    });
    world.model.chained(id);
    (id, handle)
}

/// Maps the probes on the main pool, and checks that each has one result, in order.
pub(crate) fn map(
    world: &World,
    main: &Spawner,
    probes: impl Iterator<Item = Probe>,
    run: impl Fn(Probe) -> Id + Send + Sync + 'static,
) {
    let read = RefCell::new(VecDeque::new());
    let probes = probes.inspect(|probe| read.borrow_mut().push_back(probe.id));
    for result in main.map(probes, run).look_ahead(8) {
        let id = read.borrow_mut().pop_front().expect("a result needs an item");
        match result {
            Ok(value) => world.model.joined(id, Ok(value)),
            Err(MapError::Rejected(rejected)) => world.model.refused(id, rejected.reason()),
            Err(MapError::Join(error)) => world.model.joined(id, Err(error)),
            Err(error) => fault!("result: map gave {error:?}"),
        }
    }
    check!(read.borrow().is_empty(), "result: map gave none for {:?}", read.borrow());
}
