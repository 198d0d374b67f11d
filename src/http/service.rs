//! What can be served: a service, or a maker of one for each connection.
//!
//! Both are tower services, of requests and of addresses, so their two impls would overlap. The
//! parameter `Kind` tells them apart, and the compiler infers it.

use std::future::poll_fn;

use hyper::body::{Body, Incoming};
use hyper::{Request, Response};
use tower_service::Service;

use super::BoxError;

/// A tower service of HTTP requests that can be cloned for each one. All such services have this
/// trait.
pub trait HttpService: Clone + Send + 'static {
    /// The body of its responses.
    type Body: Body<Data: Send, Error: Into<BoxError>> + Send + 'static;

    /// Waits until the service is ready, and then for its response.
    fn respond(
        self,
        request: Request<Incoming>,
    ) -> impl Future<Output = Result<Response<Self::Body>, BoxError>> + Send;
}

impl<S, B> HttpService for S
where
    S: Service<Request<Incoming>, Response = Response<B>> + Clone + Send + 'static,
    S::Error: Into<BoxError>,
    S::Future: Send,
    B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
{
    type Body = B;

    fn respond(
        self,
        request: Request<Incoming>,
    ) -> impl Future<Output = Result<Response<B>, BoxError>> + Send {
        call_when_ready(self, request)
    }
}

/// What [`serve`](super::serve) accepts, for a listener whose peers are described by `Addr`:
///
/// - any [`HttpService`], such as an axum `Router`;
/// - a service that makes one from each peer's `Addr`, such as
///   `router.into_make_service_with_connect_info::<SocketAddr>()`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be served",
    note = "pass a `Clone + Send` tower service of `Request<hyper::body::Incoming>`, or one that \
            makes such a service from a `{Addr}`",
    note = "an axum `Router` that needs state must be given it first, with `with_state`"
)]
pub trait IntoService<Addr, Kind>: Clone + Send + 'static {
    /// What answers one connection's requests.
    type Service: HttpService;

    /// Makes the service for the connection from `peer`. It runs in that connection's task.
    fn into_service(
        self,
        peer: Addr,
    ) -> impl Future<Output = Result<Self::Service, BoxError>> + Send;
}

/// The kind of [`IntoService`] that answers requests itself.
#[derive(Debug)]
pub enum Shared {}

/// The kind of [`IntoService`] that makes a service for each connection.
#[derive(Debug)]
pub enum PerConnection {}

impl<S: HttpService, Addr: Send> IntoService<Addr, Shared> for S {
    type Service = S;

    async fn into_service(self, _peer: Addr) -> Result<S, BoxError> {
        Ok(self)
    }
}

impl<M, Addr: Send> IntoService<Addr, PerConnection> for M
where
    M: Service<Addr, Response: HttpService> + Clone + Send + 'static,
    M::Error: Into<BoxError>,
    M::Future: Send,
{
    type Service = M::Response;

    fn into_service(
        self,
        peer: Addr,
    ) -> impl Future<Output = Result<M::Response, BoxError>> + Send {
        call_when_ready(self, peer)
    }
}

async fn call_when_ready<S, T>(mut service: S, input: T) -> Result<S::Response, BoxError>
where
    S: Service<T, Error: Into<BoxError>>,
{
    poll_fn(|cx| service.poll_ready(cx).map_err(Into::into)).await?;
    service.call(input).await.map_err(Into::into)
}
