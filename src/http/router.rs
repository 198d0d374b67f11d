//! What the server does inside an axum router, where a request's route is known and its body may
//! be wrapped.

use std::any::Any;
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::Router;
use axum::extract::{MatchedPath, Request};
use axum::routing::{IntoMakeService, MethodRouter};
use futures_util::FutureExt;
use hyper::Version;
use hyper::body::{Body, Bytes, Frame, SizeHint};
use tower_layer::Layer;
use tower_service::Service;

use super::BoxError;
use super::body_timer::timed_out;
use super::request::{UNROUTED, poll_named};
use crate::time::{Sleep, sleep};

/// If `service` is an axum router, adds the [`RouterLayer`] and has it build its routes now. Returns
/// whether it is one.
///
/// Until it has been given a state, a router applies its layers afresh for each request. That is
/// slow, and a layer that counts, such as a concurrency limit, would start from zero every time.
pub(super) fn prepare(service: &mut dyn Any) -> bool {
    if let Some(router) = service.downcast_mut::<Router>() {
        *router = mem::take(router).layer(RouterLayer).with_state(());
    } else if let Some(router) = service.downcast_mut::<MethodRouter>() {
        *router = mem::take(router).layer(RouterLayer).with_state(());
    } else if let Some(maker) = service.downcast_mut::<IntoMakeService<Router>>()
        && let Some(Ok(router)) = maker.call(()).now_or_never()
    {
        *maker = router.layer(RouterLayer).into_make_service();
    } else {
        return false;
    }
    true
}

/// Names each request by its route, and applies the
/// [`request_body_timeout`](super::Serve::request_body_timeout) over HTTP/2 as well.
///
/// [`serve`](super::serve) adds this to a `Router` that it is given. Add it yourself, as the last
/// layer, where the router is hidden inside another service:
///
/// ```
/// # let app: axum::Router = axum::Router::new();
/// let service = app
///     .layer(tendu::http::RouterLayer)
///     .into_make_service_with_connect_info::<std::net::SocketAddr>();
/// ```
///
/// A name such as `GET /users/{id}` appears in stall reports and in [`Abandoned`](super::Abandoned).
/// It holds nothing that a client wrote: an unknown method is `OTHER`, and an unknown route is `*`.
#[derive(Clone, Copy, Debug, Default)]
pub struct RouterLayer;

impl<S> Layer<S> for RouterLayer {
    type Service = RouterService<S>;

    fn layer(&self, route: S) -> RouterService<S> {
        RouterService(route)
    }
}

/// The service that [`RouterLayer`] makes.
#[derive(Clone, Debug)]
pub struct RouterService<S>(S);

impl<S: Service<Request>> Service<Request> for RouterService<S> {
    type Response = S::Response;
    type Error = S::Error;
    type Future = Named<S::Future>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.0.poll_ready(cx)
    }

    fn call(&mut self, mut request: Request) -> Named<S::Future> {
        let in_flight = UNROUTED.take();
        if let Some(in_flight) = &in_flight {
            in_flight.set_route(request.extensions().get().map_or("*", MatchedPath::as_str));
            // An HTTP/2 body of unknown length may be a stream that rightly pauses, as in gRPC.
            let body = request.body();
            let is_stream =
                request.version() == Version::HTTP_2 && body.size_hint().exact().is_none();
            if !body.is_end_stream() && !is_stream {
                let timeout = in_flight.connection.activity.body_timeout;
                request = request.map(|body| TimedBody::wrap(body, timeout));
            }
        }
        let future = self.0.call(request);
        let name = in_flight.and_then(|it| it.name.get().cloned());
        Named { future, name }
    }
}

pin_project_lite::pin_project! {
    /// The future of a [`RouterService`].
    #[derive(Debug)]
    pub struct Named<F> {
        #[pin]
        future: F,
        name: Option<Arc<str>>,
    }
}

impl<F: Future> Future for Named<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let mut this = self.project();
        poll_named(this.name.as_ref(), cx, |cx| this.future.as_mut().poll(cx))
    }
}

pin_project_lite::pin_project! {
    /// A request's body, which fails if a wait for its next piece lasts for `timeout`.
    struct TimedBody {
        body: axum::body::Body,
        timeout: Duration,
        #[pin]
        timer: Option<Sleep>,
    }
}

impl TimedBody {
    fn wrap(body: axum::body::Body, timeout: Duration) -> axum::body::Body {
        let timer = None;
        axum::body::Body::new(Self {
            body,
            timeout,
            timer,
        })
    }
}

impl Body for TimedBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let mut this = self.project();
        if let Poll::Ready(frame) = Pin::new(this.body).poll_frame(cx) {
            this.timer.set(None);
            return Poll::Ready(frame.map(|frame| frame.map_err(axum::Error::into_inner)));
        }
        if this.timer.is_none() {
            this.timer.set(Some(sleep(*this.timeout)));
        }
        ready!(this.timer.as_pin_mut().expect("it was just set").poll(cx));
        Poll::Ready(Some(Err(timed_out(*this.timeout).into())))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
