//! What docs/from-tokio.md says that Tokio and `axum::serve` do, checked on them and not on Tendu.

use std::future::pending;
use std::io::SeekFrom;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use futures::FutureExt;
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt, DuplexStream};
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{spawn_blocking, yield_now};
use tokio::time::{Instant, sleep, timeout};

use crate::common::{isolated, isolated_with, watchdog};
use crate::support::Flag;

/// Long enough for what must not happen to have had its chance.
const MOMENT: Duration = Duration::from_millis(100);
const DAY: Duration = Duration::from_secs(24 * 3600);

fn one_worker() -> Runtime {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(1).max_blocking_threads(1);
    builder.enable_all().build().unwrap()
}

fn run(test: impl Future<Output = ()> + Send + 'static) {
    watchdog(|| one_worker().block_on(test));
}

fn paused(test: impl Future<Output = ()> + Send + 'static) {
    let mut builder = Builder::new_current_thread();
    let runtime = builder.enable_all().start_paused(true).build().unwrap();
    watchdog(move || runtime.block_on(test));
}

fn panics<T>(call: impl FnOnce() -> T) -> bool {
    catch_unwind(AssertUnwindSafe(call)).is_err()
}

/// Holds the only thread of the current blocking pool until the flag is raised.
fn occupy_the_pool() -> Flag {
    let (entered, release) = (Flag::default(), Flag::default());
    let flags = (entered.clone(), release.clone());
    spawn_blocking(move || {
        flags.0.raise();
        flags.1.block_until_raised();
    });
    entered.block_until_raised();
    release
}

fn socket(nonblocking: bool) -> std::net::TcpListener {
    let socket = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    socket.set_nonblocking(nonblocking).unwrap();
    socket
}

#[test]
fn a_task_that_holds_the_only_worker_delays_tasks_and_timers() {
    run(async {
        let blocker = tokio::spawn(async {
            let (other, mut timer) = (tokio::spawn(async {}), Box::pin(sleep(MOMENT / 2)));
            let waited = futures::poll!(&mut timer).is_pending();
            std::thread::sleep(MOMENT);
            assert!(!other.is_finished() && timer.is_elapsed() != waited);
        });
        blocker.await.unwrap();
    });
}

#[test]
fn spawn_timers_and_sockets_need_a_runtime_with_its_drivers() {
    let needs = || {
        [
            panics(|| tokio::spawn(async {})),
            panics(|| sleep(DAY)),
            panics(|| tokio::net::TcpListener::from_std(socket(true))),
            panics(|| tokio::task::spawn_local(async {})),
        ]
    };
    assert_eq!(needs(), [true; 4]);
    let in_runtime = |builder: &mut Builder| builder.build().unwrap().block_on(async { needs() });
    let builder = &mut Builder::new_current_thread();
    assert_eq!(in_runtime(builder), [false, true, true, true]);
    assert_eq!(
        in_runtime(builder.enable_all()),
        [false, false, false, true]
    );
}

#[test]
fn the_worker_count_is_read_from_its_own_variable() {
    let name = "real_tokio::the_worker_count_is_read_from_its_own_variable";
    isolated_with(name, &[("TOKIO_WORKER_THREADS", "7")], || {
        assert_eq!(Runtime::new().unwrap().metrics().num_workers(), 7);
    });
}

#[test]
fn the_task_that_was_just_woken_runs_next() {
    run(async {
        let (ran, order) = mpsc::channel();
        let spawn_three = async move {
            let say = |number| (ran.clone(), number);
            [1, 2, 3]
                .map(say)
                .map(|(ran, number)| tokio::spawn(async move { ran.send(number) }))
        };
        futures::future::join_all(tokio::spawn(spawn_three).await.unwrap()).await;
        assert_eq!(Vec::from_iter(order), [3, 1, 2]);
    });
}

#[test]
fn channels_and_locks_spend_the_budget() {
    run(async {
        let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
        (0..1000).for_each(|n| sender.send(n).unwrap());
        assert!((0..1000).any(|_| receiver.recv().now_or_never().is_none()));
        yield_now().await;
        let mutex = tokio::sync::Mutex::new(());
        assert!((0..1000).any(|_| mutex.lock().now_or_never().is_none()));
    });
}

#[test]
fn timers_are_rounded_up_to_a_millisecond() {
    paused(async {
        let start = Instant::now();
        sleep(Duration::from_micros(1)).await;
        assert_eq!(start.elapsed(), Duration::from_millis(1));
    });
}

#[test]
fn dropping_a_runtime_in_its_own_task_panics() {
    watchdog(|| {
        let (runtime, (said, outcome)) = (one_worker(), mpsc::channel());
        let handle = runtime.handle().clone();
        handle.spawn(async move { said.send(panics(|| drop(runtime))) });
        assert!(outcome.recv().unwrap());
    });
}

#[test]
fn an_abandoned_read_of_stdin_delays_shutdown() {
    isolated(
        "real_tokio::an_abandoned_read_of_stdin_delays_shutdown",
        || {
            let (silent, mut writer) = std::io::pipe().unwrap();
            rustix::stdio::dup2_stdin(silent).unwrap();
            let runtime = one_worker();
            let read = async { timeout(MOMENT, tokio::io::stdin().read_u8()).await };
            assert!(runtime.block_on(read).is_err());
            let start = std::time::Instant::now();
            runtime.shutdown_timeout(MOMENT);
            assert!(start.elapsed() >= MOMENT);
            std::io::Write::write_all(&mut writer, b"x").unwrap();
        },
    );
}

#[test]
fn a_write_resolves_before_the_os_has_the_bytes() {
    run(async {
        let inner = tempfile::tempfile().unwrap();
        let mut file = tokio::fs::File::from_std(inner.try_clone().unwrap());
        let release = occupy_the_pool();
        file.write_all(b"late").await.unwrap();
        tokio::io::stdout().write_all(b"\n").await.unwrap();
        assert_eq!(inner.metadata().unwrap().len(), 0);
        release.raise();
        file.flush().await.unwrap();
        assert_eq!(inner.metadata().unwrap().len(), 4);
    });
}

#[test]
fn a_cancelled_file_read_loses_nothing() {
    run(async {
        let after_a_cancelled_read = async || {
            let mut file = tokio::fs::File::from_std(tempfile::tempfile().unwrap());
            file.write_all(b"abcdef").await.unwrap();
            file.rewind().await.unwrap();
            let release = occupy_the_pool();
            let outcome = file.read(&mut [0; 4]).now_or_never();
            release.raise();
            assert!(outcome.is_none());
            file
        };
        assert_eq!(
            after_a_cancelled_read().await.read_u8().await.unwrap(),
            b'a'
        );
        let position = after_a_cancelled_read()
            .await
            .seek(SeekFrom::Current(0))
            .await;
        assert_eq!(position.unwrap(), 0);
    });
}

#[test]
fn a_signal_before_the_first_poll_or_between_listeners_is_lost() {
    let name = "real_tokio::a_signal_before_the_first_poll_or_between_listeners_is_lost";
    isolated(name, || {
        one_worker().block_on(async {
            let mut witness = signal(SignalKind::interrupt()).unwrap();
            let unpolled = tokio::signal::ctrl_c();
            // SAFETY: `raise` has no preconditions.
            unsafe { libc::raise(libc::SIGINT) };
            witness.recv().await;
            drop(witness);
            assert!(timeout(MOMENT, unpolled).await.is_err());

            for _ in 0..3 {
                // SAFETY: as above.
                unsafe { libc::raise(libc::SIGINT) };
            }
            sleep(MOMENT).await;
            yield_now().await;
            assert!(timeout(MOMENT, tokio::signal::ctrl_c()).await.is_err());
        });
    });
}

#[test]
fn from_std_refuses_a_blocking_socket_in_a_debug_build() {
    run(async {
        let refused = panics(|| tokio::net::TcpListener::from_std(socket(false)));
        assert_eq!(refused, cfg!(debug_assertions));
    });
}

/// A listener with one connection, in memory.
struct Once(Option<DuplexStream>);

impl axum::serve::Listener for Once {
    type Io = DuplexStream;
    type Addr = ();

    async fn accept(&mut self) -> (DuplexStream, ()) {
        match self.0.take() {
            Some(io) => (io, ()),
            None => pending().await,
        }
    }

    fn local_addr(&self) -> std::io::Result<()> {
        Ok(())
    }
}

#[test]
fn axum_waits_for_ever_for_a_client_and_at_shutdown() {
    let clients: [(&[u8], bool); 5] = [
        (b"GET / HTTP/1.1\r\nHost:", true),
        (b"GET /idle HTTP/1.1\r\n\r\n", false),
        (b"GET / HTTP/1.1\r\n\r\n", true),
        (b"POST / HTTP/1.1\r\ncontent-length: 1\r\n\r\n", true),
        (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", true),
    ];
    for (sent, holds_up_shutdown) in clients {
        paused(async move {
            let (mut client, accepted) = tokio::io::duplex(4096);
            client.write_all(sent).await.unwrap();
            let methods = get(async || vec![0; 1 << 20]).merge(post(async |_: Bytes| ()));
            let server = axum::serve(Once(Some(accepted)), Router::new().route("/", methods));
            let server = tokio::spawn(server.with_graceful_shutdown(sleep(DAY)).into_future());
            sleep(DAY / 2).await;
            assert!(client.write(&[]).await.is_ok(), "it was closed");
            assert_eq!(timeout(DAY, server).await.is_err(), holds_up_shutdown);
        });
    }
}

#[test]
fn axum_leaves_nodelay_off() {
    run(async {
        let listener = tokio::net::TcpListener::from_std(socket(true)).unwrap();
        let address = listener.local_addr().unwrap();
        let (accepted, mut sockets) = tokio::sync::mpsc::unbounded_channel();
        let listener = listener.tap_io(move |it| accepted.send(rustix::io::dup(it)).unwrap());
        tokio::spawn(axum::serve(listener, Router::new()).into_future());
        let mut client = tokio::net::TcpStream::connect(address).await.unwrap();
        client.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
        client.read_u8().await.unwrap();
        let served = std::net::TcpStream::from(sockets.recv().await.unwrap().unwrap());
        assert!(!served.nodelay().unwrap());
    });
}
