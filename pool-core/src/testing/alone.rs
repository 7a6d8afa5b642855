//! The bare queue, on one thread.

use super::subject::{A_FEW, MOST_TASKS, Subject, run_all};

pub(super) fn starts_empty(subject: Subject) {
    let queue = &subject.queue;
    if let Err(error) = queue.validate() {
        panic!("validate refused it: {error}");
    }
    assert!(subject.supports(|task| task), "supports is false for a task without options");
    assert!(queue.evict().is_none(), "evict gave a task");
    assert!(queue.drain().is_empty(), "drain gave a task");
    assert!(queue.purge().is_empty(), "purge gave a task");
    subject.empty(0);
}

pub(super) fn gives_every_task_back(subject: Subject) {
    // Rounds of different sizes make a ring wrap at different places.
    for wanted in (1..=A_FEW).chain([MOST_TASKS, A_FEW]) {
        subject.empty(subject.fill(wanted));
    }
}

pub(super) fn refuses_when_full(subject: Subject) {
    let Some(capacity) = subject.queue.capacity().filter(|&capacity| capacity <= MOST_TASKS) else {
        return;
    };
    subject.fill(capacity);
    subject.expect_full();
    for _ in 0..subject.room_for(A_FEW) {
        subject.finish(subject.take());
        subject.store(subject.ledger.task());
        subject.expect_full();
    }
    subject.empty(capacity);
}

pub(super) fn evicts(subject: Subject) {
    let stored = subject.fill(A_FEW);
    // A queue may have no task that it is willing to give up.
    let evicted = run_all(subject.queue.evict());
    subject.expect_len(stored - evicted);
    (0..evicted).for_each(|_| subject.store(subject.ledger.task()));
    subject.empty(stored);
}

pub(super) fn drains(subject: Subject) {
    let stored = subject.fill(A_FEW);
    let drained = run_all(subject.queue.drain());
    assert!(drained == stored, "drain gave {drained} of {stored} tasks");
    subject.empty(0);
}

pub(super) fn purges(subject: Subject) {
    let Subject { queue, ledger } = &subject;
    let stored = subject.room_for(A_FEW);
    let mut cancelled = None;
    for position in 0..stored {
        let task = if position % 2 == 0 { ledger.spent_task() } else { ledger.task() };
        cancelled.get_or_insert_with(|| task.info().clone());
        subject.store(task);
    }
    let mut removed = Vec::from_iter(cancelled.and_then(|task| queue.remove_spent(&task)));
    removed.extend(queue.purge());
    assert!(removed.iter().all(|task| task.is_spent()), "a live task was removed");
    subject.empty(stored - run_all(removed));
}

pub(super) fn shuts_down(subject: Subject) {
    let stored = subject.fill(A_FEW);
    subject.empty(stored - run_all(subject.queue.shut_down()));
}

pub(super) fn changes_capacity(subject: Subject) {
    let queue = &subject.queue;
    let (stored, original) = (subject.fill(A_FEW), queue.capacity());
    let change = |wanted| {
        let changed = queue.set_capacity(wanted).is_ok();
        let (capacity, expected) =
            (queue.capacity(), if changed { Some(wanted) } else { original });
        assert!(capacity == expected, "capacity is {capacity:?} when it should be {expected:?}");
        changed
    };
    if !change(1) {
        return subject.empty(stored);
    }
    subject.expect_len(stored);
    for _ in 0..stored {
        subject.expect_full();
        subject.finish(subject.take());
    }
    assert!(queue.set_capacity(A_FEW).is_ok(), "the capacity could shrink but not grow");
    subject.fill(A_FEW);
    subject.expect_full();
    subject.empty(A_FEW);
}
