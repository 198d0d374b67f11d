//! A connection's bytes, in the shape that hyper asks for.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::rt::TokioIo;
use tendu_sync::OwnedSemaphorePermit;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::activity::Activity;

/// Up to this many bytes, joining a head and a body costs less than having the OS gather them.
const SMALL_WRITE: usize = 1024;
/// The most that is joined for a stream that has no vectored write. It is one TLS record.
const MOST_JOINED: usize = 16 << 10;

/// It holds the connection's permit under the cap, which it keeps through an upgrade.
pub(super) struct Transport<Io> {
    io: TokioIo<Io>,
    activity: Arc<Activity>,
    _permit: OwnedSemaphorePermit,
}

impl<Io> Transport<Io> {
    pub(super) fn new(io: Io, activity: Arc<Activity>, permit: OwnedSemaphorePermit) -> Self {
        Self {
            io: TokioIo::new(io),
            activity,
            _permit: permit,
        }
    }

    /// Makes a call that sends, and records whether it had to wait.
    fn send<T>(&mut self, call: impl FnOnce(Pin<&mut TokioIo<Io>>) -> Poll<T>) -> Poll<T>
    where
        Io: Unpin,
    {
        let outcome = call(Pin::new(&mut self.io));
        if self.activity.write_blocked.load(Relaxed) != outcome.is_pending() {
            (self.activity.write_blocked).store(outcome.is_pending(), Relaxed);
            self.activity.sends.fetch_add(1, Relaxed);
        }
        outcome
    }
}

impl<Io: AsyncRead + Unpin> Read for Transport<Io> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        let outcome = ready!(Read::poll_read(Pin::new(&mut self.io), cx, buf));
        let reads = &self.activity.reads;
        reads.store(reads.load(Relaxed) + 1, Relaxed);
        Poll::Ready(outcome)
    }
}

impl<Io: AsyncWrite + Unpin> Write for Transport<Io> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.send(|io| Write::poll_write(io, cx, buf))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let is_worth_joining = match Write::is_write_vectored(&self.io) {
            true => bufs.iter().map(|buf| buf.len()).sum::<usize>() <= SMALL_WRITE,
            false => bufs.len() > 1 && bufs[0].len() < MOST_JOINED,
        };
        if !is_worth_joining {
            return self.send(|io| Write::poll_write_vectored(io, cx, bufs));
        }
        let mut room = [MaybeUninit::uninit(); MOST_JOINED];
        let mut joined = ReadBuf::uninit(&mut room);
        for buf in bufs {
            joined.put_slice(&buf[..buf.len().min(joined.remaining())]);
        }
        self.poll_write(cx, joined.filled())
    }

    /// Otherwise hyper copies each whole body into a buffer that the connection keeps. It asks only
    /// once, which may be before a handshake has produced the stream.
    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.send(|io| Write::poll_flush(io, cx))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.send(|io| Write::poll_shutdown(io, cx))
    }
}
