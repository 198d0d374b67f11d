//! The example `web_service`, as a process. A query hangs while the test holds the database's lock.

use std::net::SocketAddr;
use std::process::{Output, Stdio};

use axum::http::{StatusCode, Version};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use rusqlite::Connection;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tendu::process::{Child, Command};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::common::run;
use crate::support::{Client, request, text};

/// The example's four connections.
const THREADS: usize = 4;

struct Service {
    child: Child,
    address: SocketAddr,
    folder: TempDir,
}

fn command(folder: &TempDir, settings: &[(&str, &str)]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_web-service"));
    command
        .current_dir(folder)
        .env_clear()
        .envs([("LISTEN", "127.0.0.1:0"), ("TIMEOUT_MS", "60000")])
        .envs(settings.iter().copied())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    command
}

async fn first_line(pipe: impl tokio::io::AsyncRead + Unpin, start: &str) -> String {
    let mut lines = BufReader::with_capacity(1, pipe).lines();
    loop {
        let line = lines.next_line().await.unwrap().expect(start);
        if let Some(rest) = line.strip_prefix(start) {
            return rest.to_owned();
        }
    }
}

impl Service {
    async fn start(settings: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut child = command(&folder, settings).spawn().unwrap();
        let address = first_line(child.stdout.as_mut().unwrap(), "listening on http://").await;
        Self {
            address: address.parse().unwrap(),
            child,
            folder,
        }
    }

    async fn client(&self) -> Client {
        Client::connect(self.address, Version::HTTP_2).await
    }

    fn lock(&self) -> Connection {
        let db = Connection::open(self.folder.path().join("notes.db")).unwrap();
        db.execute_batch("BEGIN IMMEDIATE").unwrap();
        db
    }

    async fn begin_to_stop(&mut self, signal: Signal) {
        let pid = Pid::from_raw(self.child.id().unwrap() as i32).unwrap();
        kill_process(pid, signal).unwrap();
        first_line(self.child.stderr.as_mut().unwrap(), "shutting down").await;
    }

    /// Waits for a successful exit, and gives the rest of stderr.
    async fn exit(self) -> String {
        let Output { status, stderr, .. } = self.child.wait_with_output().await.unwrap();
        let stderr = String::from_utf8(stderr).unwrap();
        assert!(status.success(), "{status}: {stderr}");
        stderr
    }
}

#[test]
fn it_stores_notes_and_shows_its_state() {
    run(1, async {
        let mut service = Service::start(&[]).await;
        let mut client = service.client().await;
        let added = client.send(request("POST", "/notes", "it's milk")).await;
        assert_eq!(text(added.unwrap()).await, "/notes/1\n");
        assert_eq!(client.get("/notes/1").await, "it's milk");
        for (path, status) in [("/notes/2", 404), ("/notes/two", 400)] {
            let response = client.send(request("GET", path, "")).await.unwrap();
            assert_eq!(response.status(), status);
        }
        let metrics = client.get("/metrics").await;
        let queries = "\ntendu_pool_jobs_done_total{pool=\"db\"} 4\n";
        assert!(metrics.contains(queries), "{metrics}");
        let tasks = client.get("/tasks").await;
        assert!(tasks.contains("http connection"), "{tasks}");

        service.begin_to_stop(Signal::TERM).await;
        assert!(!service.exit().await.contains("abandoned"));
    });
}

#[test]
fn a_full_pool_gives_503_and_ctrl_c_finishes_what_was_accepted() {
    run(1, async {
        let mut service = Service::start(&[("QUEUE_CAPACITY", "2")]).await;
        let (mut client, lock) = (service.client().await, service.lock());
        let mut responses = FuturesUnordered::new();
        for _ in 0..THREADS + 2 + 1 {
            let response = client.begin(request("POST", "/notes", "note")).await;
            responses.push(response);
        }
        let refused = responses.next().await.unwrap().unwrap();
        assert_eq!(refused.status(), StatusCode::SERVICE_UNAVAILABLE);
        let metrics = client.get("/metrics").await;
        let refusals = "\ntendu_pool_jobs_refused_total{pool=\"db\"} 1\n";
        assert!(metrics.contains(refusals), "{metrics}");

        service.begin_to_stop(Signal::INT).await;
        drop(lock);
        while let Some(response) = responses.next().await {
            assert_eq!(response.unwrap().status(), StatusCode::CREATED);
        }
        service.exit().await;
    });
}

#[test]
fn a_query_that_hangs_times_out_and_does_not_keep_the_process() {
    run(1, async {
        let mut service = Service::start(&[("TIMEOUT_MS", "100")]).await;
        let (mut client, _lock) = (service.client().await, service.lock());
        // A query that times out before it has started is skipped, so ask until one holds a thread.
        loop {
            let response = client.send(request("POST", "/notes", "note")).await;
            assert_eq!(response.unwrap().status(), StatusCode::GATEWAY_TIMEOUT);
            let one_connection = "\ntendu_pool_resources{pool=\"db\"} 1\n";
            if !client.get("/metrics").await.contains(one_connection) {
                break;
            }
        }
        service.begin_to_stop(Signal::TERM).await;
        let stderr = service.exit().await;
        assert!(stderr.contains("a query is still running"), "{stderr}");
    });
}

#[test]
fn a_bad_setting_is_named_at_start_up() {
    run(1, async {
        let folder = tempfile::tempdir().unwrap();
        for (setting, complaint) in [
            (("TIMEOUT_MS", "soon"), "TIMEOUT_MS is \"soon\""),
            (("DATABASE", "missing/notes.db"), "missing/notes.db"),
        ] {
            let output = command(&folder, &[setting]).output().await.unwrap();
            let stderr = String::from_utf8(output.stderr).unwrap();
            assert_eq!(output.status.code(), Some(1));
            assert!(stderr.contains(complaint), "{stderr}");
        }
    });
}
