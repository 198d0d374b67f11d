//! A TCP service over SQLite with its queries in `spawn_blocking`, and a load test of it.
//!
//! The load runs twice. The second time, some requests block their thread without saying so, more
//! of them at once than there are workers. Tendu moves the other tasks to spare threads, so their
//! requests hardly notice, and it names the guilty task on stderr.
//!
//! ```text
//! cargo run --release --example blocking_db
//! ```

use std::error::Error;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rusqlite::Connection;
use tendu::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tendu::net::{TcpListener, TcpStream};
use tendu::task::spawn_blocking;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

// The service. It stores each line that it receives, and answers with the row's id.

/// SQLite has one writer at a time, so one connection will do. For a database that takes many, see
/// `tendu::blocking::Pool`.
type Db = Arc<Mutex<Connection>>;

/// How long the mistaken call blocks.
const BLOCK: Duration = Duration::from_millis(300);

async fn serve(listener: TcpListener, db: Db) -> Result<()> {
    loop {
        let (stream, peer) = listener.accept().await?;
        let db = db.clone();
        tendu::spawn(async move {
            if let Err(error) = answer(stream, db).await {
                eprintln!("{peer}: {error}");
            }
        });
    }
}

async fn answer(stream: TcpStream, db: Db) -> Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let mut line = String::new();
        if stream.read_line(&mut line).await? == 0 {
            return Ok(());
        }
        if line == "block\n" {
            // The mistake: a blocking call on a worker, as a library might hide one.
            std::thread::sleep(BLOCK);
        }
        // The right way: the query runs on a thread of the blocking pool while this task waits.
        let db = db.clone();
        let id = spawn_blocking(move || {
            let db = db.lock().expect("no query panics");
            db.prepare_cached("INSERT INTO notes (text) VALUES (?1)")?
                .insert([line.trim_end()])
        })
        .await??;
        stream.write_all(format!("{id}\n").as_bytes()).await?;
    }
}

// The load test.

const CLIENTS: usize = 200;
const ROUND: Duration = Duration::from_secs(2);

/// A request that the service has acknowledged.
struct Request {
    text: String,
    id: i64,
    latency: Duration,
}

/// Sends `text`, again and again, for one round.
async fn client(address: SocketAddr, text: String) -> Result<Vec<Request>> {
    let mut stream = BufReader::new(TcpStream::connect(address).await?);
    let (start, line) = (Instant::now(), format!("{text}\n"));
    let mut requests = Vec::new();
    while start.elapsed() < ROUND {
        let (sent, mut reply) = (Instant::now(), String::new());
        stream.write_all(line.as_bytes()).await?;
        stream.read_line(&mut reply).await?;
        requests.push(Request {
            text: text.clone(),
            id: reply.trim_end().parse()?,
            latency: sent.elapsed(),
        });
    }
    Ok(requests)
}

/// Runs the ordinary clients beside `blockers` others, and prints what the ordinary ones felt.
async fn round(address: SocketAddr, blockers: usize) -> Result<Vec<Request>> {
    let texts = (0..CLIENTS).map(|number| format!("from client {number}"));
    let clients: Vec<_> = texts
        .chain(vec!["block".to_owned(); blockers])
        .map(|text| tendu::spawn(client(address, text)))
        .collect();
    let mut requests = Vec::new();
    for client in clients {
        requests.extend(client.await??);
    }

    let ordinary = requests.iter().filter(|request| request.text != "block");
    let mut latencies: Vec<_> = ordinary.map(|request| request.latency).collect();
    latencies.sort();
    let percentile = |percent| latencies[(latencies.len() - 1) * percent / 100];
    println!(
        "  {:.0} requests a second; latency: median {:.1?}, 99th percentile {:.1?}, worst {:.1?}",
        latencies.len() as f64 / ROUND.as_secs_f64(),
        percentile(50),
        percentile(99),
        percentile(100),
    );
    Ok(requests)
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

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let service = serve(listener, db.clone());
    tendu::spawn(async { service.await.inspect_err(|error| eprintln!("{error}")) });

    let workers = tendu::runtime::Handle::current().metrics().num_workers();
    println!("{CLIENTS} clients on {workers} workers, every query in spawn_blocking:");
    let mut requests = round(address, 0).await?;

    let blockers = workers + 2;
    println!(
        "The same, while {blockers} more clients each block a thread for {BLOCK:?} at a time:"
    );
    requests.extend(round(address, blockers).await?);

    let rows = spawn_blocking(move || check_rows(&db.lock().expect("no query panics"), requests));
    println!("All {} rows match their requests.", rows.await??);
    Ok(())
}
