//! Waking the tasks that wait for a signal, on whichever runtimes they run.
//!
//! There is no signal thread. Each runtime that waits for a signal watches its pipe, and keeps
//! that registration between listeners, until it shuts down, so making one costs no system call.
//! The waker that a runtime holds for the pipe is not a task's: it wakes every listener of the signal.
//!
//! The handler counts, then writes a byte. A listener stores its waker, then reads the count, then
//! empties the pipe or leaves it watched. If it missed the count, the byte comes later, and either
//! its own runtime reports that byte or some other listener reads it first. Both wake every stored
//! waker, so the wake, whose loss would be a hang, cannot be missed.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::io::{self, PipeReader, Read};
use std::panic::AssertUnwindSafe;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Wake, Waker, ready};
use std::time::Duration;

use tendu_executor::spin_lock::{Guard, Lock};
use tendu_executor::{Scheduler, coop};

use super::delivery::{self, Delivery};
use crate::fork::PerProcess;
use crate::io::Async;
use crate::runtime::with_scheduler;
use crate::time::{Sleep, sleep};

/// How often to look for a signal, or for a child's exit, while nothing can watch for it. A look is
/// a few system calls, and this is how late the event is noticed.
pub(crate) const RETRY_PAUSE: Duration = Duration::from_millis(20);

/// Bytes read from a pipe at once. More than this only takes another read.
const DRAIN_SIZE: usize = 256;

#[derive(Default)]
struct Waiting {
    /// By signal, and then by listener.
    wakers: BTreeMap<(c_int, u64), Waker>,
    registrations: Vec<Arc<Registration>>,
}

fn waiting() -> Guard<'static, Waiting> {
    struct Shared(Lock<Waiting>);
    impl Default for Shared {
        fn default() -> Self {
            Self(Lock::new(Waiting::default()))
        }
    }
    static WAITING: PerProcess<Shared> = PerProcess::new();
    WAITING.get().0.lock()
}

/// One signal's pipe, as one runtime watches it. One for all runtimes would not do: it could be on
/// a runtime that nobody is running.
struct Registration {
    scheduler: Scheduler,
    signal: c_int,
    pipe: Async<&'static PipeReader>,
    wake_listeners: Waker,
}

impl Registration {
    /// That of `scheduler`, which is made on first use.
    fn of(all: &mut Vec<Arc<Self>>, scheduler: &Scheduler, signal: c_int) -> io::Result<Arc<Self>> {
        // Under the lock of `all`, so that `forget` finds every registration that gets past this.
        if scheduler.is_closed() {
            return Err(tendu_reactor::shut_down_error("wait for a signal"));
        }
        let is_ours = |it: &&Arc<Self>| it.scheduler == *scheduler && it.signal == signal;
        if let Some(found) = all.iter().find(is_ours) {
            return Ok(found.clone());
        }
        let (delivery, pipe) = delivery::catch(signal)?;
        delivery.synchronize();
        let made = Arc::new(Self {
            scheduler: scheduler.clone(),
            signal,
            pipe: Async::from_nonblocking(pipe),
            wake_listeners: Arc::new(WakeListeners(signal)).into(),
        });
        all.push(made.clone());
        Ok(made)
    }

    fn poll_drain(&self) -> Poll<io::Result<usize>> {
        let cx = &mut Context::from_waker(&self.wake_listeners);
        (self.pipe).poll_read_with(cx, |&(mut pipe)| pipe.read(&mut [0; DRAIN_SIZE]))
    }
}

/// Lets go of a scheduler that has closed, which can then get no new registration.
pub(crate) fn forget(scheduler: &Scheduler) {
    let ended: Vec<_> = (waiting().registrations)
        .extract_if(.., |it| it.scheduler == *scheduler)
        .collect();
    // The reactor will not find a dropped registration to end its wait.
    for registration in ended {
        wake_listeners(registration.signal, None);
    }
}

struct WakeListeners(c_int);

impl Wake for WakeListeners {
    fn wake(self: Arc<Self>) {
        wake_listeners(self.0, None);
    }
}

fn wake_listeners(signal: c_int, except: Option<u64>) {
    let wakers: Vec<_> = (waiting().wakers)
        .extract_if((signal, 0)..(signal + 1, 0), |key, _| Some(key.1) != except)
        .map(|(_, waker)| waker)
        .collect();
    tendu_executor::wake_all(wakers);
}

/// One subscriber to one signal.
pub(crate) struct Listener {
    signal: c_int,
    delivery: &'static Delivery,
    /// Its key among the wakers, from the first time it has to wait.
    id: Option<u64>,
    /// The arrivals that this listener has reported, or that are not for it.
    seen: u64,
    /// Wakes its task while the OS refuses to make or watch the pipe.
    retry: Option<AssertUnwindSafe<Pin<Box<Sleep>>>>,
}

impl Listener {
    /// A listener that also gets an earlier arrival, if no other has taken it.
    pub(crate) fn new(signal: c_int) -> io::Result<Listener> {
        let (delivery, _) = delivery::catch(signal)?;
        Ok(Listener {
            signal,
            delivery,
            id: None,
            seen: delivery.join(),
            retry: None,
        })
    }

    /// A listener that gets only later arrivals. After this, the signal never ends the process.
    pub(super) fn from_now(signal: c_int) -> io::Result<Listener> {
        let mut listener = Listener::new(signal)?;
        listener.delivery.make_never_fatal();
        listener.catch_up();
        Ok(listener)
    }

    /// Polls for an arrival and takes it, so that it is not kept for later listeners.
    pub(super) fn poll_take(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_arrival(cx))?;
        self.delivery.mark_taken(self.seen);
        Poll::Ready(Ok(()))
    }

    /// Polls for an arrival that this listener has not yet reported. Fails only if the current
    /// runtime has shut down.
    pub(crate) fn poll_arrival(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        coop::poll_budgeted(cx, |cx| {
            self.retry = None;
            loop {
                match self.poll_pipe(cx) {
                    Poll::Ready(Err(error)) if error.raw_os_error().is_some() => {
                        let retry = AssertUnwindSafe(Box::pin(sleep(RETRY_PAUSE)));
                        ready!(self.retry.insert(retry).as_mut().poll(cx));
                    }
                    outcome => return outcome,
                }
            }
        })
    }

    fn poll_pipe(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.catch_up() {
            return Poll::Ready(Ok(()));
        }
        let registration = self.register(cx.waker().clone())?;
        while !self.catch_up() {
            ready!(registration.poll_drain())?;
            wake_listeners(self.signal, self.id);
        }
        Poll::Ready(Ok(()))
    }

    /// Stores the waker, and gives the current runtime's registration.
    fn register(&mut self, waker: Waker) -> io::Result<Arc<Registration>> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = *self.id.get_or_insert_with(|| NEXT_ID.fetch_add(1, Relaxed));
        let (registration, _dropped_after_the_lock) = with_scheduler(|scheduler| {
            let mut waiting = waiting();
            let previous = waiting.wakers.insert((self.signal, id), waker);
            (
                Registration::of(&mut waiting.registrations, scheduler, self.signal),
                previous,
            )
        });
        registration
    }

    fn catch_up(&mut self) -> bool {
        let arrived = self.delivery.arrived();
        let news = arrived > self.seen;
        self.seen = self.seen.max(arrived);
        news
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.delivery.leave();
        if let Some(id) = self.id {
            let waker = waiting().wakers.remove(&(self.signal, id));
            drop(waker);
        }
    }
}
