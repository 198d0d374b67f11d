//! What is printed, and the feature `tracing`.

use std::time::Duration;

use axum::Router;
use axum::http::Version;
use axum::routing::any;
use tendu::blocking::Pool;
use tendu::runtime::Builder;
use tracing::{Instrument, info, info_span};

use crate::common::{eventually, isolated};
use crate::support::{Client, Flag, request, start};

#[test]
fn stalls_and_refusals_are_events_and_jobs_run_in_their_callers_span() {
    let name = "events::stalls_and_refusals_are_events_and_jobs_run_in_their_callers_span";
    let output = isolated(name, || {
        tracing_subscriber::fmt().without_time().init();
        let reported = Flag::default();
        let flag = reported.clone();
        let runtime = Builder::new_multi_thread()
            .report_stalls_after(Duration::from_millis(10))
            .on_stall(move |_| flag.raise())
            .build()
            .unwrap();
        let work = async {
            let stall = async move { reported.block_until_raised() };
            let task = tendu::task::Builder::new().name("billing").spawn(stall);
            task.await.unwrap();

            let offloaded = tendu::task::spawn_blocking(|| info!("offloaded"));
            offloaded.await.unwrap();
            let pool = Pool::builder().name("db").threads(1).queue_capacity(0);
            let (pool, release) = (pool.build(), Flag::default());
            let flag = release.clone();
            let job = pool.try_run(move |()| {
                flag.block_until_raised();
                info!("pooled");
            });
            assert!(pool.try_run(|()| ()).unwrap_err().is_full());
            release.raise();
            job.unwrap().await.unwrap();
            pool
        };
        runtime.block_on(async {
            let pool = work.instrument(info_span!("caller")).await;
            pool.run(|()| info!("later")).await.unwrap();
        });
    });
    let Some(output) = output else { return };
    let log = String::from_utf8_lossy(&output.stdout);
    for words in [
        &["WARN tendu::stall", "billing", "events.rs"][..],
        &["WARN caller: tendu::blocking", "refused", "\"db\""],
        &["INFO caller:", "offloaded"],
        &["INFO caller:", "pooled"],
        &["INFO ecosystem::events: later"],
    ] {
        let matches = |line: &str| words.iter().all(|word| line.contains(word));
        assert!(log.lines().any(matches), "no {words:?} in\n{log}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn slow_requests_to_one_route_are_one_report_and_show_no_token() {
    const REQUESTS: usize = 50;
    let name = "events::slow_requests_to_one_route_are_one_report_and_show_no_token";
    let output = isolated(name, || {
        let mut builder = Builder::new_multi_thread();
        let runtime = builder
            .report_stalls_after(Duration::from_millis(10))
            .build();
        runtime.unwrap().block_on(async {
            let release = Flag::default();
            let flag = release.clone();
            let handler = any(async move || flag.block_until_raised());
            let address = start(Router::new().route("/reset/{token}", handler)).await;
            let mut responses = Vec::new();
            for number in 0..REQUESTS {
                let mut client = Client::connect(address, Version::HTTP_11).await;
                let path = format!("/reset/SECRET{number}");
                responses.push(client.begin(request("POST", &path, "")).await);
            }
            let metrics = || tendu::runtime::Handle::current().metrics();
            eventually("all have stalled", || {
                metrics().stall_count() >= REQUESTS as u64
            });
            release.raise();
            futures::future::try_join_all(responses).await.unwrap();
        });
    });
    let Some(output) = output else { return };
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(!log.contains("SECRET"), "{log}");
    // Reports are grouped by the call that blocks, and on a busy machine other calls stall too.
    let is_the_handler =
        |it: &&str| it.contains("POST /reset/{token}") && it.contains("block_until_raised");
    let lines = Vec::from_iter(log.lines().filter(is_the_handler));
    let with = |words| lines.iter().filter(|it| it.contains(words)).count();
    assert_eq!(
        (with("in one poll"), with("more stall(s)")),
        (1, 1),
        "{log}"
    );
}
