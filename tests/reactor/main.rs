//! Timers, the paused clock, and readiness, through the public API.

#[path = "../common/mod.rs"]
mod common;

#[allow(dead_code, reason = "these tests use a part")]
#[path = "../runtime/heap.rs"]
mod heap;

mod clock;
mod interval;
mod lifetime;
#[cfg(target_os = "linux")]
mod limits;
mod readiness;
mod seats;
mod sleep;
mod timeout;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use tendu::runtime::{Builder, Runtime};

const HOUR: Duration = Duration::from_secs(3600);

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn current_thread() -> Runtime {
    Builder::new_current_thread().build().unwrap()
}

/// Runs `future` on one thread, with the clock paused.
fn paused(future: impl Future<Output = ()> + Send + 'static) {
    common::watchdog(|| {
        let runtime = Builder::new_current_thread().start_paused(true).build();
        runtime.unwrap().block_on(future);
    });
}

/// The message of the panic that `body` must raise.
#[track_caller]
fn panic_of<R>(body: impl FnOnce() -> R) -> String {
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body));
    match outcome.err().expect("it panics").downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => (*payload.downcast::<&str>().unwrap()).to_owned(),
    }
}

/// A waker that counts its wakes and its clones.
#[derive(Default)]
struct Probe(AtomicUsize);

impl Wake for Probe {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

impl Probe {
    fn new() -> Arc<Probe> {
        Arc::default()
    }

    fn poll<F: Future + Unpin>(self: &Arc<Self>, future: &mut F) -> std::task::Poll<F::Output> {
        let waker = Waker::from(self.clone());
        std::pin::Pin::new(future).poll(&mut Context::from_waker(&waker))
    }

    fn wakes(&self) -> usize {
        self.0.load(SeqCst)
    }

    /// How many clones of the waker others hold.
    fn held(self: &Arc<Self>) -> usize {
        Arc::strong_count(self) - 1
    }
}

#[test]
fn public_types_are_send_and_sync() {
    fn check<T: Send + Sync + Unpin>() {}
    check::<tendu::time::Instant>();
    check::<tendu::time::Sleep>();
    check::<tendu::time::Timeout<std::future::Ready<()>>>();
    check::<tendu::time::Interval>();
    check::<tendu::time::error::Elapsed>();
    check::<tendu::time::error::Error>();
    check::<tendu::io::Async<std::fs::File>>();
    check::<tendu::io::Interest>();
    check::<tendu::io::Ready>();
}
