//! Connections that begin with a handshake.
//!
//! The handshake is put off until the first read or write. So it needs no task, limit or timeout
//! of its own: to the server it is a connection whose first header is slow to come.

use std::fmt;
use std::io::{self, IoSlice};
use std::os::fd::RawFd;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::Listener;

/// The listener that [`ListenerExt::with_handshake`](super::ListenerExt::with_handshake) makes.
pub struct WithHandshake<L, F> {
    pub(super) listener: L,
    pub(super) begin: F,
}

impl<L, F, H, Io> Listener for WithHandshake<L, F>
where
    L: Listener,
    F: FnMut(L::Io) -> H + Send + 'static,
    H: Future<Output = io::Result<Io>> + Send + 'static,
    Io: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    type Io = Handshaking<Io>;
    type Addr = L::Addr;

    async fn accept(&mut self) -> io::Result<(Self::Io, L::Addr)> {
        let (io, peer) = self.listener.accept().await?;
        let socket = L::tcp_socket(&io);
        let state = State::Opening(Box::pin((self.begin)(io)));
        Ok((Handshaking { state, socket }, peer))
    }

    fn local_addr(&self) -> io::Result<L::Addr> {
        self.listener.local_addr()
    }

    fn tcp_socket(io: &Self::Io) -> Option<RawFd> {
        io.socket
    }
}

impl<L: fmt::Debug, F> fmt::Debug for WithHandshake<L, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listener = &self.listener;
        f.debug_tuple("WithHandshake").field(listener).finish()
    }
}

/// A connection from [`WithHandshake`]. Its first read or write completes the handshake.
pub struct Handshaking<Io> {
    state: State<Io>,
    socket: Option<RawFd>,
}

enum State<Io> {
    Opening(BoxFuture<'static, io::Result<Io>>),
    Open(Io),
    Failed,
}

impl<Io: Unpin> Handshaking<Io> {
    fn poll_open(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Pin<&mut Io>>> {
        if let State::Opening(handshake) = &mut self.state {
            let outcome = ready!(handshake.as_mut().poll(cx));
            self.state = State::Failed;
            self.state = State::Open(outcome?);
        }
        let failed = || io::Error::new(io::ErrorKind::NotConnected, "the handshake failed");
        Poll::Ready(self.if_open().ok_or_else(failed))
    }

    fn if_open(&mut self) -> Option<Pin<&mut Io>> {
        match &mut self.state {
            State::Open(io) => Some(Pin::new(io)),
            State::Opening(_) | State::Failed => None,
        }
    }
}

impl<Io: AsyncRead + Unpin> AsyncRead for Handshaking<Io> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(self.poll_open(cx))?.poll_read(cx, buf)
    }
}

/// Until the handshake is over nothing has been written, so a flush or a close does not wait for it.
impl<Io: AsyncWrite + Unpin> AsyncWrite for Handshaking<Io> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_open(cx))?.poll_write(cx, buf)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_open(cx))?.poll_write_vectored(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        matches!(&self.state, State::Open(io) if io.is_write_vectored())
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.if_open()
            .map_or(Poll::Ready(Ok(())), |io| io.poll_flush(cx))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.if_open()
            .map_or(Poll::Ready(Ok(())), |io| io.poll_shutdown(cx))
    }
}

impl<Io> fmt::Debug for Handshaking<Io> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handshaking").finish_non_exhaustive()
    }
}
