//! Learning that a child has exited, by the best means that the system allows.
//!
//! That is a pidfd on Linux, else `SIGCHLD`, else a timer, so no refusal by the OS fails a wait.
//! The child has not been reaped, so its id is still its own. It is looked at once more after each
//! watch has begun, so an exit before that is not missed.

use std::future::poll_fn;
use std::io;
use std::os::fd::OwnedFd;
use std::process::{Child, ExitStatus};

use libc::{EMFILE, ENFILE, ENOMEM, SIGCHLD};

use crate::io::Async;
use crate::signal::listener::{Listener, RETRY_PAUSE};

/// What watches one child. It is kept between waits, so that one in a `select!` loop is cheap.
#[derive(Default)]
pub(super) enum ExitWatch {
    #[default]
    None,
    /// Becomes readable when its process exits.
    Pidfd(Async<OwnedFd>),
    /// Comes when any child exits.
    Sigchld(Listener),
}

impl ExitWatch {
    /// Reaps `child`. Fails if other code has done so, or if the current runtime has shut down.
    pub(super) async fn wait(&mut self, child: &mut Child) -> io::Result<ExitStatus> {
        // Whether the poller has refused the pidfd.
        let mut refused = false;
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            match self {
                Self::None => match Self::begin(child, refused) {
                    Some(watch) => *self = watch,
                    None => crate::time::sleep(RETRY_PAUSE).await,
                },
                Self::Pidfd(pidfd) => {
                    let reap = |_: &_| child.try_wait()?.ok_or(io::ErrorKind::WouldBlock.into());
                    match pidfd.read_with(reap).await {
                        Err(error) if error.raw_os_error().is_some() => refused = true,
                        outcome => return outcome,
                    }
                    *self = Self::None;
                }
                Self::Sigchld(listener) => poll_fn(|cx| listener.poll_arrival(cx)).await?,
            }
        }
    }

    fn begin(child: &Child, without_pidfd: bool) -> Option<Self> {
        match (!without_pidfd).then(|| pidfd(child)) {
            // It is only polled, never read, so its blocking mode does not matter.
            Some(Ok(pidfd)) => Some(Self::Pidfd(Async::from_nonblocking(pidfd))),
            // A shortage passes, but a signal handler would stay for good.
            Some(Err(error)) if matches!(error.raw_os_error(), Some(EMFILE | ENFILE | ENOMEM)) => {
                None
            }
            _ if crate::signal::is_blocked(SIGCHLD) => None,
            _ => Listener::new(SIGCHLD).ok().map(Self::Sigchld),
        }
    }
}

#[cfg(all(target_os = "linux", not(tendu_portable)))]
fn pidfd(child: &Child) -> io::Result<OwnedFd> {
    use rustix::process::{Pid, PidfdFlags, pidfd_open};

    Ok(pidfd_open(Pid::from_child(child), PidfdFlags::empty())?)
}

#[cfg(not(all(target_os = "linux", not(tendu_portable))))]
fn pidfd(_child: &Child) -> io::Result<OwnedFd> {
    Err(io::ErrorKind::Unsupported.into())
}
