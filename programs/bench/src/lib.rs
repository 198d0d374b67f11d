//! The rows that are written for Tokio: those of the main benchmark, and an axum service.

mod service;

use std::env;
use std::process::ExitCode;

use tendu_benches_harness::wrk::Wrk;
use tendu_benches_harness::{Meter, Rows, Sample, setup};
use tendu_benches_tokio::rt;

const CONNECTIONS: usize = 64;

/// Runs the command line. Tendu and Tokio have the same rows, and differ in the build that runs them.
pub fn main() -> ExitCode {
    tendu_benches_harness::main([rows().renamed("Tendu"), rows()])
}

fn rows() -> Rows {
    let mut rows = tendu_benches_tokio::rows();
    let mut group = rows.group("service");
    for (route, target) in [
        ("hello", 1.05),
        ("reqwest", 1.15),
        ("sqlx", 1.05),
        ("ask", 1.05),
        ("join-set", 2.5),
        ("spawn-blocking", 1.7),
        ("fs-read", 1.7),
    ] {
        group.add(format!("service-{route}"), target, move || load(route));
    }
    rows
}

/// The service's CPU time for each request to one route. That of `wrk` and PostgreSQL is left out.
fn load(route: &str) -> Sample {
    let database = env::var("TENDU_POSTGRES_URL")
        .ok()
        .filter(|_| route == "sqlx");
    if route == "sqlx" && database.is_none() {
        return Sample::skipped("there is no PostgreSQL server");
    }
    let (warm_up, wrk) = match (Wrk::unpinned(), Wrk::unpinned()) {
        (Ok(warm_up), Ok(wrk)) => (warm_up, wrk),
        (Err(skipped), _) | (_, Err(skipped)) => return skipped,
    };
    let file = tendu_benches_harness::tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, [b'x'; 1024]).unwrap();
    let runtime = rt::start();
    let address = runtime.block_on(service::start(database, file.path().into()));
    let url = format!("http://{address}/{route}");

    warm_up.load(&url, CONNECTIONS, 2 * setup().time);
    let meter = Meter::start();
    let report = wrk.load(&url, CONNECTIONS, 5 * setup().time);
    let sample = meter.per(report.requests as usize).by_cpu();
    runtime.shutdown_background();
    sample
}
