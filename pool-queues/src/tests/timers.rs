use std::iter;
use std::time::Duration;

use pool_core::{BlockingQueue, Readiness};

use super::{MS, task_with};
use crate::DelayQueue;
use crate::clock::manual::{advance, reads_in};
use crate::clock::now;

#[test]
fn one_reading_of_the_clock_releases_every_timer_that_is_due() {
    let queue = DelayQueue::new();
    let put = |delay| queue.offer(task_with(|task| task.delay(delay * MS))).unwrap();
    assert_eq!(reads_in(|| (0..100).for_each(put)), 0);
    advance(100 * MS);
    assert_eq!(reads_in(|| assert_eq!(iter::from_fn(|| queue.poll()).count(), 100)), 1);
}

#[test]
fn a_timer_is_ready_from_its_due_time_exactly() {
    let (queue, timer) = (DelayQueue::new(), task_with(|task| task.delay(3_600_000 * MS)));
    let (due, nanosecond) = (timer.info().due().unwrap(), Duration::from_nanos(1));
    queue.offer(timer).unwrap();
    advance(Duration::ZERO);
    advance(due - now() - nanosecond);
    assert!(queue.readiness() == Readiness::At(due) && queue.poll().is_none());
    advance(nanosecond);
    assert!(queue.readiness() == Readiness::Ready && queue.poll().is_some());
}
