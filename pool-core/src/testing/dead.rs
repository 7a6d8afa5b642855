//! Checks of a queue without a pool, with tasks that are cancelled while queued. The queue need not
//! remove those, but must not lose or remove any live task.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use super::racing::race;
use super::subject::{A_FEW, MOST_TASKS, Subject, run_all};
use crate::task::Task;

/// Asserts that the tasks that a queue removed are spent, runs them, and returns their number.
fn run_spent(removed: impl IntoIterator<Item = Task>) -> usize {
    run_all(removed.into_iter().inspect(|task| assert!(task.is_spent(), "a live task was removed")))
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
    let removed =
        run_spent(cancelled.and_then(|task| queue.remove_spent(&task))) + run_spent(queue.purge());
    subject.refill(stored, removed);
}

pub(super) fn removes_by_place(subject: Subject) {
    let Subject { queue, ledger } = &subject;
    let stored = subject.room_for(A_FEW);
    let (tasks, cancellers): (Vec<_>, Vec<_>) =
        (0..stored).map(|_| ledger.cancellable_task()).unzip();
    tasks.into_iter().for_each(|task| subject.store(task));
    // A queue is allowed to record positions only for the tasks that a purge has seen.
    let mut removed = run_spent(queue.purge());
    for (position, canceller) in cancellers.iter().enumerate().rev() {
        // A recorded position may be out of date, and so hold a live task or none.
        removed += run_spent(queue.remove_spent(&canceller.info()));
        if position % 3 != 1 {
            let info = canceller.cancel();
            removed += run_spent(queue.remove_spent(&info)) + run_spent(queue.remove_spent(&info));
        }
        subject.expect_len(stored - removed);
    }
    subject.refill(stored, removed);
}

/// Runs `work` on `threads` threads, while one more thread purges in a loop.
fn beside_purges(subject: &Subject, threads: usize, work: impl Fn() + Sync) {
    let is_over = AtomicBool::new(false);
    race(2, |index| {
        if index == 0 {
            let _over = SetOnDrop(&is_over);
            race(threads, |_| work());
        }
        while !is_over.load(SeqCst) {
            run_spent(subject.queue.purge());
            thread::yield_now();
        }
    });
}

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

pub(super) fn counts_tasks_during_a_purge(subject: Subject) {
    let Subject { queue, ledger } = &subject;
    let room = subject.room_for(10 * A_FEW);
    let has_bound = queue.capacity() == Some(room);
    beside_purges(&subject, 1, || {
        for _ in 0..MOST_TASKS / room.max(A_FEW) {
            for stored in 1..=room {
                subject.store(ledger.task());
                let len = queue.len();
                assert!(len >= stored && !queue.is_empty(), "len is {len} with {stored} stored");
            }
            if has_bound {
                let refused = run_all(queue.offer(ledger.task()).err());
                assert!(refused == 1, "offer took a task beyond a capacity of {room}");
            }
            let mut left = room;
            while left > 0 {
                assert!(!queue.is_empty(), "is_empty is true with {left} stored");
                if let Some(task) = queue.poll() {
                    subject.finish(task);
                    left -= 1;
                }
            }
        }
    });
    subject.empty(0);
}

pub(super) fn survives_deaths_in_traffic(subject: Subject) {
    let Subject { queue, ledger } = &subject;
    let steps = AtomicUsize::new(0);
    beside_purges(&subject, 3, || {
        queue.attach_worker();
        for _ in 0..MOST_TASKS / 2 {
            let (task, canceller) = ledger.cancellable_task();
            run_all(queue.offer(task).err());
            match steps.fetch_add(1, SeqCst) % 4 {
                0 => _ = run_spent(queue.remove_spent(&canceller.cancel())),
                1 => _ = canceller.cancel(),
                _ => queue.poll().into_iter().for_each(|task| subject.finish(task)),
            }
        }
        queue.detach_worker();
    });
    subject.empty(queue.len());
}
