//! One connection's task.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};

use hyper::rt::{Read, ReadBufCursor, Write};
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::OwnedSemaphorePermit;

use super::request::answer;
use super::roll::{Entry, Order};
use super::{BoxError, Executor, HttpService};

/// Up to this many bytes, joining a head and a body costs less than having the OS gather them.
const SMALL_WRITE: usize = 1024;

/// Serves a connection until it ends or is upgraded, or the server orders it to end.
pub(super) async fn run<Io, S>(
    settings: Arc<auto::Builder<Executor>>,
    entry: Arc<Entry>,
    io: Counted<Io>,
    service: impl Future<Output = Result<S, BoxError>>,
) where
    Io: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    S: HttpService,
{
    let Some(service) = obey(&entry, pin!(service), |_| ()).await else {
        return;
    };
    let enrolled = &entry;
    let service = service_fn(move |request| answer(service.clone(), enrolled, request));
    let connection = pin!(settings.serve_connection_with_upgrades(io, service));
    obey(&entry, connection, |it| it.graceful_shutdown()).await;
}

/// Runs `work` under the server's orders. Gives nothing if it fails or is told to quit.
///
/// It is polled only by the connection's own task, so its waker stays the same.
async fn obey<T, F: Future<Output = Result<T, BoxError>>>(
    entry: &Entry,
    mut work: Pin<&mut F>,
    finish: impl FnOnce(Pin<&mut F>),
) -> Option<T> {
    let (mut finish, mut listening) = (Some(finish), false);
    poll_fn(|cx| {
        // Each order uses up the waker.
        let mut order = entry.order();
        if !listening || order != Order::Serve {
            entry.listen(cx.waker());
            (order, listening) = (entry.order(), true);
        }
        if order == Order::Quit {
            return Poll::Ready(None);
        }
        // The work goes first, so that a request which has arrived unread counts as in flight.
        let mut outcome = work.as_mut().poll(cx);
        if let Some(finish) = finish.take_if(|_| order == Order::Finish && outcome.is_pending()) {
            finish(work.as_mut());
            outcome = work.as_mut().poll(cx);
        }
        outcome.map(|result| result.map_err(trace_failure).ok())
    })
    .await
}

/// Any client can cause these at will, so they are not worth a line on stderr.
#[cfg_attr(not(feature = "tracing"), expect(unused_variables))]
fn trace_failure(error: BoxError) {
    #[cfg(feature = "tracing")]
    tracing::debug!(target: "tendu::http", ?error, "a connection failed");
}

/// A connection with its place under the cap, which it keeps through an upgrade.
pub(super) struct Counted<Io> {
    io: TokioIo<Io>,
    _place: OwnedSemaphorePermit,
}

impl<Io> Counted<Io> {
    pub(super) fn new(io: Io, place: OwnedSemaphorePermit) -> Self {
        Self {
            io: TokioIo::new(io),
            _place: place,
        }
    }
}

impl<Io: AsyncRead + Unpin> Read for Counted<Io> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Read::poll_read(Pin::new(&mut self.io), cx, buf)
    }
}

impl<Io: AsyncWrite + Unpin> Write for Counted<Io> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        Write::poll_write(Pin::new(&mut self.io), cx, buf)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if bufs.iter().map(|buf| buf.len()).sum::<usize>() > SMALL_WRITE {
            return Write::poll_write_vectored(Pin::new(&mut self.io), cx, bufs);
        }
        let (mut joined, mut len) = ([0; SMALL_WRITE], 0);
        for buf in bufs {
            joined[len..][..buf.len()].copy_from_slice(buf);
            len += buf.len();
        }
        self.poll_write(cx, &joined[..len])
    }

    fn is_write_vectored(&self) -> bool {
        Write::is_write_vectored(&self.io)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Write::poll_flush(Pin::new(&mut self.io), cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Write::poll_shutdown(Pin::new(&mut self.io), cx)
    }
}
