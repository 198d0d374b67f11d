//! HTTP load from `wrk`.

use std::io::ErrorKind;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::{Sample, system};

/// A client that waits for its order.
#[derive(Debug)]
pub struct Wrk {
    order: mpsc::Sender<(Command, Duration)>,
    client: JoinHandle<String>,
}

/// What `wrk` saw.
#[derive(Debug)]
pub struct Report {
    /// Responses received, all of them successful.
    pub requests: u64,
    /// Its whole output, with the latency distribution.
    pub text: String,
}

impl Wrk {
    /// Gives one core to the client, and another to this thread and those it starts later. So call
    /// it before the runtime is built.
    ///
    /// # Errors
    ///
    /// A skipped sample that says what is missing.
    pub fn pinned() -> Result<Wrk, Sample> {
        Wrk::start(system::pin)
    }

    /// A client that shares all the cores with the server.
    ///
    /// # Errors
    ///
    /// As [`pinned`](Self::pinned).
    pub fn unpinned() -> Result<Wrk, Sample> {
        Wrk::start(|_| true)
    }

    fn start(pin: fn(usize) -> bool) -> Result<Wrk, Sample> {
        let probe = Command::new("wrk").arg("--version").output();
        if probe.is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            return Err(Sample::skipped("wrk is not installed"));
        }
        let (order, orders) = mpsc::channel();
        let (pinned, is_pinned) = mpsc::channel();
        let client = thread::spawn(move || {
            pinned.send(pin(1)).unwrap();
            orders
                .recv()
                .map(|(command, time)| run_for(command, time))
                .unwrap_or_default()
        });
        if is_pinned.recv().unwrap() && pin(0) {
            Ok(Wrk { order, client })
        } else {
            Err(Sample::skipped(
                "server and client cannot be pinned to a core each",
            ))
        }
    }

    /// Requests `url` over `connections` for about `time`, and blocks meanwhile.
    ///
    /// # Panics
    ///
    /// If any request fails.
    pub fn load(self, url: &str, connections: usize, time: Duration) -> Report {
        let mut command = Command::new("wrk");
        command.args(["--latency", "-t1", &format!("-c{connections}")]);
        command.args([&format!("-d{}s", time.as_secs() + 2), url]);
        self.order.send((command, time)).unwrap();
        let text = self.client.join().unwrap();
        let failed = text.contains("Socket errors") || text.contains("Non-2xx");
        let count = text
            .lines()
            .find_map(|line| line.trim().split_once(" requests in "));
        match count.and_then(|(count, _)| count.parse().ok()) {
            Some(requests) if requests > 0 && !failed => Report { requests, text },
            _ => panic!("wrk's requests failed:\n{text}"),
        }
    }
}

/// `wrk` takes its duration in whole seconds, but ends early, with its report, when interrupted.
fn run_for(mut command: Command, time: Duration) -> String {
    let child = command.stdout(Stdio::piped()).spawn().expect("wrk starts");
    thread::sleep(time);
    kill_process(Pid::from_child(&child), Signal::INT).expect("wrk is our child");
    String::from_utf8_lossy(&child.wait_with_output().unwrap().stdout).into_owned()
}
