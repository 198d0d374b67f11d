//! The ways a program arranges its tasks: macros, groups, task-locals, actors and channels.

#[path = "../common/mod.rs"]
mod common;

mod actor;
mod attributes;
mod channels;
mod cycles;
mod join;
mod join_set;
mod local_set;
mod mailbox;
mod select;
mod task_local;

/// Runs a future on one thread, where the order of tasks is fixed, under the watchdog.
fn on_one_thread<F: Future<Output = ()>>(test: impl FnOnce() -> F + Send + 'static) {
    common::watchdog(|| {
        let runtime = tendu::runtime::Builder::new_current_thread().build();
        runtime.unwrap().block_on(test());
    });
}

/// On one thread, lets the other tasks run until all of them wait.
async fn settle() {
    for _ in 0..100 {
        tendu::task::yield_now().await;
    }
}

/// Is no future, but can be awaited, and gives 7.
struct Later;

impl IntoFuture for Later {
    type Output = u8;
    type IntoFuture = std::future::Ready<u8>;

    fn into_future(self) -> Self::IntoFuture {
        std::future::ready(7)
    }
}

/// Runs a closure when it is dropped.
struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

/// The message of the panic that `f` must raise.
fn panic_message<R>(f: impl FnOnce() -> R) -> String {
    let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(f));
    match result.err().expect("it should panic").downcast::<String>() {
        Ok(message) => *message,
        Err(other) => other.downcast::<&str>().unwrap().to_string(),
    }
}
