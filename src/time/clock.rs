//! Stopping and moving the clock in tests.

use std::time::Duration;

use tendu_executor::yield_now;
use tendu_reactor::{Clock, Reactor};

/// Stops the current runtime's clock.
///
/// From then on [`Instant::now`](super::Instant::now) changes only in two ways: by [`advance`], and
/// by a jump to the next timer when no task can run and no socket is ready. So a test of an hour of
/// retries takes no time, and goes the same way on every run. Timers with one deadline fire in an
/// order that is also the same on every run.
///
/// The clock does not jump while a blocking job from this runtime is out, which covers file
/// operations. It does not know about other threads and processes: a timeout on a reply from one
/// fires at once. [`std::time::Instant`] is not affected.
///
/// `#[tendu::test(start_paused = true)]` starts a test with the clock paused.
///
/// ```
/// use tendu::time::{self, Duration, Instant};
///
/// #[tendu::main(flavor = "current_thread")]
/// async fn main() {
///     time::pause();
///     let start = Instant::now();
///     time::sleep(Duration::from_secs(3600)).await;
///     assert_eq!(start.elapsed(), Duration::from_secs(3600));
/// }
/// ```
///
/// # Panics
///
/// Panics outside a current-thread runtime, or if the clock is paused already.
#[track_caller]
pub fn pause() {
    change_clock("pause", Reactor::pause);
}

/// Lets the paused clock run on from where it stands.
///
/// # Panics
///
/// Panics outside a current-thread runtime, or if the clock is not paused.
#[track_caller]
pub fn resume() {
    change_clock("resume", Reactor::resume);
}

/// Moves the paused clock forward by `duration`, wakes the timers that are then due, earliest
/// first, and yields once.
///
/// The clock moves in one step, so a task that sleeps in a loop wakes once. To let everything
/// happen that would in that time, [`sleep`](super::sleep()) instead.
///
/// ```
/// use tendu::time::{self, Duration};
///
/// #[tendu::main(flavor = "current_thread", start_paused = true)]
/// async fn main() {
///     let lease = time::sleep(Duration::from_secs(30));
///     time::advance(Duration::from_secs(29)).await;
///     assert!(!lease.is_elapsed());
///     time::advance(Duration::from_secs(1)).await;
///     assert!(lease.is_elapsed());
/// }
/// ```
///
/// # Panics
///
/// Panics outside a current-thread runtime, if the clock is not paused, or if it would come to
/// stand more than 438 years ahead.
///
/// # Cancel safety
///
/// The clock moves at the first poll.
#[track_caller]
pub fn advance(duration: Duration) -> impl Future<Output = ()> {
    // A panic inside a future cannot point at the caller's line, so its message names it.
    let caller = std::panic::Location::caller();
    async move {
        if let Err(cause) = try_change_clock(|reactor| reactor.advance(duration)) {
            panic!("`time::advance`, called at {caller}: {cause}");
        }
        yield_now().await;
    }
}

#[track_caller]
fn change_clock(name: &str, change: fn(&Reactor) -> Result<(), &'static str>) {
    if let Err(cause) = try_change_clock(change) {
        panic!("`time::{name}`: {cause}");
    }
}

fn try_change_clock(
    change: impl FnOnce(&Reactor) -> Result<(), &'static str>,
) -> Result<(), &'static str> {
    change(&*Reactor::current().ok_or(Clock::NOT_PAUSABLE)?)
}
