//! What `serve` answers, and how it keeps one request's trouble from the others.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use axum::http::{Response, StatusCode, Version};
use axum::routing::{any, get};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tendu::http::{Abandoned, Executor, Serve, Shared, Timer, serve};
use tendu::net::{TcpListener, TcpStream};
use tendu::runtime::Builder;
use tendu::time::Instant;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tower::limit::ConcurrencyLimitLayer;
use tower::{ServiceBuilder, service_fn};

use crate::common::{run, watchdog};
use crate::support::*;

#[test]
fn both_versions_carry_large_bodies_on_one_connection() {
    run(2, async {
        let address = start(app()).await;
        let large: String = (0..200_000).map(|n| format!("{n},")).collect();
        for version in VERSIONS {
            let mut client = Client::connect(address, version).await;
            let echo = request("POST", "/echo", large.clone());
            let response = client.send(echo).await.unwrap();
            assert_eq!(response.version(), version);
            assert!(text(response).await == large);

            let response = client.send(request("GET", "/", "")).await.unwrap();
            assert_eq!(response.headers()["content-length"], "5");
        }
    });
}

#[test]
fn any_tower_service_is_made_ready_and_called() {
    run(1, async {
        // This layer panics if it is called before it is ready.
        let service = ServiceBuilder::new()
            .concurrency_limit(1)
            .service(service_fn(async |request: Request<Incoming>| {
                Ok::<_, Infallible>(Response::new(request.uri().path().to_owned()))
            }));
        let mut client = Client::connect(start(service).await, Version::HTTP_11).await;
        assert_eq!(client.get("/a/b").await, "/a/b");
    });
}

#[test]
fn connect_info_is_the_peer() {
    run(1, async {
        let peer = async |ConnectInfo(peer): ConnectInfo<SocketAddr>| peer.to_string();
        let app = app().route("/peer", get(peer));
        let address = start(app.into_make_service_with_connect_info::<SocketAddr>()).await;
        for version in VERSIONS {
            let stream = TcpStream::connect(address).await.unwrap();
            let own = stream.local_addr().unwrap().to_string();
            assert_eq!(Client::over(stream, version).await.get("/peer").await, own);
        }
    });
}

#[test]
fn a_routers_layers_are_built_once() {
    run(1, async {
        let built = Arc::new(AtomicUsize::new(0));
        let counter = built.clone();
        let layer = tower::layer::layer_fn(move |inner| {
            counter.fetch_add(1, Relaxed);
            tower::Layer::layer(&ConcurrencyLimitLayer::new(1), inner)
        });
        let routers = [
            start(app().layer(layer.clone())).await,
            start(app().layer(layer.clone()).into_make_service()).await,
            start(get(async || "hello").layer::<_, Infallible>(layer)).await,
        ];
        let before = built.load(Relaxed);
        for address in routers {
            let mut client = Client::connect(address, Version::HTTP_11).await;
            assert_eq!(client.get("/").await, "hello");
        }
        assert_eq!(built.load(Relaxed), before);
    });
}

/// Blocks a handler or its body on the only worker, and gives the stall's name and source file.
fn stall_of(version: Version, in_body: bool) -> (String, &'static str) {
    watchdog(move || {
        let (reports, reported) = tendu::sync::channel::unbounded();
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .report_stalls_after(Duration::from_millis(20))
            .on_stall(move |stall| _ = reports.try_send(stall.clone()))
            .build()
            .unwrap();
        runtime.block_on(async {
            let held = Held::default();
            let steer = held.clone();
            let block = move || {
                steer.entered.raise();
                steer.release.block_until_raised();
                "done"
            };
            let handler = async move || match in_body {
                false => Body::from(block()),
                true => Body::from_stream(futures::stream::once(async move {
                    Ok::<_, Infallible>(block())
                })),
            };
            let address = start(app().route("/block/{id}", any(handler))).await;
            let mut client = Client::connect(address, version).await;
            let blocked = client.begin(request("PUT", "/block/7?key=1", "")).await;
            held.entered.raised().await;

            let mut other = Client::connect(address, version).await;
            assert_eq!(other.get("/").await, "hello");
            if version == Version::HTTP_2 {
                assert_eq!(client.get("/").await, "hello");
            }
            // On a loaded machine, other polls may be slow too.
            let stall = loop {
                let stall = reported.recv().await.unwrap();
                if stall.task_name().is_some_and(|it| it.contains("block")) {
                    break stall;
                }
            };
            held.release.raise();
            assert_eq!(text(blocked.await.unwrap()).await, "done");
            let name = stall.task_name().unwrap().to_owned();
            (name, stall.location().file())
        })
    })
}

#[test]
fn a_blocked_handler_or_body_delays_no_other_and_is_reported_by_request() {
    for version in VERSIONS {
        for in_body in [false, true] {
            let (name, file) = stall_of(version, in_body);
            assert_eq!(name, "PUT /block/{id}");
            // A connection's task is put down to the call of `serve`.
            assert!(version == Version::HTTP_2 || file.ends_with("support.rs"));
        }
    }
}

#[test]
fn a_panic_ends_only_its_connection_or_stream() {
    run(1, async {
        // It panics in `call`, before there is a future.
        let held = Held::default();
        let service = tower::ServiceExt::map_request(held.app(), |request: Request<Incoming>| {
            assert_ne!(request.uri().path(), "/panic");
            request
        });
        let address = start(service).await;
        let mut two = Client::connect(address, Version::HTTP_2).await;
        let sibling = two.begin(request("GET", "/held", "")).await;
        held.entered.raised().await;
        let mut one = Client::connect(address, Version::HTTP_11).await;
        for client in [&mut one, &mut two] {
            assert!(client.send(request("GET", "/panic", "")).await.is_err());
        }
        held.release.raise();
        assert_eq!(text(sibling.await.unwrap()).await, "released");
        let mut next = Client::connect(address, Version::HTTP_11).await;
        assert_eq!(next.get("/").await, "hello");
    });
}

/// How long, on a paused clock, the server keeps a client that sends only `bytes`.
fn patience_with(bytes: &'static [u8], header_timeout: Option<u64>) -> u64 {
    watchdog(move || {
        let runtime = Builder::new_current_thread().start_paused(true).build();
        runtime.unwrap().block_on(async {
            // In memory, since a paused clock does not wait for sockets.
            let (mut client, accepted) = tokio::io::duplex(4096);
            client.write_all(bytes).await.unwrap();
            let mut server = serve(crate::listeners::Scripted::of([Ok(accepted)]), app());
            if let Some(limit) = header_timeout.map(Duration::from_secs) {
                server = server.configure(|hyper| _ = hyper.http1().header_read_timeout(limit));
            }
            tendu::spawn(server.into_future());
            let start = Instant::now();
            client.read_to_end(&mut Vec::new()).await.unwrap();
            start.elapsed().as_secs()
        })
    })
}

#[test]
fn a_silent_slow_or_idle_client_is_dropped() {
    assert_eq!(patience_with(b"", None), 30);
    assert_eq!(patience_with(b"GET / HTTP/1.1\r\nHost:", None), 30);
    assert_eq!(patience_with(b"GET / HTTP/1.1\r\n\r\n", None), 30);
    assert_eq!(patience_with(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", None), 60);
    assert_eq!(patience_with(b"GET /", Some(5)), 5);
}

#[tendu::test(start_paused = true)]
async fn hypers_sleep_ends_at_its_latest_reset() {
    use hyper::rt::Timer as _;
    let start = Timer.now();
    let after = |seconds| start + Duration::from_secs(seconds);
    let mut sleep = Timer.sleep(Duration::from_secs(10));
    for (resets, end) in [(&[20, 30][..], 30), (&[90, 40], 40), (&[45, 70, 60], 60)] {
        for &seconds in resets {
            Timer.reset(&mut sleep, after(seconds));
            assert!(futures::poll!(&mut sleep).is_pending());
        }
        (&mut sleep).await;
        assert_eq!(Timer.now(), after(end));
    }
}

#[test]
fn a_malformed_request_gets_400() {
    run(1, async {
        let mut stream = TcpStream::connect(start(app()).await).await.unwrap();
        stream.write_all(b"\0 nonsense\r\n\r\n").await.unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).await.unwrap();
        assert!(answer.starts_with("HTTP/1.1 400"), "{answer}");
    });
}

#[test]
fn an_upgraded_connection_works_and_keeps_its_place_under_the_cap() {
    run(1, async {
        let upgrade = async |request: Request| {
            tendu::spawn(async move {
                let io = TokioIo::new(hyper::upgrade::on(request).await.unwrap());
                let (mut from, mut to) = tokio::io::split(io);
                tokio::io::copy(&mut from, &mut to).await
            });
            (StatusCode::SWITCHING_PROTOCOLS, [("upgrade", "echo")])
        };
        let (listener, address) = listen().await;
        let accepted = Arc::new(AtomicUsize::new(0));
        let counter = accepted.clone();
        let listener = tendu::http::ListenerExt::tap_io(listener, move |stream| {
            assert!(stream.nodelay().unwrap());
            counter.fetch_add(1, Relaxed);
        });
        let server = serve(listener, app().route("/upgrade", get(upgrade)));
        assert_eq!(server.local_addr().unwrap(), address);
        tendu::spawn(server.max_connections(1).into_future());

        let mut ask = request("GET", "/upgrade", "");
        ask.headers_mut().insert("upgrade", "echo".parse().unwrap());
        let mut first = Client::connect(address, Version::HTTP_11).await;
        let response = first.send(ask).await.unwrap();
        let mut io = TokioIo::new(hyper::upgrade::on(response).await.unwrap());
        let mut second = Client::connect(address, Version::HTTP_11).await;
        for byte in 0..100 {
            io.write_u8(byte).await.unwrap();
            assert_eq!(io.read_u8().await.unwrap(), byte);
        }
        assert_eq!(accepted.load(Relaxed), 1);
        drop(io);
        assert_eq!(second.get("/").await, "hello");
    });
}

#[test]
#[should_panic = "`max_connections` is 0"]
fn a_cap_of_zero_is_refused() {
    run(1, async {
        drop(serve(listen().await.0, app()).max_connections(0))
    });
}

#[test]
fn the_types_are_send_and_sync() {
    fn send<T: Send>() {}
    fn shareable<T: Send + Sync + Unpin>() {}
    send::<Serve<TcpListener, axum::Router, Shared>>();
    shareable::<(Executor, Timer, Abandoned)>();
}
