//! No queue: the submitter waits until a worker takes its task.

use pool_executors::{Block, cached};

use super::Empty;
use crate::contestant::Entry;
use crate::peers::Channel;

const TRIAL: Empty = Empty(5_000);

pub(super) fn entries(workers: usize) -> Vec<Entry> {
    vec![
        Entry::new("ours", TRIAL, cached(workers).policy(Block::forever()).build().unwrap()),
        Entry::new("channel", TRIAL, Channel::bounded(workers, 0)),
    ]
}
