//! `start_paused` is one clock for every library. Each of these waits would take an hour on any
//! other clock, and must take exactly an hour on this one.

use std::convert::Infallible;
use std::future::{pending, ready};
use std::net::{SocketAddr, TcpListener};
use std::pin::pin;

use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use sqlx::postgres::PgPoolOptions;
use tokio::time::{Duration, Instant, sleep};
use tokio_stream::StreamExt;
use tokio_util::time::DelayQueue;
use tower::{Service, ServiceBuilder, ServiceExt};

use crate::grpc;
use crate::support::{PATIENCE, client};

const HOUR: Duration = Duration::from_secs(3600);

/// A server that lets clients connect, and never answers.
fn silent() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

#[track_caller]
fn takes_an_hour<F: Future>(future: F) -> impl Future<Output = F::Output> {
    let (start, caller) = (Instant::now(), std::panic::Location::caller());
    async move {
        let output = future.await;
        assert_eq!(start.elapsed(), HOUR, "at {caller}");
        output
    }
}

#[tokio::test(start_paused = true)]
async fn the_timeouts_of_clients_and_servers_run_on_it_together() {
    let (_listener, address) = silent();
    let reqwest = async {
        let client = client().timeout(HOUR).build().unwrap();
        let result = client.get(format!("http://{address}")).send().await;
        assert!(result.unwrap_err().is_timeout());
    };
    let sqlx = async {
        let url = format!("postgres://nobody@{address}/nothing?sslmode=disable");
        let start = Instant::now();
        let result = PgPoolOptions::new()
            .acquire_timeout(HOUR)
            .connect(&url)
            .await;
        assert!(matches!(result, Err(sqlx::Error::PoolTimedOut)));
        // sqlx takes off the time that it has used by the real clock.
        assert!((HOUR - PATIENCE..=HOUR).contains(&start.elapsed()));
    };
    let hyper = async {
        let (_client, stream) = tokio::io::duplex(64);
        let service = hyper::service::service_fn(|_| {
            ready(Ok::<_, Infallible>(hyper::Response::new(String::new())))
        });
        let mut server = http1::Builder::new();
        let server = server.timer(TokioTimer::new()).header_read_timeout(HOUR);
        let result = server.serve_connection(TokioIo::new(stream), service).await;
        assert!(result.unwrap_err().is_timeout());
    };
    let tonic = async {
        let (_server, stream) = tokio::io::duplex(1 << 16);
        let mut stream = Some(TokioIo::new(stream));
        let connector = tower::service_fn(move |_| ready(stream.take().ok_or("only one")));
        let endpoint = grpc::endpoint(address).timeout(HOUR);
        let result = grpc::call(endpoint.connect_with_connector_lazy(connector)).await;
        assert_eq!(result.unwrap_err().code(), tonic::Code::Cancelled);
    };
    let tower = async {
        let builder = ServiceBuilder::new().timeout(HOUR);
        let service = builder.service_fn(|()| pending::<Result<(), Infallible>>());
        let error = service.oneshot(()).await.unwrap_err();
        assert!(error.is::<tower::timeout::error::Elapsed>());
    };
    tokio::join!(
        takes_an_hour(reqwest),
        sqlx,
        takes_an_hour(hyper),
        takes_an_hour(tonic),
        takes_an_hour(tower),
    );
}

#[tokio::test(start_paused = true)]
async fn towers_rate_limit_runs_on_it() {
    let builder = ServiceBuilder::new().rate_limit(2, HOUR);
    let mut service = builder.service_fn(|()| ready(Ok::<_, Infallible>(())));
    takes_an_hour(async {
        for _ in 0..4 {
            service.ready().await.unwrap().call(()).await.unwrap();
        }
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_delay_queue_runs_on_it() {
    let mut queue = DelayQueue::new();
    queue.insert("second", 2 * HOUR);
    let moved = queue.insert("third", HOUR / 2);
    let removed = queue.insert("never", HOUR / 4);
    queue.insert("first", HOUR);
    queue.reset(&moved, 3 * HOUR);
    queue.remove(&removed);
    for name in ["first", "second", "third"] {
        let expired = takes_an_hour(queue.next()).await;
        assert_eq!(expired.unwrap().into_inner(), name);
    }
    assert!(queue.next().await.is_none());
}

#[tokio::test(start_paused = true)]
async fn the_adapters_of_streams_run_on_it() {
    let throttled = tokio_stream::iter(0..3).throttle(HOUR / 3);
    assert_eq!(
        takes_an_hour(throttled.collect::<Vec<_>>()).await,
        [0, 1, 2]
    );

    let stalling = tokio_stream::iter([1, 2]).chain(tokio_stream::pending());
    let mut chunks = pin!(stalling.chunks_timeout(10, HOUR));
    assert_eq!(takes_an_hour(chunks.next()).await, Some(vec![1, 2]));

    let mut late = pin!(tokio_stream::once(2 * HOUR).then(sleep).timeout(HOUR));
    assert!(takes_an_hour(late.next()).await.unwrap().is_err());
}
