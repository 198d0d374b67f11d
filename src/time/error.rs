//! The error of a timeout.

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
