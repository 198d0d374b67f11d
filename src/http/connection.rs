//! One connection's task.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use hyper::service::service_fn;
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};

use super::client_timer::ClientTimer;
use super::registry::{Connection, Phase};
use super::request::answer;
use super::transport::Transport;
use super::{BoxError, Executor, HttpService};

/// What all the connections of a server go by.
pub(super) struct Settings {
    pub(super) hyper: auto::Builder<Executor>,
    pub(super) send_timeout: Duration,
    pub(super) request_body_timeout: Duration,
}

/// Serves a connection until it ends or is upgraded, or the server ends it.
pub(super) async fn run<Io, S>(
    settings: Arc<Settings>,
    connection: Arc<Connection>,
    io: Transport<Io>,
    service: impl Future<Output = Result<S, BoxError>>,
) where
    Io: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    S: HttpService,
{
    let connection = &connection;
    let Some(service) = drive(connection, pin!(service), |_| (), |_| Poll::Pending).await else {
        return;
    };
    let service = service_fn(move |it| answer(service.clone(), connection, it));
    let serving = pin!(settings.hyper.serve_connection_with_upgrades(io, service));
    let mut timer = ClientTimer::new(settings.send_timeout);
    let give_up = |cx: &mut Context<'_>| timer.poll(cx, connection);
    drive(connection, serving, |it| it.graceful_shutdown(), give_up).await;
}

/// Runs `work`, and calls `drain` once when the connection enters that phase. Gives nothing if the
/// work fails, if the connection is closed, or if `give_up` is ready.
async fn drive<T, F: Future<Output = Result<T, BoxError>>>(
    connection: &Connection,
    mut work: Pin<&mut F>,
    drain: impl FnOnce(Pin<&mut F>),
    mut give_up: impl FnMut(&mut Context<'_>) -> Poll<&'static str>,
) -> Option<T> {
    let mut drain = Some(drain);
    poll_fn(|cx| {
        connection.activity.task.register(cx.waker());
        let phase = connection.phase();
        if phase == Phase::Closed {
            return Poll::Ready(None);
        }
        // The work goes first, so that a request which has arrived unread counts as in flight.
        let mut outcome = work.as_mut().poll(cx);
        if let Some(drain) = drain.take_if(|_| phase == Phase::Draining && outcome.is_pending()) {
            drain(work.as_mut());
            outcome = work.as_mut().poll(cx);
        }
        if outcome.is_pending() {
            outcome = give_up(cx).map(|reason| Err(reason.into()));
        }
        outcome.map(|result| result.map_err(trace_failure).ok())
    })
    .await
}

/// Any client can cause these at will, so they are not worth a line on stderr. Of the causes only
/// the OS's is shown, since HTTP/2's can quote text that the client sent.
#[cfg_attr(not(feature = "tracing"), expect(unused_variables))]
fn trace_failure(error: BoxError) {
    #[cfg(feature = "tracing")]
    tracing::debug!(
        target: "tendu::http",
        %error,
        cause = ?error.source().and_then(|it| it.downcast_ref().map(std::io::Error::kind)),
        "a connection failed",
    );
}
