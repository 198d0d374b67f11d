//! A service to start from: axum, SQLite in a pool, load shedding, timeouts, metrics and a graceful
//! shutdown.
//!
//! ```text
//! cargo run --example web_service --features hyper
//! curl -d 'buy milk' localhost:3000/notes
//! curl localhost:3000/notes/1
//! curl localhost:3000/metrics
//! curl localhost:3000/tasks
//! ```
//!
//! | Variable | Default | Meaning |
//! |---|---|---|
//! | `LISTEN` | `127.0.0.1:3000` | Guard `/metrics` and `/tasks` before you listen more widely |
//! | `DATABASE` | `notes.db` | The SQLite file, made if it is missing |
//! | `QUEUE_CAPACITY` | `256` | Queries that may wait for a connection; further requests get 503 |
//! | `TIMEOUT_MS` | `5000` | A request that takes longer gets 504 |

use std::env::{self, VarError};
use std::fmt::Display;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::str::FromStr;
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use futures::future::select;
use rusqlite::{Connection, OptionalExtension};
use tendu::blocking::{Pool, PoolError};
use tendu::net::TcpListener;
use tendu::runtime::{Handle, Runtime};
use tendu::signal::unix::{SignalKind, signal};

const DATABASE_CONNECTIONS: usize = 4;
/// How long a query waits for another's lock.
const BUSY_TIMEOUT: Duration = Duration::from_secs(120);
/// What shutdown allows, beyond the request timeout, for responses to be sent; and then again for
/// the queries of requests that have gone.
const EXIT_GRACE: Duration = Duration::from_secs(1);

type Database = Pool<Connection>;
type AnyError = Box<dyn std::error::Error + Send + Sync>;

fn main() -> ExitCode {
    // With `#[tendu::main]`, the exit would wait for a query that hangs.
    let outcome = Runtime::new().map_err(AnyError::from).and_then(|runtime| {
        let outcome = runtime.block_on(run());
        runtime.shutdown_timeout(EXIT_GRACE);
        outcome
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn run() -> Result<(), AnyError> {
    let address: SocketAddr = setting("LISTEN", "127.0.0.1:3000")?;
    let path: String = setting("DATABASE", "notes.db")?;
    let timeout = Duration::from_millis(setting("TIMEOUT_MS", "5000")?);

    let db = Pool::builder()
        .name("db")
        .threads(DATABASE_CONNECTIONS)
        .queue_capacity(setting("QUEUE_CAPACITY", "256")?)
        .build_with(move || {
            let connection = Connection::open(&path)?;
            connection.busy_timeout(BUSY_TIMEOUT)?;
            Ok::<_, rusqlite::Error>(connection)
        });
    let schema = "PRAGMA journal_mode = WAL;
        CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, text TEXT NOT NULL)";
    db.run(|db| db.execute_batch(schema)).await??;

    let app = Router::new()
        .route("/notes", post(add_note))
        .route("/notes/{id}", get(read_note))
        .route("/metrics", get(metrics))
        .route("/tasks", get(tasks))
        .layer(middleware::from_fn_with_state(timeout, limit_time))
        .with_state(db.clone());

    // The signals are listened for first, so that none can come too early.
    let (interrupt, mut terminate) = (tendu::signal::ctrl_c(), signal(SignalKind::terminate())?);
    let stop = async move {
        select(Box::pin(interrupt), Box::pin(terminate.recv())).await;
        eprintln!("shutting down");
    };
    let listener = TcpListener::bind(address)
        .await
        .map_err(|error| format!("cannot listen on {address}: {error}"))?;
    println!("listening on http://{}", listener.local_addr()?);
    tendu::http::serve(listener, app)
        .with_graceful_shutdown(stop)
        .shutdown_timeout(timeout + EXIT_GRACE)
        .await?;

    if tendu::time::timeout(EXIT_GRACE, db.close()).await.is_err() {
        eprintln!("a query is still running, and will be abandoned");
    }
    Ok(())
}

fn setting<T: FromStr<Err: Display>>(name: &str, default: &str) -> Result<T, String> {
    let text = match env::var(name) {
        Err(VarError::NotPresent) => default.to_owned(),
        other => other.map_err(|error| format!("{name}: {error}"))?,
    };
    text.parse()
        .map_err(|error| format!("{name} is {text:?}: {error}"))
}

async fn add_note(State(db): State<Database>, text: String) -> Result<Response, Failure> {
    // `try_run` refuses at once when the pool is full. `run` would wait for room.
    let insert = db.try_run(move |db| {
        let mut statement = db.prepare_cached("INSERT INTO notes (text) VALUES (?1)")?;
        statement.insert([text])
    })?;
    let path = format!("/notes/{}", insert.await??);
    let location = [(header::LOCATION, path.clone())];
    Ok((StatusCode::CREATED, location, path + "\n").into_response())
}

async fn read_note(State(db): State<Database>, Path(id): Path<i64>) -> Result<String, Failure> {
    let select = db.try_run(move |db| {
        let mut statement = db.prepare_cached("SELECT text FROM notes WHERE id = ?1")?;
        statement.query_row([id], |row| row.get(0)).optional()
    })?;
    select.await??.ok_or(Failure::NotFound)
}

/// A query that has not started when its request times out never runs. One that has runs on.
async fn limit_time(State(limit): State<Duration>, request: Request, next: Next) -> Response {
    let response = tendu::time::timeout(limit, next.run(request)).await;
    response.unwrap_or_else(|_| Failure::TimedOut.into_response())
}

enum Failure {
    NotFound,
    Busy,
    TimedOut,
    Internal(AnyError),
}

impl From<PoolError> for Failure {
    fn from(error: PoolError) -> Self {
        if error.is_full() {
            Self::Busy
        } else {
            Self::Internal(error.into())
        }
    }
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        Self::Internal(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        match self {
            Self::NotFound => StatusCode::NOT_FOUND.into_response(),
            Self::TimedOut => StatusCode::GATEWAY_TIMEOUT.into_response(),
            Self::Busy => {
                let advice = [(header::RETRY_AFTER, "1")];
                (StatusCode::SERVICE_UNAVAILABLE, advice).into_response()
            }
            Self::Internal(error) => {
                eprintln!("a request failed: {error}");
                StatusCode::INTERNAL_SERVER_ERROR.into_response()
            }
        }
    }
}

/// The runtime's and the pool's counters, in Prometheus's text format.
async fn metrics() -> impl IntoResponse {
    let text = Handle::current().metrics().prometheus().to_string();
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], text)
}

/// Where each task waits.
async fn tasks() -> String {
    Handle::current().trace().await.to_string()
}
