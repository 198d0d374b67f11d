//! The calling thread's reactor, shard and clock. No other module asks the executor about the thread.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use tendu_executor::{Attached, Attachment, Scheduler, Slot};

use crate::clock::ANY_ALTERED;
use crate::reactor::Reactor;
use crate::shard::Shard;
use crate::shut_down;
use crate::tick::Tick;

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

/// Where a thread is. It is a hint for placing waits: any open shard would be correct.
#[derive(Clone, Copy)]
pub(crate) struct Location<'a> {
    pub(crate) reactor: &'a Reactor,
    /// `None` for a thread that holds no seat, such as one in the slow lane.
    pub(crate) seat: Option<usize>,
}

impl<'a> Location<'a> {
    #[inline]
    fn in_runtime(reactor: &'a Attached<Reactor>) -> Self {
        let seat = reactor.scheduler().held_seat();
        Location { reactor, seat }
    }

    /// Calls `f` with the thread's place in its current runtime. `f` runs no user code.
    #[inline]
    pub(crate) fn with<R>(f: impl FnOnce(Option<Location<'_>>) -> R) -> R {
        Attached::with_current(&CURRENT, |reactor| f(reactor.map(Location::in_runtime)))
    }

    /// The place that the thread would have in `fallback`. That runtime may have to be started.
    pub(crate) fn with_fallback<R>(fallback: Fallback, f: impl FnOnce(Location<'_>) -> R) -> R {
        let reactor = Attached::of(fallback(), &CURRENT).expect("every runtime has a reactor");
        f(Location::in_runtime(&reactor))
    }

    /// The shard for this thread's timers.
    #[inline]
    pub(crate) fn timer_shard(self) -> &'a Arc<Shard> {
        (self.seat).map_or_else(|| self.io_shard(), |seat| &self.reactor.shards[seat])
    }

    /// The shard for this thread's descriptors. Threads without a seat are spread over the shards,
    /// so that they do not share one lock.
    #[inline]
    pub(crate) fn io_shard(self) -> &'a Arc<Shard> {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static NUMBER: usize = THREADS.fetch_add(1, Relaxed));
        let number = self.seat.unwrap_or_else(|| NUMBER.with(|number| *number));
        &self.reactor.shards[number % self.reactor.max_pollers]
    }

    #[inline]
    pub(crate) fn owns(self, shard: &Shard) -> bool {
        Arc::ptr_eq(&self.reactor.clock, &shard.clock)
    }

    /// Whether some thread is known to drive this runtime. That is not so for a current-thread
    /// runtime that has only been entered, so a wait that is served elsewhere does not move there.
    #[inline]
    pub(crate) fn is_driven(self) -> bool {
        let driven = self.seat.is_some() || !self.reactor.clock.is_pausable();
        driven && !self.timer_shard().is_closed()
    }
}

/// Whether the drop-in crate built the calling thread's runtime.
pub fn is_in_drop_in() -> bool {
    Location::with(|here| here.is_some_and(|here| here.reactor.is_drop_in))
}

/// An error that says that `action` cannot be done in the calling thread's runtime, and that
/// [`is_rt_shutdown_err`](crate::is_rt_shutdown_err) recognises.
pub fn shut_down_error(action: &'static str) -> io::Error {
    shut_down::error(action, is_in_drop_in())
}

/// Checks that the calling thread's runtime, if it has one, can still serve descriptors.
///
/// # Errors
///
/// Fails if that runtime has shut down.
#[inline]
pub fn ensure_running() -> io::Result<()> {
    Location::with(|here| match here {
        Some(here) if here.timer_shard().is_closed() => Err(shut_down_error("do I/O")),
        _ => Ok(()),
    })
}

/// The time by the current runtime's clock, if that may differ from the OS's.
#[inline]
fn altered_now() -> Option<Tick> {
    #[cold]
    fn look_up() -> Option<Tick> {
        Location::with(|here| Some(here?.reactor.clock.now()))
    }
    ANY_ALTERED.load(Relaxed).then(look_up)?
}

/// The time by the current runtime's clock, or by the OS's outside a runtime.
#[inline]
pub fn now() -> Instant {
    altered_now().map_or_else(Instant::now, Instant::from)
}

impl Tick {
    /// [`now`] as a tick.
    #[inline]
    pub fn now() -> Tick {
        altered_now().unwrap_or_else(Tick::real_now)
    }
}
