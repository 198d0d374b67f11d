//! Child processes, with pipes and waits that hold no thread.
//!
//! [`Command`] is the standard library's builder with `async` ways to finish. A [`Child`] that is
//! dropped goes on running unless [`kill_on_drop`](Command::kill_on_drop) was set, and in neither
//! case does it stay a zombie.
//!
//! On Linux, waiting watches a pidfd and installs no signal handler. Where there are no pidfds, as
//! on other systems, before Linux 5.3 and in some sandboxes, it listens for `SIGCHLD`.
//!
//! # Examples
//!
//! ```
//! use std::process::Stdio;
//! use tendu::io::AsyncWriteExt;
//! use tendu::process::Command;
//!
//! # tendu::block_on(async {
//! let mut sort = Command::new("sort").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
//! sort.stdin.as_mut().unwrap().write_all(b"pear\napple\n").await?;
//! let output = sort.wait_with_output().await?;
//! assert_eq!(output.stdout, b"apple\npear\n");
//! # std::io::Result::Ok(()) }).unwrap();
//! ```

mod child;
mod command;
mod exit;
mod orphans;
mod pipe;

pub use child::Child;
pub use command::Command;
pub use pipe::{ChildStderr, ChildStdin, ChildStdout};
