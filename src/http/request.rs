//! One request, from its head to the last byte of its response.
//!
//! The handler's future, the response's body and each piece of that body hold the request's
//! [`InFlight`]. So it lasts until hyper has written them all, which for a slow client is long after
//! hyper has taken the last piece.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};

use hyper::body::{Body, Incoming};
use hyper::{Method, Request, Response, Version};
use tendu_executor::labelled;

use super::body_timer::Framing;
use super::registry::{Connection, InFlight};
use super::response::ResponseBody;
use super::{BoxError, HttpService};

thread_local! {
    /// An HTTP/2 request, for the [`Executor`](super::Executor), which hyper calls next to spawn it.
    pub(super) static NEW_STREAM: Cell<Option<Weak<InFlight>>> = const { Cell::new(None) };
    /// The request whose service is being polled, until a [`RouterLayer`](super::RouterLayer) takes it.
    /// An extension of the request would cost an allocation and two lookups.
    pub(super) static UNROUTED: Cell<Option<Arc<InFlight>>> = const { Cell::new(None) };
}

/// Keeps a request in [`UNROUTED`] for one poll, and takes it back even after a panic.
struct Offered<'a>(&'a mut Option<Arc<InFlight>>);

impl Offered<'_> {
    fn swap(&mut self) {
        *self.0 = UNROUTED.replace(self.0.take());
    }
}

impl Drop for Offered<'_> {
    fn drop(&mut self) {
        self.swap();
    }
}

/// Answers `request`. The service is first called in the future, which for HTTP/2 is the stream's
/// own task, so that neither a panic nor a stall in it reaches the other streams.
pub(super) fn answer<S: HttpService>(
    service: S,
    connection: &Arc<Connection>,
    request: Request<Incoming>,
) -> impl Future<Output = Result<Response<ResponseBody<S::Body>>, BoxError>> + Send + use<S> {
    let in_flight = connection.begin_request(method_name(request.method()));
    let is_http2 = request.version() == Version::HTTP_2;
    if is_http2 {
        NEW_STREAM.set(Some(Arc::downgrade(&in_flight)));
    } else if let Some(new_body) = &connection.activity.new_body {
        let length = request.body().size_hint().exact();
        *new_body.lock() = Some(length.map_or(Framing::Chunked, Framing::Length));
    }
    async move {
        let (mut response, mut unrouted) =
            (pin!(service.respond(request)), Some(in_flight.clone()));
        let response = poll_fn(|cx| {
            let mut offered = Offered(&mut unrouted);
            offered.swap();
            response.as_mut().poll(cx)
        })
        .await?;
        if is_http2 && in_flight.method == "CONNECT" && response.status().is_success() {
            (in_flight.connection.activity.has_tunnel).store(true, Relaxed);
        }
        Ok(response.map(|body| ResponseBody::new(body, in_flight, is_http2)))
    }
}

/// A client may make a method up, and no text of a client's may reach a log.
fn method_name(method: &Method) -> &'static str {
    const STANDARD: [&str; 9] = [
        "GET", "POST", "PUT", "DELETE", "HEAD", "OPTIONS", "PATCH", "CONNECT", "TRACE",
    ];
    let standard = STANDARD.into_iter().find(|name| method == name);
    standard.unwrap_or("OTHER")
}

/// Runs `poll` so that a stall in it is reported under `name`, if there is one.
pub(super) fn poll_named<T>(
    name: Option<&Arc<str>>,
    cx: &mut Context<'_>,
    mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
) -> Poll<T> {
    match name {
        Some(name) => pin!(labelled(name.clone(), poll_fn(poll))).poll(cx),
        None => poll(cx),
    }
}
