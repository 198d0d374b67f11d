//! Admission to a named pool: its bound, its order, and its closing.
//!
//! A job passes through up to three queues, always first come, first served:
//!
//! | Queue | Because | Shutdown waits | Holds the paused clock |
//! |---|---|---|---|
//! | `waiting` | The pool is full, so it is not accepted yet | no | no |
//! | `deferred` | Every thread is leased, or will be by the jobs ahead | yes | no |
//! | the job queue | A thread will get to it with no help from any task | yes | yes |
//!
//! Whoever frees a place moves the next job along under the same lock. That is why this is not a
//! semaphore, which would promise the place to a caller who may never poll again. Here jobs start in
//! order whatever their callers do, and a caller is woken once, for its result.
//!
//! This lock is taken before a job's or the thread pool's, never after.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::panic::Location;
use std::sync::Arc;
use std::time::Instant;

use crossbeam_utils::CachePadded;
use tendu_diagnostics::PoolReadings;
use tendu_executor::sync::Mutex;
use tendu_sync::{mpsc, oneshot};

use super::error::Cause;
use super::job::{LeaseMessage, Runnable};
use crate::job_queue::JobQueue;
use crate::tracker::{JobToken, Site};

/// The leased thread's end of a lease, and the line that asked for it.
pub(crate) type LeaseReceiver<R> = (mpsc::UnboundedReceiver<LeaseMessage<R>>, Site);

/// A job, or a request for a lease, on its way to a thread.
pub(crate) struct Request<R> {
    pub(crate) job: Arc<dyn Runnable<R>>,
    pub(crate) lease: Option<Box<LeaseReceiver<R>>>,
    pub(crate) since: Instant,
}

/// Identifies a request that waits for room. Earlier ones are smaller.
pub(crate) type Ticket = u64;

/// A wait for a closed pool to drain. Dropping it ends the wait.
type Closer = (oneshot::Sender<()>, Option<JobToken>);

pub(crate) struct Admission<R> {
    pub(crate) jobs: JobQueue<Request<R>>,
    /// A place for each thread, and the queue's capacity.
    places: usize,
    state: CachePadded<Mutex<State<R>>>,
}

struct State<R> {
    /// Jobs and leases that have a place: deferred, queued or running.
    accepted: usize,
    /// Leases that hold a thread or are in the job queue.
    leases: usize,
    deferred: VecDeque<Request<R>>,
    waiting: BTreeMap<Ticket, Request<R>>,
    last_ticket: Ticket,
    closed: bool,
    closers: Vec<Closer>,
}

impl<R> Admission<R> {
    pub(crate) fn new(jobs: JobQueue<Request<R>>, queue_capacity: usize) -> Self {
        Self {
            places: jobs.max_threads.saturating_add(queue_capacity),
            jobs,
            state: CachePadded::new(Mutex::new(State {
                accepted: 0,
                leases: 0,
                deferred: VecDeque::new(),
                waiting: BTreeMap::new(),
                last_ticket: 0,
                closed: false,
                closers: Vec::new(),
            })),
        }
    }

    /// Accepts a request, after which the threads must be notified, or gives it a ticket if it may
    /// `wait`. A refused one is dropped after the lock.
    pub(crate) fn admit(&self, request: Request<R>, wait: bool) -> Result<Option<Ticket>, Cause> {
        let state = &mut *self.state.lock();
        if state.closed {
            Err(Cause::Closed)
        } else if state.accepted < self.places {
            self.accept(state, request);
            Ok(None)
        } else if wait {
            state.last_ticket += 1;
            state.waiting.insert(state.last_ticket, request);
            Ok(Some(state.last_ticket))
        } else {
            Err(Cause::Full)
        }
    }

    fn accept(&self, state: &mut State<R>, request: Request<R>) {
        state.accepted += 1;
        if state.leases < self.jobs.max_threads {
            self.dispatch(state, request);
        } else {
            request.job.track(false);
            state.deferred.push_back(request);
        }
    }

    fn dispatch(&self, state: &mut State<R>, request: Request<R>) {
        state.leases += usize::from(request.lease.is_some());
        request.job.track(true);
        self.jobs.queue.push(request);
    }

    /// Takes back a request, if it still waits for room.
    pub(crate) fn withdraw(&self, ticket: Ticket) -> Option<Request<R>> {
        self.state.lock().waiting.remove(&ticket)
    }

    /// Frees the place of a job or a lease. The threads must be notified afterwards, unless this is
    /// one of them and about to look for a job.
    pub(crate) fn release(&self, was_lease: bool) {
        let state = &mut *self.state.lock();
        state.accepted -= 1;
        if was_lease {
            state.leases -= 1;
            while state.leases < self.jobs.max_threads
                && let Some(request) = state.deferred.pop_front()
            {
                self.dispatch(state, request);
            }
            state.track_closers();
        }
        if let Some((_, request)) = state.waiting.pop_first() {
            self.accept(state, request);
        }
    }

    /// Stops accepting, and returns the requests that were waiting for room.
    pub(crate) fn close(&self, closer: oneshot::Sender<()>) -> impl Iterator<Item = Request<R>> {
        let state = &mut *self.state.lock();
        state.closed = true;
        let token = JobToken::current(Location::caller());
        state.closers.push((closer, token));
        state.track_closers();
        self.jobs.pool.close();
        mem::take(&mut state.waiting).into_values()
    }

    /// Ends the closers' waits, if the pool has drained.
    pub(crate) fn notify_closers(&self) {
        let mut state = self.state.lock();
        if state.closed && state.accepted == 0 && self.jobs.pool.thread_counts().0 == 0 {
            let _dropped_after_the_lock = mem::take(&mut state.closers);
            drop(state);
        }
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.state.lock().closed
    }

    pub(crate) fn readings(&self) -> PoolReadings {
        let mut readings = self.jobs.readings();
        let state = self.state.lock();
        readings.queue_depth += state.deferred.len();
        readings.waiting_callers = state.waiting.len();
        readings.leases = state.leases;
        readings
    }
}

impl<R> State<R> {
    /// A closer counts as a job of its runtime, so that a program which drops its pool and exits has
    /// its resources dropped. Not while a lease is out, because that may never end.
    fn track_closers(&mut self) {
        let tokens = self.closers.iter_mut().flat_map(|closer| &mut closer.1);
        tokens.for_each(|token| token.set(self.leases == 0, self.leases == 0));
    }
}
