//! The signal handler, and the state that it shares with listeners.
//!
//! A handler can interrupt any code, so it takes no lock and allocates nothing: it counts the
//! signal, then writes a byte to a pipe. Listeners go by the count, and the byte only wakes them.
//! If the pipe is full the byte is lost, but then the pipe is readable already.
//!
//! A forked child makes pipes of its own, or it would read bytes that were meant for another
//! process. It inherits the handler and the counts, so that a signal which comes before it listens
//! is kept for it.

use std::ffi::{c_int, c_void};
use std::io::{self, PipeReader, PipeWriter};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Mutex, OnceLock};

use libc::{SIGFPE, SIGILL, SIGINT, SIGKILL, SIGSEGV, SIGSTOP};

use super::sys::{Chain, die_of_interrupt};
use crate::fork::PerProcess;

/// One more than the highest signal number on any supported system, which is FreeBSD's 128.
const SIGNALS: usize = 129;

/// The first two cannot be caught, and after the others a thread cannot go on.
const FORBIDDEN: [c_int; 5] = [SIGKILL, SIGSTOP, SIGSEGV, SIGILL, SIGFPE];

static DELIVERIES: [Delivery; SIGNALS] = [const { Delivery::new() }; SIGNALS];
static PIPES: PerProcess<Pipes> = PerProcess::new();

struct Pipes {
    by_signal: [OnceLock<(PipeReader, PipeWriter)>; SIGNALS],
    /// Held while a handler is installed, which can fail and must not happen twice.
    installing: Mutex<()>,
}

impl Default for Pipes {
    fn default() -> Self {
        Self {
            by_signal: [const { OnceLock::new() }; SIGNALS],
            installing: Mutex::new(()),
        }
    }
}

/// Catches `signal` from now on. Gives its state, and the pipe that its arrivals make readable.
pub(super) fn catch(signal: c_int) -> io::Result<(&'static Delivery, &'static PipeReader)> {
    let index = usize::try_from(signal).unwrap_or(0);
    if !(1..SIGNALS).contains(&index) || FORBIDDEN.contains(&signal) {
        let message = format!("signal {signal} cannot be caught");
        return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    }
    let (delivery, pipes) = (&DELIVERIES[index], PIPES.get());
    let pipe = &pipes.by_signal[index];
    if pipe.get().is_none() {
        let _installing = pipes.installing.lock();
        if pipe.get().is_none() {
            let (reader, writer) = io::pipe()?;
            rustix::io::ioctl_fionbio(&reader, true)?;
            rustix::io::ioctl_fionbio(&writer, true)?;
            // SAFETY: `handle` cannot panic, and uses only atomics and async-signal-safe calls.
            unsafe { delivery.chain.install(signal, handle) }?;
            pipe.get_or_init(|| (reader, writer));
        }
    }
    Ok((delivery, &pipe.wait().0))
}

extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let errno = errno::errno();
    let index = signal as usize;
    let delivery = &DELIVERIES[index];
    // SAFETY: these are this handler's arguments.
    unsafe { delivery.chain.call_previous(signal, info, context) };
    delivery.discard_inherited();
    let earlier = delivery.arrived.fetch_add(1, AcqRel);
    if signal == SIGINT && delivery.is_ignored(earlier) && delivery.chain.is_alone(signal) {
        die_of_interrupt();
    }
    if let Some((_, writer)) = PIPES.existing().and_then(|it| it.by_signal[index].get()) {
        let _ = rustix::io::write(writer, &[0]);
    }
    errno::set_errno(errno);
}

/// One signal's arrivals.
#[derive(Debug)]
pub(super) struct Delivery {
    arrived: AtomicU64,
    /// The highest value of `arrived` that a listener has handed to its caller.
    taken: AtomicU64,
    /// The id of the process that got the arrivals after `taken`.
    process: AtomicU32,
    listeners: AtomicUsize,
    never_fatal: AtomicBool,
    chain: Chain,
}

impl Delivery {
    const fn new() -> Self {
        Self {
            arrived: AtomicU64::new(0),
            taken: AtomicU64::new(0),
            process: AtomicU32::new(0),
            listeners: AtomicUsize::new(0),
            never_fatal: AtomicBool::new(false),
            chain: Chain::new(),
        }
    }

    /// Counts a listener in, and returns how many arrivals are not for it.
    pub(super) fn join(&self) -> u64 {
        self.listeners.fetch_add(1, Relaxed);
        if self.arrived() > self.taken.load(Relaxed) {
            self.discard_inherited();
        }
        self.taken.load(Relaxed)
    }

    pub(super) fn leave(&self) {
        // Release: a handler that finds no listener also sees what the last one took.
        self.listeners.fetch_sub(1, Release);
    }

    pub(super) fn arrived(&self) -> u64 {
        self.arrived.load(Acquire)
    }

    /// Makes sure that each arrival is either in a later count or written to the pipe.
    ///
    /// The handler may run while the pipe is being made. Both sides write to the count, so either
    /// this sees the handler's write, or the handler sees the pipe that the caller has.
    pub(super) fn synchronize(&self) {
        self.arrived.fetch_add(0, AcqRel);
    }

    pub(super) fn mark_taken(&self, arrivals: u64) {
        self.taken.fetch_max(arrivals, Relaxed);
    }

    pub(super) fn make_never_fatal(&self) {
        self.never_fatal.store(true, Relaxed);
    }

    /// Whether some of the `earlier` arrivals are untaken, and no listener is there to take them.
    fn is_ignored(&self, earlier: u64) -> bool {
        self.listeners.load(Acquire) == 0
            && earlier > self.taken.load(Relaxed)
            && !self.never_fatal.load(Relaxed)
    }

    /// Marks as taken what came to the parent before a fork. The handler does this before it counts,
    /// so a count that is read while `process` is another's holds only the parent's arrivals.
    fn discard_inherited(&self) {
        let (arrived, own) = (self.arrived(), std::process::id());
        if self.process.load(Acquire) != own {
            self.mark_taken(arrived);
            self.process.store(own, Release);
        }
    }
}
