//! Random calls on each queue that has an order, beside a list that is searched.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use fastrand::Rng;
use pool_core::{BlockingQueue, Task, TaskBuilder, TaskHandle};
use pool_queues::{ArrayQueue, DelayQueue, FairQueue, KeyedQueue, LinkedQueue, PriorityQueue};

use crate::tasks::catch;

/// Enough for the backlog to pass a thousand, so that the queue is compacted as it drains.
const STEPS: usize = 9_000;

struct Queued {
    number: usize,
    /// Its priority, key, tenant or delay.
    class: u8,
    due: Option<Instant>,
    handle: TaskHandle<()>,
}

/// The tasks in order of arrival, and those that have been polled but have not finished.
#[derive(Default)]
struct Model {
    queued: Vec<Queued>,
    running: Vec<(u8, Task)>,
}

struct Rules {
    options: fn(TaskBuilder<'_>, u8) -> TaskBuilder<'_>,
    /// Whether the task at this index is one that a poll may give.
    may_start: fn(&Model, usize) -> bool,
    may_be_evicted: fn(&Model, usize) -> bool,
}

fn number(task: &Task) -> usize {
    *task.info().attached().unwrap()
}

impl Model {
    fn index_of(&self, task: &Task) -> usize {
        self.queued.iter().position(|queued| queued.number == number(task)).unwrap()
    }

    fn is_first_by<K: Ord>(&self, index: usize, rank: impl Fn(&Queued) -> K) -> bool {
        (0..self.queued.len()).min_by_key(|&other| rank(&self.queued[other])) == Some(index)
    }

    /// Whether no earlier task of its class is queued, and fewer than `limit` are running.
    fn is_next_of_class(&self, index: usize, limit: usize) -> bool {
        let class = self.queued[index].class;
        self.queued[..index].iter().all(|earlier| earlier.class != class)
            && self.running.iter().filter(|running| running.0 == class).count() < limit
    }

    fn holds(&self, class: u8) -> usize {
        self.queued.iter().filter(|queued| queued.class == class).count()
    }

    fn offer(&mut self, queue: &impl BlockingQueue, rules: &Rules, number: usize, class: u8) {
        let (task, handle) =
            catch(|task| (rules.options)(task, class).attach(number).submit(|| ()).unwrap());
        self.queued.push(Queued { number, class, due: task.info().due(), handle });
        queue.offer(task).unwrap();
    }

    fn poll(&mut self, queue: &impl BlockingQueue, rules: &Rules) {
        let Some(task) = queue.poll() else {
            return assert!(!(0..self.queued.len()).any(|index| (rules.may_start)(self, index)));
        };
        let index = self.index_of(&task);
        assert!((rules.may_start)(self, index));
        self.running.push((self.queued.remove(index).class, task));
    }

    fn evict(&mut self, queue: &impl BlockingQueue, rules: &Rules) {
        if let Some(index) = queue.evict().map(|task| self.index_of(&task)) {
            assert!((rules.may_be_evicted)(self, index));
            self.queued.remove(index);
        }
    }

    fn cancel(&mut self, queue: &impl BlockingQueue, random: &mut Rng) {
        if let Some(index) = random.choice(0..self.queued.len()) {
            let cancelled = self.queued.remove(index);
            cancelled.handle.cancel();
            assert!(queue.purge().iter().map(number).eq([cancelled.number]));
        }
    }
}

fn holds_to<Q: BlockingQueue>(make: impl Fn() -> Q, rules: Rules) {
    for seed in 0..2 {
        let (queue, mut model, mut random) = (make(), Model::default(), Rng::with_seed(seed));
        for step in 0..STEPS {
            match random.u8(..20) {
                _ if random.u8(..10) < if step < STEPS / 3 { 7 } else { 1 } => {
                    model.offer(&queue, &rules, step, random.u8(..6));
                }
                0..8 => model.poll(&queue, &rules),
                8..16 => {
                    let ended = random.choice(0..model.running.len());
                    ended.inspect(|&index| queue.finished(model.running.remove(index).1.info()));
                }
                16..18 => model.evict(&queue, &rules),
                _ => model.cancel(&queue, &mut random),
            }
            assert_eq!(queue.len(), model.queued.len(), "seed {seed}, step {step}");
        }
        let left: Vec<_> = queue.drain().iter().map(|task| model.index_of(task)).collect();
        assert_eq!(left.len(), model.queued.len());
    }
}

const IN_ORDER: Rules = Rules {
    options: |task, _| task,
    may_start: |_, index| index == 0,
    may_be_evicted: |_, index| index == 0,
};

#[test]
fn array() {
    holds_to(|| ArrayQueue::new(STEPS), IN_ORDER);
}

#[test]
fn linked() {
    holds_to(LinkedQueue::unbounded, IN_ORDER);
}

#[test]
fn priority() {
    let rules = Rules {
        options: |task, class| task.priority(class.into()),
        may_start: |model, index| model.is_first_by(index, |queued| Reverse(queued.class)),
        may_be_evicted: |model, index| model.is_first_by(index, |queued| queued.class),
    };
    holds_to(PriorityQueue::unbounded, rules);
}

#[test]
fn keyed() {
    let rules = Rules {
        options: |task, class| task.key(class),
        may_start: |model, index| model.is_next_of_class(index, 1),
        ..IN_ORDER
    };
    holds_to(KeyedQueue::unbounded, rules);
}

#[test]
fn fair() {
    let rules = Rules {
        options: |task, class| task.tenant(class),
        may_start: |model, index| model.is_next_of_class(index, 2),
        may_be_evicted: |model, index| {
            let holds = model.holds(model.queued[index].class);
            model.is_next_of_class(index, usize::MAX) && (0..6).all(|it| model.holds(it) <= holds)
        },
    };
    holds_to(|| FairQueue::unbounded().max_running(2), rules);
}

#[test]
fn delay() {
    fn is_due_first(model: &Model, index: usize) -> bool {
        model.queued[index].class < 5 && model.is_first_by(index, |queued| queued.due)
    }
    let rules = Rules {
        options: |task, class| task.delay(if class < 5 { Duration::ZERO } else { Duration::MAX }),
        may_start: is_due_first,
        may_be_evicted: is_due_first,
    };
    holds_to(DelayQueue::new, rules);
}
