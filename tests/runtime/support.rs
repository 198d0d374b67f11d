//! Ways to hold a thread, to count, and to catch a panic.

use std::cell::Cell;
use std::future::{pending, poll_fn};
use std::panic::{self, AssertUnwindSafe, Location};
use std::pin::pin;
use std::process::Output;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Once, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;
use std::{hint, thread};

use futures::channel::oneshot;
use futures::future::{FutureExt, Shared};
use tendu::net::{TcpListener, TcpStream};
use tendu::runtime::{Builder, Runtime, StallKind};
use tendu::task::JoinHandle;

use crate::common::{eventually, watchdog};

pub const MOMENT: Duration = Duration::from_millis(2);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const KINDS: [StallKind; 2] = [StallKind::Blocked, StallKind::Computing];

/// Whether the OS says which threads are only waiting for a core. Elsewhere they count as blocked,
/// so on a busy machine a task that computes can be taken for one that blocks.
pub const KNOWS_RUNNABLE: bool = cfg!(any(
    all(target_os = "linux", not(tendu_portable)),
    target_os = "macos"
));

/// A multi-thread runtime's builder, which prints no stall reports.
pub fn pool(workers: usize) -> Builder {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(workers).on_stall(|_| {});
    builder
}

pub fn one_thread() -> Runtime {
    Builder::new_current_thread().build().unwrap()
}

/// Runs `test` with 1, 2, 8 and 64 workers.
pub fn on_each_pool(test: impl Fn(Runtime, usize) + Copy + Send + 'static) {
    for workers in [1, 2, 8, 64] {
        watchdog(move || test(pool(workers).build().unwrap(), workers));
    }
}

/// Runs `test` on the current-thread flavour and on each pool.
pub fn on_each_runtime(test: fn(Runtime)) {
    watchdog(move || test(one_thread()));
    on_each_pool(move |runtime, _| test(runtime));
}

/// Runs `test` where tasks have only one thread between them, and no spare comes to help.
pub fn on_one_thread(test: fn(Runtime)) {
    watchdog(move || test(one_thread()));
    watchdog(move || test(pool(1).max_spare_threads(0).build().unwrap()));
}

/// Waits for `future` without giving the thread back.
pub fn hold<F: Future>(kind: StallKind, future: F) -> F::Output {
    if kind == StallKind::Blocked {
        return futures::executor::block_on(future);
    }
    let woken = Arc::new(AtomicBool::new(false));
    let flag = woken.clone();
    let waker = waker(move || flag.store(true, SeqCst));
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        while !woken.swap(false, SeqCst) {
            hint::spin_loop();
        }
    }
}

pub fn block<F: Future>(future: F) -> F::Output {
    hold(StallKind::Blocked, future)
}

/// Keeps threads until it is dropped, which a failing test does too.
pub struct Gate {
    _closed: oneshot::Sender<()>,
    opened: Shared<oneshot::Receiver<()>>,
    pub arrivals: Count,
}

impl Gate {
    pub fn new() -> Self {
        let (closed, opened) = oneshot::channel();
        Self {
            _closed: closed,
            opened: opened.shared(),
            arrivals: Count::default(),
        }
    }

    /// Counts an arrival, and waits for the gate to be dropped.
    pub fn pass(&self) -> impl Future<Output = ()> + use<> {
        let (opened, arrivals) = (self.opened.clone(), self.arrivals.clone());
        async move {
            arrivals.add();
            let _ = opened.await;
        }
    }

    /// A task's body that holds its thread at the gate.
    pub fn stall(&self, kind: StallKind) -> impl Future<Output = ()> + use<> {
        let pass = self.pass();
        async move { hold(kind, pass) }
    }

    /// Starts `tasks` tasks that hold their threads at the gate.
    pub fn stall_on(&self, on: &Runtime, kind: StallKind, tasks: usize) -> Vec<JoinHandle<()>> {
        (0..tasks).map(|_| on.spawn(self.stall(kind))).collect()
    }
}

#[derive(Clone, Default)]
pub struct Count(Arc<AtomicUsize>);

impl Count {
    /// Gives the new count.
    pub fn add(&self) -> usize {
        self.0.fetch_add(1, SeqCst) + 1
    }

    pub fn get(&self) -> usize {
        self.0.load(SeqCst)
    }

    #[track_caller]
    pub fn reach(&self, count: usize) {
        eventually(&format!("a count of {count}"), || self.get() >= count);
    }

    /// A value whose drop is counted.
    pub fn guard(&self) -> impl Send + Sync + use<> {
        let count = self.clone();
        on_drop(move || _ = count.add())
    }
}

pub struct OnDrop<F: FnOnce()>(Option<F>);

pub fn on_drop<F: FnOnce()>(f: F) -> OnDrop<F> {
    OnDrop(Some(f))
}

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

/// Holds `value` from now on, and never ends.
pub async fn keep<T>(value: T) {
    let _value = value;
    pending().await
}

/// Spawns `future`, and waits until it has been polled once.
pub fn start<F>(runtime: &Runtime, future: F) -> JoinHandle<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    let (polled, first_poll) = oneshot::channel::<()>();
    let (mut future, mut polled) = (Box::pin(future), Some(polled));
    let task = runtime.spawn(poll_fn(move |cx| {
        let _polled = polled.take();
        future.as_mut().poll(cx)
    }));
    let _ = runtime.block_on(first_poll);
    task
}

pub async fn join_all<T>(tasks: impl IntoIterator<Item = JoinHandle<T>>) -> Vec<T> {
    let mut outputs = Vec::new();
    for task in Vec::from_iter(tasks) {
        outputs.push(task.await.unwrap());
    }
    outputs
}

pub async fn connection() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).await;
    (client.unwrap(), listener.accept().await.unwrap().0)
}

pub fn waker(f: impl Fn() + Send + Sync + 'static) -> Waker {
    struct Call<F>(F);
    impl<F: Fn()> Wake for Call<F> {
        fn wake(self: Arc<Self>) {
            self.0();
        }
    }
    Arc::new(Call(f)).into()
}

/// A waker, and a channel that gets a message for each wake.
pub fn listening_waker() -> (Waker, mpsc::Receiver<()>) {
    let (sender, wakes) = mpsc::channel();
    (waker(move || _ = sender.send(())), wakes)
}

/// Panics without the hook's message and backtrace, which would be most of a test's time.
pub fn fail(message: &'static str) -> ! {
    panic::resume_unwind(Box::new(message))
}

/// Checks that `f` panics on the line of this call, with a message that contains `advice`.
#[track_caller]
pub fn panics_here<R>(advice: &str, f: impl FnOnce() -> R) {
    thread_local! {
        static EXPECTING: Cell<bool> = const { Cell::new(false) };
        static SEEN: Cell<Option<(String, u32, String)>> = const { Cell::new(None) };
    }
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| match info.location() {
            Some(at) if EXPECTING.take() => {
                let message = info.payload_as_str().unwrap_or_default();
                SEEN.set(Some((at.file().into(), at.line(), message.into())));
            }
            _ => usual(info),
        }));
    });

    EXPECTING.set(true);
    let _ = panic::catch_unwind(AssertUnwindSafe(f));
    EXPECTING.set(false);
    let (file, line, message) = SEEN.take().expect("it did not panic");
    let here = Location::caller();
    assert!(message.contains(advice), "{message}");
    assert_eq!((&*file, line), (here.file(), here.line()), "{message}");
}

/// Runs `f` on another thread, and passes its panic on.
pub fn elsewhere<R: Send>(f: impl FnOnce() -> R + Send) -> R {
    thread::scope(|scope| scope.spawn(f).join().unwrap())
}

/// The lines that Tendu printed in an isolated test.
pub fn notices(output: &Output) -> Vec<&str> {
    let lines = str::from_utf8(&output.stderr).unwrap().lines();
    lines.filter(|line| line.starts_with("tendu: ")).collect()
}
