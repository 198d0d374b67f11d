//! Makes a fixed number of events of one kind, for `scripts/instructions` to count.
//!
//! ```text
//! events KIND WORKERS COUNT
//! ```

use std::time::Duration;

use futures::future::try_join_all;
use tendu::io::{AsyncReadExt, AsyncWriteExt};
use tendu::net::UnixStream;
use tendu::runtime::Builder;
use tendu::sync::mpsc;
use tendu::task::{spawn, spawn_blocking, yield_now};
use tendu::time::{sleep, timeout};

/// Tasks that share the events, so that there is work to steal.
const TASKS: usize = 64;

async fn events(kind: &str, count: usize) {
    match kind {
        "channel" => return channel(count).await,
        "socket" => return socket(count).await,
        _ => {}
    }
    for _ in 0..count {
        match kind {
            "yield" => yield_now().await,
            "spawn" | "outside" => spawn(async {}).await.unwrap(),
            "timeout" => timeout(Duration::from_secs(3600), yield_now())
                .await
                .unwrap(),
            "sleep" => sleep(Duration::from_millis(1)).await,
            "job" => spawn_blocking(|| {}).await.unwrap(),
            _ => panic!("there is no kind of event called {kind:?}"),
        }
    }
}

async fn channel(count: usize) {
    let ((ask, mut questions), (answer, mut answers)) = (mpsc::channel(1), mpsc::channel(1));
    spawn(async move {
        while let Some(number) = questions.recv().await {
            answer.send(number).await.unwrap();
        }
    });
    for number in 0..count {
        ask.send(number).await.unwrap();
        assert_eq!(answers.recv().await, Some(number));
    }
}

async fn socket(count: usize) {
    let (mut near, mut far) = UnixStream::pair().unwrap();
    spawn(async move {
        while far.read_exact(&mut [0]).await.is_ok() {
            far.write_all(b"x").await.unwrap();
        }
    });
    for _ in 0..count {
        near.write_all(b"x").await.unwrap();
        near.read_exact(&mut [0]).await.unwrap();
    }
}

fn main() {
    let arguments: &'static [String] = Vec::from_iter(std::env::args().skip(1)).leak();
    let [kind, workers, count] = arguments else {
        panic!("usage: events KIND WORKERS COUNT");
    };
    let [workers, count] = [workers, count].map(|it| it.parse::<usize>().expect("a number"));
    let runtime = Builder::new_multi_thread().worker_threads(workers).build();
    runtime.unwrap().block_on(async {
        if kind == "outside" {
            // This thread is no worker.
            return events(kind, count).await;
        }
        let tasks = (0..TASKS).map(|_| spawn(events(kind, count / TASKS)));
        try_join_all(tasks).await.unwrap();
    });
}
