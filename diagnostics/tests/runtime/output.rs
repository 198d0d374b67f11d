//! A stderr that takes nothing.

use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use crate::common::{eventually, isolated, runtime};
use crate::{messages, stderr};

/// Has a runtime report a stall, a slow shutdown for it, and one for a blocking job.
fn say_much_and_shut_down() {
    let runtime = runtime(1);
    let (release, released) = mpsc::channel::<()>();
    let (started, has_started) = mpsc::channel();
    runtime.spawn_blocking(move || {
        started.send(()).unwrap();
        _ = released.recv();
        thread::sleep(Duration::from_millis(1500));
    });
    has_started.recv().unwrap();
    runtime.spawn(async move {
        thread::sleep(Duration::from_millis(2000));
        drop(release);
    });
    eventually("a stall", || runtime.metrics().stall_count() == 1);
}

#[test]
fn a_full_pipe_holds_up_no_shutdown() {
    isolated("output::a_full_pipe_holds_up_no_shutdown", || {
        let (_reader, mut writer) = io::pipe().unwrap();
        let fd = writer.as_raw_fd();
        // SAFETY: the calls take plain numbers, and this process has no other use for its stderr.
        unsafe {
            libc::fcntl(fd, libc::F_SETFL, libc::O_NONBLOCK);
            while writer.write(&[0]).is_ok() {}
            libc::fcntl(fd, libc::F_SETFL, 0);
            libc::dup2(fd, libc::STDERR_FILENO);
        }
        say_much_and_shut_down();
    });
}

#[test]
fn messages_appear_while_another_thread_holds_the_lock_of_stderr() {
    let name = "output::messages_appear_while_another_thread_holds_the_lock_of_stderr";
    let output = isolated(name, || {
        let _lock = io::stderr().lock();
        thread::spawn(say_much_and_shut_down).join().unwrap();
    });
    let Some(output) = output else { return };
    let text = stderr(&output);
    for words in ["has been blocked for", "shutdown has waited"] {
        assert!(messages(&text).concat().contains(words), "{text}");
    }
}

#[test]
#[cfg(feature = "tracing")]
fn with_a_subscriber_each_message_is_one_event_and_not_on_stderr() {
    let name = "output::with_a_subscriber_each_message_is_one_event_and_not_on_stderr";
    let output = isolated(name, || {
        tracing_subscriber::fmt().without_time().init();
        say_much_and_shut_down();
    });
    let Some(output) = output else { return };
    assert_eq!(stderr(&output), "");
    let log = String::from_utf8_lossy(&output.stdout);
    let events = |words| Vec::from_iter(log.lines().filter(|line| line.contains(words)));
    let [stall] = events("has been blocked for")[..] else {
        panic!("{log}")
    };
    for field in [
        "WARN tendu::stall",
        " kind=Blocked",
        " count=1",
        " thread_id=",
    ] {
        assert!(stall.contains(field), "{log}");
    }
    assert_eq!(stall.contains(" call_line="), crate::READS_STACKS, "{log}");
    assert_eq!(events("ended after").len(), 1, "{log}");
    assert!(
        events("shutdown has waited")[0].contains("WARN tendu::runtime"),
        "{log}"
    );
}
