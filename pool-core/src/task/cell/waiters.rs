//! What a result cell keeps under its lock: its waiters, and its share of the task's options.
//!
//! The size of a cell decides what a `submit` costs, so only one waiter is kept in place.

use std::mem;
use std::sync::Arc;
use std::task::Waker;

use super::{Header, Origin};
use crate::task::options::Options;
use crate::util::wait::Parker;

#[derive(Default)]
pub(super) struct Waiters {
    pub(super) options: Options,
    wakers: Wakers,
}

#[derive(Default)]
pub(super) enum Wakers {
    #[default]
    None,
    /// Of the handle as a future, or of its task set.
    Future(Waker),
    /// Of a thread in `join`, `wait_timeout` or a scope's end, or of the task in `current::sleep`.
    Thread(Arc<Parker>),
    Several(Box<Several>),
}

#[derive(Default)]
pub(super) struct Several {
    future: Option<Waker>,
    threads: Vec<Arc<Parker>>,
    /// Of `current::on_cancel`. They are woken by a stop request, and not by settling.
    on_stop: Vec<Waker>,
    origin: Option<Origin>,
}

impl Waiters {
    pub(super) fn replace_future(&mut self, waker: Waker) -> Option<Waker> {
        match &mut self.wakers {
            Wakers::None => self.wakers = Wakers::Future(waker),
            Wakers::Future(earlier) => return Some(mem::replace(earlier, waker)),
            _ => return self.several().future.replace(waker),
        }
        None
    }

    pub(super) fn add_thread(&mut self, parker: Arc<Parker>) {
        match self.wakers {
            Wakers::None => self.wakers = Wakers::Thread(parker),
            _ => self.several().threads.push(parker),
        }
    }

    /// It is gone already if the task has settled.
    pub(super) fn remove_thread(&mut self, parker: &Arc<Parker>) {
        let is_it = |other: &Arc<Parker>| Arc::ptr_eq(other, parker);
        match &mut self.wakers {
            Wakers::Thread(other) if is_it(other) => self.wakers = Wakers::None,
            Wakers::Several(several) => several.threads.retain(|other| !is_it(other)),
            _ => {}
        }
    }

    pub(super) fn threads(&self) -> Vec<Arc<Parker>> {
        match &self.wakers {
            Wakers::None | Wakers::Future(_) => Vec::new(),
            Wakers::Thread(parker) => vec![parker.clone()],
            Wakers::Several(several) => several.threads.clone(),
        }
    }

    pub(super) fn take_wakers(&mut self) -> Wakers {
        mem::take(&mut self.wakers)
    }

    fn if_several(&mut self) -> Option<&mut Several> {
        if let Wakers::Several(several) = &mut self.wakers { Some(several) } else { None }
    }

    fn several(&mut self) -> &mut Several {
        self.wakers = Wakers::Several(match self.take_wakers() {
            Wakers::None => Box::default(),
            Wakers::Future(waker) => {
                Box::new(Several { future: Some(waker), ..Several::default() })
            }
            Wakers::Thread(parker) => {
                Box::new(Several { threads: vec![parker], ..Several::default() })
            }
            Wakers::Several(several) => several,
        });
        let Wakers::Several(several) = &mut self.wakers else { unreachable!() };
        several
    }
}

/// Hearing of a stop request.
impl Header {
    /// Says whether it is too late for the waker, because the request has come already.
    #[must_use]
    pub(in crate::task) fn add_stop_waker(&self, waker: Waker) -> bool {
        self.waiters.lock().several().on_stop.push(waker);
        self.state().is_stop_requested()
    }

    pub(in crate::task) fn remove_stop_waker(&self, waker: &Waker) {
        if let Some(several) = self.waiters.lock().if_several() {
            several.on_stop.retain(|other| other.data() != waker.data());
        }
    }

    pub(super) fn wake_stop_wakers(&self) {
        let wakers = self.waiters.lock().if_several().map(|all| mem::take(&mut all.on_stop));
        wakers.into_iter().flatten().for_each(Waker::wake);
    }
}

/// A dependent step.
impl Header {
    /// For a cell that nobody else has seen yet.
    pub(crate) fn set_origin(&self, origin: Origin) {
        self.waiters.lock().several().origin = Some(origin);
        self.state.set_watched();
    }

    pub(super) fn with_origin<T>(&self, read: impl FnOnce(&Origin) -> T) -> Option<T> {
        self.waiters.lock().if_several()?.origin.as_ref().map(read)
    }
}

impl Wakers {
    /// Threads first, since a future's waker is user code, and may block.
    pub(super) fn wake(self) {
        match self {
            Self::None => {}
            Self::Future(waker) => waker.wake(),
            Self::Thread(parker) => parker.unpark(),
            Self::Several(several) => {
                several.threads.iter().for_each(|parker| parker.unpark());
                several.origin.into_iter().for_each(|origin| origin.link.wake());
                several.future.into_iter().for_each(Waker::wake);
            }
        }
    }
}
