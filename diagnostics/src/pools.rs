//! What is reported of the blocking pools: the list of named pools, leases that keep callers
//! waiting, and the jobs that a shutdown waits for.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::panic::Location;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use crate::hang::{HANG_AFTER, HangWatch, Progress};
use crate::lock;
use crate::metrics::PoolMetrics;
use crate::output::notice;

/// The places that a shutdown's notice names, so that it stays a readable line.
const SITES_IN_NOTICE: usize = 5;

type Site = &'static Location<'static>;

static POOLS: Mutex<Vec<Weak<PoolWatch>>> = Mutex::new(Vec::new());

/// The name and the counters of every named pool in the process.
pub fn named_pool_metrics() -> Vec<(Arc<str>, PoolMetrics)> {
    let pools = lock(&POOLS).clone();
    let read = |pool: Arc<PoolWatch>| Some((pool.name.clone(), (pool.metrics)()?));
    pools.iter().filter_map(|it| read(it.upgrade()?)).collect()
}

/// A named pool's entry in [`named_pool_metrics`]. It also explains the hang in which every thread
/// is leased and idle while callers wait.
pub struct PoolWatch {
    name: Arc<str>,
    threads: usize,
    /// It may drop the pool, and so run user code. It is called under no lock.
    metrics: Box<dyn Fn() -> Option<PoolMetrics> + Send + Sync>,
    /// Where each idle lease was taken.
    idle_leases: Mutex<Vec<Site>>,
    /// Whether they hold all of the threads. It spares a submission the locks.
    is_all_idle: AtomicBool,
    /// It stays after it has explained a hang, so that it does so once.
    hang: Mutex<Option<HangWatch>>,
}

impl PoolWatch {
    /// Lists a pool of at most `threads` threads. `metrics` gives `None` once the pool has gone.
    pub fn new(
        name: Arc<str>,
        threads: usize,
        metrics: impl Fn() -> Option<PoolMetrics> + Send + Sync + 'static,
    ) -> Arc<Self> {
        let watch = Arc::new(Self {
            name,
            threads,
            metrics: Box::new(metrics),
            idle_leases: Mutex::default(),
            is_all_idle: AtomicBool::new(false),
            hang: Mutex::default(),
        });
        lock(&POOLS).push(Arc::downgrade(&watch));
        watch
    }

    /// Runs `wait`, in which the thread of the lease from `site` waits for a call.
    pub fn while_idle<T>(self: &Arc<Self>, site: Site, wait: impl FnOnce() -> T) -> T {
        let mut sites = lock(&self.idle_leases);
        sites.push(site);
        self.is_all_idle.store(sites.len() == self.threads, Relaxed);
        drop(sites);
        self.check();
        let message = wait();
        let mut sites = lock(&self.idle_leases);
        let position = sites.iter().position(|it| *it == site);
        sites.swap_remove(position.expect("it was pushed above"));
        self.is_all_idle.store(false, Relaxed);
        message
    }

    /// Starts to watch for a hang if there may be one. The pool calls it when it has queued a caller.
    ///
    /// That caller has just held the pool's lock, and a lease that goes idle takes the lock to read
    /// the metrics. So the later of the two sees the earlier.
    pub fn check(self: &Arc<Self>) {
        if self.stuck().is_some() {
            let (looked_at, explained) = (Arc::downgrade(self), Arc::downgrade(self));
            let look = move || looked_at.upgrade().map_or(Progress::Over, |it| it.look());
            let explain = move || _ = explained.upgrade().map(|it| it.explain());
            lock(&self.hang).get_or_insert_with(|| HangWatch::start(look, explain));
        }
    }

    /// The pool's metrics, if callers wait while every thread is leased and idle.
    fn stuck(&self) -> Option<PoolMetrics> {
        let metrics = self.is_all_idle.load(Relaxed).then(&self.metrics)?;
        metrics.filter(|metrics| callers_waiting(metrics) > 0)
    }

    fn look(self: &Arc<Self>) -> Progress {
        if let Some(metrics) = self.stuck() {
            return Progress::IdleAt(metrics.jobs_done());
        }
        *lock(&self.hang) = None;
        // A caller that came just now has counted on this watch.
        self.check();
        Progress::Over
    }

    fn explain(&self) {
        let Some(metrics) = self.stuck() else { return };
        let sites = tally(lock(&self.idle_leases).iter().copied());
        let places = sites.iter().map(|(at, count)| format!("{count} at {at}"));
        notice(format_args!(
            "every thread of the pool {:?} has been leased and idle for {HANG_AFTER:?} while {} \
             caller(s) wait. The leases were taken here: {}. Release a lease before its holder uses \
             the pool again",
            self.name,
            callers_waiting(&metrics),
            Vec::from_iter(places).join("; "),
        ));
    }
}

impl Drop for PoolWatch {
    fn drop(&mut self) {
        let mut pools = lock(&POOLS);
        pools.retain(|pool| pool.strong_count() > 0);
        pools.shrink_to_fit();
    }
}

impl fmt::Debug for PoolWatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PoolWatch").field(&self.name).finish()
    }
}

fn callers_waiting(metrics: &PoolMetrics) -> usize {
    metrics.queue_depth() + metrics.num_waiting_callers()
}

/// Describes the `jobs` that a shutdown waits for, given the site and the named pool of each one
/// that is `running`.
pub fn describe_jobs<'a>(
    jobs: u64,
    running: impl Iterator<Item = (Site, Option<&'a str>)>,
) -> String {
    let (sites, mut text) = (tally(running), format!("{jobs} blocking job(s)"));
    for ((site, pool), count) in sites.iter().take(SITES_IN_NOTICE) {
        let _ = write!(text, "; {count} running from {site}");
        if let Some(pool) = pool {
            let _ = write!(text, " in the pool {pool:?}");
        }
    }
    if sites.len() > SITES_IN_NOTICE {
        let _ = write!(text, "; {} more places", sites.len() - SITES_IN_NOTICE);
    }
    text
}

/// How often each item occurs.
fn tally<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}
