//! axum, hyper, and reqwest over rustls.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::routing::{self, post};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::{Request, Response, Version};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::{Notify, oneshot};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};

use crate::support::*;

/// Larger than a socket's buffer and than HTTP/2's window.
fn large_body() -> Bytes {
    Bytes::from_iter((0..1_000_000_u32).flat_map(u32::to_le_bytes))
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn axum_answers_many_clients_at_once() {
    let echo = async |body: String| tokio::task::spawn_blocking(|| body).await.unwrap();
    let address = serve(Router::new().route("/", post(echo))).await;
    let (client, mut calls) = (client().build().unwrap(), tokio::task::JoinSet::new());
    for caller in 0..32 {
        let client = client.clone();
        calls.spawn(async move {
            for round in 0..10 {
                let text = format!("{caller} {round}");
                let request = client.post(format!("http://{address}")).body(text.clone());
                assert_eq!(request.send().await.unwrap().text().await.unwrap(), text);
            }
        });
    }
    bounded(calls.join_all()).await;
}

#[tokio::test]
async fn axums_graceful_shutdown_refuses_new_clients_and_finishes_a_request() {
    let (listener, address) = listen().await;
    let (begun, may_finish) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
    let signals = (begun.clone(), may_finish.clone());
    let slow = async move || {
        signals.0.notify_one();
        signals.1.notified().await;
        "finished"
    };
    let (stop, stopped) = oneshot::channel();
    let server = axum::serve(listener, Router::new().route("/", routing::get(slow)))
        .with_graceful_shutdown(async { stopped.await.unwrap() });
    let server = tokio::spawn(server.into_future());
    let request = tokio::spawn(get(format!("http://{address}")));
    bounded(async {
        begun.notified().await;
        stop.send(()).unwrap();
        while TcpStream::connect(address).await.is_ok() {
            tokio::task::yield_now().await;
        }
        assert!(!server.is_finished());
        may_finish.notify_one();
        assert_eq!(request.await.unwrap(), "finished");
        server.await.unwrap().unwrap();
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_axum_handler_that_blocks_delays_no_other_connection() {
    let gate = Gate::new();
    let shared = gate.clone();
    let app = Router::new()
        .route("/", routing::get(async || "hello"))
        .route("/block", routing::get(async move || shared.block()));
    let address = serve(app).await;
    let other = async { assert_eq!(get(format!("http://{address}")).await, "hello") };
    let blocking = || get(format!("http://{address}/block"));
    gate.check(blocking, other).await;
}

/// Answers each request with its own body, in either version of HTTP.
async fn echo(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, gate: Arc<Gate>) {
    let answer = async |request: Request<Incoming>, gate: Arc<Gate>| {
        if request.uri().path() == "/block" {
            gate.block();
        }
        let body = request.into_body().collect().await.unwrap().to_bytes();
        Ok::<_, Infallible>(Response::new(Full::new(body)))
    };
    let service = service_fn(move |request| answer(request, gate.clone()));
    let server = auto::Builder::new(TokioExecutor::new());
    // A client that just goes away is an error here.
    _ = server.serve_connection(TokioIo::new(stream), service).await;
}

async fn serve_with<F>(connection: impl Fn(TcpStream) -> F + Send + 'static) -> SocketAddr
where
    F: Future<Output = ()> + Send + 'static,
{
    let (listener, address) = listen().await;
    tokio::spawn(async move {
        loop {
            let (stream, _) = listener.accept().await.unwrap();
            stream.set_nodelay(true).unwrap();
            tokio::spawn(connection(stream));
        }
    });
    address
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn hypers_client_and_server_exchange_a_large_body_in_both_versions() {
    let port = serve_with(|stream| echo(stream, Gate::new())).await.port();
    let body = large_body();
    for version in [Version::HTTP_11, Version::HTTP_2] {
        let client = Client::builder(TokioExecutor::new())
            .http2_only(version == Version::HTTP_2)
            .build_http();
        // A name, so that the client's resolver runs its blocking job.
        let request = Request::post(format!("http://localhost:{port}"));
        let request = request.body(Full::new(body.clone())).unwrap();
        let response = bounded(client.request(request)).await.unwrap();
        assert_eq!(response.version(), version);
        assert!(bounded(response.collect()).await.unwrap().to_bytes() == body);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_hyper_service_that_blocks_delays_no_other_stream_of_its_connection() {
    let gate = Gate::new();
    let shared = gate.clone();
    let address = serve_with(move |stream| echo(stream, shared.clone())).await;
    let client = client().http2_prior_knowledge().build().unwrap();
    let call = async |path| {
        let response = client.post(format!("http://{address}{path}")).body(path);
        assert_eq!(response.send().await.unwrap().text().await.unwrap(), path);
    };
    gate.check(|| call("/block"), call("/")).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn reqwest_exchanges_a_large_body_over_rustls_in_both_versions() {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    let mut server = ServerConfig::builder_with_provider(ring())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.der().clone()], key)
        .unwrap();
    server.alpn_protocols = vec!["h2".into(), "http/1.1".into()];
    let acceptor = TlsAcceptor::from(Arc::new(server));
    let address = serve_with(move |stream| {
        let handshake = acceptor.accept(stream);
        async { echo(handshake.await.unwrap(), Gate::new()).await }
    });
    let url = format!("https://localhost:{}", address.await.port());

    let (mut roots, body) = (RootCertStore::empty(), large_body());
    roots.add(made.cert.der().clone()).unwrap();
    for (protocol, version) in [("http/1.1", Version::HTTP_11), ("h2", Version::HTTP_2)] {
        let mut tls = trusting(roots.clone());
        tls.alpn_protocols = vec![protocol.into()];
        let client = client().tls_backend_preconfigured(tls).build().unwrap();
        let response = bounded(client.post(&url).body(body.clone()).send()).await;
        let response = response.unwrap();
        assert_eq!(response.version(), version);
        assert!(bounded(response.bytes()).await.unwrap() == body);
    }
}
