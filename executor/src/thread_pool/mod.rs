//! Threads that start, sleep and leave as a queue of jobs needs them. The scheduler's workers and
//! spares, `spawn_blocking` and the named pools each have one of these, and each is a [`Service`].
//!
//! **Invariant:** while the service has a job ready, some thread is on its way to take it, or the
//! pool is at its limit with every thread busy. So a job never waits behind a blocked one while the
//! pool could grow.
//!
//! Whoever makes a job ready need do nothing more if one of three promises stands:
//!
//! | Promise | Meaning |
//! |---|---|
//! | `LOOKING` | An awake thread will look for a job before it runs anything |
//! | `CALLED` | So will a thread that is being woken or started |
//! | The pool is full | Nobody sleeps and nobody may start; each thread looks before it sleeps or leaves |
//!
//! - A submitter makes its job ready, **fences**, and calls a thread if it sees no promise.
//! - A thread withdraws a promise, **fences**, and looks for a job. If it is about to run one, it
//!   calls another thread for the rest, as a submitter would. If it was about to sleep or leave, it
//!   stays.
//!
//! One of the two fences comes first, so the submitter sees the promise gone or the thread sees the
//! job. A miss here would be a hang.
//!
//! Only one thread is called at a time, and it calls the next only if jobs remain once it has taken
//! its own. A burst of long jobs gets a thread each, and a stream of short ones does not.

mod handles;
#[cfg(all(test, tendu_loom))]
mod models;

use std::collections::VecDeque;
use std::time::{Duration, Instant};
use std::{io, mem};

use crossbeam_utils::CachePadded;
use tendu_diagnostics::room_for_a_thread;

use self::handles::Handles;
use crate::park::Parker;
use crate::spin::Spinner;
use crate::sync::atomic::Ordering::{AcqRel, Relaxed, Release, SeqCst};
use crate::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, fence};
use crate::sync::{Arc, Mutex, thread};
use crate::sys;
use crate::threads::ThreadConfig;

const LOOKING: u8 = 1;
const CALLED: u8 = 2;

/// All that a new thread does.
pub type ThreadMain = Box<dyn FnOnce(PoolThread) + Send>;

/// The jobs that a [`ThreadPool`] runs, and its limit.
pub trait Service: Sized {
    /// What a thread takes.
    type Job;

    /// Whether the jobs fail if the OS refuses the pool its only thread. If not, they wait.
    const FAILS_JOBS: bool;

    /// The threads of this service.
    fn pool(&self) -> &ThreadPool;

    /// The most threads that there may be now.
    fn max_threads(&self) -> usize;

    /// Whether a job is ready. Whoever makes this true must call [`notify`](Self::notify), or be one
    /// of the pool's threads on its way to [`PoolThread::next`].
    fn has_job(&self) -> bool;

    /// Takes a job that is ready.
    fn take_job(&self) -> Option<Self::Job>;

    /// The body of a new thread. It takes jobs until [`PoolThread::leave`] agrees.
    fn thread_main(&self) -> ThreadMain;

    /// The OS refused a thread. The service fails the `stranded` jobs, which no thread is left to
    /// run. If others are waiting, it calls [`notify`](Self::notify) again later.
    fn refused(&self, cause: io::Error, stranded: Vec<Self::Job>);

    /// Sees to it that ready jobs get a thread, and returns false if the OS refuses one. It may run
    /// user code, so hold no lock.
    #[inline]
    fn notify(&self) -> bool {
        fence(SeqCst);
        !self.pool().needs_thread(self) || self.pool().call_thread(self)
    }
}

/// See the [module](self).
pub struct ThreadPool {
    /// Relaxed throughout: the service orders the jobs' data, and the fences order the rest.
    promises: CachePadded<AtomicU8>,
    /// Both change only under the lock of `sleepers`. A thread counts from before it is started.
    threads: AtomicUsize,
    sleeping: AtomicUsize,
    /// Set before the sleepers are locked to be woken.
    closed: AtomicBool,
    /// The latest is woken first, so that the surplus reaches its keep-alive.
    sleepers: Mutex<VecDeque<Arc<Sleeper>>>,
    handles: Handles,
    name: Arc<str>,
    config: ThreadConfig,
}

struct Sleeper {
    /// Set under the lock by whoever takes the thread off the list, with the promise `CALLED`.
    called: AtomicBool,
    parker: Parker,
    thread: thread::Thread,
}

impl Sleeper {
    fn unpark(&self) {
        if self.parker.notify() {
            self.thread.unpark();
        }
    }
}

impl ThreadPool {
    /// A pool with no thread yet. `name` names its threads, unless `config` does.
    pub fn new(name: Arc<str>, config: ThreadConfig) -> Self {
        Self {
            promises: CachePadded::default(),
            threads: AtomicUsize::new(0),
            sleeping: AtomicUsize::new(0),
            closed: AtomicBool::new(false),
            sleepers: Mutex::default(),
            handles: Handles::default(),
            name,
            config,
        }
    }

    /// The settings of its threads.
    pub fn config(&self) -> &ThreadConfig {
        &self.config
    }

    /// How many threads there are, and how many of them sleep.
    pub fn thread_counts(&self) -> (usize, usize) {
        let sleepers = self.sleepers.lock();
        (self.threads.load(Relaxed), sleepers.len())
    }

    #[inline]
    fn needs_thread(&self, service: &impl Service) -> bool {
        self.promises.load(Relaxed) == 0
            && service.has_job()
            && (self.sleeping.load(Relaxed) > 0
                || self.threads.load(Relaxed) < service.max_threads())
    }

    fn call_thread<S: Service>(&self, service: &S) -> bool {
        loop {
            let mut sleepers = self.sleepers.lock();
            if !self.needs_thread(service) {
                return true;
            }
            self.promises.fetch_or(CALLED, Relaxed);
            if let Some(sleeper) = sleepers.pop_back() {
                self.sleeping.store(sleepers.len(), Relaxed);
                sleeper.called.store(true, Release);
                drop(sleepers);
                sleeper.unpark();
                return true;
            }
            let is_first = self.threads.fetch_add(1, Relaxed) == 0;
            drop(sleepers);
            let room = if is_first {
                Ok(())
            } else {
                room_for_a_thread()
            };
            let Err(cause) = room.and_then(|()| self.spawn(CALLED, service.thread_main())) else {
                return true;
            };
            // The promise still stands, so no other thread can start while the jobs are taken.
            let is_alone = S::FAILS_JOBS && self.thread_counts().0 == 1;
            let stranded = std::iter::from_fn(|| is_alone.then(|| service.take_job())?).collect();
            let sleepers = self.sleepers.lock();
            let left = self.threads.fetch_sub(1, Relaxed) - 1;
            self.promises.fetch_and(!CALLED, Relaxed);
            // Submitters may have counted on that thread.
            let again = !sleepers.is_empty() || S::FAILS_JOBS && left == 0;
            drop(sleepers);
            service.refused(cause, stranded);
            if !again {
                return false;
            }
            fence(SeqCst);
        }
    }

    /// Starts a thread that already has its first job.
    pub(crate) fn start_thread(&self, main: ThreadMain) -> io::Result<()> {
        self.threads.fetch_add(1, Relaxed);
        let not_started = |_: &io::Error| _ = self.threads.fetch_sub(1, Relaxed);
        self.spawn(0, main).inspect_err(not_started)
    }

    fn spawn(&self, promises: u8, main: ThreadMain) -> io::Result<()> {
        self.handles
            .spawn(self.config.builder(&self.name)?, move || {
                let sleeper = Sleeper {
                    called: AtomicBool::new(false),
                    parker: Parker::default(),
                    thread: thread::current(),
                };
                main(PoolThread {
                    sleeper: Arc::new(sleeper),
                    promises,
                    spinner: Spinner::default(),
                });
            })
    }

    /// Stops counting and waiting for a thread that is in a job and will take no other.
    /// [`Service::notify`] must follow.
    pub fn abandon(&self, thread: thread::ThreadId) {
        self.handles.detach(thread);
        let _sleepers = self.sleepers.lock();
        self.threads.fetch_sub(1, Relaxed);
    }

    /// From now on a thread leaves as soon as it has nothing to do. A late job still gets one.
    pub fn close(&self) {
        self.closed.store(true, Relaxed);
        self.sleepers
            .lock()
            .iter()
            .for_each(|sleeper| sleeper.unpark());
    }

    /// Joins the threads of a closed pool. Returns false if the deadline came first.
    pub fn join(&self, deadline: Option<Instant>) -> bool {
        self.handles.join_all(deadline)
    }
}

/// One thread's place in its pool.
pub struct PoolThread {
    sleeper: Arc<Sleeper>,
    /// The promises that this thread has to withdraw.
    promises: u8,
    spinner: Spinner,
}

impl PoolThread {
    /// Promises that this thread's next act is [`next`](Self::next). Made just before a result is
    /// handed over, it keeps the caller's next job from waking a second thread.
    pub fn promise_to_look(&mut self, pool: &ThreadPool) {
        if pool.promises.load(Relaxed) & LOOKING == 0 {
            self.promises |= !pool.promises.fetch_or(LOOKING, Relaxed) & LOOKING;
        }
    }

    /// Waits for a job, and calls `before_sleep` before each sleep.
    ///
    /// `None` means that the keep-alive has passed. The thread then counts as busy, and may take its
    /// time to clean up, until [`leave`](Self::leave).
    pub fn next<S: Service>(
        &mut self,
        service: &S,
        mut before_sleep: impl FnMut(),
    ) -> Option<S::Job> {
        loop {
            if let Some(job) = self.try_next(service) {
                return Some(job);
            }
            before_sleep();
            if !self.sleep(service) {
                return None;
            }
        }
    }

    /// Takes a job if there is one now or within a spin. If not, [`next`](Self::next) must follow.
    pub(crate) fn try_next<S: Service>(&mut self, service: &S) -> Option<S::Job> {
        let pool = service.pool();
        let job = service.take_job().or_else(|| {
            self.promise_to_look(pool);
            // Whoever holds this promise is the one thread that may spin.
            if self.promises & LOOKING != 0 && !pool.closed.load(Relaxed) {
                self.spinner.spin(|| service.has_job());
            }
            service.take_job()
        });
        if self.promises != 0 {
            pool.promises
                .fetch_and(!mem::take(&mut self.promises), Relaxed);
        }
        job.inspect(|_| _ = service.notify())
    }

    /// Returns false if the keep-alive passed with nothing to do.
    fn sleep(&mut self, service: &impl Service) -> bool {
        let (pool, me) = (service.pool(), &self.sleeper);
        let (since, mut keep_alive) = (Instant::now(), pool.config.keep_alive);
        let mut sleepers = pool.sleepers.lock();
        sleepers.push_back(me.clone());
        pool.sleeping.store(sleepers.len(), Relaxed);
        fence(SeqCst);
        let has_job = service.has_job();
        while !has_job && !pool.closed.load(Relaxed) {
            if since.elapsed() >= keep_alive {
                // A child process may have asked to be killed when the thread that made it ends.
                if !sys::thread_has_children() {
                    break;
                }
                keep_alive = Duration::MAX;
            }
            drop(sleepers);
            me.parker.park(keep_alive.saturating_sub(since.elapsed()));
            me.parker.end();
            // The second look is for a call that comes between the first and the lock.
            if !me.called.swap(false, AcqRel) {
                sleepers = pool.sleepers.lock();
                if !me.called.swap(false, AcqRel) {
                    continue;
                }
            }
            self.promises = CALLED;
            return true;
        }
        sleepers.retain(|sleeper| !Arc::ptr_eq(sleeper, me));
        pool.sleeping.store(sleepers.len(), Relaxed);
        has_job
    }

    /// Takes this thread out of the pool, unless a job has come: then it returns false.
    #[must_use]
    pub fn leave(&mut self, service: &impl Service) -> bool {
        let pool = service.pool();
        let sleepers = pool.sleepers.lock();
        pool.threads.fetch_sub(1, Relaxed);
        fence(SeqCst);
        if service.has_job() {
            pool.threads.fetch_add(1, Relaxed);
            return false;
        }
        drop(sleepers);
        pool.handles.reap();
        true
    }
}
