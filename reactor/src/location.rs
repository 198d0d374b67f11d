//! The calling thread's shard and clock.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use crate::clock::Clock;
use crate::current::{Fallback, with_reactor};
use crate::reactor::Reactor;
use crate::shard::Shard;
use crate::shut_down;
use crate::tick::Tick;

/// Where a thread is. It is a hint for placing waits: any open shard would be correct.
#[derive(Clone, Copy)]
pub(crate) struct Location<'a> {
    pub(crate) reactor: &'a Reactor,
    /// `None` for a thread that holds no seat, such as one in the slow lane.
    pub(crate) seat: Option<usize>,
}

impl<'a> Location<'a> {
    /// Calls `f` with the thread's place in its current runtime. `f` runs no user code.
    #[inline]
    pub(crate) fn with<R>(f: impl FnOnce(Option<Location<'_>>) -> R) -> R {
        with_reactor(None, |reactor, seat| {
            f(reactor.map(|reactor| Location { reactor, seat }))
        })
    }

    /// As [`with`](Self::with), but a thread outside any runtime is in `fallback`.
    #[inline]
    pub(crate) fn with_or<R>(fallback: Fallback, f: impl FnOnce(Location<'_>) -> R) -> R {
        with_reactor(Some(fallback), |reactor, seat| {
            let reactor = reactor.expect("every runtime has a reactor");
            f(Location { reactor, seat })
        })
    }

    /// The shard for this thread's timers.
    #[inline]
    pub(crate) fn timer_shard(self) -> &'a Arc<Shard> {
        &self.reactor.shards()[self.seat.unwrap_or_else(|| self.io_index())]
    }

    /// The number of the shard for this thread's descriptors. Threads without a seat are spread
    /// over the shards, so that they do not share one lock.
    #[inline]
    pub(crate) fn io_index(self) -> usize {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static NUMBER: usize = THREADS.fetch_add(1, Ordering::Relaxed));
        let number = self.seat.unwrap_or_else(|| NUMBER.with(|number| *number));
        number % self.reactor.max_pollers()
    }

    #[inline]
    pub(crate) fn owns(self, shard: &Shard) -> bool {
        std::ptr::eq(self.reactor.clock(), &*shard.clock)
    }

    /// Whether some thread is known to drive this runtime. That is not so for a current-thread
    /// runtime that has only been entered, so a wait that is served elsewhere does not move there.
    #[inline]
    pub(crate) fn is_driven(self) -> bool {
        let driven = self.seat.is_some() || !self.reactor.clock().is_pausable();
        driven && !self.timer_shard().is_closed()
    }
}

/// Whether the drop-in crate built the calling thread's runtime.
pub(crate) fn is_in_drop_in() -> bool {
    Location::with(|here| here.is_some_and(|here| here.reactor.is_drop_in()))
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
    let closed = Location::with(|here| here.is_some_and(|here| here.timer_shard().is_closed()));
    if closed {
        Err(shut_down_error("do I/O"))
    } else {
        Ok(())
    }
}

/// The time by the current runtime's clock, if that may differ from the OS's.
#[inline]
fn altered_now() -> Option<Tick> {
    #[cold]
    fn look_up() -> Option<Tick> {
        Location::with(|here| Some(here?.reactor.clock().now()))
    }
    Clock::is_any_altered().then(look_up)?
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
