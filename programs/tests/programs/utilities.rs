//! tokio-util, tokio-stream and tower. Their timers are in `clock.rs`.

use std::convert::Infallible;
use std::io::Read;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use bytes::Bytes;
use futures_util::{SinkExt, future};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpStream, UnixStream};
use tokio::sync::{broadcast, mpsc, watch};
use tokio::task::yield_now;
use tokio_stream::wrappers::{BroadcastStream, ReceiverStream, WatchStream};
use tokio_stream::{StreamExt, StreamMap};
use tokio_util::codec::{Framed, FramedRead, LengthDelimitedCodec, LinesCodec};
use tokio_util::io::SyncIoBridge;
use tokio_util::sync::{CancellationToken, PollSender};
use tokio_util::task::{LocalPoolHandle, TaskTracker};
use tower::{ServiceBuilder, ServiceExt};

use crate::support::*;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn frames_of_many_sizes_cross_a_socket_whole() {
    let (listener, address) = listen().await;
    let frames = || (0..21).map(|power| Bytes::from(vec![power; 1 << power]));
    let framed = |stream| Framed::new(stream, LengthDelimitedCodec::new());
    tokio::spawn(async move {
        let mut sink = framed(TcpStream::connect(address).await.unwrap());
        for frame in frames() {
            sink.send(frame).await.unwrap();
        }
    });
    let stream = framed(bounded(listener.accept()).await.unwrap().0);
    let received: Result<Vec<_>, _> = bounded(stream.collect()).await;
    assert!(received.unwrap().into_iter().eq(frames()));
}

#[tokio::test]
async fn lines_that_arrive_a_byte_at_a_time_are_put_together() {
    let (mut writer, reader) = tokio::io::duplex(1);
    tokio::spawn(async move { writer.write_all("één\r\ntwo\nend".as_bytes()).await });
    let lines: Result<Vec<_>, _> =
        bounded(FramedRead::new(reader, LinesCodec::new()).collect()).await;
    assert_eq!(lines.unwrap(), ["één", "two", "end"]);
}

#[tokio::test]
async fn a_blocking_job_reads_a_socket_through_the_bridge() {
    let (mut writer, reader) = UnixStream::pair().unwrap();
    let (mut reader, mut text) = (SyncIoBridge::new(reader), String::new());
    let job = tokio::task::spawn_blocking(move || reader.read_to_string(&mut text).map(|_| text));
    writer.write_all(b"hello").await.unwrap();
    writer.shutdown().await.unwrap();
    assert_eq!(bounded(job).await.unwrap().unwrap(), "hello");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_cancelled_token_ends_the_tasks_of_its_children() {
    let (root, tracker) = (CancellationToken::new(), TaskTracker::new());
    let tasks = Vec::from_iter((0..100).map(|_| {
        let child = root.child_token();
        tracker.spawn(child.run_until_cancelled_owned(future::pending::<()>()))
    }));
    tracker.close();
    assert_eq!(tracker.len(), 100);
    root.cancel();
    bounded(tracker.wait()).await;
    assert_eq!(future::try_join_all(tasks).await.unwrap(), [None; 100]);
}

#[tokio::test]
async fn a_local_pool_runs_futures_that_are_not_send() {
    let pool = LocalPoolHandle::new(2);
    let task = pool.spawn_pinned(async || {
        let number = Rc::new(20);
        let inner = tokio::task::spawn_local(future::ready(number.clone()));
        *number + *inner.await.unwrap() + 2
    });
    assert_eq!(bounded(task).await.unwrap(), 42);
}

#[tokio::test]
async fn channels_work_as_streams_and_sinks() {
    let mut streams = StreamMap::new();
    for name in ["left", "right"] {
        let (sender, receiver) = mpsc::channel(1);
        let mut numbers = tokio_stream::iter(0..500).map(Ok);
        tokio::spawn(async move { PollSender::new(sender).send_all(&mut numbers).await });
        streams.insert(name, ReceiverStream::new(receiver));
    }
    let all: Vec<(_, u32)> = bounded(streams.collect()).await;
    for name in ["left", "right"] {
        assert!(
            all.iter()
                .filter(|it| it.0 == name)
                .map(|it| it.1)
                .eq(0..500)
        );
    }

    let (sender, receiver) = broadcast::channel(2);
    (1..=3).for_each(|number| _ = sender.send(number));
    drop(sender);
    let heard: Vec<_> = BroadcastStream::new(receiver)
        .map(Result::ok)
        .collect()
        .await;
    assert_eq!(heard, [None, Some(2), Some(3)]);

    let (sender, receiver) = watch::channel("first");
    let mut values = WatchStream::new(receiver);
    assert_eq!(values.next().await, Some("first"));
    tokio::spawn(async move { sender.send("last") });
    assert_eq!(bounded(values.collect::<Vec<_>>()).await, ["last"]);
}

#[tokio::test]
async fn towers_buffer_feeds_a_service_up_to_its_concurrency_limit() {
    let (running, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let counters = (running, most.clone());
    let builder = ServiceBuilder::new().buffer(4).concurrency_limit(3);
    let service = builder.service_fn(move |number: u32| {
        let (running, most) = counters.clone();
        async move {
            most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
            while most.load(SeqCst) < 3 {
                yield_now().await;
            }
            yield_now().await;
            running.fetch_sub(1, SeqCst);
            Ok::<_, Infallible>(number + 1)
        }
    });
    let calls = (0..50).map(|number| tokio::spawn(service.clone().oneshot(number)));
    let answers = bounded(future::try_join_all(calls)).await.unwrap();
    assert!(answers.into_iter().map(Result::unwrap).eq(1..=50));
    assert_eq!(most.load(SeqCst), 3);
}
