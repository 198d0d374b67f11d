//! Timers, timeouts and the test clock.
//!
//! These are [Tendu's](tendu::time), with one difference. There a wait of `Duration::MAX` never
//! ends. Here it is a timer like any other, which a paused clock advances to.

pub use tendu::time::*;

/// The longest wait. No process lives to see it end, and a paused clock can pass it.
const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

/// Waits until `duration` has passed. See [`tendu::time::sleep`].
#[inline]
#[track_caller]
pub fn sleep(duration: Duration) -> Sleep {
    tendu::time::sleep(duration.min(CENTURY))
}

/// Cancels `future` if it is not ready within `duration`. See [`tendu::time::timeout`].
#[inline(always)]
#[track_caller]
pub fn timeout<F: IntoFuture>(duration: Duration, future: F) -> Timeout<F::IntoFuture> {
    tendu::time::timeout(duration.min(CENTURY), future)
}
