//! Where tasks wait.

use std::future::pending;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use futures::channel::oneshot;
use tendu::runtime::{Builder, Dump, Handle, TaskState};
use tendu::task::{self, yield_now};
use tendu::time::{Instant, sleep};

use crate::common::{eventually, isolated, isolated_with, run, runtime, watchdog};
use crate::{READS_STACKS, marked, messages, stderr};

const HOUR: Duration = Duration::from_secs(3600);

async fn nap() {
    sleep(HOUR).await; // @nap
}

/// Waits on a channel of another crate, which knows nothing of Tendu.
async fn listen(receiver: oneshot::Receiver<u8>) -> u8 {
    receiver.await.unwrap() // @listen
}

/// Waits until `count` tasks are suspended. A trace shows no wait for a task whose poll, such as the
/// one that answered the last trace, has yet to return.
async fn suspended(count: usize) {
    while Handle::current().dump().tasks().len() < count || is_any_running() {
        yield_now().await;
    }
}

fn sites(dump: &Dump, id: task::Id) -> Vec<String> {
    let task = dump.tasks().iter().find(|task| task.id() == id).unwrap();
    task.call_sites().map(ToString::to_string).collect()
}

#[test]
fn tasks_from_one_spawn_site_are_grouped_by_their_wait_and_go_on_afterwards() {
    run(2, async {
        let (senders, receivers): (Vec<_>, Vec<_>) = (0..3).map(|_| oneshot::channel()).unzip();
        let mut receivers = receivers.into_iter();
        let tasks = [(); 3000].map(|()| {
            let receiver = receivers.next();
            tendu::spawn(async {
                match receiver {
                    Some(receiver) => return listen(receiver).await,
                    None => nap().await,
                }
                0
            })
        });
        while Handle::current().metrics().poll_count() < 3000 {
            yield_now().await;
        }
        suspended(3000).await;

        let text = Handle::current().trace().await.to_string();
        let groups: Vec<_> = text.split(" spawned at ").collect();
        assert_eq!(groups.len(), 3, "{text}");
        assert!(
            groups[0].ends_with("\n2997") && groups[1].contains(&marked("nap")),
            "{text}"
        );
        assert!(
            groups[1].ends_with("\n3") && groups[2].contains(&marked("listen")),
            "{text}"
        );
        assert!(!text.contains("executor/src"), "{text}");

        for (sender, task) in senders.into_iter().zip(tasks) {
            sender.send(7).unwrap();
            assert_eq!(task.await.unwrap(), 7);
        }
    });
}

fn is_any_running() -> bool {
    let dump = Handle::current().dump();
    dump.tasks()
        .iter()
        .any(|it| it.state() != TaskState::Suspended)
}

#[tendu::test(start_paused = true)]
async fn each_branch_of_a_select_is_shown_and_a_paused_clock_stands_still() {
    let (_sender, receiver) = oneshot::channel();
    let both = tendu::spawn(async {
        tendu::select! {
            () = nap() => {}
            _ = listen(receiver) => {}
        }
    });
    tendu::spawn(pending::<()>());
    suspended(2).await;

    let before = Instant::now();
    let trace = Handle::current().trace().await;
    assert_eq!(before.elapsed(), Duration::ZERO);
    let sites = sites(&trace, both.id());
    assert_eq!(sites.len(), 2, "{trace}");
    for site in [marked("nap"), marked("listen")] {
        assert!(sites.concat().contains(&site), "{trace}");
    }
    assert!(trace.to_string().contains("`pending()`"), "{trace}");
}

#[test]
fn a_trace_answers_while_every_thread_is_stuck() {
    watchdog(|| {
        let mut builder = Builder::new_multi_thread();
        builder
            .worker_threads(1)
            .max_spare_threads(0)
            .max_blocking_threads(1);
        let runtime = builder.on_stall(|_| {}).build().unwrap();
        let (_release_job, job) = mpsc::channel::<()>();
        let (_release_task, task) = mpsc::channel::<()>();
        runtime.spawn_blocking(move || job.recv());
        let sleeper = runtime.spawn(nap());
        runtime.block_on(suspended(1));
        let stuck = runtime.spawn(async move {
            _ = task.recv(); // @stuck
        });
        eventually("a stall", || runtime.metrics().stall_count() == 1);

        let trace = runtime.block_on(runtime.handle().trace());
        assert!(sites(&trace, sleeper.id()).is_empty());
        let site = sites(&trace, stuck.id()).concat();
        assert_eq!(site.contains(&marked("stuck")), READS_STACKS, "{trace}");
    });
}

/// Sends this process's stderr to a pipe, and gives a function that reads up to `words` from it.
fn capture_stderr() -> impl FnMut(&str) -> String {
    use std::io::{BufRead, BufReader};
    use std::os::fd::AsRawFd;

    let (reader, writer) = std::io::pipe().unwrap();
    // SAFETY: the call takes plain numbers, and the process is this test's own.
    unsafe { libc::dup2(writer.as_raw_fd(), libc::STDERR_FILENO) };
    let mut reader = BufReader::new(reader);
    move |words| {
        let mut text = String::new();
        while !text.contains(words) {
            reader.read_line(&mut text).unwrap();
        }
        text
    }
}

#[test]
fn a_signal_prints_the_trace_and_the_program_goes_on() {
    let name = "trace::a_signal_prints_the_trace_and_the_program_goes_on";
    isolated_with(name, &[("TENDU_DUMP_ON", " sigquit")], || {
        let (mut read_until, runtime) = (capture_stderr(), runtime(1));
        runtime.spawn(nap());
        for _ in 0..2 {
            runtime.block_on(suspended(1));
            // SAFETY: the call takes a plain number, and the signal has a handler.
            unsafe { libc::raise(libc::SIGQUIT) };
            read_until(&marked("nap"));
        }
    });
}

#[test]
fn a_test_that_hangs_prints_the_trace_and_goes_on_waiting() {
    #[tendu::test]
    async fn hangs() {
        let (sender, receiver) = oneshot::channel();
        let mut read_until = capture_stderr();
        thread::spawn(move || {
            let text = read_until(&marked("listen"));
            let says_it_all = text.contains("nothing to run") && text.contains(&marked("body"));
            sender.send(says_it_all.into())
        });
        // A timer that was cancelled cannot end the wait.
        tendu::time::timeout(HOUR, sleep(Duration::from_millis(5)))
            .await
            .unwrap();
        let task = tendu::spawn(listen(receiver));
        let says_it_all = task.await; // @body
        assert_eq!(says_it_all.unwrap(), 1);
    }
    isolated(
        "trace::a_test_that_hangs_prints_the_trace_and_goes_on_waiting",
        hangs,
    );
}

#[test]
fn a_test_that_waits_for_a_timer_or_a_job_is_not_hung() {
    const LONG: Duration = Duration::from_millis(12_500);

    #[tendu::test]
    async fn timer() {
        sleep(LONG).await;
    }
    #[tendu::test(flavor = "multi_thread")]
    async fn job() {
        task::spawn_blocking(|| thread::sleep(LONG)).await.unwrap();
    }
    let name = "trace::a_test_that_waits_for_a_timer_or_a_job_is_not_hung";
    let output = isolated(name, || {
        thread::scope(|it| _ = [timer as fn(), job].map(|f| it.spawn(f)))
    });
    output.inspect(|output| assert_eq!(messages(&stderr(output)), [""; 0]));
}

#[test]
fn a_pool_whose_leases_are_idle_while_callers_wait_says_where_they_were_taken() {
    let name = "trace::a_pool_whose_leases_are_idle_while_callers_wait_says_where_they_were_taken";
    isolated(name, || {
        let mut read_until = capture_stderr();
        let pool = Arc::new(
            tendu::blocking::Pool::builder()
                .name("db")
                .threads(1)
                .build(),
        );
        runtime(1).block_on(async {
            let (lease, line) = (pool.lease().await.unwrap(), line!());
            let waiting = tendu::spawn(async move { pool.run(|()| 7).await });
            let text = read_until("leased");
            assert!(text.contains(&format!("{}:{line}:", file!())), "{text}");
            assert!(text.contains("\"db\""), "{text}");
            lease.release();
            assert_eq!(waiting.await.unwrap().unwrap(), 7);
        });
    });
}
