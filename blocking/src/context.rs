//! Runs each job inside the runtime that submitted it.
//!
//! A pool thread stays inside a runtime from one job to the next, and leaves it before it sleeps.
//! **Invariant:** a sleeping thread of a named pool refers to no runtime.

use std::cell::Cell;
use std::panic::Location;
use std::ptr;
use std::sync::Arc;

use tendu_executor::sync::thread;
use tendu_executor::{Attached, EnterGuard, contain};

use crate::tracker::{Activity, JobToken, JobTracker, ThreadStatus};

/// The runtimes whose shutdown may be waiting for what this thread is doing.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Nobody,
    /// The address is compared, never followed.
    Runtime(*const JobTracker),
    Anybody,
}

thread_local! {
    static OWNER: Cell<Owner> = const { Cell::new(Owner::Nobody) };
}

fn on_behalf_of(owner: Owner, work: impl FnOnce()) {
    let outer = OWNER.replace(owner);
    contain(work);
    OWNER.set(outer);
}

/// Whether a wait for the tracker's jobs, made on this thread, could be a wait for itself.
pub(crate) fn is_job_of(tracker: &JobTracker) -> bool {
    [Owner::Anybody, Owner::Runtime(tracker)].contains(&OWNER.get())
}

/// Runs user code that is no one runtime's job but that the jobs of any may be queued behind, such
/// as a resource's destructor. If it drops a runtime, that one shuts down in the background.
pub(crate) fn as_job_of_any(work: impl FnOnce()) {
    on_behalf_of(Owner::Anybody, work);
}

/// The state that a pool thread keeps between jobs.
pub(crate) struct Context {
    status: Arc<ThreadStatus>,
    inside: Option<(EnterGuard, Attached<JobTracker>)>,
}

impl Context {
    pub(crate) fn new(pool: Option<Arc<str>>) -> Self {
        Self {
            status: Arc::new(ThreadStatus::new(pool)),
            inside: None,
        }
    }

    /// Runs `job` inside the token's runtime, and then ends the token. Contains a panic.
    ///
    /// Returns false if a shutdown gave up on the thread meanwhile, so that it must take no more jobs.
    pub(crate) fn run(
        &mut self,
        token: Option<JobToken>,
        location: &'static Location<'static>,
        job: impl FnOnce(),
    ) -> bool {
        let Some(token) = token else {
            self.exit();
            contain(job);
            return true;
        };
        self.enter(token.tracker());
        self.status.replace(match token.is_awaited() {
            true => Activity::Awaited(location),
            false => Activity::Abandonable,
        });
        on_behalf_of(Owner::Runtime(&**token.tracker()), job);
        self.status.replace(Activity::None) != Activity::Abandoned
    }

    fn enter(&mut self, tracker: &Attached<JobTracker>) {
        if !self
            .inside
            .as_ref()
            .is_some_and(|(_, it)| ptr::eq(&**it, &**tracker))
        {
            self.exit();
            (tracker.threads.lock()).insert(thread::current().id(), self.status.clone());
            self.inside = Some((tracker.scheduler().enter(), tracker.clone()));
        }
    }

    /// Leaves the runtime of the last job.
    pub(crate) fn exit(&mut self) {
        if let Some(inside) = self.inside.take() {
            inside.1.threads.lock().remove(&thread::current().id());
            // The last reference to a scheduler drops its hooks, which are user code.
            contain(|| drop(inside));
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.exit();
    }
}
