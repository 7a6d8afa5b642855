//! How a task ended.

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use crate::unwind::Payload;

/// How a run ended, for the after hook.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    pub(crate) panic: Option<Panic>,
}

impl Outcome {
    #[inline]
    pub(crate) fn of(run: Result<(), Payload>) -> Self {
        let panic = run.err().map(Panic::new);
        Self { panic }
    }

    /// Whether the task panicked.
    #[inline]
    pub fn panicked(&self) -> bool {
        self.panic.is_some()
    }

    /// The task's panic.
    pub fn panic(&self) -> Option<&Panic> {
        self.panic.as_ref()
    }
}

/// A panic that was caught.
pub struct Panic(Box<Caught>);

struct Caught {
    message: Option<String>,
    /// Never locked: the mutex only makes errors `Sync`.
    payload: Mutex<Payload>,
}

impl Panic {
    #[cold]
    pub(crate) fn new(payload: Payload) -> Self {
        let literal = payload.downcast_ref::<&str>().map(|text| text.to_string());
        let message = literal.or_else(|| payload.downcast_ref().cloned());
        let payload = Mutex::new(payload);
        Self(Box::new(Caught { message, payload }))
    }

    /// The text given to `panic!`, unless the payload is of some other type.
    pub fn message(&self) -> Option<&str> {
        self.0.message.as_deref()
    }

    /// The payload, to downcast or to pass to [`std::panic::resume_unwind`].
    pub fn into_payload(self) -> Box<dyn Any + Send> {
        let payload = self.0.payload.into_inner();
        payload.unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Display for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message().unwrap_or("a payload that is not text"))
    }
}

impl fmt::Debug for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Panic").field(&self.to_string()).finish()
    }
}

/// Why a task has no value.
#[derive(Debug)]
#[non_exhaustive]
pub enum JoinError {
    /// It ran and panicked.
    Panicked(Panic),
    /// It was dropped without running, by a policy or by whoever got it back.
    Discarded,
    /// It was prevented by `cancel`, or is a timer or series that shutdown ended.
    Cancelled,
    /// It had not started by its `expire_after`.
    Expired,
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Panicked(panic) => write!(f, "the task panicked: {panic}"),
            Self::Discarded => f.write_str("the task was discarded without running"),
            Self::Cancelled => f.write_str("the task was cancelled"),
            Self::Expired => f.write_str("the task expired before it could start"),
        }
    }
}

impl Error for JoinError {}
