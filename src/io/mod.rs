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

mod async_fd;
mod stdio;
pub(crate) mod traits;

/// What the drop-in crate implements its own I/O traits from. It is not for programs.
#[doc(hidden)]
pub mod raw {
    pub use super::traits::{RawRead, RawSeek, RawWrite};
    pub use crate::net::buffer::Sealed;
}

#[doc(no_inline)]
pub use std::io::{Error, ErrorKind, Result, SeekFrom};

pub use async_fd::Async;
#[doc(no_inline)]
pub use futures::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncSeek, AsyncSeekExt, AsyncWrite,
    AsyncWriteExt, BufReader, BufWriter, Chain, Cursor, Empty, Lines, ReadHalf, Repeat, Sink, Take,
    WriteHalf, copy, copy_buf, empty, repeat, sink,
};
pub use stdio::{Stderr, Stdin, Stdout, stderr, stdin, stdout};
pub use tendu_reactor::{Interest, Ready};
