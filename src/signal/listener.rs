//! Waking the tasks that wait for a signal, on whichever runtimes they run.
//!
//! There is no signal thread. Each runtime that waits for a signal watches its pipe, and keeps
//! that registration between listeners, until it shuts down, so making one costs no system call.
//! The waker that a runtime holds for the pipe is not a task's: it wakes every listener of the signal.
//!
//! The handler counts, then rings. A listener stores its waker, then reads the count, then empties
//! the pipe or leaves it watched. If it missed the count, the byte comes later, and either its own
//! runtime reports that byte or some other listener reads it first. Both wake every stored waker,
//! so the wake, whose loss would be a hang, cannot be missed.

use std::io::{self, PipeReader, Read};
use std::ptr;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::{Context, Poll, Wake, Waker, ready};

use libc::c_int;
use slab::Slab;
use tendu_executor::{Scheduler, coop};

use super::delivery::Delivery;
use crate::io::Async;

/// Bytes read from a pipe at once. More than this only takes another read.
const DRAIN_SIZE: usize = 256;

type Bell = Arc<Async<&'static PipeReader>>;

/// One more than the highest signal number on any supported system, which is FreeBSD's 128.
const SIGNALS: usize = 129;

static CAUGHT: [OnceLock<Caught>; SIGNALS] = [const { OnceLock::new() }; SIGNALS];
/// Held while a handler is installed, which can fail and must not happen twice.
static INSTALLING: Mutex<()> = Mutex::new(());

static WATCHES: Mutex<Vec<Watch>> = Mutex::new(Vec::new());

/// One runtime's registration of one signal's pipe.
struct Watch {
    scheduler: Scheduler,
    caught: &'static Caught,
    bell: Bell,
}

/// Lets go of a scheduler that has closed, which can then get no new watch.
pub(crate) fn forget(scheduler: &Scheduler) {
    let ended: Vec<_> = lock(&WATCHES)
        .extract_if(.., |watch| watch.scheduler == *scheduler)
        .collect();
    // The reactor will not find a dropped bell to end its wait.
    for watch in ended {
        watch.caught.waiters.wake_except(None);
    }
}

/// A signal that has a handler. Handlers are never removed, so neither is this.
#[derive(Debug)]
struct Caught {
    delivery: Arc<Delivery>,
    pipe: PipeReader,
    waiters: Arc<Waiters>,
    /// `waiters`, as a waker.
    wake_waiters: Waker,
}

impl Caught {
    fn get(signal: c_int) -> io::Result<&'static Caught> {
        let place = usize::try_from(signal)
            .ok()
            .and_then(|index| CAUGHT.get(index));
        let place = place.ok_or(rustix::io::Errno::INVAL)?;
        if let Some(caught) = place.get() {
            return Ok(caught);
        }
        let _installing = lock(&INSTALLING);
        if let Some(caught) = place.get() {
            return Ok(caught);
        }
        let (delivery, pipe) = Delivery::install(signal)?;
        let waiters = Arc::<Waiters>::default();
        Ok(place.get_or_init(|| Caught {
            delivery,
            pipe,
            wake_waiters: Waker::from(Arc::clone(&waiters)),
            waiters,
        }))
    }

    /// The pipe as the current runtime watches it. One watch for all would not do: it could be on
    /// a runtime that nobody is running.
    fn bell(&'static self) -> io::Result<Bell> {
        crate::runtime::with_scheduler(|current| {
            let mut watches = lock(&WATCHES);
            // Under the lock, so that `forget` finds every watch that gets past this.
            if current.is_closed() {
                let message = "cannot wait for a signal in a Tendu runtime that has shut down";
                return Err(io::Error::other(message));
            }
            let is_ours = |it: &&Watch| it.scheduler == *current && ptr::eq(it.caught, self);
            if let Some(watch) = watches.iter().find(is_ours) {
                return Ok(Arc::clone(&watch.bell));
            }
            let bell = Arc::new(Async::from_nonblocking(&self.pipe));
            watches.push(Watch {
                scheduler: current.clone(),
                caught: self,
                bell: Arc::clone(&bell),
            });
            Ok(bell)
        })
    }
}

/// A place for the waker of each listener that has waited.
#[derive(Debug, Default)]
struct Waiters(Mutex<Slab<Option<Waker>>>);

impl Waiters {
    fn store(&self, key: &mut Option<usize>, waker: Waker) {
        let mut places = lock(&self.0);
        let key = *key.get_or_insert_with(|| places.insert(None));
        let previous = places[key].replace(waker);
        drop(places);
        drop(previous);
    }

    fn wake_except(&self, spared: Option<usize>) {
        let wakers: Vec<_> = lock(&self.0)
            .iter_mut()
            .filter(|(key, _)| Some(*key) != spared)
            .filter_map(|(_, waker)| waker.take())
            .collect();
        tendu_executor::wake_all(wakers);
    }
}

impl Wake for Waiters {
    fn wake(self: Arc<Self>) {
        self.wake_except(None);
    }
}

/// One subscriber to one signal.
pub(crate) struct Listener {
    caught: &'static Caught,
    /// Its place among the waiters, from the first time it has to wait.
    key: Option<usize>,
    /// The arrivals that this listener has reported, or that were taken before it was made.
    seen: u64,
}

impl Listener {
    pub(crate) fn new(signal: c_int) -> io::Result<Listener> {
        let caught = Caught::get(signal)?;
        Ok(Listener {
            caught,
            key: None,
            seen: caught.delivery.join(),
        })
    }

    /// Polls for an arrival and takes it, so that it is not kept for later listeners.
    pub(super) fn poll_take(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_arrival(cx))?;
        self.caught.delivery.mark_taken(self.seen);
        Poll::Ready(Ok(()))
    }

    /// Polls for an arrival that this listener has not yet reported.
    pub(crate) fn poll_arrival(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        coop::poll_budgeted(cx, |cx| {
            if self.catch_up() {
                return Poll::Ready(Ok(()));
            }
            let Caught {
                waiters,
                wake_waiters,
                ..
            } = self.caught;
            waiters.store(&mut self.key, cx.waker().clone());
            let bell = self.caught.bell()?;
            let shared = &mut Context::from_waker(wake_waiters);
            while !self.catch_up() {
                ready!(bell.poll_read_with(shared, |&(mut pipe)| pipe.read(&mut [0; DRAIN_SIZE])))?;
                waiters.wake_except(self.key);
            }
            Poll::Ready(Ok(()))
        })
    }

    fn catch_up(&mut self) -> bool {
        let arrived = self.caught.delivery.arrived();
        let news = arrived > self.seen;
        self.seen = self.seen.max(arrived);
        news
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.caught.delivery.leave();
        if let Some(key) = self.key {
            let waker = lock(&self.caught.waiters.0).remove(key);
            drop(waker);
        }
    }
}

/// The standard mutex, because a `static` needs one that is built at compile time. Nothing that can
/// panic runs under these locks.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
