//! A server to test, hyper's client to call it with, and certificates.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::routing::{get, post};
use futures::future::BoxFuture;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper::{Request, Response, Version};
use hyper_util::rt::TokioIo;
use tendu::http::{Executor, IntoService, ListenerExt, serve};
use tendu::net::{TcpListener, TcpStream};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};

pub const VERSIONS: [Version; 2] = [Version::HTTP_11, Version::HTTP_2];

/// `/` says hello, and `/echo` streams the request's body back.
pub fn app() -> Router {
    Router::new()
        .route("/", get(async || "hello"))
        .route("/echo", post(async |body: Body| body))
}

pub async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// Serves with the default settings until the runtime ends.
pub async fn start<Kind: 'static>(service: impl IntoService<SocketAddr, Kind>) -> SocketAddr {
    let (listener, address) = listen().await;
    tendu::spawn(serve(listener, service).into_future());
    address
}

/// A listener with TLS under a new certificate for `localhost`, and a client's side that trusts it.
pub async fn listen_with_tls() -> (
    impl tendu::http::Listener<Addr = SocketAddr>,
    SocketAddr,
    ClientConfig,
) {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    #[expect(deprecated, reason = "the other provider is far slower to build")]
    let ring = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
    let mut server = ServerConfig::builder_with_provider(ring.clone())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.der().clone()], key)
        .unwrap();
    server.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    let mut roots = RootCertStore::empty();
    roots.add(made.cert.der().clone()).unwrap();
    let client = ClientConfig::builder_with_provider(ring)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();

    let (listener, address) = listen().await;
    let acceptor = TlsAcceptor::from(Arc::new(server));
    let listener = listener.with_handshake(move |stream| acceptor.accept(stream));
    (listener, address, client)
}

pub fn alpn(mut config: ClientConfig, version: Version) -> ClientConfig {
    let is_2 = version == Version::HTTP_2;
    config.alpn_protocols = vec![if is_2 { "h2" } else { "http/1.1" }.into()];
    config
}

/// One connection of hyper's client, on Tendu alone.
pub enum Client {
    One(http1::SendRequest<Body>),
    Two(http2::SendRequest<Body>),
}

impl Client {
    pub async fn connect(address: SocketAddr, version: Version) -> Self {
        Self::over(TcpStream::connect(address).await.unwrap(), version).await
    }

    pub async fn over(
        io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        version: Version,
    ) -> Self {
        let io = TokioIo::new(io);
        if version == Version::HTTP_2 {
            let (sender, connection) = http2::handshake(Executor, io).await.unwrap();
            tendu::spawn(connection);
            Self::Two(sender)
        } else {
            let (sender, connection) = http1::handshake(io).await.unwrap();
            tendu::spawn(connection.with_upgrades());
            Self::One(sender)
        }
    }

    /// Sends the request now. The future gives the head of its response.
    pub async fn begin(
        &mut self,
        request: Request<Body>,
    ) -> BoxFuture<'static, hyper::Result<Response<Incoming>>> {
        // If the connection has gone, the request says so.
        match self {
            Self::One(sender) => {
                _ = sender.ready().await;
                Box::pin(sender.send_request(request))
            }
            Self::Two(sender) => {
                _ = sender.ready().await;
                Box::pin(sender.send_request(request))
            }
        }
    }

    pub async fn send(&mut self, request: Request<Body>) -> hyper::Result<Response<Incoming>> {
        self.begin(request).await.await
    }

    pub async fn get(&mut self, path: &str) -> String {
        text(self.send(request("GET", path, "")).await.unwrap()).await
    }
}

pub fn request(method: &str, path: &str, body: impl Into<Body>) -> Request<Body> {
    let head = Request::builder().method(method);
    let head = head.uri(format!("http://localhost{path}"));
    head.body(body.into()).unwrap()
}

/// The body of a response, which must be a success.
pub async fn text(response: Response<Incoming>) -> String {
    assert!(response.status().is_success(), "{response:?}");
    let bytes = response.into_body().collect().await.unwrap().to_bytes();
    String::from_utf8(bytes.into()).unwrap()
}

/// Waits until the peer has closed the connection.
pub async fn until_closed(stream: &mut TcpStream) {
    if let Err(error) = stream.read_to_end(&mut Vec::new()).await {
        assert_eq!(error.kind(), io::ErrorKind::ConnectionReset);
    }
}

/// An event that has or has not happened.
#[derive(Clone)]
pub struct Flag(Arc<Semaphore>);

impl Default for Flag {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(0)))
    }
}

impl Flag {
    pub fn raise(&self) {
        self.0.close();
    }

    pub fn is_raised(&self) -> bool {
        self.0.is_closed()
    }

    pub fn raised(&self) -> impl Future<Output = ()> + Send + use<> {
        let flag = self.0.clone();
        async move { drop(flag.acquire().await) }
    }

    pub fn block_until_raised(&self) {
        futures::executor::block_on(self.raised());
    }

    pub fn raise_on_drop(&self) -> impl Send + use<> {
        let flag = self.clone();
        OnDrop(Some(move || flag.raise()))
    }
}

pub struct OnDrop<F: FnOnce()>(pub Option<F>);

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        if let Some(last) = self.0.take() {
            last();
        }
    }
}

/// Steers the route `/held`, which waits to be released, and then says "released".
#[derive(Clone, Default)]
pub struct Held {
    pub entered: Flag,
    pub release: Flag,
    pub dropped: Flag,
}

impl Held {
    pub fn app(&self) -> Router {
        let held = self.clone();
        let handler = async move || {
            let _dropped = held.dropped.raise_on_drop();
            held.entered.raise();
            held.release.raised().await;
            "released"
        };
        app().route("/held", get(handler))
    }
}
