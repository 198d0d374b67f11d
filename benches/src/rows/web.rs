//! One axum app under `wrk`: served by `axum::serve` on Tokio, and by `http::serve` on Tendu.

use std::cell::OnceCell;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use axum::Router;
use axum::routing::get;
use rusqlite::Connection;

use super::unwrapped_http::serve;
use crate::prelude::*;

const CONNECTIONS: usize = 64;
/// One request in this many blocks, for [`BLOCK`].
const ONE_IN: u64 = 100;
const BLOCK: Duration = millis(50);
/// Enough clients for the blocking requests that go with 250,000 others a second.
const SLOW_CLIENTS: usize = 128;

pub fn add(rows: &mut Rows) {
    let mut group = rows.group("web");
    group.add("axum-cpu", 1.0, plain).workers(1);
    group.add("axum-sqlite", 1.5, sqlite).workers(1);
    group.add("axum-blocking-p99", 10.0, blocking);
}

/// Serves `app` on one core, and loads its `/` from the other. `beside` may start more clients.
fn load(
    app: Router,
    time: Duration,
    beside: impl FnOnce(SocketAddr),
    judge: impl FnOnce(Sample, wrk::Report) -> Sample,
) -> Sample {
    let wrk = match wrk::Wrk::pinned() {
        Ok(wrk) => wrk,
        Err(skipped) => return skipped,
    };
    let runtime = rt::start();
    let address = serve(&runtime, app);
    beside(address);

    let meter = Meter::start();
    let report = wrk.load(&format!("http://{address}/"), CONNECTIONS, time);
    let sample = judge(meter.per(report.requests as usize), report);
    runtime.shutdown_background();
    sample
}

fn plain() -> Sample {
    let app = Router::new().route("/", get(async || "hello"));
    load(app, 3 * setup().time, drop, |sample, _| sample.by_cpu())
}

/// The time per request, which is the inverse of the requests a second.
fn sqlite() -> Sample {
    fn query(path: &Path) -> String {
        thread_local! {
            static DB: OnceCell<Connection> = const { OnceCell::new() };
        }
        DB.with(|db| {
            let db = db.get_or_init(|| Connection::open(path).unwrap());
            let select = db.prepare_cached("SELECT name FROM users WHERE id = ?1");
            select.unwrap().query_row([7], |row| row.get(0)).unwrap()
        })
    }

    let folder = tempfile::tempdir().unwrap();
    let path: Arc<Path> = folder.path().join("users.db").into();
    let schema = "PRAGMA journal_mode = WAL;
        CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT);
        INSERT INTO users VALUES (7, 'seventh')";
    let db = Connection::open(&path).unwrap();
    db.execute_batch(schema).unwrap();

    let handler = async move || {
        let name = rt::task::spawn_blocking(move || query(&path)).await;
        name.inspect(|name| assert_eq!(name, "seventh"))
            .map_err(|_| axum::http::StatusCode::INTERNAL_SERVER_ERROR)
    };
    let app = Router::new().route("/", get(handler));
    load(app, 3 * setup().time, drop, |sample, _| sample)
}

/// The 99th percentile of the requests that do not block. Those that do come from clients of
/// their own, so that `wrk` does not count them.
fn blocking() -> Sample {
    let (due, orders) = async_channel::unbounded();
    let (fast, slow) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicU64::new(0)));
    let blocked = slow.clone();
    let answer = async move || {
        if (fast.fetch_add(1, Relaxed) + 1).is_multiple_of(ONE_IN - 1) {
            _ = due.try_send(());
        }
        "hello"
    };
    let block = async move || {
        blocked.fetch_add(1, Relaxed);
        thread::sleep(BLOCK);
        "!"
    };
    let app = Router::new()
        .route("/", get(answer))
        .route("/block", get(block));
    let start_clients = |address| {
        for _ in 0..SLOW_CLIENTS {
            let (stream, orders) = (TcpStream::connect(address).unwrap(), orders.clone());
            thread::spawn(move || request_blocks(stream, &orders));
        }
    };
    load(app, 10 * setup().time, start_clients, |sample, report| {
        let (due, begun) = (report.requests / (ONE_IN - 1), slow.load(Relaxed));
        assert!(
            begun > 0 && begun + SLOW_CLIENTS as u64 >= due * 9 / 10,
            "only {begun} of {due} blocking requests were made"
        );
        sample.figure(p99_nanos(&report.text), Unit::Nanos)
    })
}

/// Asks for `/block` once for each order, until the server has gone.
fn request_blocks(mut stream: TcpStream, orders: &async_channel::Receiver<()>) -> Option<()> {
    let mut buffer = [0; 256];
    loop {
        orders.recv_blocking().ok()?;
        stream.write_all(b"GET /block HTTP/1.1\r\n\r\n").ok()?;
        while buffer[stream.read(&mut buffer).ok()?.checked_sub(1)?] != b'!' {}
    }
}

/// Reads a line of `wrk`'s such as `99%  1.25ms`.
fn p99_nanos(report: &str) -> f64 {
    let mut lines = report.lines();
    let time = lines.find_map(|line| line.trim().strip_prefix("99%"));
    let time = time.expect("wrk prints percentiles").trim();
    let units = [("us", 1e3), ("ms", 1e6), ("s", 1e9)];
    let in_nanos = |(unit, nanos)| Some(time.strip_suffix(unit)?.parse::<f64>().ok()? * nanos);
    units.into_iter().find_map(in_nanos).expect("a time")
}
