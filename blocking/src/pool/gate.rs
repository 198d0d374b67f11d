//! Admission to a named pool: its bound, its order, and its closing.
//!
//! A job passes through up to three lines, always first come, first served:
//!
//! | Line | Because | Shutdown waits | Holds the paused clock |
//! |---|---|---|---|
//! | `waiting` | The pool is full, so it is not accepted yet | no | no |
//! | `parked` | Every thread is leased, or will be by the jobs ahead | yes | no |
//! | the job queue | A thread will get to it with no help from any task | yes | yes |
//!
//! Whoever frees a place moves the next job along under the same lock. So a place is never promised
//! to a caller who may not poll again, a line is only occupied while its reason holds, and a waiting
//! caller is woken once, for its result.
//!
//! The gate's lock is taken before a job's or the thread pool's, never after.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::Arc;
use std::time::Instant;

use crossbeam_utils::CachePadded;
use tendu_executor::sync::Mutex;

use super::call::Work;
use super::lease::Inbox;
use crate::job_queue::JobQueue;
use crate::metrics::PoolMetrics;

/// A job, or a request for a lease, on its way to a thread.
pub(crate) struct Entry<R> {
    pub(crate) work: Arc<dyn Work<R>>,
    pub(crate) lease: Option<Box<Inbox<R>>>,
    pub(crate) since: Instant,
}

/// Identifies a caller in the waiting line; earlier ones are smaller.
pub(crate) type Turn = u64;

pub(crate) enum Admission<R> {
    Accepted,
    Waiting(Turn),
    Full(Entry<R>),
    Closed(Entry<R>),
}

pub(crate) struct Gate<R> {
    pub(crate) jobs: JobQueue<Entry<R>>,
    threads: usize,
    /// A place for each thread, and the queue's capacity.
    places: usize,
    state: CachePadded<Mutex<State<R>>>,
}

struct State<R> {
    /// Jobs and leases that have a place: parked, queued or running.
    accepted: usize,
    /// Leases that hold a thread or are in the job queue.
    leases: usize,
    closed: bool,
    parked: VecDeque<Entry<R>>,
    waiting: BTreeMap<Turn, Entry<R>>,
    next_turn: Turn,
    /// Those who wait for a closed pool to drain.
    closers: Vec<Arc<dyn Work<R>>>,
}

impl<R> Gate<R> {
    pub(crate) fn new(jobs: JobQueue<Entry<R>>, threads: usize, queue_capacity: usize) -> Self {
        Self {
            jobs,
            threads,
            places: threads.saturating_add(queue_capacity),
            state: CachePadded::new(Mutex::new(State {
                accepted: 0,
                leases: 0,
                closed: false,
                parked: VecDeque::new(),
                waiting: BTreeMap::new(),
                next_turn: 0,
                closers: Vec::new(),
            })),
        }
    }

    /// After `Accepted`, the threads must be notified.
    pub(crate) fn admit(&self, entry: Entry<R>, wait: bool) -> Admission<R> {
        let state = &mut *self.state.lock();
        if state.closed {
            Admission::Closed(entry)
        } else if state.accepted < self.places {
            self.accept(state, entry);
            Admission::Accepted
        } else if wait {
            state.next_turn += 1;
            state.waiting.insert(state.next_turn, entry);
            Admission::Waiting(state.next_turn)
        } else {
            Admission::Full(entry)
        }
    }

    fn accept(&self, state: &mut State<R>, entry: Entry<R>) {
        state.accepted += 1;
        if state.leases < self.threads {
            self.dispatch(state, entry);
        } else {
            entry.work.stand(true, false);
            state.parked.push_back(entry);
        }
    }

    fn dispatch(&self, state: &mut State<R>, entry: Entry<R>) {
        state.leases += usize::from(entry.lease.is_some());
        entry.work.stand(true, true);
        self.jobs.queue.push(entry);
    }

    /// Takes a caller out of the waiting line, if it is still there.
    pub(crate) fn withdraw(&self, turn: Turn) -> Option<Entry<R>> {
        self.state.lock().waiting.remove(&turn)
    }

    /// Frees the place of a job or a lease. The threads must be notified afterwards, unless this is one
    /// of its threads and about to look for a job.
    pub(crate) fn finish(&self, was_lease: bool) {
        let state = &mut *self.state.lock();
        state.accepted -= 1;
        if was_lease {
            state.leases -= 1;
            while state.leases < self.threads
                && let Some(entry) = state.parked.pop_front()
            {
                self.dispatch(state, entry);
            }
            if state.leases == 0 {
                state.closers.iter().for_each(|c| c.stand(true, true));
            }
        }
        if let Some((_, entry)) = state.waiting.pop_first() {
            self.accept(state, entry);
        }
    }

    /// Stops accepting, and returns the callers that were waiting for room.
    ///
    /// The closer counts as a job of its runtime, so that a program which drops its pool and exits
    /// has its resources dropped. Not while a lease is out, because that may never end.
    pub(crate) fn close(&self, closer: Arc<dyn Work<R>>) -> impl Iterator<Item = Entry<R>> {
        let state = &mut *self.state.lock();
        state.closed = true;
        closer.stand(state.leases == 0, state.leases == 0);
        state.closers.push(closer);
        self.jobs.pool.close();
        mem::take(&mut state.waiting).into_values()
    }

    /// Takes the closers, if the pool has drained.
    pub(crate) fn drained(&self) -> Vec<Arc<dyn Work<R>>> {
        let state = &mut *self.state.lock();
        match state.closed && state.accepted == 0 && self.jobs.pool.thread_counts().0 == 0 {
            true => mem::take(&mut state.closers),
            false => Vec::new(),
        }
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.state.lock().closed
    }

    pub(crate) fn metrics(&self) -> PoolMetrics {
        let mut metrics = self.jobs.metrics();
        let state = self.state.lock();
        metrics.queue_depth += state.parked.len();
        metrics.waiting_callers = state.waiting.len();
        metrics.leases = state.leases;
        metrics
    }
}
