//! Keeps the calls on one open file in program order, also when some were cancelled.
//!
//! A call that has resolved needs no help: it is over. The danger is a change that still sits in
//! the pool after its caller has moved on, and lands on top of a newer one. A [`Lane`] lists such
//! changes as steps. Every call notes how many steps were listed when it was made, and its job
//! first sees those through.
//!
//! To see a step through is to take the step's lock, and run it if nobody has. So a job waits only
//! for a step that is running, never for one that is queued behind it in a full pool, and no
//! waker is involved. Steps run in the order listed, since each is reached only once all before it
//! are over. Workers take only the list's lock, which is never held across a system call.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use tendu_executor::sync::Mutex;

use crate::task::{JoinHandle, spawn_abandonable, spawn_blocking};

/// The unfinished changes to one open file, oldest first.
pub(crate) struct Lane {
    steps: Mutex<VecDeque<Arc<dyn Finish>>>,
    /// Steps ever listed, and steps ever removed. Both change under the lock of `steps`.
    listed: AtomicU64,
    finished: AtomicU64,
}

impl Lane {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self {
            steps: Mutex::new(VecDeque::new()),
            listed: AtomicU64::new(0),
            finished: AtomicU64::new(0),
        })
    }

    /// Whether every change listed before this call has been made.
    pub(crate) fn is_clear(&self) -> bool {
        self.has_reached(self.mark())
    }

    /// The lane's present end, for [`catch_up`](Self::catch_up).
    pub(crate) fn mark(&self) -> u64 {
        self.listed.load(Relaxed)
    }

    /// Blocks until the steps before `mark` are over.
    pub(crate) fn catch_up(&self, mark: u64) {
        while !self.has_reached(mark) {
            let steps = self.steps.lock();
            let place = self.finished.load(Relaxed);
            let Some(oldest) = steps.front().filter(|_| place < mark).cloned() else {
                return;
            };
            drop(steps);
            oldest.finish();
            let mut steps = self.steps.lock();
            if self.finished.load(Relaxed) == place {
                steps.pop_front();
                // Whoever sees the new count also sees the step's effect.
                self.finished.store(place + 1, Release);
            }
        }
    }

    /// Runs `work`, which changes nothing, after the steps listed so far. Shutdown does not wait.
    pub(crate) fn observe<R: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce() -> R + Send + 'static,
    ) -> JoinHandle<R> {
        let (lane, mark) = (Arc::clone(self), self.mark());
        spawn_abandonable(move || {
            lane.catch_up(mark);
            work()
        })
    }

    /// Runs a change that is listed from the start, for a `poll_` method, which cannot know when
    /// its caller gives up.
    pub(crate) fn queue<R: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce() -> R + Send + 'static,
    ) -> JoinHandle<R> {
        let step = Step::new(work);
        let mark = self.list(step.clone());
        self.start(mark, step)
    }

    /// Runs a change that is listed only if this future is dropped, so that many run at once.
    pub(crate) async fn change<R: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce() -> io::Result<R> + Send + 'static,
    ) -> io::Result<R> {
        struct ListOnDrop<'a>(&'a Lane, Option<Arc<dyn Finish>>);
        impl Drop for ListOnDrop<'_> {
            fn drop(&mut self) {
                if let Some(step) = self.1.take() {
                    self.0.list(step);
                }
            }
        }

        let step = Step::new(work);
        let mut unfinished = ListOnDrop(self, Some(step.clone()));
        let outcome = self.start(self.mark(), step).await;
        unfinished.1 = None;
        outcome?
    }

    fn has_reached(&self, mark: u64) -> bool {
        self.finished.load(Acquire) >= mark
    }

    /// Adds `step` and returns the mark just after it.
    fn list(&self, step: Arc<dyn Finish>) -> u64 {
        let mut steps = self.steps.lock();
        steps.push_back(step);
        let mark = self.mark() + 1;
        self.listed.store(mark, Relaxed);
        mark
    }

    fn start<F, R>(self: &Arc<Self>, mark: u64, step: Arc<Step<F, R>>) -> JoinHandle<R>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        let (lane, claim) = (Arc::clone(self), Claim(step));
        spawn_blocking(move || {
            lane.catch_up(mark);
            claim.redeem()
        })
    }
}

/// Work that runs once, on the first thread to ask for it.
struct Step<F, R> {
    work: Mutex<Option<F>>,
    /// Locked while the work runs.
    result: Mutex<Option<R>>,
}

impl<F, R> Step<F, R> {
    fn new(work: F) -> Arc<Self> {
        Arc::new(Self {
            work: Mutex::new(Some(work)),
            result: Mutex::new(None),
        })
    }

    fn take_work(&self) -> Option<F> {
        self.work.lock().take()
    }
}

trait Finish: Send + Sync {
    /// Blocks until the work has run or has been withdrawn.
    fn finish(&self);
}

impl<F: FnOnce() -> R + Send, R: Send> Finish for Step<F, R> {
    fn finish(&self) {
        let mut result = self.result.lock();
        if let Some(work) = self.take_work() {
            *result = Some(work());
        }
    }
}

/// A job's right to its step's result. If the pool refuses the job, the caller gets an error, so
/// dropping this withdraws the work: it must not land later.
struct Claim<F, R>(Arc<Step<F, R>>);

impl<F: FnOnce() -> R + Send, R: Send> Claim<F, R> {
    fn redeem(self) -> R {
        self.0.finish();
        self.0
            .result
            .lock()
            .take()
            .expect("only the claim withdraws a step or takes its result")
    }
}

impl<F, R> Drop for Claim<F, R> {
    fn drop(&mut self) {
        drop(self.0.take_work());
    }
}
