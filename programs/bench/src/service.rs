//! An ordinary axum service, with a route for each thing that handlers commonly do.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use sqlx::PgPool;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::timeout;

const LIMIT: Duration = Duration::from_secs(5);

struct Service {
    client: reqwest::Client,
    upstream: reqwest::Url,
    pool: Option<PgPool>,
    counter: mpsc::Sender<oneshot::Sender<u64>>,
    file: PathBuf,
}

type Shared = State<Arc<Service>>;
type Answer<T = String> = Result<T, StatusCode>;

/// Starts the service, and in the same runtime the second one that it calls.
pub(crate) async fn start(database: Option<String>, file: PathBuf) -> SocketAddr {
    let upstream = serve(Router::new().route("/", get(hello))).await;
    let (counter, questions) = mpsc::channel(1024);
    tokio::spawn(count(questions));
    let service = Service {
        client: reqwest::Client::builder().no_proxy().build().unwrap(),
        upstream: format!("http://{upstream}").parse().unwrap(),
        pool: database.map(|url| PgPool::connect_lazy(&url).unwrap()),
        counter,
        file,
    };
    let app = Router::new()
        .route("/hello", get(hello))
        .route("/reqwest", get(call_upstream))
        .route("/sqlx", get(query))
        .route("/ask", get(ask))
        .route("/join-set", get(fan_out))
        .route("/spawn-blocking", get(offload))
        .route("/fs-read", get(read_file));
    serve(app.with_state(Arc::new(service))).await
}

async fn serve(app: Router) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, app).into_future());
    address
}

fn failed<E>(_: E) -> StatusCode {
    StatusCode::INTERNAL_SERVER_ERROR
}

async fn hello() -> &'static str {
    "hello"
}

async fn call_upstream(State(service): Shared) -> Answer {
    let call = async {
        let response = service.client.get(service.upstream.clone()).send().await?;
        response.error_for_status()?.text().await
    };
    timeout(LIMIT, call).await.map_err(failed)?.map_err(failed)
}

async fn query(State(service): Shared) -> Answer {
    let pool = service.pool.as_ref().ok_or(StatusCode::NOT_FOUND)?;
    let select = sqlx::query_scalar("SELECT $1::text").bind("hello");
    select.fetch_one(pool).await.map_err(failed)
}

async fn count(mut questions: mpsc::Receiver<oneshot::Sender<u64>>) {
    let mut count = 0;
    while let Some(reply) = questions.recv().await {
        count += 1;
        _ = reply.send(count);
    }
}

async fn ask(State(service): Shared) -> Answer {
    let (reply, answer) = oneshot::channel();
    service.counter.send(reply).await.map_err(failed)?;
    Ok(answer.await.map_err(failed)?.to_string())
}

async fn fan_out() -> Answer {
    let mut set = JoinSet::new();
    for number in 0..16_u32 {
        set.spawn(timeout(LIMIT, async move {
            tokio::task::yield_now().await;
            number
        }));
    }
    let mut sum = 0;
    while let Some(result) = set.join_next().await {
        sum += result.map_err(failed)?.map_err(failed)?;
    }
    Ok(sum.to_string())
}

async fn offload() -> Answer {
    spawn_blocking(|| "hello".to_owned()).await.map_err(failed)
}

async fn read_file(State(service): Shared) -> Answer<Vec<u8>> {
    tokio::fs::read(&service.file).await.map_err(failed)
}
