//! Labelled tasks with options, for offering to a bare queue.

use std::cell::RefCell;
use std::iter;

use pool_core::{
    Admission, BlockingQueue, Executor, Rejected, Spawner, Task, TaskBuilder, TaskHandle,
};
use pool_queues::SynchronousQueue;

thread_local! {
    static CAUGHT: RefCell<Option<Task>> = const { RefCell::new(None) };
    static CLOSED_POOL: Spawner = {
        let policy = |rejected: Rejected, _: &Admission<'_>| {
            CAUGHT.set(Some(rejected.into_task()));
            Ok(())
        };
        Executor::builder(SynchronousQueue::new(), policy).core_size(1).build().unwrap().spawner()
    };
}

/// Options are set only on the way into a pool, so this catches the task as a closed one refuses it.
pub(crate) fn catch<T>(submit: impl FnOnce(TaskBuilder<'_>) -> T) -> (Task, T) {
    let submitted = CLOSED_POOL.with(|pool| submit(pool.task()));
    (CAUGHT.take().unwrap(), submitted)
}

/// Offers a task for which there must be room.
pub(crate) fn put_with(
    queue: &impl BlockingQueue,
    label: &str,
    options: impl FnOnce(TaskBuilder<'_>) -> TaskBuilder<'_>,
) -> TaskHandle<()> {
    let (task, handle) = catch(|task| options(task.label(label)).submit(|| ()).unwrap());
    queue.offer(task).unwrap();
    handle
}

/// Offers a task without options for each label.
pub(crate) fn put(queue: &impl BlockingQueue, labels: &[&str]) {
    for label in labels {
        put_with(queue, label, |task| task);
    }
}

/// Offers tasks until one is refused, and says how many were not.
pub(crate) fn fill(queue: &impl BlockingQueue) -> usize {
    (0..1000).take_while(|_| queue.offer(Task::new(|| ())).is_ok()).count()
}

pub(crate) fn labels(tasks: impl IntoIterator<Item = Task>) -> Vec<String> {
    tasks.into_iter().map(|task| task.info().label().unwrap().to_owned()).collect()
}

/// The labels of the tasks that one worker would run now, in order.
pub(crate) fn run_order(queue: &impl BlockingQueue) -> Vec<String> {
    labels(iter::from_fn(|| queue.poll().inspect(|task| queue.finished(task.info()))))
}
