//! The join handles of a pool's threads.

use std::io;
use std::time::{Duration, Instant};

use crate::policy::LATE;
use crate::sync::Mutex;
use crate::sync::thread::{self, Builder, JoinHandle, ThreadId};

#[derive(Default)]
pub(super) struct Handles(Mutex<Vec<JoinHandle<()>>>);

impl Handles {
    /// The lock is held meanwhile, so whoever hears from the thread also finds its handle.
    pub(super) fn spawn(
        &self,
        builder: Builder,
        main: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        let mut handles = self.0.lock();
        builder.spawn(main).map(|handle| handles.push(handle))
    }

    pub(super) fn detach(&self, thread: ThreadId) {
        self.0
            .lock()
            .retain(|handle| handle.thread().id() != thread);
    }

    /// Drops the handles of threads that have ended, each of which keeps a stack mapped.
    pub(super) fn reap(&self) {
        self.0.lock().retain(|handle| !is_finished(handle));
    }

    /// Returns false if the deadline came first.
    pub(super) fn join_all(&self, deadline: Option<Instant>) -> bool {
        // One at a time, as a thread may start another before it ends.
        for handle in std::iter::from_fn(|| self.0.lock().pop()) {
            // A start or stop hook may drop the runtime.
            if handle.thread().id() == thread::current().id() {
                continue;
            }
            // The standard library has no join with a deadline.
            while let Some(deadline) = deadline.filter(|_| !is_finished(&handle)) {
                if Instant::now() >= deadline {
                    return false;
                }
                std::thread::sleep(Duration::from_nanos(LATE));
            }
            // The threads contain every panic of user code.
            let _ = handle.join();
        }
        true
    }
}

fn is_finished(_handle: &JoinHandle<()>) -> bool {
    cfg_select! {
        tendu_loom => { false }
        _ => { _handle.is_finished() }
    }
}
