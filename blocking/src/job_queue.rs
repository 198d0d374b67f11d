//! A queue of jobs and the threads that serve it: what the offload pool and the named pools share.
//!
//! If the OS refuses a thread, a pool that has none fails its queued jobs with the cause. A pool that
//! has others goes on with those, and asks again with each job and every few milliseconds.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tendu_executor::thread_pool::{Service, ThreadPool};
use tendu_executor::{Queue, Scheduler, ThreadConfig, notice};

use crate::metrics::{Counters, PoolMetrics};

pub(crate) struct JobQueue<J> {
    pub(crate) queue: Queue<J>,
    pub(crate) pool: ThreadPool,
    pub(crate) max_threads: usize,
    pub(crate) counters: Counters,
    name: Arc<str>,
    /// Whether a thread was refused, and no runtime has yet been told to ask again.
    needs_retry: AtomicBool,
    /// Whether a runtime has been told, and has yet to.
    retry_is_pending: Arc<AtomicBool>,
    refusal_reported: AtomicBool,
}

impl<J> JobQueue<J> {
    /// `name` is for messages, and `thread_name` for the threads.
    pub(crate) fn new(
        name: &str,
        thread_name: &str,
        max_threads: usize,
        config: ThreadConfig,
    ) -> Self {
        Self {
            queue: Queue::default(),
            pool: ThreadPool::new(thread_name.into(), config),
            max_threads,
            counters: Counters::default(),
            name: name.into(),
            needs_retry: AtomicBool::new(false),
            retry_is_pending: Arc::default(),
            refusal_reported: AtomicBool::new(false),
        }
    }

    /// Deals with a refused thread: calls `fail` for the `stranded` jobs, or else notes that the
    /// others wait. [`retry_if_refused`](Self::retry_if_refused) should follow.
    pub(crate) fn refused(&self, cause: &io::Error, stranded: Vec<J>, fail: impl Fn(J, io::Error)) {
        if stranded.is_empty() {
            self.needs_retry.store(true, Relaxed);
            if !self.refusal_reported.swap(true, Relaxed) {
                notice(format_args!(
                    "the OS refused a thread for the pool {:?} ({cause}); its jobs wait for the \
                     threads it has. Raise the limit on threads, or lower the pool's",
                    self.name,
                ));
            }
        }
        // `io::Error` is not `Clone`. This keeps the kind, and the code or the message.
        let copy = || match cause.raw_os_error() {
            Some(code) => io::Error::from_raw_os_error(code),
            None => io::Error::new(cause.kind(), cause.to_string()),
        };
        stranded.into_iter().for_each(|job| fail(job, copy()));
    }

    /// Has a runtime ask again for a refused thread, since the threads that there are may all be
    /// waiting for a queued job. `owners` gives the runtime and the service.
    #[inline]
    pub(crate) fn retry_if_refused<S, P>(&self, owners: impl FnOnce() -> Option<(Scheduler, P)>)
    where
        S: Service,
        P: std::ops::Deref<Target = S> + Send + 'static,
    {
        if self.needs_retry.load(Relaxed)
            && let Some((scheduler, service)) = owners()
            && self.needs_retry.swap(false, Relaxed)
            && !self.retry_is_pending.swap(true, Relaxed)
        {
            let (is_pending, runtime) = (self.retry_is_pending.clone(), scheduler.clone());
            let accepted = scheduler.retry_later(move || {
                is_pending.store(false, Relaxed);
                let _entered = runtime.enter();
                service.notify();
            });
            if !accepted {
                self.retry_is_pending.store(false, Relaxed);
            }
        }
    }

    pub(crate) fn metrics(&self) -> PoolMetrics {
        let (threads, idle_threads) = self.pool.thread_counts();
        PoolMetrics {
            threads,
            idle_threads,
            queue_depth: self.queue.len(),
            ..self.counters.snapshot()
        }
    }
}
