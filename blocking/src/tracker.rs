//! One runtime's count of its blocking jobs, in whichever pools they are.
//!
//! Shutdown waits for the jobs that are *awaited*, and the paused clock stands still for those that
//! are *active*. Most jobs are both. A job says which it is through its [`JobToken`].
//!
//! Each of the two tallies is a pair of totals that only grow, `begun` and `ended`, sharded so that
//! a job writes no line that another thread is writing. A reader sums `ended` first and `begun`
//! second. Every end that it saw had its beginning before it, so the difference can be too high,
//! because of a job that will report its end later, but never too low.
//!
//! Nobody is told of an end until somebody watches. The watcher raises a flag, **fences** and sums;
//! a job adds to a total, **fences** and reads the flag. So the watcher sees the job's end, or the
//! job sees the flag and wakes the watcher; a miss would hang. The same pair of fences settles a
//! submission that races with `close`: it sees the flag, or shutdown sees that it has begun.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::mem;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, fence};
use std::time::Instant;

use tendu_diagnostics::ShutdownNotice;
use tendu_executor::sync::thread::ThreadId;
use tendu_executor::sync::{Condvar, Mutex};
use tendu_executor::{Attached, Attachment, Scheduler, Slot};

use crate::sharded::Sharded;

/// The places that one notice names, so that it stays a readable line.
const SITES_IN_NOTICE: usize = 5;

thread_local!(static CURRENT: Slot<JobTracker> = const { Slot::empty() });

#[derive(Clone, Copy)]
enum Tally {
    Awaited,
    Active,
}

#[derive(Default)]
struct Totals {
    begun: AtomicU64,
    ended: AtomicU64,
}

impl Totals {
    /// Records that a job enters or leaves this tally. Returns whether it left.
    fn record(&self, was_in: bool, is_in: bool) -> bool {
        if was_in != is_in {
            let total = if is_in { &self.begun } else { &self.ended };
            total.fetch_add(1, Release);
        }
        was_in && !is_in
    }
}

#[derive(Default)]
pub(crate) struct JobTracker {
    /// Indexed by [`Tally`].
    totals: Sharded<[Totals; 2]>,
    closed: AtomicBool,
    clock_watches: AtomicBool,
    /// The pool threads that are inside this runtime. Also the lock that goes with `settled`.
    pub(crate) threads: Mutex<HashMap<ThreadId, Arc<ThreadStatus>>>,
    settled: Condvar,
}

impl JobTracker {
    pub(crate) fn attach(self: Arc<Self>) -> Attachment {
        Attachment::new(&CURRENT, self)
    }

    /// Records that a job changes from one pair of `(awaited, active)` to another. It runs no user
    /// code, and ends with a fence.
    pub(crate) fn record(&self, scheduler: &Scheduler, from: (bool, bool), to: (bool, bool)) {
        let totals = self.totals.local();
        let left_awaited = totals[Tally::Awaited as usize].record(from.0, to.0);
        let left_active = totals[Tally::Active as usize].record(from.1, to.1);
        fence(SeqCst);
        if left_awaited && self.is_closed() && self.outstanding(Tally::Awaited) == 0 {
            let _threads = self.threads.lock();
            self.settled.notify_all();
        }
        if left_active && self.clock_watches.load(Relaxed) && self.outstanding(Tally::Active) == 0 {
            scheduler.unpark_all();
        }
    }

    fn outstanding(&self, tally: Tally) -> u64 {
        let ended = self.totals.sum(|t| t[tally as usize].ended.load(Acquire));
        let begun = self.totals.sum(|t| t[tally as usize].begun.load(Relaxed));
        begun - ended
    }

    /// Whether any job is active. After the first call, the last job to end unparks the runtime.
    pub(crate) fn any_active(&self) -> bool {
        self.clock_watches.store(true, Relaxed);
        fence(SeqCst);
        self.outstanding(Tally::Active) > 0
    }

    pub(crate) fn close(&self) {
        self.closed.store(true, Relaxed);
        fence(SeqCst);
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }

    /// Waits, after `close`, until no job is awaited, and calls `meanwhile` now and then. Returns
    /// false if the deadline came first.
    pub(crate) fn wait(&self, deadline: Option<Instant>, meanwhile: impl Fn()) -> bool {
        let mut notice = ShutdownNotice::new();
        loop {
            let threads = self.threads.lock();
            let jobs = self.outstanding(Tally::Awaited);
            let left = deadline.map(|at| at.saturating_duration_since(Instant::now()));
            if jobs == 0 || left.is_some_and(|left| left.is_zero()) {
                return jobs == 0;
            }
            let due =
                notice.check(|| format!("{jobs} blocking job(s){}", describe(threads.values())));
            drop(
                self.settled
                    .wait_timeout(threads, due.min(left.unwrap_or(due))),
            );
            meanwhile();
        }
    }
}

/// Says where the running jobs were submitted.
fn describe<'a>(threads: impl Iterator<Item = &'a Arc<ThreadStatus>>) -> String {
    let mut sites = BTreeMap::<_, usize>::new();
    for site in threads.filter_map(|status| status.awaited_site()) {
        *sites.entry(site).or_default() += 1;
    }
    let mut text = String::new();
    for ((location, pool), count) in sites.iter().take(SITES_IN_NOTICE) {
        let _ = write!(text, "; {count} running from {location}");
        if let Some(pool) = pool {
            let _ = write!(text, " in the pool {pool:?}");
        }
    }
    if sites.len() > SITES_IN_NOTICE {
        let _ = write!(text, "; {} more places", sites.len() - SITES_IN_NOTICE);
    }
    text
}

/// What a pool thread is doing, for a shutdown to read.
pub(crate) struct ThreadStatus {
    /// The name of its pool, unless that is the offload pool.
    pool: Option<Arc<str>>,
    activity: Mutex<Activity>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Activity {
    None,
    Awaited(&'static Location<'static>),
    Abandonable,
    Abandoned,
}

impl ThreadStatus {
    pub(crate) fn new(pool: Option<Arc<str>>) -> Self {
        let activity = Mutex::new(Activity::None);
        Self { pool, activity }
    }

    pub(crate) fn replace(&self, activity: Activity) -> Activity {
        mem::replace(&mut self.activity.lock(), activity)
    }

    /// The origin and the pool of the running job, if shutdown waits for it.
    fn awaited_site(&self) -> Option<(&'static Location<'static>, Option<&str>)> {
        match *self.activity.lock() {
            Activity::Awaited(location) => Some((location, self.pool.as_deref())),
            _ => None,
        }
    }

    /// Gives up on the thread if it is in an abandonable job. It will then take no other.
    pub(crate) fn abandon(&self) -> bool {
        let mut activity = self.activity.lock();
        let abandonable = *activity == Activity::Abandonable && self.pool.is_none();
        if abandonable {
            *activity = Activity::Abandoned;
        }
        abandonable
    }
}

/// A job's entry in the tracker of the runtime that submitted it. Dropping it ends the entry.
pub(crate) struct JobToken {
    tracker: Attached<JobTracker>,
    awaited: bool,
    active: bool,
}

impl JobToken {
    /// The token of a job that is in the tallies given.
    pub(crate) fn counted(tracker: Attached<JobTracker>, awaited: bool, active: bool) -> Self {
        Self {
            tracker,
            awaited,
            active,
        }
    }

    /// A token of this thread's runtime, if it is in one. It is in neither tally yet.
    pub(crate) fn current() -> Option<Self> {
        Attached::with_current(&CURRENT, |tracker| {
            Some(Self::counted(tracker?.clone(), false, false))
        })
    }

    pub(crate) fn tracker(&self) -> &Attached<JobTracker> {
        &self.tracker
    }

    pub(crate) fn is_awaited(&self) -> bool {
        self.awaited
    }

    pub(crate) fn is_active(&self) -> bool {
        self.active
    }

    /// Enters or leaves each tally.
    pub(crate) fn set(&mut self, awaited: bool, active: bool) {
        let from = (
            mem::replace(&mut self.awaited, awaited),
            mem::replace(&mut self.active, active),
        );
        if from != (awaited, active) {
            self.tracker
                .record(self.tracker.scheduler(), from, (awaited, active));
        }
    }
}

impl Drop for JobToken {
    fn drop(&mut self) {
        self.set(false, false);
    }
}
