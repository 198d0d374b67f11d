//! A SQLite point query through `blocking::Pool`, beside the two usual ways to make it on Tokio.

use std::path::Path;

use rusqlite::Connection;

use crate::prelude::*;

const CONNECTIONS: usize = 8;
const KEYS: i64 = 10_000;

pub fn add(rows: &mut Rows) {
    let mut group = rows.group("sqlite");
    for (name, callers) in [("sqlite-one", 1), ("sqlite-64", 64)] {
        #[cfg(on_tendu)]
        group.add(name, 2.0, move || measure(callers, pool));
        #[cfg(on_tokio)]
        {
            let row = group.add(name, 2.0, move || measure(callers, r2d2));
            row.contender("r2d2");
            let row = group.add(name, 2.0, move || measure(callers, deadpool));
            row.contender("deadpool");
        }
    }
}

fn look_up(conn: &Connection, key: i64) -> i64 {
    let mut query = conn
        .prepare_cached("SELECT value FROM items WHERE key = ?1")
        .unwrap();
    query.query_row([key], |row| row.get(0)).unwrap()
}

/// A pool of connections to one file.
trait Database: Clone + Send + Sync + 'static {
    fn look_up(&self, key: i64) -> impl Future<Output = i64> + Send;
}

fn measure<D: Database>(callers: usize, open: fn(&Path) -> D) -> Sample {
    const EACH: usize = 50;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("items.db");
    let schema = format!(
        "PRAGMA synchronous = OFF;
         PRAGMA journal_mode = WAL;
         CREATE TABLE items (key INTEGER PRIMARY KEY, value INTEGER);
         WITH RECURSIVE n(key) AS (SELECT 0 UNION ALL SELECT key + 1 FROM n LIMIT {KEYS})
         INSERT INTO items SELECT key, key * 3 FROM n;"
    );
    let writer = Connection::open(&path).unwrap();
    writer.execute_batch(&schema).unwrap();
    in_task(async move {
        let (db, mut first) = (open(&path), 0);
        fan_out_laps(callers, EACH, move || {
            let db = db.clone();
            first += 7919;
            async move {
                for step in 0..EACH as i64 {
                    let key = (first + step * 211) % KEYS;
                    assert_eq!(db.look_up(key).await, key * 3);
                }
                EACH
            }
        })
        .await
    })
}

#[cfg(on_tendu)]
fn pool(path: &Path) -> tendu::blocking::Pool<Connection> {
    let path = path.to_owned();
    let builder = tendu::blocking::Pool::builder().threads(CONNECTIONS);
    builder.build_with(move || Connection::open(&path))
}

#[cfg(on_tendu)]
impl Database for tendu::blocking::Pool<Connection> {
    async fn look_up(&self, key: i64) -> i64 {
        self.run(move |conn| look_up(conn, key)).await.unwrap()
    }
}

#[cfg(on_tokio)]
fn r2d2(path: &Path) -> r2d2::Pool<r2d2_sqlite::SqliteConnectionManager> {
    // Tendu's pool is given no health check either.
    let builder = r2d2::Pool::builder().test_on_check_out(false);
    let manager = r2d2_sqlite::SqliteConnectionManager::file(path);
    builder.max_size(CONNECTIONS as u32).build(manager).unwrap()
}

#[cfg(on_tokio)]
impl Database for r2d2::Pool<r2d2_sqlite::SqliteConnectionManager> {
    async fn look_up(&self, key: i64) -> i64 {
        let pool = self.clone();
        let job = rt::task::spawn_blocking(move || look_up(&pool.get().unwrap(), key));
        job.await.unwrap()
    }
}

#[cfg(on_tokio)]
fn deadpool(path: &Path) -> deadpool_sqlite::Pool {
    let builder = deadpool_sqlite::Config::new(path).builder(deadpool_sqlite::Runtime::Tokio1);
    builder.unwrap().max_size(CONNECTIONS).build().unwrap()
}

#[cfg(on_tokio)]
impl Database for deadpool_sqlite::Pool {
    async fn look_up(&self, key: i64) -> i64 {
        let conn = self.get().await.unwrap();
        conn.interact(move |conn| look_up(conn, key)).await.unwrap()
    }
}
