use std::time::Duration;

use pool_core::BlockingQueue;

use super::{MS, task_with};
use crate::PriorityQueue;
use crate::clock::manual::{advance, reads_in};

fn put(queue: &PriorityQueue, priority: i32) {
    queue.offer(task_with(|task| task.priority(priority))).unwrap();
}

#[test]
fn a_task_rises_one_level_for_each_step() {
    for (waited, expected) in [(0, [3, 0]), (29, [3, 0]), (30, [0, 3])] {
        advance(Duration::ZERO);
        let queue = PriorityQueue::unbounded().ageing(10 * MS);
        put(&queue, 0);
        advance(waited * MS);
        put(&queue, 3);
        assert_eq!([(); 2].map(|()| queue.poll().unwrap().info().priority()), expected);
    }
}

#[test]
fn the_task_that_has_risen_highest_goes_first() {
    let mut random = fastrand::Rng::with_seed(1);
    advance(Duration::ZERO);
    let (queue, mut model) = (PriorityQueue::unbounded().ageing(7 * MS), Vec::new());
    for now in 0..12_000 {
        advance(MS);
        // The queue grows until it must be compacted on the way down.
        if random.u8(..10) < if now < 4_000 { 9 } else { 2 } {
            let priority = random.i32(-300..300);
            queue.offer(task_with(|task| task.priority(priority).attach(now))).unwrap();
            model.push((7 * priority - now, -now));
            continue;
        }
        let highest = (0..model.len()).max_by_key(|&index| model[index]);
        let came = queue.poll().map(|task| *task.info().attached::<i32>().unwrap());
        assert_eq!(came, highest.map(|index| -model.swap_remove(index).1));
    }
}

#[test]
fn extreme_steps_and_priorities_keep_their_order() {
    let queue = PriorityQueue::unbounded().ageing(Duration::MAX);
    [i32::MIN, 0, i32::MAX].into_iter().for_each(|priority| put(&queue, priority));
    assert!(queue.drain().iter().map(|task| task.info().priority()).eq([i32::MAX, 0, i32::MIN]));
}

#[test]
fn only_an_offer_with_ageing_reads_the_clock() {
    let reads = |queue| reads_in(|| _ = (put(&queue, 1), queue.poll()));
    assert_eq!(
        [PriorityQueue::unbounded(), PriorityQueue::unbounded().ageing(MS)].map(reads),
        [0, 1]
    );
}
