//! A scenario's environment: random choices, tokens, and the things that its round shares.
//!
//! A shutdown may cut any scenario short, and a poll that overlaps it sees errors. So a scenario
//! passes each result through [`Env::ok`], and checks totals only after it has joined their
//! sources.

use std::fmt::Debug;
use std::future::pending;
use std::ops::RangeInclusive;
use std::panic::{self, Location};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicIsize};
use std::time::Duration;

use fastrand::Rng;
use futures::FutureExt;
use tempfile::TempDir;
use tendu::blocking::Pool;
use tendu::task::{self, JoinHandle, yield_now};
use tendu::time::{sleep, timeout};

use crate::drops::{DropTracker, Token};
use crate::scenarios::Account;

/// What the scenarios of one round share.
pub(crate) struct Shared {
    pub(crate) drops: Arc<DropTracker>,
    pub(crate) folder: TempDir,
    pub(crate) pool: Pool<Account>,
    /// Set just before the shutdown begins.
    pub(crate) closing: AtomicBool,
    /// Detached jobs that were accepted, less those that have run.
    pub(crate) pending_jobs: AtomicIsize,
    /// Whether a task may block until another has run.
    pub(crate) hands_over: bool,
}

impl Shared {
    pub(crate) fn add_pending_jobs(&self, jobs: isize) {
        self.pending_jobs.fetch_add(jobs, Relaxed);
    }
}

pub(crate) struct Env {
    pub(crate) rng: Rng,
    pub(crate) shared: Arc<Shared>,
    /// Whether [`attempt`](Self::attempt) ever gives up. A retry would make up for a lost wake, so
    /// most scenarios never do.
    cancels: bool,
}

impl Env {
    pub(crate) fn new(mut rng: Rng, shared: Arc<Shared>) -> Self {
        Self {
            cancels: rng.u8(..3) == 0,
            rng,
            shared,
        }
    }

    pub(crate) fn fork(&mut self) -> Self {
        Self::new(self.rng.fork(), self.shared.clone())
    }

    pub(crate) fn token(&self) -> Token {
        self.shared.drops.token()
    }

    pub(crate) fn is_closing(&self) -> bool {
        self.shared.closing.load(SeqCst)
    }

    pub(crate) fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(..odds) == 0
    }

    /// A number in `range`, with each order of magnitude about as likely as the next.
    pub(crate) fn size(&mut self, range: RangeInclusive<usize>) -> usize {
        let (least, span) = (*range.start(), range.end() - range.start());
        let shift = self.rng.u32(..=span.max(1).ilog2());
        least + self.rng.usize(..=span >> shift)
    }

    /// A time of at most `micros` microseconds.
    pub(crate) fn time(&mut self, micros: usize) -> Duration {
        Duration::from_micros(self.size(0..=micros) as u64)
    }

    /// Spawns a task that holds a token.
    #[track_caller]
    pub(crate) fn spawn<F>(&mut self, body: impl FnOnce(Self) -> F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let (token, body) = (self.token(), body(self.fork()));
        task::spawn(async move {
            let _token = token;
            body.await
        })
    }

    /// Goes straight on, yields, or sleeps briefly.
    pub(crate) async fn maybe_pause(&mut self) {
        match self.rng.u8(..8) {
            0 => sleep(self.time(500)).await,
            1 | 2 => yield_now().await,
            _ => {}
        }
    }

    /// Waits for `future`, or perhaps cancels it after one poll or a short time.
    pub(crate) async fn attempt<F: Future>(&mut self, future: F) -> Option<F::Output> {
        match self.rng.u8(..3) {
            0 if self.cancels => future.now_or_never(),
            1 if self.cancels => timeout(self.time(300), future).await.ok(),
            _ => Some(future.await),
        }
    }

    /// Unwraps `result`. If a shutdown explains the error, it waits to be dropped instead.
    #[track_caller]
    pub(crate) fn ok<T, E: Debug>(
        &self,
        result: Result<T, E>,
    ) -> impl Future<Output = T> + use<T, E> {
        let value = match result {
            Ok(value) => Some(value),
            Err(_) if self.is_closing() => None,
            Err(error) => panic!("{error:?} at {}", Location::caller()),
        };
        async {
            match value {
                Some(value) => value,
                None => pending().await,
            }
        }
    }

    pub(crate) async fn join<T>(&self, task: JoinHandle<T>) -> T {
        self.ok(task.await).await
    }

    pub(crate) async fn join_all<T>(&self, tasks: Vec<JoinHandle<T>>) -> Vec<T> {
        let mut outputs = Vec::new();
        for task in tasks {
            outputs.push(self.join(task).await);
        }
        outputs
    }
}

/// Panics on purpose. It does not call the panic hook, which is for failed checks.
pub(crate) fn panic_quietly<T: Send + 'static>(payload: T) -> ! {
    panic::resume_unwind(Box::new(payload))
}
