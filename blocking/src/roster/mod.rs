//! Which of a pool's threads are asleep, and when one is woken, started or let go.
//!
//! **Invariant:** while a job is queued, some thread is on its way to the queue, or the pool is at
//! its cap with every thread busy. So a job never waits behind a blocked one while the pool could
//! grow.
//!
//! Each bit of `cover` is a reason why whoever queues a job need do nothing more:
//!
//! | Bit | Promise |
//! |---|---|
//! | `LOOKING` | An awake thread will look at the queue before it runs anything |
//! | `CALLED` | So will a thread that is being woken or started |
//! | `FULL` | Nobody sleeps and nobody may start; each thread looks before it sleeps or leaves |
//!
//! - A submitter pushes, **fences**, reads `cover`, and calls a thread if no bit is set.
//! - A thread that withdraws a promise clears the bit, **fences**, and reads the queue. If it is
//!   about to run a job it calls another thread for the rest, exactly as a submitter would; if it
//!   was about to sleep or leave, it stays.
//!
//! One of the two fences comes first, so the submitter sees the bit gone or the thread sees the
//! job. A miss here would be a hang, not a delay: nothing else ever looks at the queue.
//!
//! Only one thread is called at a time, and it calls the next only if jobs remain once it has
//! taken its own. A burst of long jobs gets a thread each; a stream of short ones does not.

#[cfg(all(test, tendu_loom))]
mod models;

use std::collections::VecDeque;
use std::mem;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use tendu_executor::sync::atomic::Ordering::{Relaxed, SeqCst};
use tendu_executor::sync::atomic::{AtomicBool, AtomicU8, fence};
use tendu_executor::sync::{Arc, Condvar, Mutex};

const LOOKING: u8 = 1;
const CALLED: u8 = 2;
const FULL: u8 = 4;

/// What the roster needs of the job queue.
pub(crate) trait Queue {
    type Job;
    fn pop(&self) -> Option<Self::Job>;
    fn is_empty(&self) -> bool;
}

/// What a thread does while it has no job.
pub(crate) trait Idle {
    /// Waits a moment for `ready`, without sleeping.
    fn spin(&mut self, ready: impl FnMut() -> bool);
    /// Runs `sleep`, which may take as long as the keep-alive.
    fn sleep(&mut self, sleep: impl FnOnce() -> bool) -> bool;
}

pub(crate) struct Roster {
    /// Relaxed throughout: the queue orders the jobs' data, and the fences order the rest.
    cover: CachePadded<AtomicU8>,
    state: Mutex<State>,
    max_threads: usize,
}

struct State {
    /// Includes a thread that is being started.
    threads: usize,
    /// The latest sleeper, at the back, is woken first, so that the surplus reaches its keep-alive.
    asleep: VecDeque<Arc<Bed>>,
    keep_alive: Duration,
}

struct Bed {
    /// Read and written under the roster's lock.
    called: AtomicBool,
    alarm: Condvar,
}

/// One thread's place on the roster.
pub(crate) struct Member {
    bed: Arc<Bed>,
    /// The bits of `cover` that this thread has to clear.
    promises: u8,
}

impl Roster {
    pub(crate) fn new(max_threads: usize, keep_alive: Duration) -> Self {
        Self {
            cover: CachePadded::new(AtomicU8::new(0)),
            state: Mutex::new(State {
                threads: 0,
                asleep: VecDeque::new(),
                keep_alive,
            }),
            max_threads,
        }
    }

    /// Sees to it that queued jobs get a thread. To be called after a push, and by a thread that
    /// has just taken a job.
    ///
    /// The caller must start a thread for the member returned, or call [`Roster::not_started`].
    #[must_use]
    pub(crate) fn call(&self, queue: &impl Queue) -> Option<Member> {
        fence(SeqCst);
        if self.cover.load(Relaxed) != 0 || queue.is_empty() {
            return None;
        }
        let mut state = self.state.lock();
        if self.cover.load(Relaxed) != 0 {
            return None;
        }
        self.cover.fetch_or(CALLED, Relaxed);
        let Some(bed) = state.asleep.pop_back() else {
            state.threads += 1;
            self.publish(&state);
            return Some(Member {
                bed: Arc::new(Bed {
                    called: AtomicBool::new(false),
                    alarm: Condvar::new(),
                }),
                promises: CALLED,
            });
        };
        bed.called.store(true, Relaxed);
        self.publish(&state);
        drop(state);
        bed.alarm.notify_one();
        None
    }

    /// Undoes a [`Roster::call`] whose thread the OS refused. Submitters may have counted on that
    /// thread. This returns true, for "call again", if a sleeper can take its place or if no thread
    /// is left to come back to the queue.
    #[must_use]
    pub(crate) fn not_started(&self) -> bool {
        let mut state = self.state.lock();
        state.threads -= 1;
        self.publish(&state);
        self.cover.fetch_and(!CALLED, Relaxed);
        !state.asleep.is_empty() || state.threads == 0
    }

    /// Promises that the member's next act is [`Roster::next`]. Made just before a result is handed
    /// over, it keeps the caller's next job from waking a second thread.
    pub(crate) fn promise_to_look(&self, member: &mut Member) {
        if self.cover.load(Relaxed) & LOOKING == 0 {
            member.promises |= !self.cover.fetch_or(LOOKING, Relaxed) & LOOKING;
        }
    }

    /// Waits for a job, after which the caller must [`Roster::call`].
    ///
    /// `None` means that the keep-alive has passed. The thread then counts as busy, and may take its
    /// time to clean up, until [`Roster::leave`].
    pub(crate) fn next<Q: Queue>(
        &self,
        member: &mut Member,
        queue: &Q,
        idle: &mut impl Idle,
    ) -> Option<Q::Job> {
        loop {
            let job = queue.pop().or_else(|| {
                self.promise_to_look(member);
                // Whoever holds this bit is the one thread that may spin.
                if member.promises & LOOKING != 0 {
                    idle.spin(|| !queue.is_empty());
                }
                queue.pop()
            });
            if member.promises != 0 {
                self.cover
                    .fetch_and(!mem::take(&mut member.promises), Relaxed);
            }
            if job.is_some() || !idle.sleep(|| self.sleep(member, queue)) {
                return job;
            }
        }
    }

    /// Returns false if the keep-alive passed with nothing to do.
    fn sleep(&self, member: &mut Member, queue: &impl Queue) -> bool {
        let since = Instant::now();
        let mut state = self.state.lock();
        state.asleep.push_back(member.bed.clone());
        self.publish(&state);
        fence(SeqCst);
        if !queue.is_empty() {
            state.asleep.pop_back();
            self.publish(&state);
            return true;
        }
        while !member.bed.called.swap(false, Relaxed) {
            let left = state.keep_alive.saturating_sub(since.elapsed());
            if left.is_zero() {
                // Sleepers expire from the front, so this search is short.
                let own = |bed| Arc::ptr_eq(bed, &member.bed);
                if let Some(index) = state.asleep.iter().position(own) {
                    state.asleep.remove(index);
                }
                self.publish(&state);
                return false;
            }
            state = member.bed.alarm.wait_timeout(state, left).0;
        }
        member.promises = CALLED;
        true
    }

    /// Takes a thread off the roster, unless a job has come: then it returns false.
    #[must_use]
    pub(crate) fn leave(&self, queue: &impl Queue) -> bool {
        let mut state = self.state.lock();
        state.threads -= 1;
        self.publish(&state);
        fence(SeqCst);
        if queue.is_empty() {
            return true;
        }
        state.threads += 1;
        self.publish(&state);
        false
    }

    /// Takes off the roster a busy thread that will never look at the queue again. The caller must
    /// [`Roster::call`] afterwards.
    pub(crate) fn write_off(&self) {
        let mut state = self.state.lock();
        state.threads -= 1;
        self.publish(&state);
    }

    /// From now on a thread leaves as soon as it has nothing to do. A late job still gets one.
    pub(crate) fn close(&self) {
        let mut state = self.state.lock();
        state.keep_alive = Duration::ZERO;
        state.asleep.iter().for_each(|bed| bed.alarm.notify_one());
    }

    /// How many threads there are, and how many of them sleep.
    pub(crate) fn headcount(&self) -> (usize, usize) {
        let state = self.state.lock();
        (state.threads, state.asleep.len())
    }

    /// Brings `FULL` up to date. It changes only under the lock.
    fn publish(&self, state: &State) {
        if state.threads >= self.max_threads && state.asleep.is_empty() {
            self.cover.fetch_or(FULL, Relaxed);
        } else {
            self.cover.fetch_and(!FULL, Relaxed);
        }
    }
}
