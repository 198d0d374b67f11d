//! A connection's bytes, in the shape that hyper asks for.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use hyper::rt::{Read, ReadBufCursor, Write};
use tendu_sync::OwnedSemaphorePermit;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::activity::Activity;
use super::body_timer::BodyTimer;

/// Up to this many bytes, joining a head and a body costs less than having the OS gather them.
const SMALL_WRITE: usize = 1024;
/// The most that is joined for a stream that has no vectored write. It is one TLS record.
const MOST_JOINED: usize = 16 << 10;

/// It holds the connection's permit under the cap, which it keeps through an upgrade.
pub(super) struct Transport<Io> {
    io: Io,
    activity: Arc<Activity>,
    body_timer: Option<Box<BodyTimer>>,
    _permit: OwnedSemaphorePermit,
}

impl<Io> Transport<Io> {
    pub(super) fn new(io: Io, activity: Arc<Activity>, permit: OwnedSemaphorePermit) -> Self {
        Self {
            io,
            body_timer: (activity.new_body.is_some())
                .then(|| Box::new(BodyTimer::new(activity.body_timeout))),
            activity,
            _permit: permit,
        }
    }

    /// Makes a call that sends, and records whether it had to wait.
    fn send<T>(&mut self, call: impl FnOnce(Pin<&mut Io>) -> Poll<T>) -> Poll<T>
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
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut cursor: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        if let (Some(timer), Some(new_body)) = (&mut this.body_timer, &this.activity.new_body)
            && let Some(framing) = new_body.lock().take()
        {
            timer.begin_body(framing);
        }
        // SAFETY: a `ReadBuf` makes no byte uninitialised.
        let mut buf = ReadBuf::uninit(unsafe { cursor.as_mut() });
        let start = buf.filled().as_ptr();
        if Pin::new(&mut this.io).poll_read(cx, &mut buf)?.is_pending() {
            let timer = this.body_timer.as_mut();
            return timer.map_or(Poll::Pending, |timer| timer.poll(cx).map(Err));
        }
        assert!(
            buf.filled().as_ptr() == start,
            "a stream replaced its buffer"
        );
        if let Some(timer) = &mut this.body_timer {
            timer.advance(buf.filled());
        }
        let (count, reads) = (buf.filled().len(), &this.activity.reads);
        // SAFETY: the filled bytes are initialised, and are the first of the cursor.
        unsafe { cursor.advance(count) };
        reads.store(reads.load(Relaxed) + 1, Relaxed);
        Poll::Ready(Ok(()))
    }
}

impl<Io: AsyncWrite + Unpin> Write for Transport<Io> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.send(|io| io.poll_write(cx, buf))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let is_worth_joining = match self.io.is_write_vectored() {
            true => bufs.iter().map(|buf| buf.len()).sum::<usize>() <= SMALL_WRITE,
            false => bufs.len() > 1 && bufs[0].len() < MOST_JOINED,
        };
        if !is_worth_joining {
            return self.send(|io| io.poll_write_vectored(cx, bufs));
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
        self.send(|io| io.poll_flush(cx))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.send(|io| io.poll_shutdown(cx))
    }
}
