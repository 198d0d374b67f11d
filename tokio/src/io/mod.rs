//! Tokio's I/O traits, the helpers for them, and the standard streams.
//!
//! A stream implements [`AsyncRead`], [`AsyncWrite`], [`AsyncBufRead`] or [`AsyncSeek`], and a
//! program calls it through the methods of the `Ext` traits. Tendu's sockets, files and pipes
//! implement them, and read straight into the caller's memory.
//!
//! ```
//! use tokio::io::{self, AsyncBufReadExt, AsyncWriteExt, BufReader};
//!
//! # tendu::block_on(async {
//! let (mut near, far) = tokio::net::UnixStream::pair()?;
//! near.write_all(b"one\ntwo\n").await?;
//!
//! let mut lines = BufReader::new(far).lines();
//! assert_eq!(lines.next_line().await?.as_deref(), Some("one"));
//! # io::Result::Ok(()) }).unwrap();
//! ```
//!
//! A helper that makes one call on the stream, such as `read`, reports every error. One that makes
//! as many calls as it takes, such as `read_exact` or [`copy`], repeats a call that fails with
//! [`ErrorKind::Interrupted`].

// The traits, and their implementations for types of other crates.
#[macro_use]
mod forward;
mod read_buf;
mod std_types;
mod tendu_types;
mod traits;

// What is built on them.
mod adapters;
mod buffered;
mod copy;
mod ext;
mod halves;
mod memory;
mod steps;
mod trivial;

#[doc(no_inline)]
pub use std::io::{Error, ErrorKind, Result, SeekFrom};

pub use tendu::io::{Interest, Ready, Stderr, Stdin, Stdout, stderr, stdin, stdout};

/// Readiness of any descriptor.
pub mod unix {
    pub use tendu::io::unix::*;

    #[doc(hidden)]
    #[deprecated = "renamed to `AsyncFdRegisterError`"]
    pub type AsyncFdTryNewError<T> = AsyncFdRegisterError<T>;
}

pub use self::adapters::{Chain, Join, Take, join};
pub use self::buffered::{BufReader, BufStream, BufWriter};
pub use self::copy::{copy, copy_bidirectional, copy_bidirectional_with_sizes, copy_buf};
pub use self::ext::{AsyncBufReadExt, AsyncReadExt, AsyncSeekExt, AsyncWriteExt, Lines, Split};
pub use self::halves::{ReadHalf, WriteHalf, split};
#[allow(deprecated)]
pub use self::memory::simplex;
pub use self::memory::{DuplexStream, SimplexStream, duplex};
pub use self::read_buf::ReadBuf;
pub use self::traits::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite};
pub use self::trivial::{Empty, Repeat, Sink, empty, repeat, sink};
