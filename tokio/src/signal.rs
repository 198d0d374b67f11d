//! Signals: [`ctrl_c`], and any other through [`unix::signal`].
//!
//! Unlike [Tendu's](tendu::signal), a listener from here gets only the signals that come after it
//! is made, and once there has been one for Ctrl-C, no Ctrl-C ends the process.

use std::io;

/// Completes at the first Ctrl-C (`SIGINT`) after its first poll.
///
/// From that poll on, Ctrl-C no longer ends the process, even when nothing listens.
///
/// # Errors
///
/// As [`unix::signal`].
pub async fn ctrl_c() -> io::Result<()> {
    unix::signal(unix::SignalKind::interrupt())?.recv().await;
    Ok(())
}

/// Listeners for any signal.
pub mod unix {
    pub use tendu::signal::unix::{Signal, SignalKind};

    /// Listens for the signals of one kind that come from now on.
    ///
    /// The first listener replaces the signal's default action for the rest of the process's life.
    ///
    /// # Errors
    ///
    /// The signal cannot be caught, or the process is out of descriptors.
    pub fn signal(kind: SignalKind) -> std::io::Result<Signal> {
        tendu::signal::unix::signal_from_now(kind)
    }
}
