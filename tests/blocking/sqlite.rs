//! Transfers between accounts on real SQLite, with random timeouts, aborts and panics.

use std::collections::HashSet;
use std::error::Error;
use std::panic::resume_unwind;
use std::time::Duration;

use rusqlite::Connection;
use tendu::blocking::Pool;
use tendu::time::{sleep, timeout};

use crate::common::run;
use crate::support::Log;

const ACCOUNTS: i64 = 8;
const OPENING_BALANCE: i64 = 1000;
const TELLERS: i64 = 8;
const TRANSFERS_EACH: i64 = 50;

type Failure = Box<dyn Error + Send + Sync>;

/// Runs one statement per call on a lease, so that the transaction can be cut between any two. The
/// job panics before the statement numbered `job_panics_at`, and the task before `task_panics_at`.
async fn transfer(
    db: Pool<Connection>,
    id: i64,
    (job_panics_at, task_panics_at): (usize, usize),
    inherited: Log<i64>,
) -> Result<(), Failure> {
    let mut rng = fastrand::Rng::with_seed(id as u64);
    let (from, to, amount) = (rng.i64(0..ACCOUNTS), rng.i64(0..ACCOUNTS), rng.i64(1..100));
    let statements = [
        "BEGIN IMMEDIATE".to_owned(),
        format!("UPDATE accounts SET balance = balance - {amount} WHERE id = {from}"),
        format!("UPDATE accounts SET balance = balance + {amount} WHERE id = {to}"),
        format!("INSERT INTO transfers VALUES ({id}, {from}, {to}, {amount})"),
        "COMMIT".to_owned(),
    ];
    let mut lease = db.lease().await?;
    if !lease.run(|conn| conn.is_autocommit()).await? {
        inherited.push(id);
    }
    for (step, sql) in statements.into_iter().enumerate() {
        if step == task_panics_at {
            resume_unwind(Box::new("the task panics"));
        }
        let statement = lease.run(move |conn| match step == job_panics_at {
            true => resume_unwind(Box::new("the job panics")),
            false => conn.execute_batch(&sql),
        });
        statement.await??;
    }
    lease.release();
    Ok(())
}

/// Returns the transfers that were acknowledged.
async fn teller(db: Pool<Connection>, teller: i64, inherited: Log<i64>) -> Vec<i64> {
    const NEVER: usize = usize::MAX;
    let mut rng = fastrand::Rng::with_seed(teller as u64);
    let mut acknowledged = Vec::new();
    for id in teller * TRANSFERS_EACH..(teller + 1) * TRANSFERS_EACH {
        let start = |panics| transfer(db.clone(), id, panics, inherited.clone());
        let (step, delay) = (rng.usize(0..5), Duration::from_micros(1 << rng.u8(4..14)));
        let done = match rng.u8(0..6) {
            0 => matches!(timeout(delay, start((NEVER, NEVER))).await, Ok(Ok(()))),
            1 => {
                let task = tendu::spawn(start((NEVER, NEVER)));
                sleep(delay).await;
                task.abort();
                matches!(task.await, Ok(Ok(())))
            }
            2 => start((step, NEVER)).await.is_ok(),
            3 => matches!(tendu::spawn(start((NEVER, step))).await, Ok(Ok(()))),
            _ => start((NEVER, NEVER)).await.map(|()| true).unwrap(),
        };
        acknowledged.extend(done.then_some(id));
    }
    acknowledged
}

fn column(conn: &Connection, sql: &str) -> Vec<i64> {
    let mut statement = conn.prepare(sql).unwrap();
    let rows = statement.query_map([], |row| row.get(0)).unwrap();
    rows.map(Result::unwrap).collect()
}

#[test]
fn the_total_is_unchanged_and_every_acknowledged_transfer_is_there() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("bank.db");
    let bank = Connection::open(&path).unwrap();
    let schema = format!(
        "PRAGMA journal_mode = WAL;
         CREATE TABLE accounts (id INTEGER PRIMARY KEY, balance INTEGER);
         CREATE TABLE transfers (id INTEGER PRIMARY KEY, source, target, amount);
         WITH RECURSIVE n(id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM n LIMIT {ACCOUNTS})
         INSERT INTO accounts SELECT id, {OPENING_BALANCE} FROM n;"
    );
    bank.execute_batch(&schema).unwrap();

    let (acknowledged, inherited) = run(3, async {
        let builder = Pool::builder().threads(3).queue_capacity(2);
        let db = builder.build_with(move || {
            let conn = Connection::open(&path)?;
            conn.busy_timeout(Duration::from_secs(600))?;
            conn.execute_batch("PRAGMA synchronous = OFF")?;
            Ok::<_, rusqlite::Error>(conn)
        });
        let (mut acknowledged, inherited) = (HashSet::new(), Log::new());
        let tellers = (0..TELLERS).map(|n| tendu::spawn(teller(db.clone(), n, inherited.clone())));
        for teller in tellers.collect::<Vec<_>>() {
            acknowledged.extend(teller.await.unwrap());
        }
        db.close().await;
        (acknowledged, inherited.events())
    });

    assert_eq!(inherited, []);
    let balances = column(&bank, "SELECT balance FROM accounts ORDER BY id");
    assert_eq!(balances.iter().sum::<i64>(), ACCOUNTS * OPENING_BALANCE);
    let replayed = format!(
        "SELECT {OPENING_BALANCE} + coalesce(sum(amount * ((target = a.id) - (source = a.id))), 0)
         FROM accounts a, transfers GROUP BY a.id ORDER BY a.id"
    );
    assert_eq!(balances, column(&bank, &replayed));
    let recorded = HashSet::from_iter(column(&bank, "SELECT id FROM transfers"));
    assert!(acknowledged.is_subset(&recorded));
    assert!((100..(TELLERS * TRANSFERS_EACH) as usize - 100).contains(&acknowledged.len()));
}
