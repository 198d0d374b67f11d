//! The builder of child processes.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{ExitStatus, Output, Stdio};

use super::Child;

/// Describes a process to start. It wraps [`std::process::Command`], whose defaults it keeps.
///
/// # Examples
///
/// ```
/// # tendu::block_on(async {
/// let output = tendu::process::Command::new("echo").arg("hello").output().await?;
/// assert!(output.status.success());
/// assert_eq!(output.stdout, b"hello\n");
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
#[derive(Debug)]
pub struct Command {
    std: std::process::Command,
    kill_on_drop: bool,
}

/// Builder methods that the standard library's command has under the same name.
macro_rules! forward {
    ($($(#[$doc:meta])* $name:ident[$($generics:tt)*]($($argument:ident: $type:ty),*);)*) => {$(
        $(#[$doc])*
        pub fn $name<$($generics)*>(&mut self, $($argument: $type),*) -> &mut Command {
            self.std.$name($($argument),*);
            self
        }
    )*};
}

impl Command {
    /// Describes a run of `program`, which is looked up in `PATH` unless it contains a slash.
    pub fn new<S: AsRef<OsStr>>(program: S) -> Command {
        std::process::Command::new(program).into()
    }

    forward! {
        /// Adds an argument. No shell sees it, so it needs no quoting.
        arg[S: AsRef<OsStr>](arg: S);
        /// Adds several arguments.
        args[I: IntoIterator<Item = S>, S: AsRef<OsStr>](args: I);
        /// Sets the name that the program sees as its own.
        arg0[S: AsRef<OsStr>](arg: S);
        /// Sets an environment variable.
        env[K: AsRef<OsStr>, V: AsRef<OsStr>](key: K, val: V);
        /// Sets several environment variables.
        envs[I: IntoIterator<Item = (K, V)>, K: AsRef<OsStr>, V: AsRef<OsStr>](vars: I);
        /// Keeps an environment variable from the child.
        env_remove[K: AsRef<OsStr>](key: K);
        /// Keeps every inherited variable, and every one set so far, from the child.
        env_clear[]();
        /// Sets the child's working directory.
        current_dir[P: AsRef<Path>](dir: P);
        /// Sets where the child's input comes from.
        stdin[T: Into<Stdio>](cfg: T);
        /// Sets where the child's output goes.
        stdout[T: Into<Stdio>](cfg: T);
        /// Sets where the child's error output goes.
        stderr[T: Into<Stdio>](cfg: T);
        /// Sets the child's user id.
        uid[](id: u32);
        /// Sets the child's group id.
        gid[](id: u32);
        /// Puts the child in a process group; 0 makes a new one, which the terminal's Ctrl-C does
        /// not reach.
        process_group[](pgroup: i32);
    }

    /// Runs `f` in the child, between `fork` and `exec`.
    ///
    /// # Safety
    ///
    /// As for [`CommandExt::pre_exec`]: the other threads are gone and their locks may be held, so
    /// `f` may do only what is safe in a signal handler.
    pub unsafe fn pre_exec<F>(&mut self, f: F) -> &mut Command
    where
        F: FnMut() -> io::Result<()> + Send + Sync + 'static,
    {
        // SAFETY: the caller keeps the same contract.
        unsafe { self.std.pre_exec(f) };
        self
    }

    /// Sets whether dropping the [`Child`], or a future that holds it, sends it `SIGKILL`. By
    /// default it does not.
    pub fn kill_on_drop(&mut self, kill_on_drop: bool) -> &mut Command {
        self.kill_on_drop = kill_on_drop;
        self
    }

    /// Returns what [`kill_on_drop`](Self::kill_on_drop) was set to.
    pub fn get_kill_on_drop(&self) -> bool {
        self.kill_on_drop
    }

    /// Returns the standard library's command inside.
    pub fn as_std(&self) -> &std::process::Command {
        &self.std
    }

    /// Returns the standard library's command inside, to change it.
    pub fn as_std_mut(&mut self) -> &mut std::process::Command {
        &mut self.std
    }

    /// Unwraps the standard library's command, which has no `kill_on_drop`.
    pub fn into_std(self) -> std::process::Command {
        self.std
    }

    /// Starts the process. Streams that were not set are inherited.
    ///
    /// The calling thread waits until the program has been loaded, which is how a failure to load
    /// it can be returned here.
    ///
    /// # Errors
    ///
    /// Returns the OS's error, such as `NotFound` or `PermissionDenied`.
    pub fn spawn(&mut self) -> io::Result<Child> {
        self.spawn_with(std::process::Command::spawn)
    }

    /// Like [`spawn`](Self::spawn), but `with` starts the process.
    ///
    /// # Errors
    ///
    /// Returns the error of `with`. Fails, and kills the child, if its pipes cannot be set up.
    pub fn spawn_with(
        &mut self,
        with: impl FnOnce(&mut std::process::Command) -> io::Result<std::process::Child>,
    ) -> io::Result<Child> {
        Child::new(with(&mut self.std)?, self.kill_on_drop)
    }

    /// Starts nothing in a runtime that has shut down. The wait would fail, and the caller could not
    /// tell from the error that the command had run.
    fn spawn_to_await(&mut self) -> io::Result<Child> {
        tendu_reactor::ensure_running()?;
        self.spawn()
    }

    /// Starts the process at once, and returns a future of its exit status. Any pipes to it are
    /// closed, since nobody could serve them.
    ///
    /// # Errors
    ///
    /// As for [`spawn`](Self::spawn) and [`Child::wait`].
    ///
    /// # Cancel safety
    ///
    /// Dropping the future drops the [`Child`], which runs on unless `kill_on_drop` was set.
    pub fn status(&mut self) -> impl Future<Output = io::Result<ExitStatus>> + use<> {
        let child = self.spawn_to_await();
        async move {
            let mut child = child?;
            (child.stdout, child.stderr) = (None, None);
            child.wait().await
        }
    }

    /// Starts the process at once with its output and error output piped, whatever was set for
    /// them, and returns a future of all that it wrote and its exit status.
    ///
    /// # Errors
    ///
    /// As for [`spawn`](Self::spawn) and [`Child::wait_with_output`].
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses the output and drops the [`Child`], which runs on unless
    /// `kill_on_drop` was set.
    pub fn output(&mut self) -> impl Future<Output = io::Result<Output>> + use<> {
        let child = self
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn_to_await();
        async move { child?.wait_with_output().await }
    }
}

impl From<std::process::Command> for Command {
    fn from(std: std::process::Command) -> Command {
        Command {
            std,
            kill_on_drop: false,
        }
    }
}
