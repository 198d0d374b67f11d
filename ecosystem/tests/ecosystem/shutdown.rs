//! Stopping a server.

use std::convert::Infallible;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::Version;
use axum::routing::{any, get};
use futures::StreamExt;
use http_body_util::BodyExt;
use tendu::http::{Abandoned, IntoService, RouterLayer, serve};
use tendu::net::TcpStream;
use tokio::sync::Semaphore;

use crate::common::run;
use crate::support::*;

#[test]
fn requests_in_flight_finish_and_idle_connections_close() {
    for version in VERSIONS {
        run(2, async move {
            let ((listener, address), held) = (listen().await, Held::default());
            let stop = Flag::default();
            let server = serve(listener, held.app()).with_graceful_shutdown(stop.raised());
            let server = tendu::spawn(server.shutdown_timeout(Duration::MAX).into_future());

            let mut unused = TcpStream::connect(address).await.unwrap();
            let mut idle = Client::connect(address, version).await;
            assert_eq!(idle.get("/").await, "hello");
            let mut busy = Client::connect(address, version).await;
            let response = busy.begin(request("GET", "/held", "")).await;
            held.entered.raised().await;

            stop.raise();
            until_closed(&mut unused).await;
            assert!(!server.is_finished() && !held.dropped.is_raised());
            held.release.raise();
            assert_eq!(text(response.await.unwrap()).await, "released");
            server.await.unwrap().unwrap();
            for client in [&mut idle, &mut busy] {
                assert!(client.send(request("GET", "/", "")).await.is_err());
            }
        });
    }
}

#[test]
fn the_listener_closes_before_the_wait() {
    run(1, async {
        let ((listener, address), held) = (listen().await, Held::default());
        let closed = Flag::default();
        let guard = closed.raise_on_drop();
        let listener = tendu::http::ListenerExt::tap_io(listener, move |_| _ = &guard);
        let server = serve(listener, held.app()).with_graceful_shutdown(held.entered.raised());
        let server = tendu::spawn(server.shutdown_timeout(Duration::MAX).into_future());
        let mut client = Client::connect(address, Version::HTTP_11).await;
        let _response = client.begin(request("GET", "/held", "")).await;
        closed.raised().await;
        assert!(!server.is_finished());
    });
}

#[test]
fn the_deadline_abandons_and_names_what_is_left() {
    for version in VERSIONS {
        run(1, async move {
            let ((listener, address), held) = (listen().await, Held::default());
            let (stop, stuck) = (Flag::default(), Held::default());
            let endless = async || {
                let first = futures::stream::iter([Ok::<_, Infallible>("first")]);
                Body::from_stream(first.chain(futures::stream::pending()))
            };
            let steer = stuck.clone();
            let block = async move || {
                steer.entered.raise();
                steer.release.block_until_raised();
            };
            let app = held.app().route("/endless", get(endless));
            let server = serve(listener, app.route("/block", get(block)))
                .with_graceful_shutdown(stop.raised())
                .shutdown_timeout(Duration::from_millis(10));
            let server = tendu::spawn(server.into_future());

            let mut open = Vec::new();
            #[expect(
                clippy::async_yields_async,
                reason = "the request is sent, and left in flight"
            )]
            let mut begin = async |path| {
                let client = open.push_mut(Client::connect(address, version).await);
                assert_eq!(client.get("/").await, "hello");
                client.begin(request("GET", path, "")).await
            };
            let waiting = begin("/held?key=1").await;
            let _blocked = begin("/block").await;
            let streaming = begin("/endless").await.await.unwrap();
            held.entered.raised().await;
            stuck.entered.raised().await;

            stop.raise();
            let error = server.await.unwrap().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::TimedOut);
            let abandoned: Abandoned = error.downcast().unwrap();
            let left = ["GET /block", "GET /endless", "GET /held"];
            assert_eq!(abandoned.requests(), left);
            assert_eq!(abandoned.connections(), 3);

            held.dropped.raised().await;
            assert!(waiting.await.is_err());
            assert!(streaming.into_body().collect().await.is_err());
            stuck.release.raise();
        });
    }
}

#[test]
fn a_dropped_server_lets_its_requests_finish() {
    run(1, async {
        let ((listener, address), held) = (listen().await, Held::default());
        let server = serve(listener, held.app());
        let server = server.configure(|hyper| _ = hyper.http1().header_read_timeout(None));
        let server = tendu::spawn(server.into_future());
        let mut unused = TcpStream::connect(address).await.unwrap();
        let mut client = Client::connect(address, Version::HTTP_11).await;
        let response = client.begin(request("GET", "/held", "")).await;
        held.entered.raised().await;

        server.abort();
        until_closed(&mut unused).await;
        held.release.raise();
        assert_eq!(text(response.await.unwrap()).await, "released");
    });
}

#[test]
fn a_server_at_its_cap_still_shuts_down_and_a_panic_holds_nothing_up() {
    run(1, async {
        let ((listener, address), stop) = (listen().await, Flag::default());
        let app = app().route("/panic", get(async || -> () { panic!("on purpose") }));
        let server = serve(listener, app)
            .max_connections(1)
            .with_graceful_shutdown(stop.raised())
            .shutdown_timeout(Duration::MAX);
        let server = tendu::spawn(server.into_future());
        let mut first = Client::connect(address, Version::HTTP_11).await;
        assert!(first.send(request("GET", "/panic", "")).await.is_err());
        let mut second = Client::connect(address, Version::HTTP_11).await;
        assert_eq!(second.get("/").await, "hello");
        stop.raise();
        server.await.unwrap().unwrap();
    });
}

/// The names of the requests that `service`, made from a router, leaves unanswered.
fn names_under<S, Kind: 'static>(make: fn(Router) -> S) -> Vec<String>
where
    S: IntoService<SocketAddr, Kind>,
{
    run(1, async move {
        let ((listener, address), stop) = (listen().await, Flag::default());
        let entered = Arc::new(Semaphore::new(0));
        let counter = entered.clone();
        let handler = any(async move || {
            counter.add_permits(1);
            std::future::pending::<()>().await;
        });
        let inner = Router::new().route("/reset/{token}", handler.clone());
        let app = Router::new().nest("/v1", inner).fallback(handler);
        let server = serve(listener, make(app)).with_graceful_shutdown(stop.raised());
        let server = tendu::spawn(server.shutdown_timeout(Duration::ZERO).into_future());

        let (mut client, mut open) = (Client::connect(address, Version::HTTP_2).await, Vec::new());
        for method in ["GET", "SECRET"] {
            for path in ["/v1/reset/SECRET?SECRET", "/SECRET"] {
                open.push(client.begin(request(method, path, "")).await);
            }
        }
        drop(entered.acquire_many(4).await);
        stop.raise();
        let error = server.await.unwrap().unwrap_err();
        assert!(!format!("{error} {error:?}").contains("SECRET"));
        error.downcast::<Abandoned>().unwrap().requests().to_vec()
    })
}

#[test]
fn a_request_is_named_by_nothing_that_its_client_chose() {
    let routes = [
        "GET *",
        "GET /v1/reset/{token}",
        "OTHER *",
        "OTHER /v1/reset/{token}",
    ];
    assert_eq!(names_under(|app| app), routes);
    assert_eq!(names_under(Router::into_make_service), routes);
    let hidden = Router::into_make_service_with_connect_info::<SocketAddr>;
    assert_eq!(
        names_under(hidden),
        ["GET *", "GET *", "OTHER *", "OTHER *"]
    );
    let layered =
        |app: Router| (app.layer(RouterLayer)).into_make_service_with_connect_info::<SocketAddr>();
    assert_eq!(names_under(layered), routes);
}
