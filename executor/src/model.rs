//! What the loom models share.

use loom::thread::{Builder, JoinHandle};

/// The stack of a model's thread. Loom's own is too small for a scheduler in a debug build.
pub(crate) const STACK: usize = 1 << 16;

/// Runs `body` in every order of its threads' steps that has at most so many preemptions.
/// `LOOM_MAX_PREEMPTIONS` replaces that number.
pub(crate) fn model(preemptions: usize, body: impl Fn() + Copy + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = 20_000;
    builder.check(move || on_a_thread(body).join().unwrap());
}

pub(crate) fn on_a_thread<R: Send + 'static>(
    body: impl FnOnce() -> R + Send + 'static,
) -> JoinHandle<R> {
    Builder::new().stack_size(STACK).spawn(body).unwrap()
}
