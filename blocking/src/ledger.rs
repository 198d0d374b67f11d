//! One runtime's count of its blocking jobs, in whichever pools they are.
//!
//! Shutdown waits for the jobs that are *awaited*, and the paused clock stands still for those that
//! are *active*. Most jobs are both. A job says which it is through its [`Ticket`].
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
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, fence};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use tendu_executor::sync::{Condvar, Mutex};
use tendu_executor::{Scheduler, notice, with_current};

use crate::Offload;
use crate::context::Post;
use crate::sharded::Sharded;

/// How long a shutdown waits before it says what for. Each later notice takes twice as long.
const FIRST_NOTICE: Duration = Duration::from_secs(1);

/// The places that one notice names, so that it stays a readable line.
const SITES_IN_NOTICE: usize = 5;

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

pub(crate) struct Ledger {
    /// Indexed by [`Tally`].
    totals: Sharded<[Totals; 2]>,
    closed: AtomicBool,
    clock_watches: AtomicBool,
    /// The pool threads that are inside this runtime. Also the lock that goes with `settled`.
    pub(crate) posts: Mutex<HashMap<ThreadId, (Arc<Post>, Scheduler)>>,
    settled: Condvar,
}

impl Ledger {
    pub(crate) fn new() -> Self {
        Self {
            totals: Sharded::default(),
            closed: AtomicBool::new(false),
            clock_watches: AtomicBool::new(false),
            posts: Mutex::new(HashMap::new()),
            settled: Condvar::new(),
        }
    }

    pub(crate) fn of(scheduler: &Scheduler) -> &Self {
        Offload::of(scheduler).ledger()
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

    /// Waits, after `close`, until no job is awaited. Returns false if the deadline came first.
    pub(crate) fn wait(&self, deadline: Option<Instant>) -> bool {
        let since = Instant::now();
        let mut patience = FIRST_NOTICE;
        loop {
            let posts = self.posts.lock();
            let jobs = self.outstanding(Tally::Awaited);
            let now = Instant::now();
            if jobs == 0 || deadline.is_some_and(|deadline| now >= deadline) {
                return jobs == 0;
            }
            let next_notice = since + patience;
            if now < next_notice {
                let until = deadline.map_or(next_notice, |deadline| deadline.min(next_notice));
                drop(self.settled.wait_timeout(posts, until - now));
                continue;
            }
            let running = describe(posts.values().map(|(post, _)| post));
            drop(posts);
            notice(format_args!(
                "shutdown has waited {} s for {jobs} blocking job(s){running}. Make them end, or \
                 bound the wait with `Runtime::shutdown_timeout`",
                (now - since).as_secs(),
            ));
            patience = (now - since) * 2;
        }
    }
}

/// Says where the running jobs were submitted.
fn describe<'a>(posts: impl Iterator<Item = &'a Arc<Post>>) -> String {
    let mut sites = BTreeMap::<_, usize>::new();
    for site in posts.filter_map(|post| post.awaited_site()) {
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

/// A job's entry in the ledger of the runtime that submitted it. Dropping it ends the entry.
pub(crate) struct Ticket {
    scheduler: Scheduler,
    awaited: bool,
    active: bool,
}

impl Ticket {
    /// A ticket that is in neither tally yet. The scheduler must have an [`Offload`].
    pub(crate) fn new(scheduler: &Scheduler) -> Self {
        Self {
            scheduler: scheduler.clone(),
            awaited: false,
            active: false,
        }
    }

    /// The same for this thread's runtime, if it is in one.
    pub(crate) fn current() -> Option<Self> {
        with_current(|scheduler, _| {
            scheduler
                .filter(|scheduler| scheduler.extension::<Offload>().is_some())
                .map(Self::new)
        })
    }

    pub(crate) fn scheduler(&self) -> &Scheduler {
        &self.scheduler
    }

    pub(crate) fn is_awaited(&self) -> bool {
        self.awaited
    }

    pub(crate) fn is_active(&self) -> bool {
        self.active
    }

    /// Enters or leaves each tally. It runs no user code, and a change ends with a fence.
    pub(crate) fn set(&mut self, awaited: bool, active: bool) {
        if (self.awaited, self.active) == (awaited, active) {
            return;
        }
        let ledger = Ledger::of(&self.scheduler);
        let totals = ledger.totals.local();
        let left_awaited = totals[Tally::Awaited as usize].record(self.awaited, awaited);
        let left_active = totals[Tally::Active as usize].record(self.active, active);
        (self.awaited, self.active) = (awaited, active);
        fence(SeqCst);
        if left_awaited && ledger.is_closed() && ledger.outstanding(Tally::Awaited) == 0 {
            let _posts = ledger.posts.lock();
            ledger.settled.notify_all();
        }
        if left_active
            && ledger.clock_watches.load(Relaxed)
            && ledger.outstanding(Tally::Active) == 0
        {
            self.scheduler.unpark_all();
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.set(false, false);
    }
}
