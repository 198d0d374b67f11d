//! Saying what is stuck: stall reports, metrics and the task dump.
//!
//! All of it is read from what workers publish as they go, so it needs no worker to answer.

mod dump;
mod metrics;
mod report;
mod reporter;

use std::fmt;
use std::future::poll_fn;
use std::io::{self, Write};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

pub use dump::{Dump, TaskInfo, TaskState};
pub use metrics::SchedulerMetrics;
pub use report::{StallHook, StallKind, StallReport};

pub(crate) use metrics::{Outside, Totals};
pub(crate) use reporter::Reporter;

use crate::watch::Watch;
use crate::{Id, Scheduler, context};

/// Prints one line on stderr, in one write, and does not mind if that fails.
pub fn notice(line: fmt::Arguments<'_>) {
    let _ = io::stderr().write_all(format!("tendu: {line}\n").as_bytes());
}

/// Runs `future` so that a stall in it is reported under `label`, in place of the task's name.
pub async fn labelled<F: Future>(label: Arc<str>, future: F) -> F::Output {
    /// Swaps the label in for one poll, and back out even after a panic.
    struct Shown<'a>(&'a mut Option<Arc<str>>);
    impl Shown<'_> {
        fn swap(&mut self) {
            context::with_worker(|worker| {
                worker.inspect(|worker| std::mem::swap(&mut *worker.watch.label.lock(), self.0));
            });
        }
    }
    impl Drop for Shown<'_> {
        fn drop(&mut self) {
            self.swap();
        }
    }

    let (mut future, mut label) = (pin!(future), Some(label));
    poll_fn(|cx| {
        let mut shown = Shown(&mut label);
        shown.swap();
        future.as_mut().poll(cx)
    })
    .await
}

/// What to call the task `id`, which the thread of `watch` is polling.
fn name_of_running(scheduler: &Scheduler, watch: &Watch, id: Id) -> Option<Arc<str>> {
    let label = watch.label.lock().clone();
    label.or_else(|| scheduler.shared().registry.name(id))
}

/// A task as messages name it. The name is escaped, so that it cannot forge a line.
fn describe(id: Id, name: Option<&str>) -> impl fmt::Display {
    fmt::from_fn(move |f| match name {
        Some(name) => write!(f, "task {id} {name:?}"),
        None => write!(f, "task {id}"),
    })
}

/// Names the polls that a shutdown has been waiting for.
pub(crate) fn explain_slow_shutdown(scheduler: &Scheduler, waited: Duration) {
    const MOST_NAMED: usize = 5;

    let running = dump::running_tasks(scheduler);
    let mut named: Vec<_> = (running.iter().take(MOST_NAMED))
        .map(|task| {
            format!(
                "{}, spawned at {}",
                describe(task.id(), task.name()),
                task.location()
            )
        })
        .collect();
    if running.len() > MOST_NAMED {
        named.push(format!("{} more", running.len() - MOST_NAMED));
    }
    if !named.is_empty() {
        scheduler.shared().reporter.notice(scheduler, format!(
            "shutdown has waited {waited:?} for a poll to return: {}. `shutdown_timeout` bounds \
             this wait",
            named.join("; "),
        ));
    }
}
