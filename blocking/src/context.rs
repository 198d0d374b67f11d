//! Runs each job inside the runtime that submitted it.
//!
//! A pool thread stays inside a runtime from one job to the next, and leaves it before it sleeps.
//! **Invariant:** a sleeping thread of a named pool refers to no runtime.

use std::cell::Cell;
use std::sync::Arc;

use tendu_executor::sync::{Mutex, thread};
use tendu_executor::{Attached, EnterGuard, contain};

use crate::tracker::{JobToken, JobTracker, ThreadStatus};

thread_local!(static IS_JOB_OF_ANY: Cell<bool> = const { Cell::new(false) });

/// Whether a wait for the tracker's jobs, made on this thread, could be a wait for itself.
pub(crate) fn is_job_of(tracker: &JobTracker) -> bool {
    IS_JOB_OF_ANY.get() || tracker.threads.lock().contains_key(&thread::current().id())
}

/// Runs user code that is no one runtime's job but that the jobs of any may be queued behind, such
/// as a resource's destructor. If it drops a runtime, that one shuts down in the background.
pub(crate) fn as_job_of_any(work: impl FnOnce()) {
    let outer = IS_JOB_OF_ANY.replace(true);
    contain(work);
    IS_JOB_OF_ANY.set(outer);
}

/// The state that a pool thread keeps between jobs. It must [`exit`](Self::exit) before it ends.
pub(crate) struct Context {
    status: Arc<ThreadStatus>,
    inside: Option<(EnterGuard, Attached<JobTracker>)>,
}

impl Context {
    pub(crate) fn new(pool: Option<Arc<str>>) -> Self {
        let job = Mutex::new(None);
        Self {
            status: Arc::new(ThreadStatus { pool, job }),
            inside: None,
        }
    }

    /// Runs `job` inside the token's runtime, and then ends the token. Contains a panic.
    ///
    /// Returns false if a shutdown abandoned the thread meanwhile, so that it must take no more jobs.
    pub(crate) fn run(&mut self, token: Option<JobToken>, job: impl FnOnce()) -> bool {
        self.switch_to(token.as_ref().map(|token| &token.tracker));
        *self.status.job.lock() = token.as_ref().map(|token| (token.site, token.awaited));
        contain(job);
        self.status.job.lock().take().is_some() || token.is_none()
    }

    /// Leaves the runtime of the last job.
    pub(crate) fn exit(&mut self) {
        self.switch_to(None);
    }

    fn switch_to(&mut self, tracker: Option<&Attached<JobTracker>>) {
        let current = self.inside.as_ref().map(|(_, tracker)| tracker);
        if current.map(Attached::scheduler) == tracker.map(Attached::scheduler) {
            return;
        }
        let thread = thread::current().id();
        if let Some(inside) = self.inside.take() {
            inside.1.threads.lock().remove(&thread);
            // The last reference to a scheduler drops its hooks, which are user code.
            contain(|| drop(inside));
        }
        if let Some(tracker) = tracker {
            tracker.threads.lock().insert(thread, self.status.clone());
            self.inside = Some((tracker.scheduler().enter(), tracker.clone()));
        }
    }
}
