//! The kit, against a stack that can be given one fault.

use std::mem;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard};
use std::thread::{self, ThreadId};
use std::time::Duration;

use pool_core::testing::{check_queue, check_queue_within};
use pool_core::{BlockingQueue, ConfigError, Eviction, Readiness, Task, TaskInfo};

const CAPACITY: usize = 8;

/// How long the racy faults stay open to another thread.
const RACE_WINDOW: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    LosesATask,
    WrapsTasks,
    InventsATask,
    Overcounts,
    IsNeverEmpty,
    TakesOneTooMany,
    TakesOneTooFew,
    HidesItsBound,
    RefusesAnotherTask,
    IsAlwaysReady,
    IsNeverReady,
    EvictsTwo,
    DrainsAllButOne,
    PurgesLiveTasks,
    TrustsAPlace,
    EvictsInVain,
    PurgesUnlocked,
    DropsAtShutdown,
    IgnoresANewCapacity,
    IgnoresDelays,
    IgnoresKeys,
    Hoards,
    ChecksItsBoundUnlocked,
    PollsUnlocked,
    LosesTasksInAPool,
    Panics,
    Blocks,
}

struct Stack {
    fault: Fault,
    tasks: Mutex<Vec<Task>>,
    offers: AtomicUsize,
    has_evicted: AtomicBool,
    last_offerer: Mutex<Option<ThreadId>>,
}

impl Stack {
    fn with(fault: Fault) -> Self {
        let (tasks, offers, has_evicted, last_offerer) = Default::default();
        Self { fault, tasks, offers, has_evicted, last_offerer }
    }

    fn tasks(&self) -> MutexGuard<'_, Vec<Task>> {
        self.tasks.lock().unwrap()
    }

    fn real_capacity(&self) -> usize {
        match self.fault {
            Fault::TakesOneTooMany => CAPACITY + 1,
            Fault::TakesOneTooFew => CAPACITY - 1,
            _ => CAPACITY,
        }
    }
}

impl BlockingQueue for Stack {
    fn offer(&self, mut task: Task) -> Result<(), Task> {
        *self.last_offerer.lock().unwrap() = Some(thread::current().id());
        let mut tasks = self.tasks();
        task.set_place(tasks.len() as u32);
        let is_banned = self.fault == Fault::EvictsInVain && self.has_evicted.load(SeqCst);
        if tasks.len() >= self.real_capacity() || is_banned {
            return Err(match self.fault {
                Fault::RefusesAnotherTask => mem::replace(&mut tasks[0], task),
                _ => task,
            });
        }
        let offers = self.offers.fetch_add(1, SeqCst);
        match self.fault {
            Fault::LosesATask if offers == 40 => drop(task),
            Fault::WrapsTasks => tasks.push(Task::new(|| task.run())),
            Fault::ChecksItsBoundUnlocked if tasks.len() == CAPACITY - 1 => {
                drop(tasks);
                thread::sleep(RACE_WINDOW);
                self.tasks().push(task);
            }
            Fault::Panics => panic!("out of order"),
            _ => tasks.push(task),
        }
        Ok(())
    }

    fn poll(&self) -> Option<Task> {
        let is_offerer = *self.last_offerer.lock().unwrap() == Some(thread::current().id());
        match self.fault {
            Fault::Hoards if !is_offerer => None,
            Fault::InventsATask if self.offers.load(SeqCst) == 3 => Some(Task::new(|| ())),
            Fault::LosesTasksInAPool if pool_core::current::worker_index().is_some() => {
                self.tasks().pop().map(|_| Task::new(|| ()))
            }
            Fault::PollsUnlocked => {
                let mut tasks = mem::take(&mut *self.tasks());
                let task = tasks.pop()?;
                thread::sleep(RACE_WINDOW);
                *self.tasks() = tasks;
                Some(task)
            }
            Fault::Blocks => loop {
                thread::park();
            },
            _ => self.tasks().pop(),
        }
    }

    fn len(&self) -> usize {
        let len = self.tasks().len();
        len + usize::from(self.fault == Fault::Overcounts && len == 5)
    }

    fn capacity(&self) -> Option<usize> {
        (self.fault != Fault::HidesItsBound).then_some(CAPACITY)
    }

    fn is_empty(&self) -> bool {
        self.fault != Fault::IsNeverEmpty && self.tasks().is_empty()
    }

    fn set_capacity(&self, _: usize) -> Result<(), ConfigError> {
        match self.fault {
            Fault::IgnoresANewCapacity => Ok(()),
            _ => Err(ConfigError::new("capacity", "it is fixed")),
        }
    }

    fn evict(&self) -> Option<Task> {
        if self.fault == Fault::EvictsTwo {
            self.poll();
        }
        self.poll()
    }

    fn evict_for(&self, _: &TaskInfo) -> Eviction {
        self.has_evicted.store(true, SeqCst);
        self.poll().into()
    }

    fn drain(&self) -> Vec<Task> {
        let skipped = usize::from(self.fault == Fault::DrainsAllButOne);
        self.tasks().drain(..).rev().skip(skipped).collect()
    }

    fn purge(&self) -> Vec<Task> {
        let is_unwanted = |task: &mut Task| task.is_spent() || self.fault == Fault::PurgesLiveTasks;
        if self.fault == Fault::PurgesUnlocked {
            let mut aside = mem::take(&mut *self.tasks());
            thread::sleep(RACE_WINDOW);
            self.tasks().append(&mut aside);
        }
        self.tasks().extract_if(.., is_unwanted).collect()
    }

    fn remove_spent(&self, task: &TaskInfo) -> Option<Task> {
        let (mut tasks, place) = (self.tasks(), task.place()? as usize);
        (tasks.get(place)?.is_spent() || self.fault == Fault::TrustsAPlace)
            .then(|| tasks.remove(place))
    }

    fn supports(&self, task: &TaskInfo) -> bool {
        (task.due().is_none() || self.fault == Fault::IgnoresDelays)
            && (task.key().is_none() || self.fault == Fault::IgnoresKeys)
    }

    fn readiness(&self) -> Readiness {
        match self.fault {
            Fault::IsAlwaysReady => Readiness::Ready,
            Fault::IsNeverReady => Readiness::Nothing,
            _ if self.tasks().is_empty() => Readiness::Nothing,
            _ => Readiness::Ready,
        }
    }

    fn shut_down(&self) -> Vec<Task> {
        if self.fault == Fault::DropsAtShutdown {
            self.tasks().clear();
        }
        Vec::new()
    }
}

#[test]
fn passes_a_sound_queue_in_any_order() {
    check_queue(|| Stack::with(Fault::None));
}

#[test]
#[should_panic(expected = "a new queue is empty: it hung")]
fn fails_rather_than_hangs() {
    check_queue_within(Duration::from_millis(50), || Stack::with(Fault::Blocks));
}

#[test]
#[should_panic(expected = "validate refused it: invalid capacity")]
fn reports_a_queue_that_no_pool_would_accept() {
    check_queue(|| pool_queues::ArrayQueue::new(0));
}

macro_rules! catches {
    ($($name:ident: $fault:ident => $message:literal;)+) => {$(
        #[test]
        #[should_panic(expected = $message)]
        fn $name() {
            check_queue(|| Stack::with(Fault::$fault));
        }
    )+};
}

catches! {
    catches_a_lost_task: LosesATask => "every task comes out once: len is";
    catches_a_wrapped_task: WrapsTasks => "a task came out that never went in";
    catches_an_extra_task: InventsATask => "a task came out that never went in";
    catches_a_wrong_len: Overcounts => "len is 6 when it should be 5";
    catches_a_wrong_is_empty: IsNeverEmpty => "is_empty is false when len is 0";
    catches_a_bound_that_is_passed: TakesOneTooMany => "beyond a capacity of Some(8)";
    catches_a_bound_that_is_not_reached: TakesOneTooFew => "a capacity of Some(8) left room";
    catches_a_hidden_bound: HidesItsBound => "a capacity of None left room";
    catches_a_swap_on_refusal: RefusesAnotherTask => "other than the one offered";
    catches_false_readiness: IsAlwaysReady => "said Ready, but poll gave nothing";
    catches_missing_readiness: IsNeverReady => "said Nothing, but poll gave a task";
    catches_a_loss_in_evict: EvictsTwo => "evict removes one task: len is 6";
    catches_a_loss_in_drain: DrainsAllButOne => "drain gave 7 of 8 tasks";
    catches_a_greedy_purge: PurgesLiveTasks => "a live task was removed";
    catches_trust_in_a_stale_place: TrustsAPlace => "by place: a live task was removed";
    catches_a_useless_eviction: EvictsInVain => "evict_for took a task, but made no room";
    catches_a_purge_that_hides_tasks: PurgesUnlocked => "a purge hides no task";
    catches_a_loss_at_shutdown: DropsAtShutdown => "shut_down loses no task";
    catches_an_ignored_capacity: IgnoresANewCapacity => "Some(8) when it should be Some(1)";
    catches_an_ignored_delay: IgnoresDelays => "before its time";
    catches_an_ignored_key: IgnoresKeys => "overtook an earlier one of its key";
    catches_hoarding: Hoards => "no worker hoards tasks";
    catches_a_race_at_the_bound: ChecksItsBoundUnlocked => "when there was room for 8";
    catches_a_race_in_poll: PollsUnlocked => "racing offers and polls lose no task";
    catches_a_loss_inside_a_pool: LosesTasksInAPool => "of 900 tasks were lost";
    reports_the_queues_own_panic: Panics => "every task comes out once: out of order";
}
