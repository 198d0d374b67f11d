//! Waiting for room at a Unix socket that the caller is not connected to.
//!
//! When a listener's queue or a datagram receiver's queue is full, Linux fails the call with
//! `EAGAIN`, but goes on reporting the caller's own socket as writable. No event says when there is
//! room, so waiting for readiness would spin. Such calls are repeated on a timer instead.

use std::io;
use std::time::Duration;

/// The first pause: about what it takes to wake the other side's thread.
const FIRST_PAUSE: Duration = Duration::from_micros(20);
/// Pauses double up to this, which bounds both the added delay and the cost of a long wait.
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// Repeats `op` until it returns something other than `WouldBlock`.
pub(super) async fn until_room<R>(mut op: impl FnMut() -> io::Result<R>) -> io::Result<R> {
    tendu_executor::coop::consume_budget().await;
    let mut pause = FIRST_PAUSE;
    loop {
        match op() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            result => return result,
        }
        crate::time::sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
