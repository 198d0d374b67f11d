use std::io::Write;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use tendu::task::spawn_blocking;
use tendu::time::{Instant, advance, pause, resume, sleep, sleep_until, timeout};

use crate::common::{runtime, watchdog};
use crate::{HOUR, Probe, current_thread, ms, panic_of, paused};

#[test]
fn stands_still_and_then_jumps_to_the_next_timer() {
    paused(async {
        let start = Instant::now();
        std::thread::sleep(ms(2));
        assert_eq!(Instant::now(), start);
        sleep(HOUR).await;
        assert_eq!(start.elapsed(), HOUR);
    });
}

#[test]
fn timers_fire_by_deadline_and_then_by_arrival() {
    for in_one_step in [false, true] {
        paused(async move {
            let (start, order) = (Instant::now(), Arc::new(Mutex::new(Vec::new())));
            let mut rng = fastrand::Rng::with_seed(7);
            for arrival in 0..500 {
                let (order, offset) = (order.clone(), 1 << rng.u32(1..40) | rng.u64(..2));
                tendu::spawn(async move {
                    sleep_until(start + Duration::from_nanos(offset)).await;
                    order.lock().unwrap().push((offset, arrival));
                });
            }
            sleep(Duration::from_nanos(1)).await;
            if in_one_step {
                advance(HOUR).await;
            }
            sleep(HOUR).await;
            let order = order.lock().unwrap();
            assert!(order.len() == 500 && order.is_sorted());
        });
    }
}

#[test]
fn tasks_that_advance_woke_have_run_when_it_returns() {
    paused(async {
        let sleeper = tendu::spawn(sleep(ms(10)));
        sleep(ms(1)).await;
        advance(ms(9)).await;
        assert!(sleeper.is_finished());
    });
}

#[test]
fn does_not_stop_at_a_cancelled_timer() {
    paused(async {
        let start = Instant::now();
        let (probe, mut cancelled, mut kept) = (Probe::new(), sleep(HOUR), sleep(HOUR + ms(1)));
        assert!(probe.poll(&mut cancelled).is_pending() && probe.poll(&mut kept).is_pending());
        drop(cancelled);
        kept.await;
        assert_eq!(start.elapsed(), HOUR + ms(1));
    });
}

#[test]
fn polls_sockets_before_it_jumps() {
    paused(async {
        let start = Instant::now();
        // In some rounds the scheduler happens to poll first, which would hide a fault.
        for _ in 0..200 {
            let (reader, mut writer) = crate::readiness::pipe();
            writer.write_all(b"x").unwrap();
            timeout(ms(1), reader.readable()).await.unwrap().unwrap();
        }
        assert_eq!(Instant::now(), start);
    });
}

#[test]
fn waits_for_a_blocking_job_and_jumps_after_it() {
    paused(async {
        let start = Instant::now();
        for _ in 0..200 {
            let job = spawn_blocking(|| std::thread::sleep(Duration::from_micros(100)));
            timeout(ms(1), job).await.unwrap().unwrap();
        }
        assert_eq!(Instant::now(), start);

        let (done, is_done) = mpsc::channel();
        spawn_blocking(move || {
            std::thread::sleep(ms(5));
            done.send(Instant::now()).unwrap();
        });
        sleep(HOUR).await;
        assert_eq!(is_done.try_recv(), Ok(start));
    });
}

#[test]
fn jumps_to_a_timer_that_another_thread_arms() {
    paused(async {
        let (start, handle) = (Instant::now(), tendu::runtime::Handle::current());
        let _forever = tendu::spawn(sleep(Duration::MAX));
        let (done, is_done) = futures::channel::oneshot::channel();
        std::thread::spawn(move || {
            let _entered = handle.enter();
            std::thread::sleep(ms(2));
            futures::executor::block_on(sleep(HOUR));
            done.send(()).unwrap();
        });
        is_done.await.unwrap();
        assert_eq!(start.elapsed(), HOUR);
    });
}

#[test]
fn runs_on_from_where_it_stood() {
    watchdog(|| {
        current_thread().block_on(async {
            let start = Instant::now();
            let mut across = sleep(HOUR + ms(20));
            assert!(Probe::new().poll(&mut across).is_pending());
            pause();
            let stopped = Instant::now();
            assert!(stopped >= start);
            advance(HOUR).await;
            let real = std::time::Instant::now();
            resume();
            assert!(Instant::now() >= stopped + HOUR);
            let left = across.deadline() - (stopped + HOUR);
            across.await;
            assert!(real.elapsed() >= left);
        });
    });
}

#[test]
fn belongs_to_its_own_runtime() {
    paused(async {
        sleep(HOUR).await;
        let elsewhere = std::thread::spawn(Instant::now).join().unwrap();
        assert!(elsewhere.into_std() <= std::time::Instant::now());
        assert!(Instant::now() > elsewhere + HOUR / 2);
    });
}

#[test]
fn misuse_names_its_cause() {
    watchdog(|| {
        assert!(panic_of(pause).contains("current-thread"));
        let pool = runtime(1);
        assert!(panic_of(|| pool.block_on(async { pause() })).contains("current-thread"));

        let runtime = current_thread();
        assert!(panic_of(|| runtime.block_on(async { resume() })).contains("not paused"));
        let message = panic_of(|| runtime.block_on(advance(HOUR)));
        assert!(message.contains("not paused") && message.contains(file!()));
        runtime.block_on(async { pause() });
        assert!(panic_of(|| runtime.block_on(async { pause() })).contains("paused already"));
        assert!(panic_of(|| runtime.block_on(advance(Duration::MAX))).contains("438 years"));
    });
}
