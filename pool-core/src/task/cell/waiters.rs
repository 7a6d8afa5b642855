//! The data under a result cell's lock: the wakers of its waiters, and a copy of the task's
//! options.
//!
//! A larger cell makes every `submit` slower. So only one waker is stored inline, and further
//! wakers and the data of a dependent step are boxed in [`Many`].

use std::task::Waker;
use std::{mem, slice};

use super::{Header, Job, Origin};
use crate::task::options::Options;
use crate::task::owner::PoolId;
use crate::util::unwind::{contain, dispose};

#[derive(Default)]
pub(super) struct Waiters {
    /// A copy of the task's options, for whoever claims the task through its handle.
    pub(super) options: Options,
    wakers: Wakers,
}

/// The events that wake a waker. When the task settles, wakers are woken in the order of these
/// variants. So sleeping threads are woken before user code is called, which may block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::task) enum Interest {
    /// When the task settles, is asked to stop, or is submitted to a pool.
    AnyChange,
    /// When the task settles.
    Settled,
    /// When the task settles. This is the waker of whoever holds the handle, so there is only one.
    Handle,
    /// When the task is asked to stop, and not when it settles.
    Stop,
}

type Entry = (Interest, Waker);

#[derive(Default)]
enum Wakers {
    #[default]
    None,
    One(Entry),
    Many(Box<Many>),
}

#[derive(Default)]
pub(super) struct Many {
    entries: Vec<Entry>,
    /// Only for a step: its source and destination. Cleared when the step settles.
    pub(super) origin: Option<Origin>,
    /// Only for a step: the pool in which its chain began.
    pub(super) first_pool: Option<PoolId>,
}

impl Waiters {
    fn entries(&mut self) -> &mut [Entry] {
        match &mut self.wakers {
            Wakers::None => &mut [],
            Wakers::One(entry) => slice::from_mut(entry),
            Wakers::Many(many) => &mut many.entries,
        }
    }

    /// Adds a waker. A `Handle` waker replaces the previous one, which is returned.
    fn add(&mut self, interest: Interest, waker: Waker) -> Option<Waker> {
        if interest == Interest::Handle
            && let Some((_, earlier)) = self.entries().iter_mut().find(|entry| entry.0 == interest)
        {
            return Some(mem::replace(earlier, waker));
        }
        match self.wakers {
            Wakers::None => self.wakers = Wakers::One((interest, waker)),
            _ => self.many().entries.push((interest, waker)),
        }
        None
    }

    /// Takes out the first entry that passes the test.
    fn remove(&mut self, test: impl Fn(&Entry) -> bool) -> Option<Waker> {
        let position = self.entries().iter().position(test)?;
        match &mut self.wakers {
            Wakers::Many(many) => Some(many.entries.remove(position).1),
            only => match mem::take(only) {
                Wakers::One((_, waker)) => Some(waker),
                _ => None,
            },
        }
    }

    /// Takes out the wakers and the origin. Keeps `first_pool`, which a later step inherits.
    fn take_all(&mut self) -> Wakers {
        let wakers = mem::take(&mut self.wakers);
        if let Wakers::Many(many) = &wakers
            && many.first_pool.is_some()
        {
            self.many().first_pool = many.first_pool;
        }
        wakers
    }

    pub(super) fn if_many(&self) -> Option<&Many> {
        if let Wakers::Many(many) = &self.wakers { Some(many) } else { None }
    }

    pub(super) fn many(&mut self) -> &mut Many {
        self.wakers = Wakers::Many(match mem::take(&mut self.wakers) {
            Wakers::None => Box::default(),
            Wakers::One(entry) => Box::new(Many { entries: vec![entry], ..Many::default() }),
            Wakers::Many(many) => many,
        });
        let Wakers::Many(many) = &mut self.wakers else { unreachable!("it has just been set") };
        many
    }
}

impl Header {
    /// Adds a waker. Returns true if the task has settled already, in which case the waker may
    /// never be woken.
    #[must_use]
    pub(in crate::task) fn add_waker(&self, interest: Interest, waker: Waker) -> bool {
        let replaced = self.waiters.lock().add(interest, waker);
        drop(replaced);
        self.state.set_watched().is_settled()
    }

    /// Adds a waker that is woken by a request to stop. Returns true if there has been one already.
    #[must_use]
    pub(in crate::task) fn add_stop_waker(&self, waker: Waker) -> bool {
        self.waiters.lock().add(Interest::Stop, waker);
        self.state().is_stop_requested()
    }

    /// Removes a waker. Does nothing if it is gone already, because the task has settled.
    pub(in crate::task) fn remove_waker(&self, waker: &Waker) {
        self.remove_waker_at(waker.data().addr());
    }

    fn remove_waker_at(&self, address: usize) {
        let removed = self.waiters.lock().remove(|(_, other)| other.data().addr() == address);
        drop(removed);
    }

    /// Registers `waker` for [any change](Interest::AnyChange), until the `Watch` is dropped.
    pub(in crate::task) fn watch(&self, waker: &Waker) -> Watch<'_> {
        _ = self.add_waker(Interest::AnyChange, waker.clone());
        Watch { header: self, waker: waker.data().addr() }
    }

    /// Wakes all who wait for a task that has settled.
    pub(super) fn wake_all(&self) {
        let wakers = self.waiters.lock().take_all();
        let wake = |(interest, waker): Entry| match interest {
            Interest::Stop => dispose(waker),
            _ => contain(|| waker.wake()),
        };
        match wakers {
            Wakers::None => {}
            Wakers::One(entry) => wake(entry),
            Wakers::Many(mut many) => {
                // A sort would do too, but adds several kilobytes to every program.
                while let Some(first) = many.entries.iter().map(|entry| entry.0).min() {
                    many.entries.extract_if(.., |entry| entry.0 == first).for_each(wake);
                }
            }
        }
    }

    /// Wakes the wakers with this interest, and leaves them registered. It is called only with
    /// `AnyChange` or `Stop`. Those wakers are this crate's own, and do not panic.
    pub(super) fn wake(&self, interest: Interest) {
        let mut waiters = self.waiters.lock();
        let interested = waiters.entries().iter().filter(|entry| entry.0 == interest);
        let wakers: Vec<Waker> = interested.map(|(_, waker)| waker.clone()).collect();
        drop(waiters);
        wakers.into_iter().for_each(Waker::wake);
    }
}

/// Subscribing.
impl dyn Job {
    /// Wakes `waker` once, when the task settles, or now if it has settled.
    pub(crate) fn subscribe(&self, waker: Waker) {
        self.subscribe_to(Interest::Settled, waker);
    }

    /// Wakes `waker` whenever the task is asked to stop or is submitted to a pool, and when it
    /// settles.
    pub(crate) fn subscribe_to_changes(&self, waker: Waker) {
        self.subscribe_to(Interest::AnyChange, waker);
    }

    /// [`subscribe`](Self::subscribe) for whoever has the handle. It replaces their earlier waker.
    pub(crate) fn subscribe_handle(&self, waker: Waker) {
        self.subscribe_to(Interest::Handle, waker);
    }

    fn subscribe_to(&self, interest: Interest, waker: Waker) {
        if self.header().add_waker(interest, waker) {
            // The settling thread may have missed this waker. `wake_all` takes the wakers out under
            // the lock, so each is woken only once even if both threads call it.
            self.header().wake_all();
        }
    }

    /// [`subscribe_to_changes`](Self::subscribe_to_changes) until the `Watch` is dropped. The
    /// caller must check the task's state afterwards, since it may have settled already.
    pub(crate) fn watch(&self, waker: &Waker) -> Watch<'_> {
        self.header().watch(waker)
    }

    /// Wakes the task's watchers after it has been submitted to a pool, whose workers can now run
    /// it.
    pub(crate) fn announce_arrival(&self) {
        if self.header().state().is_watched() {
            self.header().wake(Interest::AnyChange);
        }
    }
}

pub(crate) struct Watch<'a> {
    header: &'a Header,
    /// The address of the waker's data, which identifies it.
    waker: usize,
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        self.header.remove_waker_at(self.waker);
    }
}
