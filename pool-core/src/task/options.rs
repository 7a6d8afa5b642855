//! How a task's options are stored.
//!
//! The options are one word, which usually points to an allocated [`Block`]. A block is costly,
//! mainly because it has to move from the submitter's core to a worker's. Most tasks with options
//! have only one, so a single number or time is stored in the word itself, without a block.

use std::time::{Duration, Instant};

use super::attachments::Attachments;
use super::label::Label;
use crate::util::memory::{Content, Word};
use crate::util::time::epoch;

#[derive(Clone, Copy)]
pub(crate) enum Number {
    Priority,
    Key,
    Tenant,
    /// See [`TaskInfo::set_entry`](super::TaskInfo::set_entry).
    Entry,
}

impl Number {
    /// What is added to a number of this kind when it is stored.
    ///
    /// A word of zero means no options, and a lone priority of 0 would give that word too. The two
    /// must differ, because a task's own priority of 0 wins over that of its spawner.
    #[inline(always)]
    fn offset(self) -> i64 {
        if matches!(self, Self::Priority) { 1 << i32::BITS } else { 0 }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Time {
    Due = Number::Entry as isize + 1,
    Expiry,
    Submitted,
    Queued,
}

/// One for each `Number` and `Time`.
const FIELDS: usize = 8;

/// A lone value has the word's upper bits. Below it are its field, and the bit that `Word` needs.
pub(super) const VALUE_SHIFT: u32 = FIELDS.ilog2() + 1;

#[derive(Clone)]
pub(crate) struct Options(Word<Block>);

#[derive(Clone, Default)]
pub(crate) struct Block {
    /// A bit for each field that has a value.
    present: u8,
    pub(super) is_shed: bool,
    pub(crate) repeats: bool,
    /// The submitter has attached a value, so the pool cannot know how the queue treats the task.
    pub(crate) is_opaque: bool,
    values: [i64; FIELDS],
    pub(crate) label: Option<Label>,
    pub(crate) attachments: Attachments,
}

impl Default for Options {
    #[inline]
    fn default() -> Self {
        Self(Word::number(0))
    }
}

impl Options {
    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_zero()
    }

    #[inline]
    pub(crate) fn number(&self, kind: Number) -> Option<i64> {
        self.get(kind as usize).map(|stored| stored - kind.offset())
    }

    #[inline]
    pub(crate) fn has_time(&self, kind: Time) -> bool {
        self.get(kind as usize).is_some()
    }

    #[inline(always)]
    pub(crate) fn time(&self, kind: Time) -> Option<Instant> {
        self.get(kind as usize).map(from_nanos)
    }

    #[inline]
    pub(crate) fn set_number(&mut self, kind: Number, number: i64) {
        self.set(kind as usize, number + kind.offset());
    }

    #[inline]
    pub(crate) fn set_time(&mut self, kind: Time, time: Option<Instant>) {
        match time {
            Some(time) => self.set(kind as usize, to_nanos(time)),
            None if !self.has_time(kind) => {}
            None if self.block().is_none() => *self = Self::default(),
            None => self.block_mut().present &= !(1 << kind as usize),
        }
    }

    /// The options that a dependent step takes over: the priority and the tenant.
    pub(super) fn inherited(&self) -> Self {
        let mut inherited = Self::default();
        for kind in [Number::Priority, Number::Tenant] {
            if let Some(number) = self.number(kind) {
                inherited.set_number(kind, number);
            }
        }
        inherited
    }

    #[inline]
    pub(crate) fn block(&self) -> Option<&Block> {
        match self.0.get() {
            Content::Number(_) => None,
            Content::Block(block) => Some(block),
        }
    }

    #[inline]
    pub(crate) fn block_mut(&mut self) -> &mut Block {
        self.0.make_mut(|word| {
            let mut block = Block::default();
            if word != 0 {
                block.set(field_of(word), word >> VALUE_SHIFT);
            }
            block
        })
    }

    #[inline(always)]
    fn get(&self, field: usize) -> Option<i64> {
        // Most tasks have no options, and an empty word would look like field 0.
        if self.is_empty() {
            return None;
        }
        match self.0.get() {
            Content::Number(word) => (field_of(word) == field).then_some(word >> VALUE_SHIFT),
            Content::Block(block) => (block.present & 1 << field != 0).then(|| block.values[field]),
        }
    }

    #[inline]
    fn set(&mut self, field: usize, value: i64) {
        let word = value << VALUE_SHIFT | (field as i64) << 1;
        let is_alone = self.is_empty() || self.block().is_none() && self.get(field).is_some();
        if is_alone && word >> VALUE_SHIFT == value {
            self.0 = Word::number(word);
        } else {
            self.block_mut().set(field, value);
        }
    }
}

impl Block {
    #[inline]
    fn set(&mut self, field: usize, value: i64) {
        self.present |= 1 << field;
        self.values[field] = value;
    }
}

#[inline]
fn field_of(word: i64) -> usize {
    (word >> 1) as usize % FIELDS
}

/// Times are kept as their distance from the epoch, which is exact for 292 years either way.
fn to_nanos(time: Instant) -> i64 {
    let nanos = |distance: Duration| distance.as_nanos().try_into().unwrap_or(i64::MAX);
    time.checked_duration_since(epoch()).map_or_else(|| -nanos(epoch() - time), nanos)
}

fn from_nanos(nanos: i64) -> Instant {
    let distance = Duration::from_nanos(nanos.unsigned_abs());
    if nanos < 0 { epoch() - distance } else { epoch() + distance }
}

#[cfg(all(test, not(pool_loom)))]
mod tests {
    use super::*;

    const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);

    #[test]
    fn every_kind_keeps_its_own_value_and_a_copy_is_not_affected() {
        let (mut options, now) = (Options::default(), Instant::now());
        let later = now + Duration::from_secs(1);
        options.set_number(Number::Tenant, 1);
        options.set_number(Number::Key, 2);
        for kind in [Time::Expiry, Time::Due, Time::Queued] {
            options.set_time(kind, Some(now));
        }
        let copy = options.clone();
        options.set_number(Number::Key, 3);
        options.set_time(Time::Expiry, None);
        options.set_time(Time::Due, Some(later));

        let numbers =
            |it: &Options| [Number::Tenant, Number::Key, Number::Entry].map(|n| it.number(n));
        let times = |it: &Options| [Time::Expiry, Time::Due, Time::Submitted].map(|t| it.time(t));
        assert_eq!(
            (numbers(&options), times(&options)),
            ([Some(1), Some(3), None], [None, Some(later), None])
        );
        assert_eq!(
            (numbers(&copy), times(&copy)),
            ([Some(1), Some(2), None], [Some(now), Some(now), None])
        );
    }

    #[test]
    fn a_lone_value_needs_a_block_only_if_it_is_too_large() {
        let mut options = Options::default();
        assert_eq!(options.number(Number::Priority), None);
        for priority in [i32::MIN, i32::MAX, 0] {
            options.set_number(Number::Priority, priority.into());
            assert_eq!(options.number(Number::Priority), Some(priority.into()));
        }
        assert!(!options.is_empty() && options.block().is_none());
        options = Options::default();
        // On Windows there is no time before the machine was started.
        let early = epoch().checked_sub(YEAR).unwrap_or(epoch());
        for (time, is_small) in [(early, true), (epoch() + 100 * YEAR, false)] {
            options.set_time(Time::Due, Some(time));
            assert_eq!(
                (options.time(Time::Due), options.block().is_none()),
                (Some(time), is_small)
            );
        }
    }
}
