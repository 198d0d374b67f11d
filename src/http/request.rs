//! One request, from its head to the last byte of its response.
//!
//! The handler's future, the response's body and each piece of that body hold the request's
//! [`InFlight`]. So it lasts until hyper has written them all, which for a slow client is long after
//! hyper has taken the last piece.

use std::future::poll_fn;
use std::io::IoSlice;
use std::pin::{Pin, pin};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Buf;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::{Method, Request, Response, Version};
use tendu_executor::labelled;

use super::registry::{Connection, InFlight};
use super::{BoxError, HttpService};

/// The extension by which a request reaches [`RouterLayer`](super::RouterLayer).
#[derive(Clone)]
pub(super) struct Served {
    /// Weak, as a handler may keep the request's head after it has answered.
    pub(super) request: Weak<InFlight>,
    pub(super) body_timeout: Duration,
}

/// Answers `request`. The service is first called in the future, which for HTTP/2 is the stream's
/// own task, so that neither a panic nor a stall in it reaches the other streams.
pub(super) fn answer<S: HttpService>(
    service: S,
    connection: &Arc<Connection>,
    body_timeout: Duration,
    mut request: Request<Incoming>,
) -> impl Future<Output = Result<Response<ResponseBody<S::Body>>, BoxError>> + Send + use<S> {
    let in_flight = connection.begin_request(method_name(request.method()));
    request.extensions_mut().insert(Served {
        request: Arc::downgrade(&in_flight),
        body_timeout,
    });
    let is_http2 = request.version() == Version::HTTP_2;
    async move {
        let response = service.respond(request).await?;
        if is_http2 && in_flight.method == "CONNECT" && response.status().is_success() {
            (in_flight.connection.activity.has_tunnel).store(true, Relaxed);
        }
        Ok(response.map(|body| ResponseBody {
            body,
            request: in_flight,
            is_http2,
        }))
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

pin_project_lite::pin_project! {
    pub(super) struct ResponseBody<B> {
        #[pin]
        body: B,
        request: Arc<InFlight>,
        is_http2: bool,
    }
}

impl<B: Body<Error: Into<BoxError>>> Body for ResponseBody<B> {
    type Data = Chunk<B::Data>;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Self::Data>, BoxError>>> {
        let mut this = self.project();
        // A body that knows its length is nearly always in memory, and not worth the name's cost.
        let name = (this.request.name.get()).filter(|_| this.body.size_hint().exact().is_none());
        let frame = ready!(poll_named(name, cx, |cx| this.body.as_mut().poll_frame(cx)));
        let wrap = |data| Chunk::new(data, this.request, *this.is_http2);
        Poll::Ready(frame.map(|frame| Ok(frame.map_err(Into::into)?.map_data(wrap))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// A piece of a response, which counts as unsent until hyper drops it.
pub(super) struct Chunk<D> {
    data: D,
    request: Arc<InFlight>,
}

impl<D> Chunk<D> {
    fn new(data: D, request: &Arc<InFlight>, in_own_task: bool) -> Self {
        let activity = &request.connection.activity;
        request.unsent_chunks.fetch_add(1, Relaxed);
        // If the client grants no room, nothing else makes the connection's task start its timer.
        if activity.unsent_chunks.fetch_add(1, Relaxed) == 0 && in_own_task {
            activity.task.wake();
        }
        let request = request.clone();
        Self { data, request }
    }
}

impl<D: Buf> Buf for Chunk<D> {
    fn remaining(&self) -> usize {
        self.data.remaining()
    }

    fn chunk(&self) -> &[u8] {
        self.data.chunk()
    }

    fn chunks_vectored<'a>(&'a self, slices: &mut [IoSlice<'a>]) -> usize {
        self.data.chunks_vectored(slices)
    }

    fn advance(&mut self, count: usize) {
        self.data.advance(count);
        (self.request.connection.activity.sends).fetch_add(count as u64, Relaxed);
    }
}

impl<D> Drop for Chunk<D> {
    fn drop(&mut self) {
        self.request.unsent_chunks.fetch_sub(1, Relaxed);
        (self.request.connection.activity.unsent_chunks).fetch_sub(1, Relaxed);
    }
}
