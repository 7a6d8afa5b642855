//! How a task's options are stored.
//!
//! Their block passes from the submitter's core to a worker's, so its size is much of their cost.
//! Few tasks have more than one number and one time: a block has room for those, and links to another.

use std::time::Instant;

use super::attachments::Attachments;
use super::label::Label;
use crate::util::memory::Counted;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Number {
    Key,
    Tenant,
    Place,
    /// Only its presence counts.
    Repeats,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Time {
    Due,
    Expiry,
    Submitted,
    Queued,
}

#[derive(Clone, Default)]
pub(crate) struct Options {
    pub(crate) priority: i32,
    pub(super) is_shed: bool,
    /// Its submitter has attached something, which only the queue can interpret.
    pub(crate) is_opaque: bool,
    number_kind: Option<Number>,
    time_kind: Option<Time>,
    number: u64,
    time: Option<Instant>,
    /// For further numbers and times.
    next: Option<Counted<Self>>,
    extras: Option<Counted<Extras>>,
}

#[derive(Clone, Default)]
pub(crate) struct Extras {
    pub(crate) label: Option<Label>,
    pub(crate) attachments: Attachments,
}

impl Options {
    #[inline]
    pub(crate) fn number(&self, kind: Number) -> Option<u64> {
        self.find(|block| block.number_kind == Some(kind)).map(|block| block.number)
    }

    #[inline]
    pub(crate) fn time(&self, kind: Time) -> Option<Instant> {
        self.find(|block| block.time_kind == Some(kind))?.time
    }

    #[inline]
    pub(crate) fn set_number(&mut self, kind: Number, number: u64) {
        let block = self.find_mut(|block| block.number_kind.is_none_or(|held| held == kind));
        (block.number_kind, block.number) = (Some(kind), number);
    }

    /// A time that is cleared keeps its block, so that no kind is ever in two.
    #[inline]
    pub(crate) fn set_time(&mut self, kind: Time, time: Option<Instant>) {
        if time.is_some() || self.time(kind).is_some() {
            let block = self.find_mut(|block| block.time_kind.is_none_or(|held| held == kind));
            (block.time_kind, block.time) = (Some(kind), time);
        }
    }

    #[inline]
    pub(super) fn extras(&self) -> Option<&Extras> {
        self.extras.as_deref()
    }

    #[inline]
    pub(crate) fn extras_mut(&mut self) -> &mut Extras {
        self.extras.get_or_insert_with(|| Counted::new(Extras::default())).make_mut()
    }

    #[inline]
    fn find(&self, is_it: impl Fn(&Self) -> bool) -> Option<&Self> {
        let mut block = self;
        while !is_it(block) {
            block = block.next.as_deref()?;
        }
        Some(block)
    }

    /// Adds a block if need be, which `is_it` must accept.
    #[inline]
    fn find_mut(&mut self, is_it: impl Fn(&Self) -> bool) -> &mut Self {
        let mut block = self;
        while !is_it(block) {
            block = block.next.get_or_insert_with(|| Counted::new(Self::default())).make_mut();
        }
        block
    }
}

#[cfg(all(test, not(pool_loom)))]
mod tests {
    use std::time::Duration;

    use super::*;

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
            |it: &Options| [Number::Tenant, Number::Key, Number::Place].map(|n| it.number(n));
        let times = |it: &Options| [Time::Expiry, Time::Due, Time::Submitted].map(|t| it.time(t));
        assert_eq!(
            (numbers(&options), times(&options)),
            ([Some(1), Some(3), None], [None, Some(later), None])
        );
        assert_eq!(
            (numbers(&copy), times(&copy)),
            ([Some(1), Some(2), None], [Some(now), Some(now), None])
        );
        assert!(size_of::<Options>() <= 48);
    }
}
