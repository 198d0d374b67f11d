//! The errors of timers.

use std::{error, fmt, io};

/// The deadline of a [`timeout`](super::timeout()) passed before its future finished.
///
/// It converts to an [`io::Error`] of the kind `TimedOut`, so `?` works on it in I/O code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Elapsed(pub(super) ());

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad("deadline has elapsed")
    }
}

impl error::Error for Elapsed {}

impl From<Elapsed> for io::Error {
    fn from(_: Elapsed) -> io::Error {
        io::ErrorKind::TimedOut.into()
    }
}

/// A timer could not be kept.
///
/// Tendu's own timers never return it. It is for code that builds timers on top of them, and for
/// error types that have a variant for it.
///
/// ```
/// let error = tendu::time::error::Error::at_capacity();
/// assert!(error.is_at_capacity() && !error.is_shutdown() && !error.is_invalid());
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Error(Cause);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Cause {
    Shutdown,
    AtCapacity,
    Invalid,
}

impl Error {
    /// The timer's runtime has shut down.
    pub fn shutdown() -> Error {
        Error(Cause::Shutdown)
    }

    /// There is no room for another timer now.
    pub fn at_capacity() -> Error {
        Error(Cause::AtCapacity)
    }

    /// The timer's duration is out of range.
    pub fn invalid() -> Error {
        Error(Cause::Invalid)
    }

    /// Whether it came from [`shutdown`](Self::shutdown).
    pub fn is_shutdown(&self) -> bool {
        self.0 == Cause::Shutdown
    }

    /// Whether it came from [`at_capacity`](Self::at_capacity).
    pub fn is_at_capacity(&self) -> bool {
        self.0 == Cause::AtCapacity
    }

    /// Whether it came from [`invalid`](Self::invalid).
    pub fn is_invalid(&self) -> bool {
        self.0 == Cause::Invalid
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self.0 {
            Cause::Shutdown => "the timer's runtime has shut down",
            Cause::AtCapacity => "there is no room for another timer",
            Cause::Invalid => "the timer's duration is out of range",
        })
    }
}

impl error::Error for Error {}
