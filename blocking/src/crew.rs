//! A job queue and the threads that serve it: what the offload pool and the named pools share.
//!
//! The roster says when a thread is needed. This module starts it, keeps its handle, and deals
//! with a refusal by the OS. A pool that has other threads carries on with those, says so once,
//! and asks again with the next job. A pool that has none fails its queued jobs with the cause.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle, ThreadId};
use std::time::{Duration, Instant};
use std::{io, iter, mem};

use concurrent_queue::ConcurrentQueue;
use tendu_executor::sync::Mutex;
use tendu_executor::{Scheduler, ThreadConfig, notice};

use crate::context::Context;
use crate::metrics::{Counters, PoolMetrics};
use crate::roster::{Member, Queue, Roster};

/// How often a join with a deadline looks at its thread; `std` has no timed join.
const JOIN_POLL: Duration = Duration::from_micros(200);

/// What one kind of pool does with its jobs.
pub(crate) trait Service: Send + Sync + Sized + 'static {
    type Job: Send;

    fn crew(&self) -> &Crew<Self::Job>;

    /// The body of a thread. It takes jobs until [`PoolThread::leave`] agrees, and never unwinds.
    fn serve(thread: &mut PoolThread<Self>);

    /// Fails a job for which no thread can be had. It may queue more jobs without calling `staff`.
    fn fail(&self, job: Self::Job, cause: io::Error);

    /// Called each time the number of threads has gone down.
    fn thread_gone(&self) {}

    /// Sees to it that the queued jobs get a thread. It may run user code, so hold no lock.
    ///
    /// A new thread lives inside `home`, hooks included. Only the offload pool has one.
    fn staff(self: &Arc<Self>, home: Option<&Scheduler>) {
        let crew = self.crew();
        while let Some(member) = crew.roster.call(&crew.queue) {
            let Err(cause) = crew.start(self.clone(), member, home) else {
                return;
            };
            // The refused thread is still counted, and until it is not, no other can start.
            let stranded = match crew.roster.headcount() {
                (1, _) => crew.queue.try_iter().collect(),
                _ => Vec::new(),
            };
            let again = crew.roster.not_started();
            for job in stranded {
                self.fail(job, copy(&cause));
            }
            self.thread_gone();
            if !again {
                return crew.report_refusal(&cause);
            }
        }
    }
}

/// `io::Error` is not `Clone`. This keeps the kind, and the code or the message.
fn copy(error: &io::Error) -> io::Error {
    match error.raw_os_error() {
        Some(code) => io::Error::from_raw_os_error(code),
        None => io::Error::new(error.kind(), error.to_string()),
    }
}

impl<J> Queue for ConcurrentQueue<J> {
    type Job = J;

    fn pop(&self) -> Option<J> {
        self.pop().ok()
    }

    fn is_empty(&self) -> bool {
        self.is_empty()
    }
}

pub(crate) struct Crew<J> {
    queue: ConcurrentQueue<J>,
    roster: Roster,
    pub(crate) counters: Counters,
    /// The offload pool has none.
    name: Option<Arc<str>>,
    config: ThreadConfig,
    handles: Mutex<Handles>,
    refusal_reported: AtomicBool,
}

#[derive(Default)]
struct Handles {
    serving: HashMap<ThreadId, JoinHandle<()>>,
    /// Threads that have left the roster and may still be in their stop hook.
    leaving: Vec<JoinHandle<()>>,
}

impl<J> Crew<J> {
    pub(crate) fn new(name: Option<Arc<str>>, max_threads: usize, config: ThreadConfig) -> Self {
        Self {
            queue: ConcurrentQueue::unbounded(),
            roster: Roster::new(max_threads, config.keep_alive),
            counters: Counters::default(),
            name,
            config,
            handles: Mutex::new(Handles::default()),
            refusal_reported: AtomicBool::new(false),
        }
    }

    /// Queues a job. [`Service::staff`] must follow.
    pub(crate) fn push(&self, job: J) {
        if self.queue.push(job).is_err() {
            unreachable!("the queue is unbounded and never closed");
        }
    }

    fn start<S: Service>(
        &self,
        service: Arc<S>,
        member: Member,
        home: Option<&Scheduler>,
    ) -> io::Result<()> {
        let mut thread = PoolThread {
            service,
            member,
            home: home.cloned(),
        };
        // The thread takes no job until its handle can be found, by itself or by a shutdown.
        let registered = Arc::new(OnceLock::new());
        let go_ahead = registered.clone();
        let handle = self
            .config
            .spawn_inside(home.cloned(), self.name.as_deref(), move || {
                go_ahead.wait();
                S::serve(&mut thread);
                thread.service.thread_gone();
                thread.service.crew().retire_handle();
            })?;
        let id = handle.thread().id();
        self.handles.lock().serving.insert(id, handle);
        registered.get_or_init(|| ());
        Ok(())
    }

    /// The handle of a finished thread keeps its stack mapped, so each leaver drops those.
    fn retire_handle(&self) {
        let mut handles = self.handles.lock();
        handles.leaving.retain(|handle| !handle.is_finished());
        let own = handles.serving.remove(&thread::current().id());
        handles.leaving.extend(own);
    }

    fn report_refusal(&self, cause: &io::Error) {
        if !self.refusal_reported.swap(true, Ordering::Relaxed) {
            notice(format_args!(
                "the OS refused a thread for the pool {:?} ({cause}); its jobs wait for the \
                 threads it has. Raise the limit on threads, or lower the pool's",
                self.name.as_deref().unwrap_or("spawn_blocking"),
            ));
        }
    }

    /// Lets the threads go as soon as they are idle.
    pub(crate) fn close(&self) {
        self.roster.close();
    }

    /// Stops counting and waiting for a thread that is in a job and will take no other.
    /// [`Service::staff`] must follow.
    pub(crate) fn write_off(&self, thread: ThreadId) {
        self.handles.lock().serving.remove(&thread);
        self.roster.write_off();
    }

    /// Joins the threads of a closed crew. Returns false if the deadline came first.
    pub(crate) fn join(&self, deadline: Option<Instant>) -> bool {
        // A thread may start another before it ends, so look again after each batch.
        let batches = iter::from_fn(|| {
            let Handles {
                serving,
                mut leaving,
            } = mem::take(&mut *self.handles.lock());
            leaving.extend(serving.into_values());
            (!leaving.is_empty()).then_some(leaving)
        });
        for handle in batches.flatten() {
            // A start or stop hook may drop the runtime.
            if handle.thread().id() == thread::current().id() {
                continue;
            }
            while let Some(deadline) = deadline.filter(|_| !handle.is_finished()) {
                if Instant::now() >= deadline {
                    return false;
                }
                thread::sleep(JOIN_POLL);
            }
            // Only a hook can have panicked, and the panic hook has reported that.
            let _ = handle.join();
        }
        true
    }

    pub(crate) fn has_threads(&self) -> bool {
        self.roster.headcount().0 > 0
    }

    pub(crate) fn metrics(&self) -> PoolMetrics {
        let (threads, idle_threads) = self.roster.headcount();
        PoolMetrics {
            threads,
            idle_threads,
            queue_depth: self.queue.len(),
            ..self.counters.snapshot()
        }
    }
}

/// A thread's view of its pool.
pub(crate) struct PoolThread<S> {
    pub(crate) service: Arc<S>,
    member: Member,
    home: Option<Scheduler>,
}

impl<S: Service> PoolThread<S> {
    pub(crate) fn context(&self) -> Context {
        Context::new(self.service.crew().name.clone())
    }

    /// Waits for a job. After `None`, clean up and ask to [`PoolThread::leave`].
    pub(crate) fn next(&mut self, context: &mut Context) -> Option<S::Job> {
        let crew = self.service.crew();
        let job = crew.roster.next(&mut self.member, &crew.queue, context)?;
        self.service.staff(self.home.as_ref());
        Some(job)
    }

    /// See [`Roster::promise_to_look`].
    pub(crate) fn promise_to_look(&mut self) {
        let crew = self.service.crew();
        crew.roster.promise_to_look(&mut self.member);
    }

    /// Returns false if a job has come, and the thread must stay.
    pub(crate) fn leave(&mut self) -> bool {
        let crew = self.service.crew();
        crew.roster.leave(&crew.queue)
    }
}
