//! A task that loops over another crate's backlog never yields, and must still hear from the OS.

use std::future::ready;
use std::pin::pin;
use std::process::Stdio;

use futures::future::{Either, select};
use tendu::process::Command;
use tendu::runtime::Builder;
use tendu::signal::unix::{SignalKind, signal};
use tendu::task::coop::consume_budget;

use crate::common::{isolated, runtime};
use crate::raise;

/// Polls `event` beside work that is always ready, spends the budget, and then calls `cause`.
async fn amid_a_backlog<T>(event: impl Future<Output = T>, cause: impl FnOnce()) -> T {
    let (mut event, mut cause) = (pin!(event), Some(cause));
    for round in 0_u64.. {
        if let Either::Left((output, _)) = select(&mut event, ready(())).await {
            return output;
        }
        select(pin!(consume_budget()), ready(())).await;
        if let Some(cause) = cause.take_if(|_| round == 1000) {
            cause();
        }
    }
    unreachable!()
}

async fn hears_a_signal_and_an_exit() {
    let mut listener = signal(SignalKind::terminate()).unwrap();
    let signalled = amid_a_backlog(listener.recv(), || raise(SignalKind::terminate()));
    assert_eq!(signalled.await, Some(()));

    let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let stdin = child.stdin.take();
    let status = amid_a_backlog(child.wait(), || drop(stdin)).await;
    assert!(status.unwrap().success());
}

#[test]
fn in_a_task_and_in_block_on() {
    isolated("never_yielding::in_a_task_and_in_block_on", || {
        for runtime in [runtime(1), Builder::new_current_thread().build().unwrap()] {
            runtime.block_on(hears_a_signal_and_an_exit());
            let task = runtime.spawn(hears_a_signal_and_an_exit());
            runtime.block_on(task).unwrap();
        }
    });
}
