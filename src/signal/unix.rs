//! Any Unix signal that can be caught. The [parent module](super) has the rules of delivery.

use std::ffi::c_int;
use std::future::poll_fn;
use std::task::{Context, Poll};
use std::{fmt, io};

use super::Listener;

/// Which signal to listen for.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct SignalKind(c_int);

macro_rules! kinds {
    ($($(#[cfg($cfg:meta)])? $name:ident = $number:ident: $meaning:literal,)*) => {$(
        #[doc = concat!("`", stringify!($number), "`: ", $meaning, ".")]
        $(#[cfg($cfg)])?
        pub const fn $name() -> Self {
            Self(libc::$number)
        }
    )*};
}

impl SignalKind {
    /// Names a signal by its number on this system.
    pub const fn from_raw(signum: c_int) -> Self {
        Self(signum)
    }

    /// Returns the signal's number on this system.
    pub const fn as_raw_value(&self) -> c_int {
        self.0
    }

    kinds! {
        alarm = SIGALRM: "a timer set with `alarm` has run out",
        child = SIGCHLD: "a child process has ended, stopped or continued",
        hangup = SIGHUP: "the terminal has gone; to a daemon, a request to reload",
        #[cfg(not(target_os = "linux"))]
        info = SIGINFO: "the user asks for progress with Ctrl-T",
        interrupt = SIGINT: "the user has pressed Ctrl-C",
        io = SIGIO: "a descriptor in signal-driven mode is ready",
        pipe = SIGPIPE: "a write went to a pipe that nobody reads",
        quit = SIGQUIT: "the user has pressed Ctrl-\\\\",
        terminate = SIGTERM: "a request to shut down, as service managers send",
        user_defined1 = SIGUSR1: "its meaning is the program's own",
        user_defined2 = SIGUSR2: "its meaning is the program's own",
        window_change = SIGWINCH: "the terminal has changed size",
    }
}

impl From<c_int> for SignalKind {
    fn from(signum: c_int) -> Self {
        Self(signum)
    }
}

impl From<SignalKind> for c_int {
    fn from(kind: SignalKind) -> Self {
        kind.0
    }
}

/// Starts to listen for a signal. Its default action does not come back when the listener is
/// dropped.
///
/// # Errors
///
/// Fails with `InvalidInput` for a number that is not a signal, for `SIGKILL` and `SIGSTOP`, which
/// cannot be caught, and for `SIGSEGV`, `SIGILL` and `SIGFPE`, after which a thread cannot go on.
/// Fails if the process is out of descriptors.
///
/// # Examples
///
/// ```
/// use tendu::signal::unix::{SignalKind, signal};
///
/// # tendu::block_on(async {
/// let mut reload = signal(SignalKind::hangup())?;
/// # rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::HUP)?;
/// while reload.recv().await.is_some() {
///     println!("reading the configuration again");
///     # break;
/// }
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub fn signal(kind: SignalKind) -> io::Result<Signal> {
    Ok(Signal {
        kind,
        listener: Listener::new(kind.0)?,
    })
}

/// As [`signal`], with Tokio's rules, for the crate that stands in for it: the listener gets no
/// earlier signal, and from this call on an untaken Ctrl-C never ends the process.
#[doc(hidden)]
pub fn signal_from_now(kind: SignalKind) -> io::Result<Signal> {
    Ok(Signal {
        kind,
        listener: Listener::from_now(kind.0)?,
    })
}

/// A listener for one signal, from [`signal`].
#[must_use = "a dropped listener receives nothing"]
pub struct Signal {
    kind: SignalKind,
    listener: Listener,
}

impl Signal {
    /// Waits until the signal has come at least once since the last call returned.
    ///
    /// Returns `None` if it cannot wait, because the current runtime has shut down.
    ///
    /// # Cancel safety
    ///
    /// Safe: a dropped call has taken no signal.
    pub async fn recv(&mut self) -> Option<()> {
        poll_fn(|cx| self.poll_recv(cx)).await
    }

    /// Polls [`recv`](Self::recv). Only the task that polled last is woken.
    pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<()>> {
        self.listener.poll_take(cx).map(Result::ok)
    }
}

impl fmt::Debug for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Signal").field(&self.kind).finish()
    }
}
