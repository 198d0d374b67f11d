//! Standard input.
//!
//! Reads go through `std`'s stream, whose buffer may hold bytes. Only a blocking read can tell
//! whether it does, so they run on the pool. All handles share one [`ReadBuffer`].

use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::task::{Context, Poll};

use rustix::event::PollFlags;
use tendu_executor::coop::poll_budgeted;

use super::job_wait::{Attempt, JobWait};
use super::read_buffer::{BlockingRead, ReadBuffer};
use super::traits::{RawRead, impl_io_traits, impl_standard_stream};
use super::{MAX_TRANSFER, sys};
use crate::fork::PerProcess;

/// A handle on the process's standard input.
///
/// A read that is still waiting does not keep the runtime from shutting down, or the process from
/// ending.
///
/// # Cancel safety
///
/// A cancelled read loses nothing: its bytes go to the next read, on this handle or any other.
/// Until they come it goes on waiting, ahead of `std::io::stdin()` and of child processes.
///
/// # Examples
///
/// ```no_run
/// use tendu::io::{AsyncBufReadExt, BufReader};
///
/// # #[tendu::main] async fn main() -> std::io::Result<()> {
/// let mut name = String::new();
/// BufReader::new(tendu::io::stdin()).read_line(&mut name).await?;
/// # Ok(()) }
/// ```
pub fn stdin() -> Stdin {
    Stdin(JobWait::default())
}

/// The process's standard input, from [`stdin`].
pub struct Stdin(JobWait);

#[derive(Clone)]
struct Input;

impl BlockingRead for Input {
    fn buffer(&self) -> &ReadBuffer {
        static BUFFER: PerProcess<ReadBuffer> = PerProcess::new();
        BUFFER.get()
    }

    /// Another process that holds the same terminal or pipe may have made it non-blocking.
    fn read(&self, buf: &mut [u8]) -> io::Result<usize> {
        loop {
            match io::stdin().read(buf) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                answer if !sys::would_block(&answer) => return answer,
                _ => _ = sys::wait(rustix::stdio::stdin(), PollFlags::IN, None),
            }
        }
    }
}

// SAFETY: `take` copies the bytes that it counts, and nothing else touches the buffer.
unsafe impl RawRead for Stdin {
    fn poll_read_uninit(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut [MaybeUninit<u8>],
    ) -> Poll<io::Result<usize>> {
        if buf.is_empty() {
            return Poll::Ready(Ok(0));
        }
        let buffer = Input.buffer();
        poll_budgeted(cx, |cx| {
            self.0.poll(cx, &buffer.job_ended, || {
                let Some(mut contents) = buffer.lock_if_idle() else {
                    return Attempt::Busy;
                };
                match contents.take(buf) {
                    Some(answer) => Attempt::Done(answer),
                    None => contents.fetch(&Input, buf.len().min(MAX_TRANSFER)),
                }
            })
        })?
    }
}

impl_io_traits!(read for Stdin);
impl_standard_stream!(Stdin, stdin);
