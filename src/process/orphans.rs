//! Reaps the children that were dropped while they still ran.
//!
//! Such a child can outlive the runtime that started it, so the wait belongs to none of the
//! program's runtimes. One thread, started for the first orphan, runs a single-threaded runtime of
//! its own with a task for each. It sleeps while none exits, and ends with the process.

use std::process::Child;
use std::sync::{LazyLock, Mutex};
use std::{io, thread};

use async_channel::{Receiver, Sender};

use super::sys::{ExitWatch, RETRY_PAUSE};
use crate::runtime::Builder;

static QUEUE: LazyLock<(Sender<Child>, Receiver<Child>)> = LazyLock::new(async_channel::unbounded);
static STARTED: Mutex<bool> = Mutex::new(false);

/// Takes over the duty to reap `child`.
pub(super) fn adopt(child: Child) {
    QUEUE
        .0
        .try_send(child)
        .expect("the queue is unbounded and never closed");
    let mut started = STARTED.lock().expect("nothing panics under this lock");
    // If the OS refuses the thread, the child stays queued and the next orphan tries again.
    if !*started {
        *started = thread::Builder::new()
            .name("tendu-reaper".into())
            .spawn(run)
            .is_ok();
    }
}

fn run() {
    let runtime = loop {
        match Builder::new_current_thread().build() {
            Ok(runtime) => break runtime,
            Err(_) => thread::sleep(RETRY_PAUSE),
        }
    };
    runtime.block_on(async {
        while let Ok(child) = QUEUE.1.recv().await {
            crate::task::spawn(reap(child));
        }
    });
}

async fn reap(mut child: Child) {
    // An error from `try_wait` means that someone else has reaped the child.
    while let Ok(None) = child.try_wait() {
        if wait(&mut child).await.is_err() {
            crate::time::sleep(RETRY_PAUSE).await;
        }
    }
}

async fn wait(child: &mut Child) -> io::Result<()> {
    ExitWatch::new(child)?.wait(child).await.map(drop)
}
