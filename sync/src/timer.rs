//! The one timer that this crate needs, for `send_timeout`.

use std::future::poll_fn;
use std::pin::Pin;
use std::time::{Duration, Instant};

use futures_timer::Delay;
use tendu_executor::with_current;
use tendu_reactor::Timer;

/// Waits on the clock of the runtime that polls it, and spends no budget.
///
/// The default runtime is built above this crate. Outside any runtime, the helper thread of
/// `futures-timer` stands in for it.
pub(crate) fn sleep(duration: Duration) -> impl Future<Output = ()> + Unpin {
    let (mut timer, mut outside) = (Timer::after(duration), None);
    poll_fn(move |cx| {
        if with_current(|runtime| runtime.is_some()) {
            return timer.poll(cx, || unreachable!("a runtime is current"));
        }
        let left = || Instant::from(timer.deadline()).saturating_duration_since(Instant::now());
        Pin::new(outside.get_or_insert_with(|| Delay::new(left()))).poll(cx)
    })
}
