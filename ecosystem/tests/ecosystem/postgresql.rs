//! A real PostgreSQL server, three ways. `scripts/with-postgres` provides it.

use std::env;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use postgres::{Client, NoTls};
use tendu::blocking::Pool;
use tendu::net::TcpStream;

use crate::common::{run, skip};

/// The server's address, and the right to use it, as one of the tests restarts it.
#[track_caller]
fn server() -> Option<(String, MutexGuard<'static, ()>)> {
    static TURN: Mutex<()> = Mutex::new(());
    let Ok(url) = env::var("TENDU_POSTGRES_URL") else {
        skip("there is no PostgreSQL server; run the tests under scripts/with-postgres");
        return None;
    };
    Some((url, TURN.lock().unwrap_or_else(PoisonError::into_inner)))
}

fn pool(url: String, threads: usize) -> Pool<Client> {
    Pool::builder()
        .name("postgres")
        .threads(threads)
        .health_check(|client: &mut Client, _| client.is_valid(Duration::from_secs(30)).is_ok())
        .build_with(move || Client::connect(&url, NoTls))
}

fn number(sql: &str) -> impl FnOnce(&mut Client) -> Result<i32, postgres::Error> + use<> {
    let sql = sql.to_owned();
    move |client| Ok(client.query_one(&sql, &[])?.get(0))
}

fn execute(sql: &'static str) -> impl FnOnce(&mut Client) {
    move |client| client.batch_execute(sql).unwrap()
}

#[test]
fn a_transaction_on_a_lease_commits_or_is_rolled_back() {
    let Some((url, _turn)) = server() else {
        return;
    };
    run(1, async {
        let (db, observer) = (pool(url.clone(), 1), pool(url, 1));
        let sum = async |pool: &Pool<Client>| {
            let sum = number("SELECT coalesce(sum(n), 0)::int FROM leased");
            pool.run(sum).await.unwrap().unwrap()
        };
        let schema = execute("DROP TABLE IF EXISTS leased; CREATE TABLE leased (n int)");
        db.run(schema).await.unwrap();

        let mut lease = db.lease().await.unwrap();
        lease.run(execute("BEGIN")).await.unwrap();
        let insert = "INSERT INTO leased VALUES (7)";
        lease.run(execute(insert)).await.unwrap();
        assert_eq!(sum(&observer).await, 0);
        lease.run(execute("COMMIT")).await.unwrap();
        lease.release();
        assert_eq!(sum(&observer).await, 7);

        let mut lease = db.lease().await.unwrap();
        lease.run(execute("BEGIN")).await.unwrap();
        lease.run(execute(insert)).await.unwrap();
        drop(lease);
        // The pool's one connection would see the second row, had it been kept.
        assert_eq!(sum(&db).await, 7);
    });
}

#[test]
fn a_pool_outlives_a_restart_of_the_server() {
    let Some((url, _turn)) = server() else {
        return;
    };
    run(1, async {
        let db = pool(url, 3);
        let sleeper = db.try_run(number("SELECT 1 FROM pg_sleep(50)")).unwrap();
        let mut lease = db.lease().await.unwrap();
        lease.run(execute("BEGIN")).await.unwrap();
        let asleep = "SELECT count(*)::int FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
        while db.run(number(asleep)).await.unwrap().unwrap() == 0 {
            tendu::time::sleep(Duration::from_millis(2)).await;
        }

        let restart = env::var("TENDU_POSTGRES_RESTART").unwrap();
        let restart = tendu::process::Command::new(restart).status();
        assert!(restart.await.unwrap().success());

        // What was under way fails, and no transaction goes on quietly on a new connection.
        assert!(sleeper.await.unwrap().is_err());
        assert!(lease.run(number("SELECT 1")).await.unwrap().is_err());
        drop(lease);
        let queries = (0..30).map(|n| db.run(number(&format!("SELECT {n}"))));
        let answers = futures::future::try_join_all(queries).await.unwrap();
        assert!(answers.into_iter().map(Result::unwrap).eq(0..30));
    });
}

#[test]
fn tokio_postgres_runs_over_a_tendu_socket() {
    let Some((url, _turn)) = server() else {
        return;
    };
    run(2, async move {
        let config: tokio_postgres::Config = url.parse().unwrap();
        let stream = TcpStream::connect(("127.0.0.1", config.get_ports()[0])).await;
        let (client, connection) = config.connect_raw(stream.unwrap(), NoTls).await.unwrap();
        let connection = tendu::spawn(connection);

        let sql = "SELECT repeat('ab', $1)";
        let queries = [0, 3, 500_000].map(async |times: i32| {
            let text: String = client.query_one(sql, &[&times]).await.unwrap().get(0);
            assert!(text == "ab".repeat(times as usize));
        });
        futures::future::join_all(queries).await;
        drop(client);
        connection.await.unwrap().unwrap();
    });
}

#[test]
#[cfg(feature = "tokio-compat")]
fn sqlx_works_and_its_values_can_be_dropped_at_shutdown() {
    let Some((url, _turn)) = server() else {
        return;
    };
    crate::common::watchdog(move || {
        let (runtime, holding) = (crate::common::runtime(2), crate::support::Flag::default());
        let flag = holding.clone();
        let task = runtime.spawn(async move {
            let pool = sqlx::PgPool::connect(&url).await.unwrap();
            let mut transaction = pool.begin().await.unwrap();
            let query = sqlx::query_scalar("SELECT $1 + 1").bind(41);
            let answer: i32 = query.fetch_one(&mut *transaction).await.unwrap();
            assert_eq!(answer, 42);
            // The drop of a pooled connection spawns a Tokio task, and panics if it cannot.
            let _connection = pool.acquire().await.unwrap();
            flag.raise();
            std::future::pending::<()>().await;
        });
        holding.block_until_raised();
        drop(runtime);
        let error = futures::executor::block_on(task).unwrap_err();
        assert!(error.is_cancelled(), "{error}");
    });
}
