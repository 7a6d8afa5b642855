//! What tasks that die, and bursts that pass, leave behind.

use std::fmt::Debug;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{iter, thread};

use pool_core::{Admission, BlockingQueue, Executor, Rejected, Task};
use pool_queues::{
    ArrayQueue, DelayQueue, FairQueue, KeyedQueue, LinkedQueue, PriorityQueue, WorkStealingQueue,
};

use crate::tasks::catch;

/// Lets a test look at a queue that a pool is using, and counts the pool's purges.
struct Watched(Arc<dyn BlockingQueue>, Arc<AtomicUsize>);

impl BlockingQueue for Watched {
    fn offer(&self, task: Task) -> Result<(), Task> {
        self.0.offer(task)
    }
    fn poll(&self) -> Option<Task> {
        self.0.poll()
    }
    fn len(&self) -> usize {
        self.0.len()
    }
    fn capacity(&self) -> Option<usize> {
        self.0.capacity()
    }
    fn wrapped(&self) -> Option<&dyn BlockingQueue> {
        Some(&*self.0)
    }
    fn purge(&self) -> Vec<Task> {
        self.1.fetch_add(1, SeqCst);
        self.0.purge()
    }
}

#[test]
fn cancelled_tasks_leave_at_once_by_their_places_even_as_the_queue_is_compacted() {
    let queues: [Arc<dyn BlockingQueue>; 7] = [
        Arc::new(PriorityQueue::unbounded().ageing(Duration::from_millis(1))),
        Arc::new(KeyedQueue::unbounded()),
        Arc::new(FairQueue::unbounded()),
        Arc::new(DelayQueue::new()),
        Arc::new(ArrayQueue::new(5_000)),
        Arc::new(LinkedQueue::unbounded()),
        Arc::new(WorkStealingQueue::new()),
    ];
    for queue in queues {
        let (purges, (open, gate)) = (Arc::default(), mpsc::channel::<()>());
        let abort = |rejected: Rejected, _: &Admission<'_>| Err(rejected);
        let watched = Watched(queue.clone(), Arc::clone(&purges));
        let pool = Executor::builder(watched, abort).core_size(1).build().unwrap();
        pool.execute(move || _ = gate.recv()).unwrap();
        let _open = open;
        let submit =
            |number| pool.task().priority(number % 7).tenant(number).submit(|| ()).unwrap();
        let mut handles: Vec<_> = (0..5_000).map(submit).collect();
        // On a lock-free queue, this is what gives them places.
        assert!(queue.purge().is_empty());
        fastrand::Rng::with_seed(1).shuffle(&mut handles);
        while let Some(handle) = handles.pop() {
            handle.cancel();
            assert_eq!(queue.len(), handles.len());
        }
        assert_eq!(purges.load(SeqCst), 0);
    }
}

/// A queue's debugging text lists its slots, the vacant ones too.
fn forgets_a_burst(queue: impl BlockingQueue + Debug) {
    let has_keys = queue.supports(catch(|task| task.key(0).execute(|| ())).0.info());
    for number in 0..30_000 {
        let (task, _) = catch(|task| {
            let task = task.priority(number).tenant(number);
            if has_keys { task.key(number) } else { task }.execute(|| ())
        });
        queue.offer(task).unwrap();
    }
    assert!(queue.purge().is_empty());
    let at_the_peak = format!("{queue:?}").matches(',').count();
    while queue.len() > 1 {
        queue.finished(queue.poll().unwrap().info());
    }
    let text = format!("{queue:?}");
    assert!(text.matches("Vacant").count() < 8_000 && text.matches(',').count() < at_the_peak / 10);
}

#[test]
fn memory_follows_the_present_length() {
    forgets_a_burst(PriorityQueue::unbounded().ageing(Duration::from_secs(1)));
    forgets_a_burst(KeyedQueue::unbounded());
    forgets_a_burst(FairQueue::unbounded());
    forgets_a_burst(DelayQueue::new());
    forgets_a_burst(LinkedQueue::unbounded());
}

#[test]
fn a_poller_sees_the_live_in_order_while_purges_move_them() {
    const TASKS: usize = 100_000;
    let queues: [&dyn BlockingQueue; 2] = [&ArrayQueue::new(8), &LinkedQueue::bounded(8)];
    for queue in queues {
        let (is_over, ran) = (AtomicBool::new(false), mpsc::channel());
        thread::scope(|threads| {
            threads.spawn(|| {
                while !is_over.load(SeqCst) {
                    queue.purge().into_iter().for_each(Task::run);
                }
            });
            let mut tasks = (0..TASKS).map(|number| {
                let report = ran.0.clone();
                Task::new(move || report.send(number).unwrap())
            });
            // Each round empties the queue, so that its polls go back to taking no lock.
            for _ in 0..TASKS / 8 {
                tasks.by_ref().take(8).for_each(|task| _ = queue.offer(task));
                iter::from_fn(|| queue.poll()).for_each(Task::run);
            }
            is_over.store(true, SeqCst);
        });
        assert!(ran.1.try_iter().eq(0..TASKS));
    }
}
