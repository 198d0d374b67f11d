//! Where connections come from, and what is done when taking one fails.

use std::any::Any;
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;
use std::{fmt, net};

use tokio::io::{AsyncRead, AsyncWrite};

use super::WithHandshake;
use crate::net::{TcpListener, TcpStream, UnixListener, UnixStream, unix};
use crate::runtime::with_scheduler;
use crate::task::coop::consume_budget;
use crate::time::{Instant, sleep};

/// The wait after a failed accept. It doubles while the failures last.
const FIRST_PAUSE: Duration = Duration::from_millis(5);
/// The longest such wait, and so how late a server can be to notice that it has recovered.
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// A server at its limit of open files fails and recovers all the time. It says so this often.
const WARN_EVERY: Duration = Duration::from_secs(60);

/// A source of connections for [`serve`](super::serve).
///
/// For TLS, wrap a listener with [`with_handshake`](ListenerExt::with_handshake). A handshake
/// inside `accept` would let one silent client keep all the others out.
pub trait Listener: Send + 'static {
    /// A connection.
    type Io: AsyncRead + AsyncWrite + Unpin + Send + 'static;
    /// What is known of the peer. axum's `ConnectInfo` is made from it.
    type Addr: Send + 'static;

    /// Waits for the next connection. The server drops this future only when it stops accepting.
    ///
    /// # Errors
    ///
    /// After an aborted, reset or refused connection the server tries again at once. It stops if
    /// the OS says that this is no listening socket. After any other error it pauses and goes on.
    fn accept(&mut self) -> impl Future<Output = io::Result<(Self::Io, Self::Addr)>> + Send;

    /// The address that it listens on.
    ///
    /// # Errors
    ///
    /// The OS does not give it.
    fn local_addr(&self) -> io::Result<Self::Addr>;

    /// The TCP socket under a connection, by which the server sees that a slow client is reading.
    #[doc(hidden)]
    fn tcp_socket(io: &Self::Io) -> Option<RawFd> {
        <dyn Any>::downcast_ref(io).map(TcpStream::as_raw_fd)
    }
}

/// Connections have `TCP_NODELAY` set, since hyper gathers its own writes, and a small one that
/// waited for an acknowledgement could add 40 ms to a response.
impl Listener for TcpListener {
    type Io = TcpStream;
    type Addr = net::SocketAddr;

    async fn accept(&mut self) -> io::Result<(TcpStream, net::SocketAddr)> {
        let (stream, peer) = Self::accept(self).await?;
        // This fails only if the peer has gone, which the first read will show.
        _ = stream.set_nodelay(true);
        Ok((stream, peer))
    }

    fn local_addr(&self) -> io::Result<net::SocketAddr> {
        Self::local_addr(self)
    }
}

impl Listener for UnixListener {
    type Io = UnixStream;
    type Addr = unix::SocketAddr;

    async fn accept(&mut self) -> io::Result<(UnixStream, unix::SocketAddr)> {
        Self::accept(self).await
    }

    fn local_addr(&self) -> io::Result<unix::SocketAddr> {
        Self::local_addr(self)
    }
}

/// Ways to wrap a [`Listener`].
pub trait ListenerExt: Listener + Sized {
    /// Calls `tap` with each connection as it is accepted, for example to set a socket option.
    fn tap_io<F>(self, tap: F) -> TapIo<Self, F>
    where
        F: FnMut(&mut Self::Io) + Send + 'static,
    {
        TapIo {
            listener: self,
            tap,
        }
    }

    /// Puts each connection through a handshake, such as that of TLS:
    /// `listener.with_handshake(move |stream| acceptor.accept(stream))`.
    ///
    /// The future runs in the connection's own task, and within its header-read timeout. If it
    /// fails, only that connection is closed.
    fn with_handshake<F, H, Io>(self, begin: F) -> WithHandshake<Self, F>
    where
        F: FnMut(Self::Io) -> H + Send + 'static,
        H: Future<Output = io::Result<Io>> + Send + 'static,
        Io: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        WithHandshake {
            listener: self,
            begin,
        }
    }
}

impl<L: Listener> ListenerExt for L {}

/// The listener that [`ListenerExt::tap_io`] makes.
pub struct TapIo<L, F> {
    listener: L,
    tap: F,
}

impl<L: Listener, F: FnMut(&mut L::Io) + Send + 'static> Listener for TapIo<L, F> {
    type Io = L::Io;
    type Addr = L::Addr;

    async fn accept(&mut self) -> io::Result<(L::Io, L::Addr)> {
        let (mut io, peer) = self.listener.accept().await?;
        (self.tap)(&mut io);
        Ok((io, peer))
    }

    fn local_addr(&self) -> io::Result<L::Addr> {
        self.listener.local_addr()
    }

    fn tcp_socket(io: &L::Io) -> Option<RawFd> {
        L::tcp_socket(io)
    }
}

impl<L: fmt::Debug, F> fmt::Debug for TapIo<L, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TapIo").field(&self.listener).finish()
    }
}

/// A listener that outlasts every error which can pass.
pub(super) struct Retrying<L> {
    listener: L,
    warned: Option<Instant>,
}

impl<L: Listener> Retrying<L> {
    pub(super) fn new(listener: L) -> Self {
        Self {
            listener,
            warned: None,
        }
    }

    pub(super) async fn accept(&mut self) -> io::Result<(L::Io, L::Addr)> {
        let mut pause = FIRST_PAUSE;
        loop {
            // A custom listener may be always ready, and spend no budget itself.
            consume_budget().await;
            let error = match self.listener.accept().await {
                Err(error) if !is_final(&error) => error,
                outcome => return outcome,
            };
            if !concerns_one_connection(&error) {
                self.warn(&error);
                sleep(pause).await;
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        }
    }

    fn warn(&mut self, error: &io::Error) {
        if self.warned.is_some_and(|at| at.elapsed() < WARN_EVERY) {
            return;
        }
        self.warned = Some(Instant::now());
        let advice = match error.raw_os_error() {
            Some(libc::EMFILE | libc::ENFILE) => {
                ". Raise the limit on open files (`ulimit -n`), or set `max_connections` below it"
            }
            _ => "",
        };
        let line = format!("the HTTP server cannot accept, and keeps trying: {error}{advice}");
        #[cfg(feature = "tracing")]
        if tracing::event_enabled!(target: "tendu::http", tracing::Level::WARN) {
            return tracing::warn!(target: "tendu::http", "{line}");
        }
        tendu_executor::notice(format_args!("{line}"));
    }
}

fn is_final(error: &io::Error) -> bool {
    matches!(
        error.raw_os_error(),
        Some(libc::EBADF | libc::EINVAL | libc::ENOTSOCK)
    ) || with_scheduler(|scheduler| scheduler.is_closed())
}

fn concerns_one_connection(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset | ErrorKind::ConnectionRefused
    )
}
