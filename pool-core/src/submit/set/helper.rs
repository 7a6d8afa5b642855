//! How a worker that waits for a set finds the members that it can run itself.
//!
//! To *offer* a member is to ask its pool whether the waiting worker may run it. A set may be
//! large, so each member is offered once. It is offered again only if the answer was
//! [`Help::NotYet`], or a task of its chain has changed.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};
use std::{iter, mem};

use super::{Signals, TaskSet};
use crate::task::{Awaited, Help, Job, PoolId, SharedJob, Wanted};
use crate::util::time;
use crate::util::wait::Listener;

/// Which members have been offered, and the answers. The set keeps this from one wait to the next.
#[derive(Default)]
pub(super) struct Offers {
    /// The pool whose worker made these offers.
    pool: Option<PoolId>,
    /// Members from this number on have never been offered.
    fresh: usize,
    /// Members that are to be offered again.
    to_repeat: VecDeque<usize>,
    /// Members that the pool has answered with "not yet".
    refused: VecDeque<usize>,
    /// For each member that is a step or is in no pool: the member, followed by the unsettled tasks
    /// before it that this thread may have to run. So the last entry must run first. The flag says
    /// whether the set has subscribed to that task's changes.
    chains: BTreeMap<usize, Vec<(SharedJob, bool)>>,
    /// A member that cannot end while this thread waits.
    deadlocked: Option<usize>,
}

impl Offers {
    /// Returns these offers if they were made for `pool`, and otherwise empty ones: the set has
    /// moved to a thread of another pool, where the answers may differ.
    pub(super) fn for_pool(self, pool: Option<PoolId>) -> Self {
        if self.pool == pool { self } else { Self { pool, ..Self::default() } }
    }

    pub(super) fn forget(&mut self, number: usize) {
        self.chains.remove(&number);
    }

    /// Returns the member that is to give `WouldDeadlock`, after a wait that could never end.
    pub(super) fn take_deadlocked(&mut self) -> Option<usize> {
        self.deadlocked.take().or_else(|| self.refused.pop_front())
    }
}

/// One wait for the set's next result.
pub(super) struct NextResult<'a, T> {
    pub(super) set: &'a TaskSet<T>,
    pub(super) offers: &'a mut Offers,
    pub(super) listener: Listener<'a>,
}

impl<T> Wanted for NextResult<'_, T> {
    fn is_over(&mut self, waker: &Waker) -> bool {
        self.listener.check(waker, || self.set.is_ready())
    }

    fn offer(&mut self, ask_again: bool, help: &dyn Fn(&(dyn Job + 'static)) -> Help) -> Help {
        if ask_again {
            self.offers.to_repeat.append(&mut self.offers.refused);
        }
        let mut alarm = None;
        while let Some(number) = self.next_member() {
            match self.offer_member(number, help) {
                Help::NotNeeded => {}
                Help::NotYet(time) => {
                    self.offers.refused.push_back(number);
                    alarm = time::earlier(alarm, time);
                }
                Help::Ran => return Help::Ran,
                Help::Never => {
                    self.offers.deadlocked = Some(number);
                    return Help::Never;
                }
            }
        }
        if self.offers.refused.is_empty() { Help::NotNeeded } else { Help::NotYet(alarm) }
    }

    fn awaited(&self) -> Awaited {
        self.set.awaited()
    }
}

impl<T> NextResult<'_, T> {
    fn next_member(&mut self) -> Option<usize> {
        let changed = || self.set.signals.changed.lock().pop_first();
        self.offers.to_repeat.pop_front().or_else(changed).or_else(|| {
            let (&number, _) = self.set.members.range(self.offers.fresh..).next()?;
            self.offers.fresh = number + 1;
            Some(number)
        })
    }

    /// Offers the member, or the first task of its chain that has not ended.
    fn offer_member(&mut self, number: usize, help: &dyn Fn(&(dyn Job + 'static)) -> Help) -> Help {
        let Some(member) = self.set.members.get(&number) else { return Help::NotNeeded };
        // Offer an ordinary task directly. A step is tracked below even if it is in a pool, because
        // the pool may refuse it and admit it later, and the set must hear of that.
        if member.job().pool().is_some() && !member.job().is_step() {
            return help(member.job());
        }
        let chain = self.offers.chains.entry(number).or_insert_with(|| {
            let jobs = iter::once(member.share_job()).chain(member.job().sources_to_help());
            jobs.map(|job| (job, false)).collect()
        });
        while chain.pop_if(|(job, _)| job.is_settled()).is_some() {}
        let Some((job, is_subscribed)) = chain.last_mut() else { return Help::NotNeeded };
        if !mem::replace(is_subscribed, true) {
            let signals = Arc::downgrade(&self.set.signals);
            job.subscribe_to_changes(Waker::from(Arc::new(Changed { number, signals })));
        }
        help(&**job)
    }
}

/// A waker that has a member offered again. It is woken when a task of the member's chain is
/// submitted to a pool, is asked to stop, or settles.
struct Changed {
    number: usize,
    signals: Weak<Signals>,
}

impl Wake for Changed {
    fn wake(self: Arc<Self>) {
        if let Some(signals) = self.signals.upgrade() {
            signals.changed.lock().insert(self.number);
            signals.waiters.wake_all();
        }
    }
}
