//! What a runtime's shutdown does about blocking jobs.

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::process::{Command, Stdio};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{env, fs, io, thread};

use futures::executor::block_on;
use tendu::blocking::Pool;
use tendu::runtime::Builder;
use tendu::task::spawn_blocking;

use crate::common::{runtime, watchdog};
use crate::support::{Brake, Log, one_conn, single};

/// Long enough that a shutdown which did not wait would have returned.
fn dawdle() {
    thread::sleep(Duration::from_millis(30));
}

#[test]
fn a_detached_job_writes_its_file_before_main_returns() {
    #[tendu::main(worker_threads = 1)]
    async fn program(path: std::path::PathBuf) {
        spawn_blocking(|| (dawdle(), fs::write(path, "saved")));
    }
    watchdog(|| {
        let folder = tempfile::tempdir().unwrap();
        program(folder.path().join("file"));
        assert_eq!(fs::read(folder.path().join("file")).unwrap(), b"saved");
    });
}

#[test]
fn queued_jobs_run_to_their_end_in_every_pool() {
    watchdog(|| {
        for named in [false, true] {
            let (pool, log) = (single(8), Log::new());
            let mut builder = Builder::new_current_thread();
            let runtime = builder.max_blocking_threads(1).build().unwrap();
            let inside = runtime.enter();
            for index in 0..3 {
                let record = log.job(index);
                let job = move || (dawdle(), record(&mut ()));
                match named {
                    true => pool.try_run(|_| job()).unwrap().detach(),
                    false => drop(spawn_blocking(job)),
                }
            }
            drop(inside);
            drop(runtime);
            assert_eq!(log.events(), [0, 1, 2]);
            assert_eq!(block_on(pool.run(|_| 7)).unwrap(), 7);
        }
    });
}

#[test]
fn a_pool_dropped_in_the_runtime_has_its_resources_dropped_before_shutdown_ends() {
    watchdog(|| {
        let file = tempfile::NamedTempFile::new().unwrap();
        let path = file.path().to_owned();
        runtime(1).block_on(async {
            let pool = Pool::builder().build_with(move || {
                let file = fs::File::create(&path)?;
                io::Result::Ok((OnDrop(dawdle), BufWriter::new(file)))
            });
            let write = pool.run(|(_, file)| file.write_all(b"buffered"));
            write.await.unwrap().unwrap();
        });
        assert_eq!(fs::read(file.path()).unwrap(), b"buffered");
    });
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

#[test]
fn tasks_are_dropped_first_so_a_lease_that_one_holds_delays_nothing() {
    watchdog(|| {
        let ((pool, dropped), log) = (one_conn(), Log::new());
        let runtime = runtime(1);
        runtime.block_on(async {
            let lease = pool.lease().await.unwrap();
            tendu::spawn(async { (lease, std::future::pending::<()>().await) });
            pool.try_run(log.job("behind")).unwrap().detach();
        });
        drop(runtime);
        assert_eq!((dropped.events(), log.events()), (vec![0], vec!["behind"]));
    });
}

#[test]
fn it_waits_for_no_foreign_job_no_cancelled_one_and_no_idle_lease() {
    watchdog(|| {
        let pool = Pool::builder().threads(2).build();
        let _foreign = Brake::on(&pool);
        let runtime = runtime(1);
        let mut lease = runtime.block_on(pool.lease()).unwrap();
        runtime.block_on(async { drop(pool.try_run(|_| ())) });
        drop(runtime);
        assert_eq!(block_on(lease.run(|_| 7)).unwrap(), 7);
    });
}

#[test]
fn shutdown_timeout_bounds_the_wait_and_the_jobs_go_on() {
    watchdog(|| {
        let (runtime, pool) = (runtime(1), single(0));
        let ((first, hold_first), (second, hold_second)) = (Brake::new(), Brake::new());
        let inside = runtime.enter();
        let offloaded = spawn_blocking(hold_first);
        let named = pool.try_run(|_| hold_second()).unwrap();
        drop(inside);
        runtime.shutdown_timeout(Duration::from_millis(10));
        drop((first, second));
        block_on(offloaded).unwrap();
        block_on(named).unwrap();
    });
}

#[test]
fn a_job_that_races_with_shutdown_runs_before_it_ends_or_is_cancelled() {
    watchdog(|| {
        for _ in 0..50 {
            let (runtime, log) = (runtime(1), Log::new());
            let (handle, ran) = (runtime.handle().clone(), log.clone());
            let (started, start) = mpsc::channel();
            let submitter = thread::spawn(move || {
                let submit = |_| {
                    let job = ran.job(());
                    let _ = started.send(());
                    block_on(handle.spawn_blocking(move || job(&mut ())))
                };
                let (accepted, error) = (0..).map(submit).enumerate().find(|(_, r)| r.is_err())?;
                error.unwrap_err().is_cancelled().then_some(accepted)
            });
            start.recv().unwrap();
            drop(runtime);
            let by_the_end = log.events().len();
            assert_eq!(submitter.join().unwrap(), Some(by_the_end));
        }
    });
}

#[test]
fn a_job_in_any_pool_may_drop_its_own_runtime() {
    watchdog(|| {
        for named in [false, true] {
            let (runtime, pool) = (Arc::new(runtime(1)), single(0));
            let ((brake, hold), last) = (Brake::new(), runtime.clone());
            let (done, dropped) = mpsc::channel();
            let job = move || (hold(), drop(last), done.send(()));
            let inside = runtime.enter();
            match named {
                true => pool.try_run(|_| job()).unwrap().detach(),
                false => drop(spawn_blocking(job)),
            }
            drop(inside);
            drop((runtime, brake));
            dropped.recv().unwrap();
        }
    });
}

#[test]
fn an_abandoned_job_is_left_behind_and_does_not_hold_up_the_queue() {
    watchdog(|| {
        let mut builder = Builder::new_current_thread();
        let runtime = builder.max_blocking_threads(1).build().unwrap();
        let ((brake, hold), log) = (Brake::new(), Log::new());
        let offload = runtime.block_on(async { tendu_blocking::Offload::current().unwrap() });
        let stuck = offload.spawn_abandonable(hold);
        brake.wait_for_start();
        let unstarted = offload.spawn_abandonable(|| ());
        let job = log.job("accepted");
        runtime.spawn_blocking(move || job(&mut ()));
        drop(runtime);
        assert_eq!(log.events(), ["accepted"]);
        assert!(block_on(unstarted).unwrap_err().is_cancelled());
        drop(brake);
        block_on(stuck).unwrap();
    });
}

#[test]
fn every_blocking_thread_has_stopped_when_shutdown_returns() {
    watchdog(|| {
        let log = Log::new();
        let stops = log.clone();
        let runtime = Builder::new_current_thread()
            .on_thread_stop(move || (dawdle(), stops.push(())).1)
            .build()
            .unwrap();
        let brakes = [(); 4].map(|()| {
            let (brake, hold) = Brake::new();
            runtime.spawn_blocking(hold);
            brake.wait_for_start();
            brake
        });
        drop(brakes);
        drop(runtime);
        assert_eq!(log.events().len(), 4);
    });
}

#[test]
fn a_long_wait_says_what_it_is_for() {
    const CHILD: &str = "TENDU_TEST_SLOW_SHUTDOWN";
    const SITE: u32 = line!() + 5;
    if env::var_os(CHILD).is_some() {
        let pool = Pool::builder().name("slow\ndb").build();
        return runtime(1).block_on(async {
            let until_eof = |_: &mut ()| io::read_to_string(io::stdin());
            pool.try_run(until_eof).unwrap().detach();
        });
    }
    watchdog(|| {
        let mut child = Command::new(env::current_exe().unwrap())
            .args(["--exact", "shutdown::a_long_wait_says_what_it_is_for"])
            .arg("--nocapture")
            .env(CHILD, "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let expected = format!("1 running from {}:{SITE}:", file!());
        let lines = BufReader::new(child.stderr.as_mut().unwrap()).lines();
        let mut lines = lines.map(Result::unwrap);
        let line = lines.find(|line| line.contains(&expected)).unwrap();
        assert!(line.starts_with("tendu: shutdown has waited"), "{line}");
        assert!(line.contains("for 1 blocking job") && line.contains(r#"pool "slow\ndb""#));
        assert!(child.wait().unwrap().success());
    });
}
