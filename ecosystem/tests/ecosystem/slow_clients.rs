//! Clients that stop reading or sending. A paused clock does not wait for sockets, so most of these
//! connections are in memory.

use std::convert::Infallible;
use std::future::pending;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::{StatusCode, Version};
use axum::routing::{any, get, post};
use futures::StreamExt;
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use tendu::http::{ListenerExt, Serve, Shared, serve};
use tendu::net::TcpStream;
use tendu::runtime::Builder;
use tendu::time::{Instant, sleep, timeout};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream, ReadBuf};

use crate::common::{run, watchdog};
use crate::listeners::Scripted;
use crate::support::*;

const LARGE: usize = 8 << 20;
const HOUR: Duration = Duration::from_secs(3600);
const GET_LARGE: &[u8] = b"GET /large HTTP/1.1\r\n\r\n";
const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

fn paused<T: Send + 'static>(test: impl Future<Output = T> + Send + 'static) -> T {
    watchdog(|| {
        let runtime = Builder::new_current_thread().start_paused(true).build();
        runtime.unwrap().block_on(test)
    })
}

fn in_memory(app: Router) -> (Serve<Scripted, Router, Shared>, DuplexStream) {
    let (client, accepted) = tokio::io::duplex(1 << 16);
    (serve(Scripted::of([Ok(accepted)]), app), client)
}

/// Adds `/large`, and gives the flag that is raised when the server lets go of that response.
fn with_large(app: Router) -> (Router, Flag) {
    struct Owner<G>(Vec<u8>, G);
    impl<G> AsRef<[u8]> for Owner<G> {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    let freed = Flag::default();
    let flag = freed.clone();
    let large = async move || Bytes::from_owner(Owner(vec![7; LARGE], flag.raise_on_drop()));
    (app.route("/large", get(large)), freed)
}

/// Seconds until `event`, if it comes within an hour.
async fn seconds_until(event: impl Future) -> Option<u64> {
    let start = Instant::now();
    timeout(HOUR, event).await.ok()?;
    Some(start.elapsed().as_secs())
}

/// hyper's HTTP/2 client goes on reading the socket and answering pings, but grants no more room.
#[test]
fn a_response_that_is_never_read_is_dropped() {
    for version in VERSIONS {
        let seconds = paused(async move {
            let (app, freed) = with_large(app());
            let (server, io) = in_memory(app);
            tendu::spawn(server.into_future());
            let mut client = Client::over(io, version).await;
            let response = client.send(request("GET", "/large", "")).await.unwrap();
            let seconds = seconds_until(freed.raised()).await;
            assert!(response.into_body().collect().await.is_err(), "{version:?}");
            seconds
        });
        assert_eq!(seconds, Some(33), "{version:?}");
    }
}

#[test]
fn a_response_that_is_read_slowly_arrives() {
    for version in VERSIONS {
        paused(async move {
            let (server, io) = in_memory(with_large(app()).0);
            tendu::spawn(server.into_future());
            let mut client = Client::over(io, version).await;
            let response = client.send(request("GET", "/large", "")).await.unwrap();
            let (mut body, mut length) = (response.into_body().into_data_stream(), 0);
            while let Some(chunk) = body.next().await {
                let chunk = chunk.unwrap().len();
                length += chunk;
                // 50 kB a second, for nearly three minutes.
                sleep(Duration::from_micros(20) * chunk as u32).await;
            }
            assert_eq!(length, LARGE);
        });
    }
}

#[test]
fn an_unread_stream_is_reset_while_another_is_being_handled() {
    paused(async {
        let held = Held::default();
        let (app, freed) = with_large(held.app());
        let (server, io) = in_memory(app);
        tendu::spawn(server.into_future());
        let mut client = Client::over(io, Version::HTTP_2).await;
        let handled = client.begin(request("GET", "/held", "")).await;
        let unread = client.send(request("GET", "/large", "")).await.unwrap();
        assert_eq!(seconds_until(freed.raised()).await, Some(33));
        assert!(unread.into_body().collect().await.is_err());
        sleep(HOUR).await;
        held.release.raise();
        assert_eq!(text(handled.await.unwrap()).await, "released");
    });
}

#[test]
fn an_unread_stream_is_reset_on_a_connection_that_keeps_asking() {
    paused(async {
        let (app, freed) = with_large(app());
        let (server, io) = in_memory(app);
        tendu::spawn(server.into_future());
        let mut client = Client::over(io, Version::HTTP_2).await;
        let _unread = client.send(request("GET", "/large", "")).await.unwrap();
        for second in 0..100 {
            assert_eq!(client.get("/").await, "hello");
            assert_eq!(freed.is_raised(), second > 33, "{second}");
            sleep(Duration::from_secs(1)).await;
        }
    });
}

#[test]
fn the_trailers_of_a_large_response_arrive() {
    paused(async {
        let large = async || {
            let trailers = [("checked".parse().unwrap(), 7.into())];
            let trailers = async { Some(Ok(hyper::HeaderMap::from_iter(trailers))) };
            Body::new(Body::from(vec![7; LARGE]).with_trailers(trailers))
        };
        let (server, io) = in_memory(Router::new().route("/", get(large)));
        tendu::spawn(server.into_future());
        let mut client = Client::over(io, Version::HTTP_2).await;
        let response = client.send(request("GET", "/", "")).await.unwrap();
        let body = response.into_body().collect().await.unwrap();
        assert_eq!(body.trailers().unwrap()["checked"], "7");
        assert_eq!(body.to_bytes().len(), LARGE);
    });
}

#[test]
fn an_upgraded_connection_may_go_unread() {
    paused(async {
        let upgrade = async |request: Request| {
            tendu::spawn(async move {
                let mut io = TokioIo::new(hyper::upgrade::on(request).await.unwrap());
                io.write_all(&vec![7; LARGE]).await
            });
            (StatusCode::SWITCHING_PROTOCOLS, [("upgrade", "flood")])
        };
        let (server, mut io) = in_memory(Router::new().route("/", get(upgrade)));
        tendu::spawn(server.into_future());
        let ask = b"GET / HTTP/1.1\r\nupgrade: flood\r\n\r\n";
        io.write_all(ask).await.unwrap();
        sleep(HOUR).await;
        assert!(io.read_to_end(&mut Vec::new()).await.unwrap() > LARGE);
    });
}

/// Posts one byte every `pause`, three times, to a handler that then takes 1,000 seconds. Gives the
/// answer's status and when it came.
fn upload(version: Version, is_hidden: bool, says_length: bool, pause: u64) -> (u16, u64) {
    paused(async move {
        let app = app().route(
            "/",
            post(async |_: Bytes| sleep(Duration::from_secs(1000)).await),
        );
        let (io, accepted) = tokio::io::duplex(1 << 16);
        let listener = Scripted::of([Ok(accepted)]);
        match is_hidden {
            true => {
                tendu::spawn(serve(listener, tower::util::MapErr::new(app, |it| it)).into_future())
            }
            false => tendu::spawn(serve(listener, app).into_future()),
        };
        let bytes = futures::stream::iter(0..3).then(move |_| async move {
            sleep(Duration::from_secs(pause)).await;
            Ok::<_, Infallible>("x")
        });
        let mut post = request("POST", "/", Body::from_stream(bytes));
        if says_length {
            post.headers_mut().insert("content-length", 3.into());
        }
        let (mut client, start) = (Client::over(io, version).await, Instant::now());
        // The connection has been used before.
        assert_eq!(client.get("/").await, "hello");
        let status = client.send(post).await.unwrap().status();
        (status.as_u16(), start.elapsed().as_secs())
    })
}

#[test]
fn a_request_body_that_stops_coming_fails() {
    for version in VERSIONS {
        assert_eq!(upload(version, false, true, 29), (200, 1087));
        assert_eq!(upload(version, false, true, 100), (400, 30));
    }
    for (is_hidden, says_length) in [(false, false), (true, false), (true, true)] {
        let upload = |pause| upload(Version::HTTP_11, is_hidden, says_length, pause);
        assert_eq!(
            [0, 29, 100].map(upload),
            [(200, 1000), (200, 1087), (400, 30)]
        );
    }
    // A stream, as in gRPC.
    assert_eq!(upload(Version::HTTP_2, false, false, 100), (200, 1300));
}

#[test]
fn shutdown_does_not_wait_for_a_silent_client_with_no_request() {
    let settings = [PREFACE, &[0, 0, 0, 4, 0, 0, 0, 0, 0]].concat();
    for sent in [
        &settings,
        PREFACE,
        &PREFACE[..5],
        b"GET / HTTP/1.1\r\nHost:",
    ] {
        let sent = sent.to_vec();
        paused(async move {
            let (server, mut io) = in_memory(app());
            io.write_all(&sent).await.unwrap();
            let start = Instant::now();
            let signal = sleep(Duration::from_secs(1));
            server.with_graceful_shutdown(signal).await.unwrap();
            io.read_to_end(&mut Vec::new()).await.unwrap();
            assert_eq!(start.elapsed().as_secs(), 1);
        });
    }
}

#[test]
fn shutdown_does_not_wait_for_a_silent_socket() {
    run(1, async {
        let ((listener, address), stop) = (listen().await, Flag::default());
        let server = serve(listener, app()).with_graceful_shutdown(stop.raised());
        let server = tendu::spawn(server.into_future());
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.write_all(PREFACE).await.unwrap();
        stream.read_u8().await.unwrap();
        stop.raise();
        server.await.unwrap().unwrap();
    });
}

/// hyper has taken the whole body by then, so only its unsent bytes show that it is in flight.
#[test]
fn shutdown_waits_for_a_client_that_pauses_in_a_response() {
    for version in VERSIONS {
        paused(async move {
            let (server, io) = in_memory(with_large(app()).0);
            let server = server.with_graceful_shutdown(sleep(Duration::from_secs(1)));
            let server = tendu::spawn(server.into_future());
            let mut client = Client::over(io, version).await;
            let response = client.send(request("GET", "/large", "")).await.unwrap();
            sleep(Duration::from_secs(10)).await;
            assert_eq!(text(response).await.len(), LARGE);
            server.await.unwrap().unwrap();
        });
    }
}

#[test]
fn shutdown_waits_for_a_quiet_tunnel_over_http_2() {
    paused(async {
        let tunnel = async |request: Request| {
            tendu::spawn(async move {
                let mut io = TokioIo::new(hyper::upgrade::on(request).await.unwrap());
                sleep(Duration::from_secs(10)).await;
                io.write_u8(7).await.unwrap();
                pending::<()>().await;
            });
        };
        let (server, io) = in_memory(Router::new().fallback(any(tunnel)));
        let server = server.with_graceful_shutdown(sleep(Duration::from_secs(1)));
        tendu::spawn(server.into_future());
        let mut client = Client::over(io, Version::HTTP_2).await;
        let connect = Request::connect("localhost:1").body(Body::empty()).unwrap();
        let tunnel = hyper::upgrade::on(client.send(connect).await.unwrap()).await;
        assert_eq!(TokioIo::new(tunnel.unwrap()).read_u8().await.unwrap(), 7);
    });
}

/// Has no vectored write, and counts the bytes that it is given straight from `shared`.
struct Counting {
    io: DuplexStream,
    shared: Bytes,
    uncopied: Arc<AtomicUsize>,
}

impl AsyncRead for Counting {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_read(cx, buf)
    }
}

impl AsyncWrite for Counting {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.io).poll_write(cx, buf);
        if self.shared.as_ptr_range().contains(&buf.as_ptr())
            && let Poll::Ready(Ok(count)) = written
        {
            self.uncopied.fetch_add(count, Relaxed);
        }
        written
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

#[test]
fn a_large_body_is_not_copied_after_a_handshake() {
    paused(async {
        let shared: Bytes = (0..1 << 20).map(|n: u32| (n % 101) as u8).collect();
        let (uncopied, (io, accepted)) = (Arc::<AtomicUsize>::default(), tokio::io::duplex(5000));
        let (body, seen, counter) = (shared.clone(), shared.clone(), uncopied.clone());
        let listener = Scripted::of([Ok(accepted)]).with_handshake(move |io| {
            let (shared, uncopied) = (seen.clone(), counter.clone());
            async move {
                sleep(Duration::from_secs(1)).await;
                Ok(Counting {
                    io,
                    shared,
                    uncopied,
                })
            }
        });
        let server = serve(listener, Router::new().route("/", get(async move || body)));
        tendu::spawn(server.into_future());
        let mut client = Client::over(io, Version::HTTP_11).await;
        assert!(client.get("/").await == shared);
        // The first bytes are joined to the head.
        assert!(uncopied.load(Relaxed) >= shared.len() - (16 << 10));
    });
}

#[test]
fn both_timeouts_can_be_set() {
    paused(async {
        let (app, freed) = with_large(app());
        let (server, mut io) = in_memory(app);
        tendu::spawn(server.send_timeout(Duration::from_secs(8)).into_future());
        io.write_all(GET_LARGE).await.unwrap();
        assert_eq!(seconds_until(freed.raised()).await, Some(9));

        let (app, freed) = with_large(Router::new());
        let (server, mut io) = in_memory(app);
        tendu::spawn(server.send_timeout(Duration::MAX).into_future());
        io.write_all(GET_LARGE).await.unwrap();
        assert_eq!(seconds_until(freed.raised()).await, None);

        let (server, mut io) = in_memory(Router::new().route("/", post(async |_: Bytes| ())));
        tendu::spawn(
            server
                .request_body_timeout(Duration::from_secs(5))
                .into_future(),
        );
        let head = b"POST / HTTP/1.1\r\ncontent-length: 1\r\n\r\n";
        io.write_all(head).await.unwrap();
        let mut answer = String::new();
        assert_eq!(seconds_until(io.read_to_string(&mut answer)).await, Some(5));
        assert!(
            answer.ends_with("no more of the request's body came for 5s"),
            "{answer}"
        );
    });
}

#[test]
#[should_panic = "`send_timeout` is 0"]
fn a_timeout_of_zero_is_refused() {
    drop(in_memory(app()).0.send_timeout(Duration::ZERO));
}

/// The server's socket never becomes writable in this test, so only its queue shows the progress.
#[test]
#[cfg(all(target_os = "linux", not(tendu_portable)))]
fn a_socket_that_drains_slowly_is_kept_until_it_stops() {
    use std::io::{Read, Write};

    use rustix::net::sockopt::{set_socket_recv_buffer_size, set_socket_send_buffer_size};

    paused(async {
        let ((listener, address), (app, freed)) = (listen().await, with_large(app()));
        let enlarge = |it: &mut TcpStream| set_socket_send_buffer_size(it, 1 << 20).unwrap();
        let listener = listener.tap_io(enlarge).with_handshake(async |it| Ok(it));
        let socket = tendu::net::TcpSocket::new_v4().unwrap();
        set_socket_recv_buffer_size(&socket, 4096).unwrap();
        let mut client = socket.connect(address).await.unwrap().into_std().unwrap();
        client.set_nonblocking(false).unwrap();
        client.write_all(GET_LARGE).unwrap();
        tendu::spawn(serve(listener, app).into_future());
        for _ in 0..5 {
            sleep(Duration::from_secs(20)).await;
            // More than its own buffer holds, so some of this leaves the server's socket.
            client.read_exact(&mut [0; 16 << 10]).unwrap();
        }
        assert!(!freed.is_raised());
        assert!(seconds_until(freed.raised()).await.is_some());
    });
}
