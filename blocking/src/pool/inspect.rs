//! What named pools tell the diagnostics: that they exist, and that their leases keep callers waiting.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex as StdMutex, PoisonError, Weak};

use tendu_diagnostics::{HANG_AFTER, HangWatch, Progress, notice};
use tendu_executor::sync::Mutex;

use super::job::Site;
use crate::metrics::PoolMetrics;

/// A named pool, whatever its resource.
pub(super) trait Inspected: Send + Sync {
    fn name(&self) -> Arc<str>;
    fn metrics(&self) -> PoolMetrics;
    fn idle_leases(&self) -> &IdleLeases;
}

static POOLS: StdMutex<Vec<Weak<dyn Inspected>>> = StdMutex::new(Vec::new());

pub(super) fn register(pool: Weak<dyn Inspected>) {
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    pools.push(pool);
}

/// A weak reference keeps its pool's allocation, so each pool calls this when it is dropped.
pub(super) fn forget_dropped() {
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    pools.retain(|pool| pool.strong_count() > 0);
    pools.shrink_to_fit();
}

/// The name and the counters of every named pool in the process.
pub fn named_pool_metrics() -> Vec<(Arc<str>, PoolMetrics)> {
    let pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let live = pools.iter().filter_map(Weak::upgrade);
    live.map(|pool| (pool.name(), pool.metrics())).collect()
}

/// The leases of one pool whose threads wait for a call.
pub(crate) struct IdleLeases {
    pool: Weak<dyn Inspected>,
    threads: usize,
    /// Whether that is all of the threads. It spares other submissions the lock.
    is_all: AtomicBool,
    /// Where each was taken. The watch stays after it has explained a hang, so it does that once.
    state: Mutex<(Vec<Site>, Option<HangWatch>)>,
}

impl IdleLeases {
    pub(super) fn new(pool: Weak<dyn Inspected>, threads: usize) -> Self {
        Self {
            pool,
            threads,
            is_all: AtomicBool::new(false),
            state: Mutex::default(),
        }
    }

    /// Runs `wait`, in which the thread of the lease from `site` waits for a call.
    pub(super) fn while_idle<T>(&self, site: Site, wait: impl FnOnce() -> T) -> T {
        self.change(|sites| sites.push(site));
        self.watch_for_hang();
        let message = wait();
        self.change(|sites| {
            _ = sites
                .iter()
                .position(|it| *it == site)
                .map(|it| sites.swap_remove(it))
        });
        message
    }

    fn change(&self, change: impl FnOnce(&mut Vec<Site>)) {
        let (sites, _) = &mut *self.state.lock();
        change(sites);
        self.is_all.store(sites.len() == self.threads, Relaxed);
    }

    /// Called when a lease has gone idle, and when a caller has been queued. The first then takes
    /// the admission's lock, and the second has just held it, so the later sees the earlier.
    pub(super) fn watch_for_hang(&self) {
        if !self.is_all.load(Relaxed) {
            return;
        }
        let (pool, (_, watch)) = (self.pool.upgrade(), &mut *self.state.lock());
        if watch.is_none()
            && pool
                .as_deref()
                .is_some_and(|pool| callers_waiting(pool) > 0)
        {
            let (looked_at, explained) = (self.pool.clone(), self.pool.clone());
            *watch = Some(HangWatch::start(
                move || {
                    looked_at
                        .upgrade()
                        .map_or(Progress::Over, |pool| look(&*pool))
                },
                move || _ = explained.upgrade().map(|pool| explain(&*pool)),
            ));
        }
    }
}

fn callers_waiting(pool: &dyn Inspected) -> usize {
    let metrics = pool.metrics();
    metrics.queue_depth() + metrics.num_waiting_callers()
}

fn look(pool: &dyn Inspected) -> Progress {
    let (_, watch) = &mut *pool.idle_leases().state.lock();
    if pool.idle_leases().is_all.load(Relaxed) && callers_waiting(pool) > 0 {
        return Progress::IdleAt(pool.metrics().jobs_done());
    }
    *watch = None;
    Progress::Over
}

fn explain(pool: &dyn Inspected) {
    let mut sites = pool.idle_leases().state.lock().0.clone();
    sites.sort();
    let places = sites
        .chunk_by(PartialEq::eq)
        .map(|it| format!("{} at {}", it.len(), it[0]));
    notice(format_args!(
        "every thread of the pool {:?} has been leased and idle for {HANG_AFTER:?} while {} \
         caller(s) wait. The leases were taken here: {}. Release a lease before its holder uses \
         the pool again",
        pool.name(),
        callers_waiting(pool),
        Vec::from_iter(places).join("; "),
    ));
}
