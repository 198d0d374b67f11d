//! A running child.
//!
//! Exactly one party reaps it: this handle, or [`orphans`] once the handle is dropped. Until then
//! the process id cannot be reused, so a kill never reaches a stranger.

use std::process::{ExitStatus, Output};
use std::{fmt, io};

use rustix::io::Errno;

use super::exit::ExitWatch;
use super::{ChildStderr, ChildStdin, ChildStdout, orphans};
use crate::io::traits::{RawRead, read_to_end};

/// A child process, from [`Command::spawn`](super::Command::spawn).
///
/// Dropping it leaves the process running, unless
/// [`kill_on_drop`](super::Command::kill_on_drop) was set. Either way it is reaped when it exits.
#[derive(Debug)]
pub struct Child {
    /// The child's input, if it was piped.
    pub stdin: Option<ChildStdin>,
    /// The child's output, if it was piped.
    pub stdout: Option<ChildStdout>,
    /// The child's error output, if it was piped.
    pub stderr: Option<ChildStderr>,
    // A field of its own, so that `Child` has no destructor and the pipes can be moved out.
    process: Process,
}

impl Child {
    pub(super) fn new(mut child: std::process::Child, kill_on_drop: bool) -> io::Result<Child> {
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        // If a pipe fails the caller gets no handle, so the child must not run on unseen.
        let mut process = Process {
            child: Some(child),
            watch: ExitWatch::None,
            status: None,
            kill_on_drop: true,
        };
        let stdin = pipes.0.map(ChildStdin::from_std).transpose()?;
        let stdout = pipes.1.map(ChildStdout::from_std).transpose()?;
        let stderr = pipes.2.map(ChildStderr::from_std).transpose()?;
        process.kill_on_drop = kill_on_drop;
        Ok(Child {
            stdin,
            stdout,
            stderr,
            process,
        })
    }

    /// Returns the process id, or `None` once the child has been reaped and the id may be reused.
    pub fn id(&self) -> Option<u32> {
        self.process.child.as_ref().map(std::process::Child::id)
    }

    /// Sends `SIGKILL` and does not wait. Does nothing if the child has exited.
    ///
    /// # Errors
    ///
    /// Fails if this process may not signal the child.
    pub fn start_kill(&mut self) -> io::Result<()> {
        self.process
            .child
            .as_mut()
            .map_or(Ok(()), std::process::Child::kill)
    }

    /// Sends `SIGKILL` and waits for the child to exit.
    ///
    /// # Errors
    ///
    /// As for [`start_kill`](Self::start_kill) and [`wait`](Self::wait).
    ///
    /// # Cancel safety
    ///
    /// The first poll sends the signal. After that it is as safe as `wait`.
    pub async fn kill(&mut self) -> io::Result<()> {
        self.start_kill()?;
        self.wait().await.map(drop)
    }

    /// Waits for the child to exit. Later calls return the same status.
    ///
    /// It first closes [`stdin`](Self::stdin), so that a child that reads it cannot wait forever.
    /// Take the pipe out beforehand to keep it open.
    ///
    /// # Errors
    ///
    /// Fails if the current runtime has shut down, and can then be called again. Fails if other code
    /// has reaped the child. A shortage of descriptors, or a sandbox, only delays the answer a little.
    ///
    /// # Cancel safety
    ///
    /// Safe: the status goes to the next call. `stdin` stays closed.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.stdin = None;
        self.process.wait().await
    }

    /// Returns the exit status if the child has exited, without waiting.
    ///
    /// # Errors
    ///
    /// Fails if other code has reaped the child.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.process.try_wait()
    }

    /// Closes `stdin`, reads `stdout` and `stderr` to their ends at the same time, and waits for
    /// the child to exit. A stream that was not piped, or was taken, gives no bytes.
    ///
    /// # Errors
    ///
    /// Fails if a read fails, or as [`wait`](Self::wait) does.
    ///
    /// # Cancel safety
    ///
    /// Not safe: a dropped call drops the child, its pipes and what was read from them.
    pub async fn wait_with_output(mut self) -> io::Result<Output> {
        self.stdin = None;
        let (stdout, stderr) = crate::try_join!(read_all(self.stdout), read_all(self.stderr))?;
        let status = self.process.wait().await?;
        Ok(Output {
            status,
            stdout,
            stderr,
        })
    }
}

async fn read_all(pipe: Option<impl RawRead>) -> io::Result<Vec<u8>> {
    match pipe {
        Some(mut pipe) => read_to_end(&mut pipe).await,
        None => Ok(Vec::new()),
    }
}

struct Process {
    /// `None` once the id is no longer ours.
    child: Option<std::process::Child>,
    watch: ExitWatch,
    status: Option<ExitStatus>,
    kill_on_drop: bool,
}

impl Process {
    fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        if let Some(child) = &mut self.child {
            match child.try_wait() {
                Ok(None) => return Ok(None),
                Ok(status) => self.status = status,
                // The only error of a `waitpid` that does not block: other code reaped the child.
                Err(_) => {}
            }
            (self.child, self.watch) = (None, ExitWatch::None);
        }
        self.status.map(Some).ok_or(Errno::CHILD.into())
    }

    async fn wait(&mut self) -> io::Result<ExitStatus> {
        tendu_executor::coop::consume_budget().await;
        let outcome = match &mut self.child {
            Some(child) => self.watch.wait(child).await,
            None => Err(Errno::CHILD.into()),
        };
        // The standard library remembers the status. This takes it, or forgets a stolen child's id.
        self.try_wait()?.map_or(outcome, Ok)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Ok(None) = self.try_wait()
            && let Some(mut child) = self.child.take()
        {
            if self.kill_on_drop {
                // It fails only for a child that has changed its user, which we cannot help.
                let _ = child.kill();
            }
            orphans::adopt(child);
        }
    }
}

impl fmt::Debug for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Process")
            .field("id", &self.child.as_ref().map(std::process::Child::id))
            .field("status", &self.status)
            .field("kill_on_drop", &self.kill_on_drop)
            .finish()
    }
}
