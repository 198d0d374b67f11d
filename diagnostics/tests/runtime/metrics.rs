//! Histograms, the newer counters, and Prometheus's format.

use std::thread;
use std::time::Duration;

use prometheus_parse::{Scrape, Value};
use tendu::blocking::Pool;
use tendu::runtime::Builder;
use tendu::task::{spawn_blocking, yield_now};

use crate::common::{eventually, runtime, watchdog};

#[test]
fn a_parser_reads_the_runtime_and_its_pools() {
    watchdog(|| {
        let runtime = runtime(2);
        let pools =
            ["twin", "twin", "a \"b\"\n\\ é"].map(|name| Pool::builder().name(name).build());
        runtime.block_on(async {
            tendu::spawn(async { panic!("on purpose") })
                .await
                .unwrap_err();
            spawn_blocking(|| ()).await.unwrap();
            for pool in &pools {
                pool.run(|()| ()).await.unwrap();
            }
        });
        let text = runtime.metrics().prometheus().to_string();
        let escaped = r#"tendu_pool_jobs_done_total{pool="a \"b\"\n\\ é"} 1"#;
        assert!(text.lines().any(|line| line == escaped), "{text}");

        let scrape = Scrape::parse(text.lines().map(|line| Ok(line.to_owned()))).unwrap();
        let value = |name: &str, pool| {
            let mut samples = scrape
                .samples
                .iter()
                .filter(|it| it.metric == name && it.labels.get("pool") == pool);
            let (sample, None) = (samples.next(), samples.next()) else {
                panic!("{name} twice")
            };
            sample
                .unwrap_or_else(|| panic!("no {name} in {text}"))
                .value
                .clone()
        };
        assert_eq!(value("tendu_workers", None), Value::Gauge(2.0));
        assert_eq!(value("tendu_panics_total", None), Value::Counter(1.0));
        for (pool, jobs) in [("twin", 2.0), ("spawn_blocking", 1.0)] {
            assert_eq!(
                value("tendu_pool_jobs_done_total", Some(pool)),
                Value::Counter(jobs)
            );
        }
        let Value::Histogram(buckets) = value("tendu_wake_to_poll_seconds", None) else {
            panic!("{text}")
        };
        assert!(buckets.is_sorted_by(|a, b| a.less_than < b.less_than && a.count <= b.count));
        let last = buckets.last().unwrap();
        assert_eq!((last.less_than, last.count), (f64::INFINITY, 1.0));
    });
}

#[test]
fn the_histograms_tell_a_long_wait_from_a_long_poll() {
    const LONG: Duration = Duration::from_millis(11);

    let medians = |in_task: bool| {
        let runtime = Builder::new_current_thread().build().unwrap();
        let hold = |here: bool| thread::sleep(LONG * u32::from(here));
        for _ in 0..21 {
            let task = runtime.spawn(async move { hold(in_task) });
            hold(!in_task);
            runtime.block_on(task).unwrap();
        }
        let metrics = runtime.metrics();
        [
            metrics.wake_to_poll_histogram(),
            metrics.poll_time_histogram(),
        ]
        .map(|histogram| {
            assert_eq!(histogram.count(), 21, "slow wakes are all sampled");
            histogram.quantile(0.5).unwrap() > LONG
        })
    };
    watchdog(move || assert_eq!([false, true].map(medians), [[true, false], [false, true]]));
}

#[test]
fn each_worker_counts_its_own_sleeps_and_work() {
    watchdog(|| {
        let runtime = runtime(2);
        let all_asleep = || {
            let metrics = runtime.metrics();
            (0..2).all(|worker| metrics.worker_park_unpark_count(worker) % 2 == 1)
        };
        let busy = || {
            (0..2)
                .map(|it| runtime.metrics().worker_total_busy_duration(it))
                .sum::<Duration>()
        };
        eventually("both workers sleep", all_asleep);
        let before = busy();
        runtime.block_on(runtime.spawn(yield_now())).unwrap();
        eventually("they sleep again", || all_asleep() && busy() > before);

        let metrics = runtime.metrics();
        assert!(metrics.worker_park_count(0) + metrics.worker_park_count(1) > 2);
        assert!(std::panic::catch_unwind(|| metrics.worker_park_count(2)).is_err());
    });
}
