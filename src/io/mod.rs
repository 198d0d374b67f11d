//! I/O traits, standard streams and pollable descriptors.
//!
//! Tendu's sockets, files and pipes implement the I/O traits of the `futures` crate, which this
//! module re-exports with their helpers. [`Async`] does the same for any other descriptor.
//!
//! ```
//! use tendu::io::{self, Async, AsyncBufReadExt, AsyncWriteExt, BufReader};
//!
//! # tendu::block_on(async {
//! let (reader, writer) = std::io::pipe()?;
//! Async::new(writer)?.write_all(b"one\ntwo\n").await?;
//!
//! let mut line = String::new();
//! BufReader::new(Async::new(reader)?).read_line(&mut line).await?;
//! assert_eq!(line, "one\n");
//! # io::Result::Ok(()) }).unwrap();
//! ```

pub(crate) mod fd_traits;
pub(crate) mod job;
pub(crate) mod job_wait;
mod pollable;
pub(crate) mod read_buffer;
mod std_buffer;
mod stdin;
mod stdout;
pub(crate) mod sys;
pub(crate) mod traits;
pub mod unix;

use std::task::{Context, Poll};

use tendu_executor::coop::{has_budget_remaining, poll_budgeted};

/// What the drop-in crate implements its own I/O traits from. It is not for programs.
#[doc(hidden)]
pub mod raw {
    pub use super::traits::{RawRead, RawSeek, RawWrite};
    pub use crate::net::buffer::Sealed;
}

#[doc(no_inline)]
pub use std::io::{Error, ErrorKind, Result, SeekFrom};

#[cfg(feature = "futures-io")]
#[doc(no_inline)]
pub use futures_util::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncSeek, AsyncSeekExt, AsyncWrite,
    AsyncWriteExt, BufReader, BufWriter, Chain, Cursor, Empty, Lines, ReadHalf, Repeat, Sink, Take,
    WriteHalf, copy, copy_buf, empty, repeat, sink,
};
pub use pollable::Async;
pub use stdin::{Stdin, stdin};
pub use stdout::{Stderr, Stdout, stderr, stdout};
pub use tendu_reactor::{Interest, Ready};

/// Bytes that one read or write of a file or standard stream moves at most, by default. Copying
/// them takes under a millisecond, beside which a trip to the pool costs about 1%.
pub(crate) const MAX_TRANSFER: usize = 2 << 20;

/// Bytes of a transfer that cost one more unit of the task's budget. Copying them takes about as
/// long as a small socket read, so large transfers yield as often, by the clock, as small ones.
const BYTES_PER_BUDGET_UNIT: usize = 16 << 10;

/// Spends the budget that copying `bytes` on this thread is worth.
#[inline]
pub(crate) fn spend_budget_on(cx: &mut Context<'_>, bytes: usize) {
    let units = bytes / BYTES_PER_BUDGET_UNIT;
    for _ in (0..units).take_while(|_| has_budget_remaining()) {
        let _ = poll_budgeted(cx, |_| Poll::Ready(()));
    }
}
