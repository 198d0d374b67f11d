//! smol as its documentation sets it up: one `Executor`, run by a thread for each worker.
//!
//! The wrappers only rename. None adds an allocation, a lock or a clock reading.

use std::thread;

pub use smol::{fs, io, net, process};
use tendu_benches_harness::setup;

pub use self::task::spawn;

/// The runtime's name in the table.
pub const NAME: &str = "smol";

static EXECUTOR: smol::Executor<'static> = smol::Executor::new();

/// The running executor. Its threads end with the process.
#[derive(Debug)]
pub struct Runtime(());

/// Starts the workers. Call it once.
pub fn start() -> Runtime {
    for _ in 0..setup().workers {
        thread::spawn(|| smol::block_on(EXECUTOR.run(smol::future::pending::<()>())));
    }
    Runtime(())
}

impl Runtime {
    /// Runs `future` on this thread, which does not become a worker.
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        smol::block_on(future)
    }

    /// Spawns from any thread.
    pub fn spawn<F>(&self, future: F) -> task::JoinHandle<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        spawn(future)
    }
}

/// Cancels a task that has not finished, and waits until its future has been dropped.
pub async fn cancel<T>(mut task: task::JoinHandle<T>) {
    assert!(task.0.take().unwrap().cancel().await.is_none());
}

/// Tasks.
pub mod task {
    use std::convert::Infallible;
    use std::pin::Pin;
    use std::task::{Context, Poll};

    pub use smol::future::yield_now;

    /// A task that is detached when dropped. Its panic resumes in the joiner.
    #[derive(Debug)]
    pub struct JoinHandle<T>(pub(super) Option<smol::Task<T>>);

    impl<T> Future for JoinHandle<T> {
        type Output = Result<T, Infallible>;

        fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
            Pin::new(self.0.as_mut().unwrap()).poll(cx).map(Ok)
        }
    }

    impl<T> Drop for JoinHandle<T> {
        fn drop(&mut self) {
            if let Some(task) = self.0.take() {
                task.detach();
            }
        }
    }

    /// `Executor::spawn`.
    pub fn spawn<F: Future<Output: Send> + Send + 'static>(future: F) -> JoinHandle<F::Output> {
        JoinHandle(Some(super::EXECUTOR.spawn(future)))
    }

    /// `smol::unblock`.
    pub fn spawn_blocking<T: Send + 'static>(
        job: impl FnOnce() -> T + Send + 'static,
    ) -> JoinHandle<T> {
        JoinHandle(Some(smol::unblock(job)))
    }
}

/// Timers.
pub mod time {
    use std::time::Duration;
    pub use std::time::Instant;

    use futures::FutureExt;
    use smol::Timer;
    use smol::stream::StreamExt;

    /// `Timer::after`.
    pub fn sleep(time: Duration) -> Timer {
        Timer::after(time)
    }

    /// `future` raced with a timer. The error is the deadline.
    pub fn timeout<F: Future>(
        time: Duration,
        future: F,
    ) -> impl Future<Output = Result<F::Output, Instant>> {
        smol::future::or(future.map(Ok), FutureExt::map(Timer::after(time), Err))
    }

    /// A repeating `Timer`.
    #[derive(Debug)]
    pub struct Interval(Timer);

    /// `Timer::interval_at`, with the first tick at once.
    pub fn interval(period: Duration) -> Interval {
        Interval(Timer::interval_at(Instant::now(), period))
    }

    impl Interval {
        /// Waits for the next tick.
        pub async fn tick(&mut self) -> Instant {
            self.0.next().await.unwrap()
        }
    }
}
