//! What the scheduler needs from a reactor.

use std::task::Waker;
use std::time::Duration;

/// The timers and pollers of a scheduler's seats.
///
/// A driver calls no waker. It hands them to the scheduler, which calls them outside every lock.
pub trait Driver: Send + Sync {
    /// Adds to `wakers` those of the seat's due timers and ready sockets.
    ///
    /// Without `wait` it never blocks and must not swallow an [`unpark`](Self::unpark). Any thread
    /// may call it so, and it may do nothing while another thread turns the same seat.
    ///
    /// With `wait`, which only the seat's holder passes, it first sleeps until a socket is ready, a
    /// timer is due or the seat is unparked. It may return for no reason.
    fn turn(&self, seat: usize, wait: bool, wakers: &mut Vec<Waker>);

    /// Whether one of the seat's timers is due within `time`. It must be cheap, and may be stale.
    fn has_timer_within(&self, seat: usize, time: Duration) -> bool;

    /// Ends the seat's current wait, or else its next one.
    fn unpark(&self, seat: usize);

    /// Ends every wait on a timer or socket, and frees the driver's descriptors.
    fn shut_down(&self, wakers: &mut Vec<Waker>);
}
