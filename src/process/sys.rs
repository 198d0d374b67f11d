//! How each system says that a child may have exited.
//!
//! `ExitWatch::new` takes a child that has not been reaped, so its id is still its own. `wait`
//! looks at the child once after the watch has begun, so an exit before that is not missed.

use std::time::Duration;

pub(super) use watch::ExitWatch;

/// How often a child is looked at while there is no descriptor to watch it with. A look is two
/// system calls, and this is how late its exit is noticed.
pub(super) const RETRY_PAUSE: Duration = Duration::from_millis(20);

#[cfg(all(target_os = "linux", not(tendu_portable)))]
mod watch {
    use std::io;
    use std::os::fd::OwnedFd;
    use std::process::{Child, ExitStatus};

    use rustix::process::{Pid, PidfdFlags, pidfd_open};

    use crate::io::Async;

    /// A pidfd, which becomes readable when its process exits.
    pub struct ExitWatch(Async<OwnedFd>);

    impl ExitWatch {
        pub fn new(child: &Child) -> io::Result<ExitWatch> {
            // It is only polled, never read, so its blocking mode does not matter.
            let pidfd = pidfd_open(Pid::from_child(child), PidfdFlags::empty())?;
            Ok(ExitWatch(Async::from_nonblocking(pidfd)))
        }

        pub async fn wait(&mut self, child: &mut Child) -> io::Result<ExitStatus> {
            let reap = |_: &OwnedFd| child.try_wait()?.ok_or(io::ErrorKind::WouldBlock.into());
            self.0.read_with(reap).await
        }
    }
}

#[cfg(not(all(target_os = "linux", not(tendu_portable))))]
mod watch {
    use std::future::poll_fn;
    use std::io;
    use std::process::{Child, ExitStatus};

    use crate::signal::listener::Listener;

    /// A listener for `SIGCHLD`, which comes when any child exits.
    pub struct ExitWatch(Listener);

    impl ExitWatch {
        pub fn new(_child: &Child) -> io::Result<ExitWatch> {
            Listener::new(libc::SIGCHLD).map(ExitWatch)
        }

        pub async fn wait(&mut self, child: &mut Child) -> io::Result<ExitStatus> {
            loop {
                if let Some(status) = child.try_wait()? {
                    return Ok(status);
                }
                poll_fn(|cx| self.0.poll_arrival(cx)).await?;
            }
        }
    }
}
