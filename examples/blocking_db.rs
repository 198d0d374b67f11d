//! A TCP service over SQLite, under sustained load, with its blocking query made in three ways:
//! unwrapped, in `spawn_blocking`, and in a `Pool`.
//!
//! The unwrapped query is the mistake that stalls other runtimes. Tendu moves the tasks that make it
//! to spare threads, so the health checks beside them stay quick. At the end one request blocks for
//! long enough to be reported on stderr.
//!
//! ```text
//! cargo run --release --example blocking_db
//! ```

use std::error::Error;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::future::{try_join, try_join_all};
use rusqlite::Connection;
use tendu::blocking::Pool;
use tendu::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tendu::net::{TcpListener, TcpStream};
use tendu::task::spawn_blocking;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

// The service. It stores each line that it receives, and answers with the row's id.

/// SQLite has one writer at a time, so one connection will do.
type Db = Arc<Mutex<Connection>>;

/// Where the query runs.
#[derive(Clone)]
enum Way {
    Unwrapped,
    SpawnBlocking,
    Pool(Pool),
}

/// The blocking call. The sleep stands in for the round trip to a database server.
fn store(db: &Db, text: &str) -> rusqlite::Result<i64> {
    std::thread::sleep(Duration::from_millis(if text == "slow" { 300 } else { 1 }));
    let db = db.lock().expect("no query panics");
    db.prepare_cached("INSERT INTO notes (text) VALUES (?1)")?
        .insert([text])
}

async fn answer(stream: TcpStream, db: Db, way: Way) -> Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let (mut line, db) = (String::new(), db.clone());
        if stream.read_line(&mut line).await? == 0 {
            return Ok(());
        }
        let is_health_check = line == "health\n";
        let query = move || store(&db, line.trim_end());
        let id = match &way {
            _ if is_health_check => 0,
            Way::Unwrapped => query()?,
            Way::SpawnBlocking => spawn_blocking(query).await??,
            Way::Pool(pool) => pool.run(move |()| query()).await??,
        };
        stream.write_all(format!("{id}\n").as_bytes()).await?;
    }
}

/// Starts the service on a free port.
async fn serve(db: Db, way: Way) -> Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tendu::spawn(async move {
        while let Ok((stream, peer)) = listener.accept().await {
            let connection = answer(stream, db.clone(), way.clone());
            tendu::spawn(async move {
                if let Err(error) = connection.await {
                    eprintln!("{peer}: {error}");
                }
            });
        }
    });
    Ok(address)
}

// The load test.

const CLIENTS: usize = 32;
const ROUND: Duration = Duration::from_secs(2);
const HEALTH_CHECK_EVERY: Duration = Duration::from_millis(1);

/// A request that the service has acknowledged.
struct Request {
    text: String,
    id: i64,
    latency: Duration,
}

/// Sends `text` on a new connection, once and then until `end`. With an `interval` it keeps to that
/// schedule, and a request's latency includes the time that earlier ones made it wait.
async fn client(
    address: SocketAddr,
    text: String,
    end: Instant,
    interval: Option<Duration>,
) -> Result<Vec<Request>> {
    let mut stream = BufReader::new(TcpStream::connect(address).await?);
    let (mut requests, mut due) = (Vec::new(), Instant::now());
    while requests.is_empty() || due < end {
        tendu::time::sleep_until(due.into()).await;
        let mut reply = String::new();
        stream.write_all(format!("{text}\n").as_bytes()).await?;
        stream.read_line(&mut reply).await?;
        requests.push(Request {
            text: text.clone(),
            id: reply.trim_end().parse()?,
            latency: due.elapsed(),
        });
        due = interval.map_or_else(Instant::now, |interval| due + interval);
    }
    Ok(requests)
}

fn p99(requests: &[Request]) -> Duration {
    let mut latencies: Vec<_> = requests.iter().map(|request| request.latency).collect();
    latencies.sort();
    latencies[(latencies.len() - 1) * 99 / 100]
}

/// Runs the clients beside a health checker, prints one line, and returns the stored requests.
async fn round(name: &str, address: SocketAddr) -> Result<Vec<Request>> {
    let end = Instant::now() + ROUND;
    let start = |text, interval| tendu::spawn(client(address, text, end, interval));
    let health = start("health".to_owned(), Some(HEALTH_CHECK_EVERY));
    let clients = (0..CLIENTS).map(|number| start(format!("from client {number}"), None));
    let (health, clients) = try_join(health, try_join_all(clients)).await?;
    let mut queries = Vec::new();
    for requests in clients {
        queries.extend(requests?);
    }
    let rate = queries.len() as f64 / ROUND.as_secs_f64();
    let (query, health) = (p99(&queries), p99(&health?));
    println!("{name:<16}{rate:>18.0}{query:>12.1?}{health:>21.1?}");
    Ok(queries)
}

/// Checks that the table holds the acknowledged requests, and nothing else.
fn check_rows(db: &Connection, mut requests: Vec<Request>) -> Result<usize> {
    requests.sort_by_key(|request| request.id);
    let expected: Vec<_> = requests.into_iter().map(|r| (r.id, r.text)).collect();
    let rows: Vec<(i64, String)> = db
        .prepare("SELECT id, text FROM notes ORDER BY id")?
        .query_map([], |row| row.try_into())?
        .collect::<rusqlite::Result<_>>()?;
    if rows != expected {
        return Err("the rows differ from the requests that were acknowledged".into());
    }
    Ok(rows.len())
}

#[tendu::main]
async fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("notes.db");
    let db = spawn_blocking(|| -> Result<Db> {
        let db = Connection::open(path)?;
        // The data is thrown away, so there is no need to wait for the disk.
        db.execute_batch(
            "PRAGMA journal_mode = WAL;
             PRAGMA synchronous = OFF;
             CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT NOT NULL);",
        )?;
        Ok(Arc::new(Mutex::new(db)))
    })
    .await??;

    let workers = tendu::runtime::Handle::current().metrics().num_workers();
    println!("{CLIENTS} clients on {workers} workers. Each query blocks for 1 ms.\n");
    println!("The query runs    Queries a second   Their p99   Health checks' p99");
    let pool = Pool::builder().name("notes").threads(CLIENTS).build();
    let mut requests = Vec::new();
    for (name, way) in [
        ("unwrapped", Way::Unwrapped),
        ("spawn_blocking", Way::SpawnBlocking),
        ("Pool", Way::Pool(pool)),
    ] {
        requests.extend(round(name, serve(db.clone(), way).await?).await?);
    }

    println!("\nOne unwrapped query now takes 300 ms, which the runtime reports.");
    let address = serve(db.clone(), Way::Unwrapped).await?;
    requests.extend(client(address, "slow".to_owned(), Instant::now(), None).await?);

    let rows = spawn_blocking(move || check_rows(&db.lock().expect("no query panics"), requests));
    println!("All {} rows match their requests.", rows.await??);
    Ok(())
}
