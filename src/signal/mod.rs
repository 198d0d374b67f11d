//! Signals: [`ctrl_c`], and any other through [`unix::signal`].
//!
//! The first listener for a signal replaces the signal's default action for the rest of the
//! process's life. From then on:
//!
//! - every live listener, on any runtime, gets the signal; several that come before a listener
//!   looks count as one;
//! - a signal that no listener has taken is kept for the next listener that is made;
//! - a Ctrl-C that comes while an earlier one is still untaken, and while there is no listener for
//!   it, ends the process as if it had never been caught. No other signal does this, and nor does
//!   Ctrl-C if another library has a handler for it.
//!
//! Another library's handler, installed earlier, still runs.
//!
//! # Forking
//!
//! A runtime, and every socket, timer and child that has been used in it, belongs to the process
//! that built it. A forked child builds a new runtime, and must neither use nor drop an inherited
//! one, so drop the runtime before `fork` if you can. In the child, old and new listeners get the
//! signals that are sent to the child, and a signal that was kept for the parent is not kept for it.

mod delivery;
pub(crate) mod listener;
mod sys;
pub mod unix;

use std::future::poll_fn;
use std::io;

use listener::Listener;
pub(crate) use sys::is_blocked;

/// Completes at the next Ctrl-C (`SIGINT`), or at once if an earlier one is still untaken.
///
/// It listens from this call, not from the first poll. Once it has completed or been dropped, and
/// nothing else listens, a user who presses Ctrl-C twice more ends the process, so a shutdown that
/// hangs can still be interrupted.
///
/// # Errors
///
/// Fails if the process is out of descriptors, or if the current runtime has shut down.
///
/// # Cancel safety
///
/// Safe: a signal that a dropped call did not return goes to the next one. A `select!` loop can
/// call this afresh each round.
///
/// # Examples
///
/// ```
/// # tendu::block_on(async {
/// let interrupted = tendu::signal::ctrl_c();
/// println!("running; press Ctrl-C to stop");
/// # rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::INT)?;
/// interrupted.await?;
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub fn ctrl_c() -> impl Future<Output = io::Result<()>> + Send + Sync + 'static {
    let listener = Listener::new(libc::SIGINT);
    async move {
        let mut listener = listener?;
        poll_fn(|cx| listener.poll_take(cx)).await
    }
}
