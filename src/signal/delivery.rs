//! The signal handler, and the state that it shares with listeners.
//!
//! A handler can interrupt any code, so it takes no lock and allocates nothing: it counts the
//! signal, then writes a byte to a pipe. The count is the truth, and the pipe is only a doorbell.
//! If the pipe is full the byte is lost, but then the bell is ringing already.

use std::io::{self, PipeReader, PipeWriter};
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use libc::c_int;

/// One signal's arrivals. It lives as long as the process, as its handler does.
#[derive(Debug)]
pub(super) struct Delivery {
    arrived: AtomicU64,
    /// The highest value of `arrived` that a listener has handed to its caller.
    taken: AtomicU64,
    listeners: AtomicUsize,
    bell: PipeWriter,
}

impl Delivery {
    /// Starts to catch `signal`. Returns its state, and the pipe that its arrivals make readable.
    pub(super) fn install(signal: c_int) -> io::Result<(Arc<Delivery>, PipeReader)> {
        if signal_hook_registry::FORBIDDEN.contains(&signal) {
            let message = format!("signal {signal} cannot be caught");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let (reader, bell) = io::pipe()?;
        rustix::io::ioctl_fionbio(&reader, true)?;
        rustix::io::ioctl_fionbio(&bell, true)?;
        let delivery = Arc::new(Delivery {
            arrived: AtomicU64::new(0),
            taken: AtomicU64::new(0),
            listeners: AtomicUsize::new(0),
            bell,
        });
        let shared = Arc::clone(&delivery);
        // SAFETY: `handle` cannot panic, and uses only atomics and async-signal-safe calls.
        unsafe { signal_hook_registry::register(signal, move || shared.handle(signal)) }?;
        Ok((delivery, reader))
    }

    /// Counts a listener in, and returns how many arrivals are not for it.
    pub(super) fn join(&self) -> u64 {
        self.listeners.fetch_add(1, Relaxed);
        self.taken.load(Relaxed)
    }

    pub(super) fn leave(&self) {
        // Release: a handler that finds no listener also sees what the last one took.
        self.listeners.fetch_sub(1, Release);
    }

    pub(super) fn arrived(&self) -> u64 {
        self.arrived.load(Acquire)
    }

    pub(super) fn mark_taken(&self, arrivals: u64) {
        self.taken.fetch_max(arrivals, Relaxed);
    }

    fn handle(&self, signal: c_int) {
        let earlier = self.arrived.fetch_add(1, AcqRel);
        if signal == libc::SIGINT
            && self.listeners.load(Acquire) == 0
            && earlier > self.taken.load(Relaxed)
        {
            die_of_interrupt();
        }
        let _ = rustix::io::write(&self.bell, &[0]);
    }
}

/// Ends the process by `SIGINT` itself, which is how a shell knows to stop the script around it.
fn die_of_interrupt() -> ! {
    // SAFETY: each of these calls is async-signal-safe, and `sigemptyset` initialises the set.
    unsafe {
        let mut interrupt = std::mem::MaybeUninit::uninit();
        libc::sigemptyset(interrupt.as_mut_ptr());
        libc::sigaddset(interrupt.as_mut_ptr(), libc::SIGINT);
        libc::signal(libc::SIGINT, libc::SIG_DFL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, interrupt.as_ptr(), std::ptr::null_mut());
        libc::raise(libc::SIGINT);
        // Process 1 of a container is immune to default actions. Shells report this status.
        libc::_exit(128 + libc::SIGINT)
    }
}
