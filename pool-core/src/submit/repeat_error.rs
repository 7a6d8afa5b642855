//! The error of `repeat`.

use std::error::Error;
use std::fmt;

use crate::parts::Rejected;

/// Why a series was not started.
#[derive(Debug)]
#[non_exhaustive]
pub enum RepeatError {
    /// The period or delay between runs is zero.
    ZeroPeriod,
    /// The pool did not admit it.
    Rejected(Rejected),
}

impl fmt::Display for RepeatError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ZeroPeriod => f.write_str("invalid period: zero; use a positive duration"),
            Self::Rejected(rejected) => rejected.fmt(f),
        }
    }
}

impl Error for RepeatError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::ZeroPeriod => None,
            Self::Rejected(rejected) => rejected.source(),
        }
    }
}
