//! sqlx and tokio-postgres against a real server. `scripts/with-postgres` provides it.

use std::env;
use std::io::Write;
use std::pin::pin;

use bytes::Bytes;
use futures_util::{SinkExt, TryStreamExt, future};
use sqlx::postgres::{PgListener, PgPoolOptions};
use tokio::task::JoinSet;
use tokio_postgres::NoTls;
use tokio_postgres::error::SqlState;

use crate::support::bounded;

/// Without a server the test is skipped, unless `CI` is set.
fn server() -> Option<String> {
    let url = env::var("TENDU_POSTGRES_URL").ok();
    if url.is_none() {
        let reason = "there is no PostgreSQL server; run the tests under scripts/with-postgres";
        assert!(env::var_os("CI").is_none(), "{reason}");
        // Not `eprintln!`, which the harness would hide in a passing run.
        _ = writeln!(std::io::stderr(), "SKIPPED: {reason}");
    }
    url
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn sqlx_shares_a_small_pool_and_rolls_back_what_is_dropped() -> sqlx::Result<()> {
    let Some(url) = server() else { return Ok(()) };
    bounded(async {
        let pool = PgPoolOptions::new()
            .max_connections(3)
            .connect(&url)
            .await?;
        let schema = "DROP TABLE IF EXISTS programs; CREATE TABLE programs (n int)";
        sqlx::raw_sql(schema).execute(&pool).await?;

        let mut writers = JoinSet::new();
        for number in 1..=40 {
            let pool = pool.clone();
            writers.spawn(async move {
                let mut transaction = pool.begin().await?;
                let insert = sqlx::query("INSERT INTO programs VALUES ($1)").bind(number);
                insert.execute(&mut *transaction).await?;
                if number % 2 == 0 {
                    transaction.commit().await?;
                }
                Ok::<_, sqlx::Error>(())
            });
        }
        for result in writers.join_all().await {
            result?;
        }
        let select = sqlx::query_scalar::<_, i32>("SELECT n FROM programs ORDER BY n");
        let numbers: Vec<_> = select.fetch(&pool).try_collect().await?;
        assert_eq!(numbers, Vec::from_iter((2..=40).step_by(2)));

        let mut listener = PgListener::connect_with(&pool).await?;
        listener.listen("news").await?;
        sqlx::raw_sql("NOTIFY news, 'hello'").execute(&pool).await?;
        assert_eq!(listener.recv().await?.payload(), "hello");
        drop(listener);
        pool.close().await;
        Ok(())
    })
    .await
}

#[tokio::test]
async fn tokio_postgres_pipelines_copies_and_cancels() -> Result<(), tokio_postgres::Error> {
    let Some(url) = server() else { return Ok(()) };
    bounded(async {
        let (client, connection) = tokio_postgres::connect(&url, NoTls).await?;
        let connection = tokio::spawn(connection);

        let double = client.prepare("SELECT $1::int * 2").await?;
        let ask = async |number: i32| client.query_one(&double, &[&number]).await;
        let rows = future::try_join_all((0..100).map(ask)).await?;
        assert!(
            rows.iter()
                .map(|it| it.get::<_, i32>(0))
                .eq((0..200).step_by(2))
        );

        client.batch_execute("CREATE TEMP TABLE t (n int)").await?;
        {
            let mut sink = pin!(client.copy_in("COPY t FROM STDIN").await?);
            sink.send(Bytes::from("1\n".repeat(100_000))).await?;
            assert_eq!(sink.finish().await?, 100_000);
        }

        // A request to cancel is lost if it overtakes the query, so it is sent until one counts.
        let cancel = async {
            loop {
                client.cancel_token().cancel_query(NoTls).await.unwrap();
                tokio::time::sleep(tokio::time::Duration::from_millis(10)).await;
            }
        };
        let error = tokio::select! {
            result = client.batch_execute("SELECT pg_sleep(50)") => result.unwrap_err(),
            never = cancel => never,
        };
        assert_eq!(error.code(), Some(&SqlState::QUERY_CANCELED));
        drop((double, client));
        connection.await.unwrap()
    })
    .await
}
