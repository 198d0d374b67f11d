//! The server: its settings, its loop of accepts, and its shutdown.
//!
//! Shutdown is close, then drain: the listener is dropped, every connection is told to finish its
//! requests, and those that are still open at the deadline are closed.

use std::future::pending;
use std::marker::PhantomData;
use std::panic::Location;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use futures_util::future::{BoxFuture, Either, select};
use hyper_util::server::conn::auto;
use tendu_executor::Scheduler;
use tendu_sync::Semaphore;

use super::activity::Activity;
use super::connection::{self, Settings};
use super::listener::Retrying;
use super::registry::{Phase, Registry};
use super::transport::Transport;
use super::{Executor, IntoService, Listener, Timer, router};
use crate::runtime::default_scheduler;
use crate::time::timeout;

/// How long a client may take over a request's head, or stay idle before it. As hyper advises.
const HEADER_READ_TIMEOUT: Duration = Duration::from_secs(30);
/// HTTP/2 has no such timeout. A silent client is pinged after this long, and dropped unless it
/// answers within as long again.
const PING_AFTER: Duration = Duration::from_secs(30);
/// How long a client may leave a response unread, or pause in a request's body. As for the head.
const PROGRESS_TIMEOUT: Duration = Duration::from_secs(30);
/// Under the 30 seconds after which Kubernetes kills a process, so that the report gets out.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(25);

/// Serves HTTP/1 and HTTP/2 on `listener`, once the result is awaited.
///
/// `service` is an axum `Router`, or [any other](IntoService) tower service. Each connection, and
/// each HTTP/2 stream, is a task on the current runtime. A handler that blocks delays no other such
/// task, and its stall report [names the route](super::RouterLayer). One that panics ends only its
/// own.
///
/// ```
/// use std::net::SocketAddr;
/// use std::time::Duration;
///
/// use axum::{Router, routing::get};
/// use tendu::net::TcpListener;
///
/// # tendu::block_on(async {
/// # let stop = async {};
/// let app = Router::new().route("/", get(async || "hello"));
/// let listener = TcpListener::bind(SocketAddr::from(([127, 0, 0, 1], 0))).await?;
/// tendu::http::serve(listener, app)
///     .max_connections(10_000)
///     .with_graceful_shutdown(stop)
///     .shutdown_timeout(Duration::from_secs(10))
///     .await?;
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
///
/// # Errors
///
/// The future gives `TimedOut`, with [`Abandoned`](super::Abandoned) inside, if a graceful shutdown
/// reaches its deadline. It also ends, after such a shutdown, with the error of a listener that can
/// never accept again. It outlasts other errors, such as too many open files.
///
/// # Cancel safety
///
/// Dropping the future closes the listener. Open connections finish their requests in the
/// background, with no deadline, and take no more.
#[track_caller]
pub fn serve<L, S, Kind>(listener: L, mut service: S) -> Serve<L, S, Kind>
where
    L: Listener,
    S: IntoService<L::Addr, Kind>,
{
    let is_router = router::prepare(&mut service);
    let mut hyper = auto::Builder::new(Executor);
    hyper
        .http1()
        .timer(Timer)
        .header_read_timeout(HEADER_READ_TIMEOUT);
    hyper
        .http2()
        .timer(Timer)
        .keep_alive_interval(PING_AFTER)
        .keep_alive_timeout(PING_AFTER)
        // WebSockets over HTTP/2.
        .enable_connect_protocol();
    Serve {
        accepting: Accepting {
            listener,
            service,
            is_router,
            settings: Settings {
                hyper,
                send_timeout: PROGRESS_TIMEOUT,
                request_body_timeout: PROGRESS_TIMEOUT,
            },
            max_connections: Semaphore::MAX_PERMITS,
            location: Location::caller(),
        },
        signal: Box::pin(pending()),
        shutdown_timeout: SHUTDOWN_TIMEOUT,
        _kind: PhantomData,
    }
}

/// A server that has not started. [`serve`] makes it, and awaiting it runs it.
///
/// To spawn it, use [`into_future`](IntoFuture::into_future).
#[must_use = "a server does nothing until it is awaited"]
pub struct Serve<L, S, Kind> {
    accepting: Accepting<L, S>,
    signal: BoxFuture<'static, ()>,
    shutdown_timeout: Duration,
    _kind: PhantomData<fn() -> Kind>,
}

impl<L: Listener, S, Kind> Serve<L, S, Kind> {
    /// Shuts down when `signal` is ready: closes the listener and the idle connections, and waits
    /// for the requests in flight, for at most the [`shutdown_timeout`](Self::shutdown_timeout).
    ///
    /// An upgraded HTTP/1 connection, such as a WebSocket, belongs to the task that took it. It is
    /// neither waited for nor closed.
    pub fn with_graceful_shutdown<F>(mut self, signal: F) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.signal = Box::pin(signal);
        self
    }

    /// Sets how long a graceful shutdown waits. The default is 25 seconds, and `Duration::MAX`
    /// waits for ever.
    ///
    /// Then the remaining handlers are dropped at their next `.await`, and the server's error says
    /// what was [abandoned](super::Abandoned).
    pub fn shutdown_timeout(mut self, duration: Duration) -> Self {
        self.shutdown_timeout = duration;
        self
    }

    /// Sets how long a client may read nothing of a response before its connection is closed. The
    /// default is 30 seconds, and `Duration::MAX` waits for ever.
    ///
    /// The time starts again whenever the client reads. An upgraded connection has no such limit.
    /// If an HTTP/2 client leaves only some of its streams unread, those are reset.
    ///
    /// # Panics
    ///
    /// If `duration` is zero.
    #[track_caller]
    pub fn send_timeout(mut self, duration: Duration) -> Self {
        self.accepting.settings.send_timeout = nonzero("send_timeout", duration);
        self
    }

    /// Sets how long a handler waits for the next piece of a request's body before it gets an
    /// error. The default is 30 seconds, and `Duration::MAX` waits for ever.
    ///
    /// Over HTTP/2 it applies only [in an axum router](super::RouterLayer), and not to a body of
    /// undeclared length, such as a gRPC stream. There, pings find a client that has gone.
    ///
    /// # Panics
    ///
    /// If `duration` is zero.
    #[track_caller]
    pub fn request_body_timeout(mut self, duration: Duration) -> Self {
        self.accepting.settings.request_body_timeout = nonzero("request_body_timeout", duration);
        self
    }

    /// Accepts no connection while `max` are open, idle and upgraded ones included. Further
    /// clients wait in the listener's backlog. By default only the OS sets a limit.
    ///
    /// # Panics
    ///
    /// If `max` is 0.
    #[track_caller]
    pub fn max_connections(mut self, max: usize) -> Self {
        assert!(
            max > 0,
            "`max_connections` is 0, so no client could be served; it must be at least 1"
        );
        self.accepting.max_connections = max.min(Semaphore::MAX_PERMITS);
        self
    }

    /// Changes hyper's settings.
    ///
    /// They start as hyper's defaults, with a header-read timeout of 30 seconds, and with a ping to
    /// any HTTP/2 client that has been silent for as long.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # tendu::block_on(async {
    /// # let listener = tendu::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    /// # let app: axum::Router = axum::Router::new();
    /// let server = tendu::http::serve(listener, app).configure(|hyper| {
    ///     hyper.http1().header_read_timeout(Duration::from_secs(5));
    ///     hyper.http2().max_concurrent_streams(100);
    /// });
    /// # });
    /// ```
    pub fn configure(mut self, change: impl FnOnce(&mut auto::Builder<Executor>)) -> Self {
        change(&mut self.accepting.settings.hyper);
        self
    }

    /// The address that the listener is bound to.
    ///
    /// # Errors
    ///
    /// As [`Listener::local_addr`].
    pub fn local_addr(&self) -> io::Result<L::Addr> {
        self.accepting.listener.local_addr()
    }
}

#[track_caller]
fn nonzero(setting: &str, duration: Duration) -> Duration {
    assert!(
        !duration.is_zero(),
        "`{setting}` is 0, so any wait for a client would fail; `Duration::MAX` turns it off"
    );
    duration
}

impl<L, S, Kind: 'static> IntoFuture for Serve<L, S, Kind>
where
    L: Listener,
    S: IntoService<L::Addr, Kind>,
{
    type Output = io::Result<()>;
    type IntoFuture = BoxFuture<'static, io::Result<()>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let registry = Arc::<Registry>::default();
            let failure = match select(self.signal, pin!(self.accepting.run(&registry))).await {
                Either::Left(_) => None,
                Either::Right((error, _)) => Some(error),
            };
            _ = timeout(self.shutdown_timeout, registry.emptied()).await;
            match (failure, registry.abandon()) {
                (Some(error), _) => Err(error),
                (None, Some(left)) => Err(io::Error::new(io::ErrorKind::TimedOut, left)),
                (None, None) => Ok(()),
            }
        })
    }
}

impl<L: fmt::Debug, S, Kind> fmt::Debug for Serve<L, S, Kind> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Serve")
            .field("listener", &self.accepting.listener)
            .field("shutdown_timeout", &self.shutdown_timeout)
            .finish_non_exhaustive()
    }
}

/// The part of a server that is dropped when its shutdown begins.
struct Accepting<L, S> {
    listener: L,
    service: S,
    is_router: bool,
    settings: Settings,
    max_connections: usize,
    /// The call of `serve`, which reports show as the place where the tasks were spawned.
    location: &'static Location<'static>,
}

impl<L: Listener, S> Accepting<L, S> {
    /// Accepts until the listener fails for good. However it ends, the listener is closed and then
    /// the connections are told to finish.
    async fn run<Kind: 'static>(self, registry: &Arc<Registry>) -> io::Error
    where
        S: IntoService<L::Addr, Kind>,
    {
        let _drain = DrainOnDrop(registry);
        let mut listener = Retrying::new(self.listener);
        let settings = Arc::new(self.settings);
        let permits = Arc::new(Semaphore::new(self.max_connections));
        let name = Some(Arc::from("http connection"));
        loop {
            let permit = permits.clone().acquire_owned().await;
            let permit = permit.expect("the semaphore is never closed");
            let (io, peer) = match listener.accept().await {
                Ok(accepted) => accepted,
                Err(error) => return error,
            };
            let service = self.service.clone();
            let service = async move { service.into_service(peer).await };
            let activity = Arc::new(Activity {
                socket: L::tcp_socket(&io),
                body_timeout: settings.request_body_timeout,
                new_body: (!self.is_router).then(Default::default),
                ..Activity::default()
            });
            let io = Transport::new(io, activity.clone(), permit);
            let connection = registry.register(activity);
            let task = Box::pin(connection::run(settings.clone(), connection, io, service));
            Scheduler::spawn_on_current(task, name.clone(), self.location, default_scheduler);
        }
    }
}

struct DrainOnDrop<'a>(&'a Registry);

impl Drop for DrainOnDrop<'_> {
    fn drop(&mut self) {
        self.0.advance_to(Phase::Draining);
    }
}
