//! Reaps the children that were dropped while they still ran.
//!
//! Such a child can outlive the runtime that started it, so the wait belongs to none of the
//! program's runtimes. One thread, started for the first orphan, runs a single-threaded runtime of
//! its own with a task for each. It sleeps while none exits, and ends with the process.

use std::process::Child;
use std::sync::Mutex;
use std::thread;

use tendu_sync::channel::{self, Receiver, Sender};

use super::exit::ExitWatch;
use crate::fork::PerProcess;
use crate::runtime::Builder;
use crate::signal::listener::RETRY_PAUSE;

static REAPER: PerProcess<Reaper> = PerProcess::new();

struct Reaper {
    queue: (Sender<Child>, Receiver<Child>),
    started: Mutex<bool>,
}

impl Default for Reaper {
    fn default() -> Self {
        Self {
            queue: channel::unbounded(),
            started: Mutex::new(false),
        }
    }
}

/// Takes over the duty to reap `child`.
pub(super) fn adopt(child: Child) {
    let Reaper { queue, started } = REAPER.get();
    queue
        .0
        .try_send(child)
        .expect("the queue is unbounded and never closed");
    let mut started = started.lock().expect("nothing panics under this lock");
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
        while let Ok(mut child) = REAPER.get().queue.1.recv().await {
            // An error means that other code has reaped the child.
            crate::task::spawn(async move { ExitWatch::None.wait(&mut child).await });
        }
    });
}
