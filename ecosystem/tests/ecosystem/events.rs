//! The feature `tracing`.

use std::time::Duration;

use tendu::blocking::Pool;
use tendu::runtime::Builder;
use tracing::{Instrument, info, info_span};

use crate::common::isolated;
use crate::support::Flag;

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
