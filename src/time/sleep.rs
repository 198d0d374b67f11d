//! Waiting for a deadline.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tendu_executor::coop::poll_budgeted;
use tendu_reactor::{Tick, Timer};

use super::Instant;
use crate::runtime::default_scheduler;

/// Waits until `duration` has passed, counted from this call.
///
/// A sleep of zero lets the other tasks run once. One of several centuries or more, such as
/// `Duration::MAX`, never ends.
///
/// ```
/// use tendu::time::{Duration, sleep};
///
/// # tendu::block_on(async {
/// sleep(Duration::from_millis(1)).await;
/// # });
/// ```
///
/// # Cancel safety
///
/// Dropping the future cancels the timer and leaves nothing behind.
#[inline]
pub fn sleep(duration: Duration) -> Sleep {
    Sleep(Timer::after(duration))
}

/// Waits until `deadline`. If that has passed, the first poll is ready.
///
/// # Cancel safety
///
/// Dropping the future cancels the timer and leaves nothing behind.
#[inline]
pub fn sleep_until(deadline: Instant) -> Sleep {
    Sleep::at(deadline.to_tick())
}

/// The future of [`sleep`] and [`sleep_until`].
///
/// It belongs to no runtime: it waits on the one that polls it, so it can outlive another.
///
/// # Panics
///
/// Polling it panics if it has to wait, and the polling thread's runtime has shut down.
#[derive(Debug)]
#[must_use = "futures do nothing unless you `.await` or poll them"]
pub struct Sleep(Timer);

impl Sleep {
    #[inline]
    pub(super) fn at(deadline: Tick) -> Sleep {
        Sleep(Timer::at(deadline))
    }

    /// When the sleep ends.
    #[inline]
    pub fn deadline(&self) -> Instant {
        Instant::from_tick(self.0.deadline())
    }

    /// Whether the deadline has passed.
    pub fn is_elapsed(&self) -> bool {
        self.0.is_elapsed()
    }

    /// Changes the deadline, before or after the old one has passed. A task that is waiting is
    /// woken at the new deadline only.
    ///
    /// This is cheaper than a new sleep, which suits an idle timeout that every message puts off.
    ///
    /// ```
    /// use std::pin::pin;
    /// use tendu::time::{Duration, Instant, sleep};
    ///
    /// # tendu::block_on(async {
    /// let mut idle = pin!(sleep(Duration::from_secs(3600)));
    /// idle.as_mut().reset(Instant::now() + Duration::from_millis(1));
    /// idle.await;
    /// # });
    /// ```
    #[inline]
    pub fn reset(self: Pin<&mut Self>, deadline: Instant) {
        self.get_mut().0.reset(deadline.to_tick());
    }

    #[inline]
    pub(super) fn timer(&mut self) -> &mut Timer {
        &mut self.0
    }

    #[inline]
    pub(super) fn poll_unbudgeted(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.0.poll(cx, default_scheduler)
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        poll_budgeted(cx, |cx| self.poll_unbudgeted(cx))
    }
}
