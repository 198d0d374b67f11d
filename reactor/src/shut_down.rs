//! The error of an operation whose runtime has shut down.

use std::{error, fmt, io};

/// Holds what could not be done, as in "do I/O".
#[derive(Debug)]
struct ShutDown(&'static str);

impl fmt::Display for ShutDown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot {} in a Tendu runtime that has shut down", self.0)
    }
}

impl error::Error for ShutDown {}

/// An error that says that `action` cannot be done, and that [`is_rt_shutdown_err`] recognises.
pub fn shut_down_error(action: &'static str) -> io::Error {
    io::Error::other(ShutDown(action))
}

/// Whether an operation on a socket, file, child or signal failed because its runtime has shut down.
pub fn is_rt_shutdown_err(err: &io::Error) -> bool {
    err.get_ref().is_some_and(|cause| cause.is::<ShutDown>())
}
