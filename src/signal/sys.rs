//! Installing a signal handler beside those of other libraries.
//!
//! `signal-hook-registry` would do this, but its users share one handler, and none can tell whether
//! there is another. That decides whether an untaken Ctrl-C may end the process. A library that
//! installs a handler earlier is called by ours, and one that does so later takes our place.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::{io, mem, ptr};

use libc::{SIG_DFL, SIG_IGN, sighandler_t, siginfo_t};

pub(super) type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// Our place among the handlers of one signal.
#[derive(Debug)]
pub(super) struct Chain {
    ours: AtomicUsize,
    previous: AtomicUsize,
    previous_takes_info: AtomicBool,
}

impl Chain {
    pub(super) const fn new() -> Self {
        Self {
            ours: AtomicUsize::new(SIG_DFL),
            previous: AtomicUsize::new(SIG_DFL),
            previous_takes_info: AtomicBool::new(false),
        }
    }

    /// Installs `handler`. For one caller at a time.
    ///
    /// A forked child inherits the handler, and gets it again only if it has since removed them all.
    /// Another library's may be calling ours, and the two would then call each other for ever.
    ///
    /// # Safety
    ///
    /// `handler` must be async-signal-safe.
    pub(super) unsafe fn install(&self, signal: c_int, handler: Handler) -> io::Result<()> {
        let mut action = current_action(signal)?;
        if is_function(self.ours.load(Relaxed)) && is_function(action.sa_sigaction) {
            return Ok(());
        }
        let takes_info = action.sa_flags & libc::SA_SIGINFO != 0;
        self.previous_takes_info.store(takes_info, Relaxed);
        self.previous.store(action.sa_sigaction, Release);
        action.sa_sigaction = handler as sighandler_t;
        action.sa_flags =
            libc::SA_RESTART | libc::SA_SIGINFO | (action.sa_flags & libc::SA_ONSTACK);
        // SAFETY: the action is initialised, and the caller answers for the handler.
        if unsafe { libc::sigaction(signal, &action, ptr::null_mut()) } != 0 {
            return Err(io::Error::last_os_error());
        }
        self.ours.store(action.sa_sigaction, Relaxed);
        Ok(())
    }

    /// Calls the handler that was there before ours, if there was one.
    ///
    /// # Safety
    ///
    /// The arguments must be those that our handler was given.
    pub(super) unsafe fn call_previous(
        &self,
        signal: c_int,
        info: *mut siginfo_t,
        context: *mut c_void,
    ) {
        let previous = self.previous.load(Acquire);
        if !is_function(previous) {
            return;
        }
        let previous = previous as *const ();
        // SAFETY: the kernel held this as a handler of the kind that its flag says.
        unsafe {
            if self.previous_takes_info.load(Relaxed) {
                mem::transmute::<*const (), Handler>(previous)(signal, info, context);
            } else {
                mem::transmute::<*const (), extern "C" fn(c_int)>(previous)(signal);
            }
        }
    }

    /// Whether no other library has a handler for the signal. A handler may call this.
    pub(super) fn is_alone(&self, signal: c_int) -> bool {
        !is_function(self.previous.load(Relaxed))
            && current_action(signal).is_ok_and(|it| it.sa_sigaction == self.ours.load(Relaxed))
    }
}

fn is_function(handler: sighandler_t) -> bool {
    handler != SIG_DFL && handler != SIG_IGN
}

fn current_action(signal: c_int) -> io::Result<libc::sigaction> {
    // SAFETY: all zeroes is a valid `sigaction`, and the call only writes to it.
    unsafe {
        let mut action = mem::zeroed();
        match libc::sigaction(signal, ptr::null(), &mut action) {
            0 => Ok(action),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

/// Whether the calling thread blocks `signal`, as every thread does if the program began so.
pub(crate) fn is_blocked(signal: c_int) -> bool {
    // SAFETY: all zeroes is a valid set, and the first call only writes to it.
    unsafe {
        let mut blocked = mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut blocked);
        libc::sigismember(&blocked, signal) == 1
    }
}

/// Ends the process by `SIGINT` itself, which is how a shell knows to stop the script around it.
pub(super) fn die_of_interrupt() -> ! {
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
