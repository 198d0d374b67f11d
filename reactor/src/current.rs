//! Finds the calling thread's reactor. No other module asks the executor about the thread.

use std::sync::Arc;

use tendu_executor::{Attached, Attachment, Scheduler, Slot};

use crate::reactor::Reactor;

thread_local!(static CURRENT: Slot<Reactor> = const { Slot::empty() });

/// Names the runtime that serves threads which are in none.
pub type Fallback = fn() -> &'static Scheduler;

impl Reactor {
    /// Makes this reactor current wherever the scheduler that is given the result is.
    pub fn attach(self: Arc<Self>) -> Attachment {
        Attachment::new(&CURRENT, self)
    }

    /// The reactor of the calling thread's runtime.
    pub fn current() -> Option<Attached<Self>> {
        Attached::with_current(&CURRENT, |reactor| reactor.cloned())
    }
}

/// Calls `f` with the reactor of the calling thread's runtime, or else of `fallback`, and with the
/// seat that the thread holds in it. `f` must run no user code.
#[inline]
pub(crate) fn with_reactor<R>(
    fallback: Option<Fallback>,
    f: impl FnOnce(Option<&Reactor>, Option<usize>) -> R,
) -> R {
    let other = fallback
        .filter(|_| tendu_executor::with_current(|scheduler| scheduler.is_none()))
        .and_then(|fallback| Attached::of(fallback(), &CURRENT));
    Attached::with_current(&CURRENT, |current| {
        let seat = current.and_then(|reactor| reactor.scheduler().held_seat());
        f(current.or(other.as_ref()).map(|reactor| &**reactor), seat)
    })
}
