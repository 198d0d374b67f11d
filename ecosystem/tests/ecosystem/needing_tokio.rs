//! Crates that look for a Tokio context, used unchanged. sqlx is with the PostgreSQL tests.

use std::convert::Infallible;
use std::time::Duration;

use axum::extract::{Request, WebSocketUpgrade};
use axum::http::{StatusCode, Version};
use axum::routing::{any, post};
use deadpool::managed;
use futures::{SinkExt, StreamExt};
use hyper_util::rt::TokioIo;
use tendu::http::serve;
use tendu::net::TcpStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::Role;
use tonic::Status;

use crate::common::run;
use crate::grpc_codec::OneByte;
use crate::support::*;

#[test]
fn reqwest_calls_axum_with_and_without_tls() {
    run(2, async {
        let (listener, secure, trust) = listen_with_tls().await;
        tendu::spawn(serve(listener, app()).into_future());
        let plain = start(app()).await;
        for version in VERSIONS {
            let mut builder = reqwest::Client::builder()
                .no_proxy()
                .tls_backend_preconfigured(alpn(trust.clone(), version));
            if version == Version::HTTP_2 {
                builder = builder.http2_prior_knowledge();
            }
            let client = builder.resolve("localhost", secure).build().unwrap();
            let secure = format!("https://localhost:{}", secure.port());
            for origin in [format!("http://{plain}"), secure] {
                let call = client.post(origin + "/echo").body("there and back").send();
                let response = tendu::spawn(call).await.unwrap().unwrap();
                assert_eq!(response.version(), version);
                assert_eq!(response.text().await.unwrap(), "there and back");
            }
        }
    });
}

#[test]
fn tower_https_timeout_layer_answers_for_a_late_handler() {
    run(1, async {
        let (held, status) = (Held::default(), StatusCode::GATEWAY_TIMEOUT);
        let limit = Duration::from_millis(20);
        let layer = tower_http::timeout::TimeoutLayer::with_status_code(status, limit);
        let address = start(held.app().layer(layer)).await;
        let mut client = Client::connect(address, Version::HTTP_11).await;
        let response = client.send(request("GET", "/held", "")).await.unwrap();
        assert_eq!(response.status(), status);
        held.dropped.raised().await;
    });
}

#[test]
fn axums_websocket_echoes_over_both_versions() {
    async fn echo(upgrade: WebSocketUpgrade) -> axum::response::Response {
        upgrade.on_upgrade(async |socket| {
            let (replies, messages) = socket.split();
            // axum runs this callback on Tokio; the task takes the work back to Tendu.
            tendu::spawn(messages.forward(replies));
        })
    }
    async fn converse<S>(mut socket: WebSocketStream<S>)
    where
        S: tokio::io::AsyncRead + tokio::io::AsyncWrite + Unpin,
    {
        for word in ["one", "two"] {
            socket.send(word.into()).await.unwrap();
            assert_eq!(socket.next().await.unwrap().unwrap(), word.into());
        }
    }

    run(1, async {
        let address = start(app().route("/ws", any(echo))).await;
        let stream = TcpStream::connect(address).await.unwrap();
        let opened = tokio_tungstenite::client_async("ws://localhost/ws", stream).await;
        converse(opened.unwrap().0).await;

        let mut client = Client::connect(address, Version::HTTP_2).await;
        // By its first answer, the server's settings have come.
        client.get("/").await;
        let mut ask = request("CONNECT", "/ws", "");
        let protocol = hyper::ext::Protocol::from_static("websocket");
        ask.extensions_mut().insert(protocol);
        ask.headers_mut().insert("sec-websocket-version", 13.into());
        let upgraded = hyper::upgrade::on(client.send(ask).await.unwrap()).await;
        let io = TokioIo::new(upgraded.unwrap());
        converse(WebSocketStream::from_raw_socket(io, Role::Client, None).await).await;
    });
}

#[test]
fn tonics_channel_calls_a_tonic_service_on_tendu() {
    async fn double(request: Request) -> hyper::Response<tonic::body::Body> {
        let method = tower::service_fn(async |number: tonic::Request<u8>| {
            let doubled = number.into_inner().checked_mul(2).map(tonic::Response::new);
            doubled.ok_or_else(|| Status::out_of_range("too large"))
        });
        let mut grpc = tonic::server::Grpc::new(OneByte);
        grpc.unary(method, request).await
    }

    run(1, async {
        const PATH: &str = "/test.OneByte/Double";
        let address = start(app().route(PATH, post(double))).await;
        let endpoint = tonic::transport::Endpoint::from_shared(format!("http://{address}"));
        let mut grpc = tonic::client::Grpc::new(endpoint.unwrap().connect().await.unwrap());
        for (number, answer) in [(21, Ok(42)), (u8::MAX, Err(tonic::Code::OutOfRange))] {
            grpc.ready().await.unwrap();
            let call = grpc.unary(tonic::Request::new(number), PATH.parse().unwrap(), OneByte);
            let outcome = call.await.map(tonic::Response::into_inner);
            assert_eq!(outcome.map_err(|status| status.code()), answer);
        }
    });
}

#[test]
fn deadpool_lends_tendu_sockets_and_times_out() {
    struct Connections(std::net::SocketAddr);
    impl managed::Manager for Connections {
        type Type = Client;
        type Error = Infallible;

        async fn create(&self) -> Result<Client, Infallible> {
            Ok(Client::connect(self.0, Version::HTTP_11).await)
        }

        async fn recycle(
            &self,
            _: &mut Client,
            _: &managed::Metrics,
        ) -> managed::RecycleResult<Infallible> {
            Ok(())
        }
    }

    run(1, async {
        let pool: managed::Pool<_> = managed::Pool::builder(Connections(start(app()).await))
            .max_size(1)
            .wait_timeout(Some(Duration::from_millis(10)))
            .runtime(deadpool::Runtime::Tokio1)
            .build()
            .unwrap();
        for uses in 0..2 {
            let mut client = pool.get().await.unwrap();
            assert_eq!(managed::Object::metrics(&client).recycle_count, uses);
            assert_eq!(client.get("/").await, "hello");
            let second = pool.get().await;
            assert!(matches!(second, Err(managed::PoolError::Timeout(_))));
        }
    });
}
