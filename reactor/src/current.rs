//! Finds the calling thread's reactor. No other module asks the executor about the thread.

use tendu_executor::Scheduler;

use crate::reactor::Reactor;

/// Names the runtime that serves threads which are in none.
pub type Fallback = fn() -> &'static Scheduler;

/// Calls `f` with the reactor of the calling thread's runtime, or else of `fallback`, and with the
/// seat that the thread holds in it. `f` must run no user code.
#[inline]
pub(crate) fn with_reactor<R>(
    fallback: Option<Fallback>,
    f: impl FnOnce(Option<&Reactor>, Option<usize>) -> R,
) -> R {
    tendu_executor::with_current(|scheduler, seat| {
        let scheduler = scheduler.or_else(|| fallback.map(|fallback| fallback()));
        f(scheduler.and_then(Scheduler::driver), seat)
    })
}
