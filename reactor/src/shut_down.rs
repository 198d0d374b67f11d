//! The error, or the panic, of an operation whose runtime has shut down.

use std::{error, fmt, io};

/// Programs that are written for Tokio search errors and panics for this text, to tell the end of
/// a runtime from a failure. So it comes first in those of a runtime that the drop-in crate built.
const DROP_IN_MARKER: &str =
    "A Tokio 1.x context was found, but it is being shutdown. The drop-in says: ";

const TIMER_MESSAGE: &str = "a Tendu timer was polled in a runtime that has shut down; finish the \
    wait before the runtime is dropped, or poll the timer outside that runtime's context";

#[derive(Debug)]
struct ShutDown {
    /// What could not be done, as in "do I/O".
    action: &'static str,
    is_drop_in: bool,
}

impl fmt::Display for ShutDown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_drop_in {
            f.write_str(DROP_IN_MARKER)?;
        }
        let action = self.action;
        write!(f, "cannot {action} in a Tendu runtime that has shut down")
    }
}

impl error::Error for ShutDown {}

/// An error that says that `action` cannot be done, and that [`is_rt_shutdown_err`] recognises.
pub(crate) fn error(action: &'static str, is_drop_in: bool) -> io::Error {
    io::Error::other(ShutDown { action, is_drop_in })
}

/// A timer has no error to return.
#[cold]
pub(crate) fn panic_in_timer(is_drop_in: bool) -> ! {
    if is_drop_in {
        panic!("{DROP_IN_MARKER}{TIMER_MESSAGE}");
    }
    std::panic::panic_any(TIMER_MESSAGE)
}

/// Whether an operation on a socket, file, child or signal failed because its runtime has shut down.
pub fn is_rt_shutdown_err(err: &io::Error) -> bool {
    err.get_ref().is_some_and(|cause| cause.is::<ShutDown>())
}
