//! A non-blocking descriptor, and the one loop behind every operation on it: try, and on
//! `WouldBlock` clear the readiness and wait.

mod migration;
mod registration;

use std::future::poll_fn;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::{fmt, io};

use tendu_executor::coop::poll_budgeted;
use tendu_executor::sync::Mutex;
use tendu_executor::wake_all;

use self::registration::{Registration, Wait};
use crate::interest::{Direction, Interest};
use crate::location::{Fallback, Location};
use crate::ready::Ready;
use crate::shard::Shard;
use crate::shard::readiness::{Readiness, Snapshot, WakerSlot};
use crate::shut_down;

/// Readiness that the OS has reported, and the means to [clear](Source::clear) it later.
#[derive(Clone, Copy, Debug)]
pub struct ReadyEvent {
    state: Snapshot,
    interest: Interest,
}

impl ReadyEvent {
    /// The part of the readiness that was waited for.
    pub fn ready(self) -> Ready {
        self.state.ready(self.interest)
    }
}

/// A non-blocking descriptor whose readiness tasks can wait for.
///
/// Any number of tasks may wait in the `async` methods, and are forgotten when cancelled. The
/// `poll_*` methods remember one task for each direction: the latest. Everything that waits spends
/// the task's budget, and fails if it has to wait in a runtime that has shut down.
pub struct Source<T: AsFd> {
    /// `None` only once `into_inner` has taken it.
    value: Option<T>,
    readiness: Arc<Readiness>,
    registration: Mutex<Registration>,
    fallback: Fallback,
    /// A shard of the runtime that it was made in, if the drop-in crate built that runtime.
    origin: Option<Arc<Shard>>,
}

impl<T: AsFd> Source<T> {
    /// Wraps a descriptor that is non-blocking. Only a runtime's first makes any system call.
    pub fn new(value: T, fallback: Fallback) -> Source<T> {
        let origin = Location::with(|here| {
            let here = here.inspect(|here| here.reactor.reserve_poller())?;
            here.reactor.is_drop_in.then(|| here.io_shard().clone())
        });
        Source {
            value: Some(value),
            readiness: Arc::new(Readiness::new()),
            registration: Mutex::default(),
            fallback,
            origin,
        }
    }

    /// Makes a wait for `ready` end at once, until a call has failed with `WouldBlock`.
    pub fn assume_ready(&mut self, ready: Ready) {
        self.readiness.assume_ready(ready);
    }

    /// Makes operations wait until the OS has reported readiness. Otherwise the first is just tried.
    pub fn assume_not_ready(&self) {
        self.readiness.assume_not_ready();
    }

    /// The wrapped value.
    #[inline]
    pub fn get_ref(&self) -> &T {
        self.value.as_ref().expect("it is there until the end")
    }

    /// Whether the OS has reported that nothing more will arrive.
    pub fn is_read_closed(&self) -> bool {
        (self.readiness.snapshot().ready(Interest::READABLE)).is_read_closed()
    }

    /// Stops watching the descriptor and returns it.
    ///
    /// # Errors
    ///
    /// Fails if the OS cannot take it out of the poller.
    pub fn into_inner(mut self) -> io::Result<T> {
        self.registration.lock().remove(self.get_ref().as_fd())?;
        Ok(self.value.take().expect("it is there until the end"))
    }

    /// Waits until the OS has reported some of `interest`, and returns that.
    pub fn ready(&self, interest: Interest) -> impl Future<Output = io::Result<ReadyEvent>> {
        self.until(interest, move |now| self.reported(now, interest))
    }

    /// [`ready`](Self::ready) for a caller that polls.
    pub fn poll_ready(
        &self,
        cx: &mut Context<'_>,
        direction: Direction,
    ) -> Poll<io::Result<ReadyEvent>> {
        let step = |now| self.reported(now, direction.into());
        self.poll_until(cx, WakerSlot::Latest(direction), direction.into(), step)
    }

    /// Forgets the part `ready` of what `event` reported, unless the OS has reported more since.
    pub fn clear(&self, event: ReadyEvent, ready: Ready) {
        (self.readiness).clear(event.state, event.interest, ready & event.ready());
    }

    /// Calls `op` whenever the descriptor may be ready, until it returns anything but `WouldBlock`.
    pub fn io<R>(
        &self,
        interest: Interest,
        mut op: impl FnMut(&T) -> io::Result<R>,
    ) -> impl Future<Output = io::Result<R>> {
        self.until(interest, move |now| self.attempt(now, interest, &mut op))
    }

    /// [`io`](Self::io) for a caller that polls.
    #[inline]
    pub fn poll_io<R>(
        &self,
        cx: &mut Context<'_>,
        direction: Direction,
        op: impl FnOnce(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        let step = |now| self.attempt(now, direction.into(), op);
        self.poll_until(cx, WakerSlot::Latest(direction), direction.into(), step)
    }

    /// [`poll_io`](Self::poll_io) for a TCP transfer that offers the kernel `len` bytes. A smaller
    /// count shows that the next call would block, and saves making it.
    #[inline]
    pub fn poll_stream(
        &self,
        cx: &mut Context<'_>,
        direction: Direction,
        len: usize,
        op: impl FnOnce(&T) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        let interest = direction.into();
        self.poll_until(cx, WakerSlot::Latest(direction), interest, |now| {
            let outcome = self.attempt(now, interest, op);
            if matches!(outcome, Some(Ok(count)) if 0 < count && count < len)
                && now.trusts_short_count(direction)
            {
                self.readiness.clear(now, interest, interest.satisfied_by());
            }
            outcome
        })
    }

    /// Calls `op` once, unless the descriptor is known not to be ready.
    ///
    /// # Errors
    ///
    /// `WouldBlock` if it is not ready, or the error of `op`.
    pub fn try_io<R>(
        &self,
        interest: Interest,
        op: impl FnOnce(&T) -> io::Result<R>,
    ) -> io::Result<R> {
        let now = self.readiness.snapshot();
        // Where no poller is watching, only the call itself can tell.
        if now.is_armed_for(interest) && !now.is_worth_trying(interest) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        self.call(now, interest, op)
    }

    #[inline]
    fn call<R>(
        &self,
        now: Snapshot,
        interest: Interest,
        op: impl FnOnce(&T) -> io::Result<R>,
    ) -> io::Result<R> {
        let result = op(self.get_ref());
        if would_block(&result) {
            self.readiness.clear(now, interest, interest.satisfied_by());
        }
        result
    }

    /// The result of `op`, or `None` if there is none to be had now.
    #[inline]
    fn attempt<R>(
        &self,
        now: Snapshot,
        interest: Interest,
        op: impl FnOnce(&T) -> io::Result<R>,
    ) -> Option<io::Result<R>> {
        (now.is_worth_trying(interest))
            .then(|| self.call(now, interest, op))
            .filter(|result| !would_block(result))
    }

    /// What a wait for `interest` can report now, if anything.
    #[inline]
    fn reported(&self, state: Snapshot, interest: Interest) -> Option<io::Result<ReadyEvent>> {
        if state.ready(interest).is_empty() {
            return None;
        }
        // A caller that only waits, to learn of a close, never clears the readiness. The poller has
        // to be armed all the same, or that caller would be told nothing more.
        let armed = match state.is_armed_for(interest) {
            true => Ok(()),
            false => self.register(interest),
        };
        Some(armed.map(|()| ReadyEvent { state, interest }))
    }

    /// Runs `step` on the present state, and again after each event, until it has a result.
    #[inline]
    fn until<R>(
        &self,
        interest: Interest,
        mut step: impl FnMut(Snapshot) -> Option<io::Result<R>>,
    ) -> impl Future<Output = io::Result<R>> {
        let mut waiter = Waiter(&self.readiness, None);
        poll_fn(move |cx| self.poll_until(cx, waiter.slot(), interest, &mut step))
    }

    /// Runs `step` on the present state, and if it has no result, waits for an event.
    #[inline]
    fn poll_until<R>(
        &self,
        cx: &mut Context<'_>,
        slot: WakerSlot<'_>,
        interest: Interest,
        step: impl FnOnce(Snapshot) -> Option<io::Result<R>>,
    ) -> Poll<io::Result<R>> {
        poll_budgeted(cx, |cx| {
            if let Some(result) = step(self.readiness.snapshot()) {
                return Poll::Ready(result);
            }
            self.wait(slot, interest, cx.waker())?;
            Poll::Pending
        })
    }

    /// Sees to it that `waker` is woken when there is some of `interest`.
    fn wait(&self, slot: WakerSlot<'_>, interest: Interest, waker: &Waker) -> io::Result<()> {
        self.readiness.add_waiter(slot, interest, waker);
        if self.readiness.snapshot().ready(interest).is_empty() {
            return self.register(interest);
        }
        // An event came during the step. Going round by the scheduler, and not by a loop, lets
        // other tasks run however often that happens.
        waker.wake_by_ref();
        Ok(())
    }

    /// Sees to it that an open shard's poller is armed for `interest`. Every wait does this.
    ///
    /// # Errors
    ///
    /// Fails if the OS cannot poll the descriptor, or if the current runtime has shut down.
    pub fn register(&self, interest: Interest) -> io::Result<()> {
        // Other waiters may have relied on an arming that failed. Each has to find out for itself.
        self.try_register(self.wait_for(interest)).inspect_err(|_| {
            let mut wakers = Vec::new();
            self.readiness.report(Ready::EMPTY, true, &mut wakers);
            wake_all(wakers);
        })
    }

    fn try_register(&self, wait: Wait<'_>) -> io::Result<()> {
        if self.origin.as_ref().is_some_and(|shard| shard.is_closed()) {
            return Err(shut_down::error("use a socket or pipe that was made", true));
        }
        let mut registration = self.registration.lock();
        let is_served = Location::with(|here| match (here, &self.origin) {
            (Some(here), _) => registration.renew(here, wait),
            // Outside any runtime its origin serves it, so that the origin's end wakes the waiter.
            (None, Some(origin)) => {
                Ok(registration.arm(wait)? || registration.move_to(origin, wait).is_ok())
            }
            (None, None) => Ok(!registration.may_be_idle() && registration.arm(wait)?),
        })?;
        match is_served {
            true => Ok(()),
            false => Location::with_fallback(self.fallback, |here| registration.join(here, wait)),
        }
    }

    fn wait_for(&self, interest: Interest) -> Wait<'_> {
        Wait {
            fd: self.get_ref().as_fd(),
            readiness: &self.readiness,
            interest,
        }
    }
}

impl<T: AsFd> Drop for Source<T> {
    fn drop(&mut self) {
        // Nothing can be done about a failure, and the descriptor's events are dropped by now.
        if let Some(value) = &self.value {
            let _ = self.registration.lock().remove(value.as_fd());
        }
    }
}

impl<T: AsFd + fmt::Debug> fmt::Debug for Source<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get_ref().fmt(f)
    }
}

#[inline]
fn would_block<R>(result: &io::Result<R>) -> bool {
    matches!(result, Err(error) if error.kind() == io::ErrorKind::WouldBlock)
}

/// A future's number among the waiters, taken at its first wait and given up when it is dropped.
struct Waiter<'a>(&'a Readiness, Option<u64>);

impl Waiter<'_> {
    #[inline]
    fn slot(&mut self) -> WakerSlot<'_> {
        WakerSlot::Own(&mut self.1)
    }
}

impl Drop for Waiter<'_> {
    #[inline]
    fn drop(&mut self) {
        self.1.inspect(|&number| self.0.remove_waiter(number));
    }
}

#[cfg(all(test, tendu_loom))]
impl<T: AsFd> Source<T> {
    /// A model has no scheduler to say where a thread is, so it names the shard.
    pub(crate) fn move_to(&self, shard: &Arc<Shard>) {
        let wait = self.wait_for(Interest::READABLE);
        self.registration.lock().move_to(shard, wait).unwrap();
    }
}
