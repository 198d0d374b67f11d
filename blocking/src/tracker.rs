//! One runtime's count of its blocking jobs, in whichever pools they are.
//!
//! Shutdown waits for the jobs that are *awaited*, and the paused clock stands still for those that
//! are *active*. Most jobs are both. A job says which it is through its [`JobToken`].
//!
//! Each [`Tally`] is a pair of totals that only grow, `BEGUN` and `ENDED`, so that a job writes no
//! line that another thread is writing. A reader sums `ENDED` first and `BEGUN` second. Every end
//! that it saw had its beginning before it, so the difference can be too high, because of a job that
//! will report its end later, but never too low.
//!
//! Nobody is told of an end until somebody watches. The watcher raises a flag and then sums; a job
//! adds to a total and then reads the flag. All of that is `SeqCst`, so the watcher sees the job's
//! end, or the job sees the flag and wakes the watcher. A miss would hang. The same order settles a
//! submission that races with `close`: it sees the flag, or shutdown sees that it has begun.

use std::collections::HashMap;
use std::mem;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Instant;

use tendu_diagnostics::{ShutdownNotice, describe_jobs};
use tendu_executor::sync::thread::ThreadId;
use tendu_executor::sync::{Condvar, Mutex};
use tendu_executor::{Attached, Scheduler, Slot};

use crate::counters::Counters;

thread_local!(pub(crate) static TRACKER: Slot<JobTracker> = const { Slot::empty() });

/// The line that submitted a job.
pub(crate) type Site = &'static Location<'static>;

const BEGUN: usize = 0;
const ENDED: usize = 1;

#[derive(Default)]
struct Tally {
    totals: Counters,
    is_watched: AtomicBool,
}

impl Tally {
    /// Records that a job enters or leaves. Returns true if the last has left a watched tally.
    fn record(&self, was_in: bool, is_in: bool) -> bool {
        if was_in != is_in {
            self.totals.add(if is_in { BEGUN } else { ENDED }, 1);
        }
        was_in && !is_in && self.is_watched.load(SeqCst) && self.len() == 0
    }

    fn len(&self) -> u64 {
        let ended = self.totals.sum(ENDED);
        self.totals.sum(BEGUN) - ended
    }
}

/// What a pool thread is doing, for a shutdown to read.
pub(crate) struct ThreadStatus {
    /// The name of its pool, unless that is the offload pool.
    pub(crate) pool: Option<Arc<str>>,
    /// The running job's site, and whether it is awaited. Shutdown takes it to abandon the thread.
    pub(crate) job: Mutex<Option<(Site, bool)>>,
}

#[derive(Default)]
pub(crate) struct JobTracker {
    /// It is watched from the moment that the runtime closes.
    awaited: Tally,
    active: Tally,
    /// The pool threads that are inside this runtime. Also the lock that goes with `settled`.
    pub(crate) threads: Mutex<HashMap<ThreadId, Arc<ThreadStatus>>>,
    settled: Condvar,
}

impl JobTracker {
    /// Records that a job changes from one pair of `(awaited, active)` to another. It runs no user
    /// code.
    pub(crate) fn record(&self, scheduler: &Scheduler, from: (bool, bool), to: (bool, bool)) {
        if self.awaited.record(from.0, to.0) {
            let _threads = self.threads.lock();
            self.settled.notify_all();
        }
        if self.active.record(from.1, to.1) {
            scheduler.unpark_all();
        }
    }

    /// Whether any job is active. After the first call, the last job to end unparks the runtime.
    pub(crate) fn any_active(&self) -> bool {
        self.active.is_watched.store(true, SeqCst);
        self.active.len() > 0
    }

    /// Begins the shutdown, and abandons the offload threads whose job is not awaited. They will
    /// take no other job.
    pub(crate) fn close(&self) -> Vec<ThreadId> {
        self.awaited.is_watched.store(true, SeqCst);
        let abandon = |it: &ThreadStatus| it.job.lock().take_if(|(_, awaited)| !*awaited);
        let mut threads = self.threads.lock().clone();
        threads.retain(|_, status| status.pool.is_none() && abandon(status).is_some());
        threads.into_keys().collect()
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.awaited.is_watched.load(SeqCst)
    }

    /// Waits, after `close`, until no job is awaited, and calls `meanwhile` now and then. Returns
    /// false if the deadline came first.
    pub(crate) fn wait(&self, deadline: Option<Instant>, meanwhile: impl Fn()) -> bool {
        let mut notice = ShutdownNotice::new();
        loop {
            let threads = self.threads.lock();
            let jobs = self.awaited.len();
            let left = deadline.map(|at| at.saturating_duration_since(Instant::now()));
            if jobs == 0 || left.is_some_and(|left| left.is_zero()) {
                return jobs == 0;
            }
            let running = threads.values().filter_map(|status| {
                let (site, awaited) = (*status.job.lock())?;
                awaited.then_some((site, status.pool.as_deref()))
            });
            let due = notice.check(|| describe_jobs(jobs, running));
            let timeout = due.min(left.unwrap_or(due));
            drop(self.settled.wait_timeout(threads, timeout));
            meanwhile();
        }
    }
}

/// A job's entry in the tracker of the runtime that submitted it. Dropping it ends the entry.
pub(crate) struct JobToken {
    pub(crate) tracker: Attached<JobTracker>,
    pub(crate) site: Site,
    /// What the tracker has recorded. Only [`set`](Self::set) changes these two.
    pub(crate) awaited: bool,
    pub(crate) active: bool,
}

impl JobToken {
    /// A token of this thread's runtime, if it is in one. It is in neither tally yet.
    pub(crate) fn current(site: Site) -> Option<Self> {
        Some(Self {
            tracker: Attached::with_current(&TRACKER, |tracker| tracker.cloned())?,
            site,
            awaited: false,
            active: false,
        })
    }

    /// Enters or leaves each tally.
    pub(crate) fn set(&mut self, awaited: bool, active: bool) {
        let was_awaited = mem::replace(&mut self.awaited, awaited);
        let from = (was_awaited, mem::replace(&mut self.active, active));
        (self.tracker).record(self.tracker.scheduler(), from, (awaited, active));
    }
}

impl Drop for JobToken {
    fn drop(&mut self) {
        self.set(false, false);
    }
}
