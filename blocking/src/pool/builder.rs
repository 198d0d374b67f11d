//! The settings of a named pool.

use std::convert::Infallible;
use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tendu_executor::ThreadConfig;
use tendu_executor::thread_pool::ThreadPool;

use super::admission::Admission;
use super::handle::{CloseOnDrop, Pool};
use super::resource::{Factory, HealthCheck};
use super::service::PoolService;
use crate::job_queue::JobQueue;

/// Enough to keep a database busy, and few enough that several processes stay under a server's
/// usual limit of 100 connections.
const DEFAULT_THREADS: usize = 8;

/// Takes a burst, yet with jobs of a few milliseconds the wait stays well under a second.
const DEFAULT_QUEUE_CAPACITY: usize = 256;

/// Configures a [`Pool`]. Made by [`Pool::builder`].
#[must_use = "a builder does nothing until `build` or `build_with`"]
pub struct Builder<R> {
    name: String,
    threads: usize,
    queue_capacity: usize,
    keep_alive: Option<Duration>,
    config: ThreadConfig,
    health_check: Option<HealthCheck<R>>,
}

impl<R: 'static> Pool<R> {
    /// Starts to configure a pool. The defaults are 8 threads and a queue of 256.
    pub fn builder() -> Builder<R> {
        Builder {
            name: "tendu-pool".into(),
            threads: DEFAULT_THREADS,
            queue_capacity: DEFAULT_QUEUE_CAPACITY,
            keep_alive: None,
            config: ThreadConfig::default(),
            health_check: None,
        }
    }
}

impl<R: 'static> Builder<R> {
    /// Names the pool in its errors, and its threads. The default is `tendu-pool`.
    ///
    /// # Panics
    ///
    /// If the name contains a NUL byte.
    #[track_caller]
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        assert!(
            !self.name.contains('\0'),
            "a pool's name is also its threads' name, so it cannot contain a NUL byte: {:?}",
            self.name
        );
        self
    }

    /// The most threads, and so the most resources, that the pool has at once. They start as jobs
    /// need them. The default is 8.
    ///
    /// # Panics
    ///
    /// If `threads` is 0.
    #[track_caller]
    pub fn threads(mut self, threads: usize) -> Self {
        assert!(
            threads > 0,
            "a pool with zero threads could never run a job: pass at least 1 to `threads`"
        );
        self.threads = threads;
        self
    }

    /// How many jobs the pool accepts beyond one for each thread. With 0, it accepts a job only if a
    /// thread is free for it. The default is 256.
    pub fn queue_capacity(mut self, capacity: usize) -> Self {
        self.queue_capacity = capacity;
        self
    }

    /// Lets a thread that has been idle this long drop its resource and end.
    ///
    /// By default a pool from [`build_with`](Self::build_with) keeps its threads until it closes,
    /// because a resource may be costly or may hold state, and one from [`build`](Builder::build)
    /// lets them go after 10 seconds.
    pub fn thread_keep_alive(mut self, duration: Duration) -> Self {
        self.keep_alive = Some(duration);
        self
    }

    /// The size of each thread's stack, in bytes. The default is that of [`std::thread`].
    pub fn thread_stack_size(mut self, bytes: usize) -> Self {
        self.config.stack_size = Some(bytes);
        self
    }

    /// Checks a resource that has been used before, just before a job or a lease gets it.
    ///
    /// `check` runs on the resource's thread, and is also given the time since the resource was
    /// made. If it returns false or panics, the resource is dropped and the job gets a new one.
    /// Calls within a lease are not checked.
    pub fn health_check(
        mut self,
        check: impl Fn(&mut R, Duration) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.health_check = Some(Box::new(check));
        self
    }

    /// Builds a pool each of whose threads owns one resource from `factory`.
    ///
    /// Nothing starts yet: a thread calls `factory` when a job first needs its resource. Use
    /// [`Pool::warm_up`] to find out now whether it works.
    ///
    /// If `factory` fails or panics, that job gets the error and a later one tries again, after a
    /// wait that doubles from 10 ms to 500 ms. Once it is that long, and no thread has a resource,
    /// all the jobs that were queued when an attempt began share its error.
    pub fn build_with<F, E>(mut self, factory: F) -> Pool<R>
    where
        F: Fn() -> Result<R, E> + Send + Sync + 'static,
        E: Into<Box<dyn Error + Send + Sync>>,
    {
        let name = Arc::<str>::from(self.name);
        self.config.keep_alive = self.keep_alive.unwrap_or(Duration::MAX);
        let threads = ThreadPool::new(name.clone(), self.config);
        let jobs = JobQueue::new(name, threads, self.threads);
        let admission = Admission::new(jobs, self.queue_capacity);
        let make = Box::new(move || factory().map_err(Into::into));
        let service = PoolService::new(admission, Factory::new(make, self.health_check));
        Pool(Arc::new(CloseOnDrop { service }))
    }
}

impl Builder<()> {
    /// Builds a pool with no resource: a bounded set of threads for one kind of work.
    pub fn build(mut self) -> Pool<()> {
        self.keep_alive.get_or_insert(self.config.keep_alive);
        self.build_with(|| Ok::<(), Infallible>(()))
    }
}

impl<R> fmt::Debug for Builder<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("name", &self.name)
            .field("threads", &self.threads)
            .field("queue_capacity", &self.queue_capacity)
            .field("thread_keep_alive", &self.keep_alive)
            .finish_non_exhaustive()
    }
}
