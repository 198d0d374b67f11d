//! An axum service whose handler blocks, beside what a careful Tokio user would do about it.
//!
//! A row's first figure is the 99th percentile of the requests that do not block.

use std::net::SocketAddr;
use std::thread;

use axum::Router;
use axum::routing::get;

use super::bystanders::{Crowd, Load, measure};
use crate::prelude::*;

const CONNECTIONS: usize = 64;
/// Connections that never ask for the blocking handler.
const INNOCENT_CONNECTIONS: usize = 4;

/// What the service does about its blocking call.
#[derive(Clone, Copy, PartialEq)]
enum Remedy {
    None,
    SpawnBlocking,
    /// Two workers for each connection that blocks.
    ManyWorkers,
}

pub fn add(rows: &mut Rows) {
    let mut group = rows.group("unwrapped");
    let mut add = |name, hold, one_in, peer, p99: f64, rate: Target| {
        let mut contenders = vec![(rt::NAME, Remedy::None)];
        if cfg!(on_tokio) {
            contenders.push((WRAPPED, Remedy::SpawnBlocking));
            contenders.push(("Tokio-many-workers", Remedy::ManyWorkers));
        }
        for (contender, remedy) in contenders {
            group
                .add(name, p99, move || run(hold, one_in, remedy))
                .contender(contender)
                .against(peer)
                .also("worst bystander", p99)
                .also("each call", rate)
                .also("CPU", Target::None)
                .also("threads", Target::None)
                .cut_after(Duration::from_secs(60));
        }
    };
    add("http-block-300us", micros(300), 1, WRAPPED, 1.0, 1.0.into());
    add("http-block-2ms", millis(2), 1, WRAPPED, 1.0, 0.95.into());
    add(
        "http-block-50ms",
        millis(50),
        1,
        "Tokio",
        500.0,
        Target::None,
    );
    add(
        "http-block-one-in-20",
        millis(2),
        20,
        "Tokio",
        5.0,
        Target::None,
    );
}

/// Serves `app` on a free loopback port: by `http::serve` on Tendu, and `axum::serve` on Tokio.
pub fn serve(runtime: &rt::Runtime, app: Router) -> SocketAddr {
    let listener = runtime.block_on(rt::net::TcpListener::bind("127.0.0.1:0"));
    let listener = listener.unwrap();
    let address = listener.local_addr().unwrap();
    // With its state given, axum builds the routes once, and not for each connection.
    let app: Router = app.with_state(());
    #[cfg(on_tendu)]
    runtime.spawn(rt::http::serve(listener, app).into_future());
    #[cfg(on_tokio)]
    runtime.spawn(axum::serve(listener, app).into_future());
    address
}

fn app(hold: Duration, remedy: Remedy) -> Router {
    let block = async move || {
        let call = move || thread::sleep(hold);
        match remedy {
            Remedy::SpawnBlocking => rt::task::spawn_blocking(call).await.unwrap(),
            Remedy::None | Remedy::ManyWorkers => call(),
        }
        "done!"
    };
    Router::new()
        .route("/", get(async || "hello!"))
        .route("/block", get(block))
}

/// One in `one_in` of the crowd's requests blocks, on any of its connections.
fn run(hold: Duration, one_in: usize, remedy: Remedy) -> Sample {
    let size = CONNECTIONS;
    let crowd = Crowd { size, hold }.or_as_asked();
    if !system::allow_descriptors(2 * crowd.size + 200) {
        return Sample::skipped("the limit on open files is too low");
    }
    let runtime = match remedy {
        Remedy::ManyWorkers => rt::start_with(2 * crowd.size),
        Remedy::None | Remedy::SpawnBlocking => rt::start(),
    };
    let address = serve(&runtime, app(crowd.hold, remedy));
    let open = |count| Vec::from_iter((0..count).map(|_| http::Connection::open(address)));
    let (guilty, innocent) = (open(crowd.size), open(INNOCENT_CONNECTIONS));

    let (mut p99, mut timeline) = (0.0, Vec::new());
    let measured = measure(&runtime, crowd, |window| {
        let trickle = |it: http::Connection| thread::spawn(move || it.trickle(window));
        let mut clients: Vec<_> = innocent.into_iter().map(trickle).collect();
        clients.push(thread::spawn(move || http::flood(guilty, one_in, window)));
        let (p99, timeline) = (&mut p99, &mut timeline);
        move || {
            let mut waits = Waits::new(window);
            let mut load = Load {
                calls: 0,
                threads: clients.len(),
                cpu: Duration::ZERO,
            };
            for report in clients.into_iter().map(|it| it.join().unwrap()) {
                load.calls += report.blocking;
                load.cpu += report.cpu;
                waits.merge(report.waits);
            }
            (*p99, *timeline) = (waits.p99(), waits.timeline());
            load
        }
    });
    runtime.shutdown_background();
    let (each_call, cpu) = (measured.sample.wall(), measured.sample.cpu());
    let caption = format!(
        "Other requests, while {} connections keep calling a handler that blocks for {:?}",
        crowd.size, crowd.hold
    );
    (measured.sample.figure(p99, Unit::Nanos))
        .also(measured.worst_p99, Unit::Nanos)
        .also(each_call, Unit::Nanos)
        .also(cpu, Unit::Nanos)
        .also(measured.threads as f64, Unit::Count)
        .timeline(caption, timeline)
}
