//! Unix, TLS and custom listeners, and errors in accepting.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::ConnectInfo;
use axum::extract::connect_info::Connected;
use axum::http::Version;
use axum::routing::get;
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tendu::http::{Listener, serve};
use tendu::net::{TcpStream, UnixListener, UnixStream, unix};
use tendu::time::Instant;
use tokio::io::{AsyncWriteExt, DuplexStream};
use tokio_rustls::TlsConnector;

use crate::common::{isolated, run, runtime, watchdog};
use crate::support::*;

/// A listener that gives these results, and then nothing.
pub struct Scripted(VecDeque<io::Result<DuplexStream>>);

impl Scripted {
    pub fn of(results: impl IntoIterator<Item = io::Result<DuplexStream>>) -> Self {
        Self(results.into_iter().collect())
    }
}

impl Listener for Scripted {
    type Io = DuplexStream;
    type Addr = ();

    async fn accept(&mut self) -> io::Result<(DuplexStream, ())> {
        match self.0.pop_front() {
            Some(result) => Ok((result?, ())),
            None => std::future::pending().await,
        }
    }

    fn local_addr(&self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_unix_listener_serves_with_its_own_connect_info() {
    #[derive(Clone)]
    struct Unnamed(bool);
    impl Connected<unix::SocketAddr> for Unnamed {
        fn connect_info(peer: unix::SocketAddr) -> Self {
            Self(peer.is_unnamed())
        }
    }

    run(1, async {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("http");
        let peer = async |ConnectInfo(Unnamed(unnamed))| unnamed.to_string();
        let app = app().route("/peer", get(peer));
        let app = app.into_make_service_with_connect_info::<Unnamed>();
        tendu::spawn(serve(UnixListener::bind(&path).unwrap(), app).into_future());
        for version in VERSIONS {
            let stream = UnixStream::connect(&path).await.unwrap();
            let mut client = Client::over(stream, version).await;
            assert_eq!(client.get("/peer").await, "true");
        }
    });
}

#[test]
fn tls_is_served_beside_a_silent_and_a_failed_handshake() {
    run(1, async {
        let (listener, address, trust) = listen_with_tls().await;
        let stop = Flag::default();
        let server = serve(listener, app())
            .configure(|hyper| _ = hyper.http1().header_read_timeout(None))
            .with_graceful_shutdown(stop.raised())
            .shutdown_timeout(Duration::MAX);
        let server = tendu::spawn(server.into_future());

        let mut silent = TcpStream::connect(address).await.unwrap();
        let mut plain = TcpStream::connect(address).await.unwrap();
        plain.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
        until_closed(&mut plain).await;

        let large = "secret".repeat(50_000);
        for version in VERSIONS {
            let connector = TlsConnector::from(Arc::new(alpn(trust.clone(), version)));
            let stream = TcpStream::connect(address).await.unwrap();
            let stream = connector.connect("localhost".try_into().unwrap(), stream);
            let mut client = Client::over(stream.await.unwrap(), version).await;
            let response = client.send(request("POST", "/echo", large.clone())).await;
            assert!(text(response.unwrap()).await == large);
        }

        stop.raise();
        server.await.unwrap().unwrap();
        until_closed(&mut silent).await;
    });
}

#[test]
fn a_handshake_is_under_the_header_timeout() {
    run(1, async {
        let (listener, address, _) = listen_with_tls().await;
        let limit = Duration::from_millis(10);
        let server = serve(listener, app());
        let server = server.configure(|hyper| _ = hyper.http1().header_read_timeout(limit));
        tendu::spawn(server.into_future());
        until_closed(&mut TcpStream::connect(address).await.unwrap()).await;
    });
}

#[test]
fn failures_to_accept_back_off_unless_they_concern_one_connection() {
    let delay_after = |errors: Vec<io::Error>| {
        watchdog(|| {
            let mut builder = tendu::runtime::Builder::new_current_thread();
            builder.start_paused(true).build().unwrap().block_on(async {
                let (client, accepted) = tokio::io::duplex(4096);
                let script = errors.into_iter().map(Err).chain([Ok(accepted)]);
                tendu::spawn(serve(Scripted::of(script), app()).into_future());
                let start = Instant::now();
                let mut client = Client::over(client, Version::HTTP_11).await;
                assert_eq!(client.get("/").await, "hello");
                start.elapsed().as_millis()
            })
        })
    };
    let times = |count, errno: Errno| (0..count).map(|_| errno.into()).collect();
    assert_eq!(delay_after(times(1000, Errno::CONNABORTED)), 0);
    assert_eq!(delay_after(times(3, Errno::NOBUFS)), 5 + 10 + 20);
    assert_eq!(delay_after(times(10, Errno::NOBUFS)), 635 + 3 * 500);
}

#[test]
fn a_server_recovers_from_too_many_open_files() {
    let name = "listeners::a_server_recovers_from_too_many_open_files";
    /// Says when the real listener has failed.
    struct Observed(tendu::net::TcpListener, Flag);
    impl Listener for Observed {
        type Io = TcpStream;
        type Addr = std::net::SocketAddr;

        async fn accept(&mut self) -> io::Result<(TcpStream, Self::Addr)> {
            self.0.accept().await.inspect_err(|_| self.1.raise())
        }

        fn local_addr(&self) -> io::Result<Self::Addr> {
            self.0.local_addr()
        }
    }

    let output = isolated(name, || {
        runtime(1).block_on(async {
            let (listener, address) = listen().await;
            let mut client = Client::connect(address, Version::HTTP_11).await;
            let (limit, failed) = (getrlimit(Resource::Nofile), Flag::default());
            let current = Some(3);
            setrlimit(Resource::Nofile, Rlimit { current, ..limit }).unwrap();
            tendu::spawn(serve(Observed(listener, failed.clone()), app()).into_future());
            failed.raised().await;
            setrlimit(Resource::Nofile, limit).unwrap();
            assert_eq!(client.get("/").await, "hello");
        });
    });
    if let Some(output) = output {
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(stderr.matches("ulimit -n").count(), 1, "{stderr}");
    }
}

#[test]
fn a_listener_that_can_never_accept_ends_the_server() {
    run(1, async {
        let listener = Scripted::of([Err(Errno::INVAL.into())]);
        let error = serve(listener, app()).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
    });
}

#[test]
fn a_server_in_a_runtime_that_has_shut_down_fails() {
    watchdog(|| {
        let runtime = runtime(1);
        let (listener, _) = runtime.block_on(listen());
        let handle = runtime.handle().clone();
        drop(runtime);
        let _entered = handle.enter();
        let error = futures::executor::block_on(serve(listener, app()).into_future()).unwrap_err();
        assert!(error.to_string().contains("shut down"), "{error}");
    });
}
