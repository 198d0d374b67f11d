//! The standard streams. Each test has a process of its own, and puts a pipe in a stream's place.

use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::thread;

use futures::future::try_join_all;
use rustix::fs::{OFlags, fcntl_setfl};
use rustix::stdio::dup2_stdin;
use tendu::io::{AsyncReadExt, AsyncWriteExt, stderr, stdin, stdout};
use tendu::time::timeout;

use crate::common::{self, isolated};
use crate::support::{MOMENT, code, pipe_ends, poll_once, redirected, run};

fn piped_stdin() -> PipeWriter {
    let (reader, writer) = io::pipe().unwrap();
    dup2_stdin(reader).unwrap();
    writer
}

fn printed(print: impl FnOnce()) -> String {
    let (reader, writer) = io::pipe().unwrap();
    let collector = thread::spawn(|| io::read_to_string(reader).unwrap());
    redirected(writer, print);
    collector.join().unwrap()
}

#[test]
fn the_handles_name_the_standard_descriptors() {
    assert_eq!(
        [
            stdin().as_raw_fd(),
            stdout().as_raw_fd(),
            stderr().as_raw_fd()
        ],
        [0, 1, 2]
    );
}

#[test]
fn program_order_holds_across_fresh_handles_and_std() {
    isolated(
        "stdio::program_order_holds_across_fresh_handles_and_std",
        || {
            let text = printed(|| {
                run(async |_| {
                    for round in 0..200 {
                        stdout()
                            .write_all(format!("{round}").as_bytes())
                            .await
                            .unwrap();
                        stderr().write_all(b"e").await.unwrap();
                        io::stdout().write_all(b"s").unwrap();
                        stdout().write_all(b" ").await.unwrap();
                    }
                });
            });
            assert_eq!(
                text,
                (0..200)
                    .map(|round| format!("{round}es "))
                    .collect::<String>()
            );
        },
    );
}

#[test]
fn a_full_pipe_holds_no_thread_and_no_shutdown() {
    isolated("stdio::a_full_pipe_holds_no_thread_and_no_shutdown", || {
        let (mut reader, writer) = pipe_ends();
        redirected(writer, || {
            // This thread is blocked with the lock of `std`'s stream once the first byte is out.
            let printer = thread::spawn(|| io::stdout().write_all(&[7; 1 << 20]));
            reader.read_exact(&mut [0]).unwrap();
            run(async |_| {
                timeout(MOMENT, stdout().write(b"x")).await.unwrap_err();
                timeout(MOMENT, stderr().write(b"x")).await.unwrap_err();
            });
            let mut rest = vec![0; (1 << 20) - 1];
            reader.read_exact(&mut rest).unwrap();
            assert!(rest.iter().all(|&byte| byte == 7));
            printer.join().unwrap().unwrap();
        });
        assert_eq!(reader.read(&mut [0]).unwrap(), 0);
    });
}

#[test]
fn a_write_that_was_given_up_half_way_does_not_stop_the_others() {
    let name = "stdio::a_write_that_was_given_up_half_way_does_not_stop_the_others";
    isolated(name, || {
        let (reader, writer) = pipe_ends();
        let (start, started) = std::sync::mpsc::channel();
        let collector = thread::spawn(move || started.recv().map(|()| io::read_to_string(reader)));
        redirected(writer, || {
            run(async move |_| {
                let mut idle = stdout();
                assert!(poll_once(idle.write_all(&[b'x'; 1 << 20])).is_pending());
                start.send(()).unwrap();
                stdout().write_all(b"next").await.unwrap();
            });
        });
        let text = collector.join().unwrap().unwrap().unwrap();
        assert_eq!(text.trim_start_matches('x'), "next");
    });
}

#[test]
fn a_task_that_never_stops_printing_lets_another_print() {
    let name = "stdio::a_task_that_never_stops_printing_lets_another_print";
    isolated(name, || {
        for length in [4096, 100_000] {
            let (mut reader, writer) = pipe_ends();
            // The reader is slower than the writers, so the pipe is nearly always full.
            let drain = thread::spawn(move || {
                while reader.read(&mut [0; 4096]).unwrap() > 0 {
                    thread::sleep(MOMENT / 20);
                }
            });
            redirected(writer, || {
                run(async move |_| {
                    let block = vec![b'x'; length];
                    tendu::spawn(async move { while stdout().write_all(&block).await.is_ok() {} });
                    let other = tendu::spawn(async {
                        for _ in 0..10 {
                            tendu::task::yield_now().await;
                            stdout().write_all(&[b'y'; 4096]).await.unwrap();
                        }
                    });
                    other.await.unwrap();
                });
            });
            drain.join().unwrap();
        }
    });
}

#[test]
fn lines_from_many_tasks_stay_whole() {
    isolated("stdio::lines_from_many_tasks_stay_whole", || {
        let line = |task: usize| format!("{task:03}").repeat(2000) + "\n";
        let text = printed(|| {
            common::run(4, async move {
                let print = |task| async move { stdout().write_all(line(task).as_bytes()).await };
                let results = try_join_all((0..100).map(print).map(tendu::spawn))
                    .await
                    .unwrap();
                results.into_iter().for_each(Result::unwrap);
            });
        });
        let mut lines: Vec<_> = text.split_inclusive('\n').collect();
        lines.sort_unstable();
        assert!(lines == (0..100).map(line).collect::<Vec<_>>());
    });
}

#[test]
fn a_full_non_blocking_pipe_is_waited_for_and_a_closed_one_is_an_error() {
    isolated(
        "stdio::a_full_non_blocking_pipe_is_waited_for_and_a_closed_one_is_an_error",
        || {
            let (mut reader, writer) = io::pipe().unwrap();
            fcntl_setfl(&writer, OFlags::NONBLOCK).unwrap();
            redirected(writer, || {
                run(async move |_| {
                    let (mut out, bytes) = (stdout(), vec![7; 1 << 20]);
                    let mut writing = out.write_all(&bytes);
                    timeout(MOMENT, &mut writing).await.unwrap_err();
                    let drain = thread::spawn(move || reader.read_exact(&mut vec![0; 1 << 20]));
                    writing.await.unwrap();
                    drain.join().unwrap().unwrap();
                    assert_eq!(code(out.write(b"x").await), Some(libc::EPIPE));
                    assert_eq!(code(stderr().write(b"x").await), Some(libc::EPIPE));
                });
            });
        },
    );
}

#[test]
fn a_silent_stdin_does_not_keep_the_process_alive() {
    isolated(
        "stdio::a_silent_stdin_does_not_keep_the_process_alive",
        || {
            std::mem::forget(piped_stdin());
            run(async |_| assert!(timeout(MOMENT, stdin().read(&mut [0])).await.is_err()));
        },
    );
}

#[test]
fn cancelled_reads_of_stdin_lose_nothing_and_share_one_thread() {
    isolated(
        "stdio::cancelled_reads_of_stdin_lose_nothing_and_share_one_thread",
        || {
            let mut keyboard = piped_stdin();
            common::watchdog(move || {
                let mut builder = tendu::runtime::Builder::new_current_thread();
                builder
                    .max_blocking_threads(2)
                    .build()
                    .unwrap()
                    .block_on(async {
                        for _ in 0..3 {
                            timeout(MOMENT, stdin().read(&mut [0; 64]))
                                .await
                                .unwrap_err();
                        }
                        tendu::task::spawn_blocking(|| ()).await.unwrap();
                    });
                // The read outlives its runtime too.
                run(async move |_| {
                    let mut text = String::new();
                    let typing = async move { keyboard.write_all(b"typed later") };
                    let mut input = stdin();
                    futures::try_join!(input.read_to_string(&mut text), typing).unwrap();
                    assert_eq!(text, "typed later");
                });
            });
        },
    );
}

#[test]
fn every_task_that_waits_on_stdin_is_served() {
    isolated("stdio::every_task_that_waits_on_stdin_is_served", || {
        let mut keyboard = piped_stdin();
        common::run(4, async move {
            let read_one = || async {
                let mut byte = [0];
                stdin().read_exact(&mut byte).await.unwrap();
                byte[0]
            };
            let mut readers = try_join_all((0..20).map(|_| tendu::spawn(read_one())));
            timeout(MOMENT, &mut readers).await.unwrap_err();
            keyboard.write_all(&Vec::from_iter(0..20)).unwrap();
            let mut bytes = readers.await.unwrap();
            bytes.sort_unstable();
            assert_eq!(bytes, Vec::from_iter(0..20));
        });
    });
}

#[test]
fn stdin_carries_on_where_std_left_off() {
    isolated("stdio::stdin_carries_on_where_std_left_off", || {
        piped_stdin().write_all(b"first\nsecond\n").unwrap();
        io::stdin().read_line(&mut String::new()).unwrap();
        run(async |_| {
            let mut rest = String::new();
            stdin().read_to_string(&mut rest).await.unwrap();
            assert_eq!(rest, "second\n");
        });
    });
}

#[test]
#[cfg(all(target_os = "linux", not(tendu_portable)))]
fn a_cancelled_read_of_stdin_leaves_the_input_to_std_and_to_children() {
    let name = "stdio::a_cancelled_read_of_stdin_leaves_the_input_to_std_and_to_children";
    isolated(name, || {
        let mut keyboard = piped_stdin();
        run(async move |_| {
            let (mut input, mut bytes) = (stdin(), [0; 2]);
            timeout(MOMENT, input.read(&mut bytes)).await.unwrap_err();
            keyboard.write_all(b"child\n").unwrap();
            tendu::time::sleep(MOMENT).await;
            let mut child = tendu::process::Command::new("head");
            let child = child.arg("-n1").stdin(std::process::Stdio::inherit());
            assert_eq!(child.output().await.unwrap().stdout, b"child\n");

            // The pipe stays open and empty, and all but the first byte are in `std`'s buffer.
            timeout(MOMENT, input.read(&mut bytes)).await.unwrap_err();
            keyboard.write_all(b"abcde").unwrap();
            tendu::time::sleep(MOMENT).await;
            io::stdin().read_exact(&mut bytes[..1]).unwrap();
            input.read_exact(&mut bytes).await.unwrap();
            assert_eq!(&bytes, b"bc");
            io::stdin().read_exact(&mut bytes).unwrap();
            assert_eq!(&bytes, b"de");
            timeout(MOMENT, input.read(&mut bytes)).await.unwrap_err();
        });
    });
}

#[test]
fn a_read_of_stdin_times_out_while_another_thread_has_its_lock() {
    let name = "stdio::a_read_of_stdin_times_out_while_another_thread_has_its_lock";
    isolated(name, || {
        let mut keyboard = piped_stdin();
        let lock = io::stdin().lock();
        run(async |_| assert!(timeout(MOMENT, stdin().read(&mut [0])).await.is_err()));
        drop(lock);
        keyboard.write_all(b"typed").unwrap();
        drop(keyboard);
        run(async |_| {
            let mut text = String::new();
            stdin().read_to_string(&mut text).await.unwrap();
            assert_eq!(text, "typed");
        });
    });
}

#[test]
fn a_read_of_stdin_that_has_input_does_not_wait_for_the_lock_in_its_poll() {
    let name = "stdio::a_read_of_stdin_that_has_input_does_not_wait_for_the_lock_in_its_poll";
    isolated(name, || {
        piped_stdin().write_all(b"typed").unwrap();
        let lock = io::stdin().lock();
        run(async |_| assert!(timeout(MOMENT, stdin().read(&mut [0])).await.is_err()));
        drop(lock);
        run(async |_| {
            let mut text = String::new();
            stdin().read_to_string(&mut text).await.unwrap();
            assert_eq!(text, "typed");
        });
    });
}
