//! A deadline on another future.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use pin_project_lite::pin_project;
use tendu_executor::coop::has_budget_remaining;

use super::error::Elapsed;
use super::{Instant, Sleep, sleep, sleep_until};

/// Runs `future` for at most `duration`, counted from this call.
///
/// The future is polled before the deadline is looked at. So one that is ready wins, however late,
/// and one that is ready at once costs no timer. A future that blocks its thread cannot be
/// interrupted: move that call to [`spawn_blocking`](crate::task::spawn_blocking).
///
/// ```
/// use std::future::{pending, ready};
/// use tendu::time::{Duration, timeout};
///
/// # tendu::block_on(async {
/// let limit = Duration::from_millis(1);
/// assert_eq!(timeout(limit, ready(7)).await, Ok(7));
/// assert!(timeout(limit, pending::<()>()).await.is_err());
/// # });
/// ```
///
/// # Errors
///
/// [`Elapsed`] if the deadline passes first.
///
/// # Cancel safety
///
/// Dropping the timeout drops `future`, and so does awaiting it to an error. It is as safe as
/// cancelling `future` is. Pass `&mut future` to keep it.
#[inline]
pub fn timeout<F: IntoFuture>(duration: Duration, future: F) -> Timeout<F::IntoFuture> {
    Timeout {
        sleep: sleep(duration),
        future: future.into_future(),
    }
}

/// Runs `future` until `deadline` at the latest. In all else it is like [`timeout`].
///
/// # Errors
///
/// [`Elapsed`] if the deadline passes first.
#[inline]
pub fn timeout_at<F: IntoFuture>(deadline: Instant, future: F) -> Timeout<F::IntoFuture> {
    Timeout {
        sleep: sleep_until(deadline),
        future: future.into_future(),
    }
}

pin_project! {
    /// The future of [`timeout`] and [`timeout_at`].
    ///
    /// # Panics
    ///
    /// Polling it panics if it has to wait, and the polling thread's runtime has shut down.
    #[derive(Debug)]
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct Timeout<T> {
        #[pin]
        future: T,
        sleep: Sleep,
    }
}

impl<T> Timeout<T> {
    /// The future inside.
    pub fn get_ref(&self) -> &T {
        &self.future
    }

    /// The future inside.
    pub fn get_mut(&mut self) -> &mut T {
        &mut self.future
    }

    /// Cancels the deadline and returns the future.
    pub fn into_inner(self) -> T {
        self.future
    }
}

impl<T: Future> Future for Timeout<T> {
    type Output = Result<T::Output, Elapsed>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let had_budget = has_budget_remaining();
        if let Poll::Ready(output) = this.future.poll(cx) {
            return Poll::Ready(Ok(output));
        }
        // A future that spends the whole budget at every poll must not put its deadline off. But
        // one that had no budget to begin with has not had its chance yet.
        let elapsed = if had_budget && !has_budget_remaining() {
            this.sleep.poll_unbudgeted(cx)
        } else {
            Pin::new(this.sleep).poll(cx)
        };
        elapsed.map(|()| Err(Elapsed(())))
    }
}
