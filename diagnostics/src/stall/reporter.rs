//! What the executor calls.

use std::future::poll_fn;
use std::panic::Location;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::Poll;
use std::thread::JoinHandle;
use std::time::Duration;
use std::{fmt, io};

use super::sampler::Sampler;
use super::{HeldPoll, OnStall, SpawnSite, StallKind, StallReport, StallSettings};
use crate::{Id, OsThread, flush, lock};

/// How long to wait for the last stacks to be copied.
const STACKS_WITHIN: Duration = Duration::from_secs(2);

/// A poll that has passed the threshold, and is still running.
#[derive(Debug)]
pub struct Stall {
    /// The poll.
    pub poll: HeldPoll,
    /// The id of its task.
    pub id: Id,
    /// What its task is called.
    pub name: Option<Arc<str>>,
    /// How long it has run.
    pub duration: Duration,
    /// How it has spent most of that time.
    pub kind: StallKind,
    /// Whether the worker's other work goes on without this thread.
    pub handed_over: bool,
}

/// Another runtime in this process that has stopped answering.
#[derive(Debug)]
pub struct ForeignStall {
    /// What to call it, as the subject of a sentence.
    pub name: &'static str,
    /// What the user should do.
    pub advice: &'static str,
    /// Its busy threads. The report has the stack of the first that is blocked in the user's code.
    pub threads: Vec<OsThread>,
    /// How long it has not answered.
    pub duration: Duration,
}

/// Turns what one runtime sees of its polls into reports.
///
/// The methods that tell it something never wait and run no user code, so the monitor can call them.
#[derive(Clone)]
pub struct Reporter {
    sampler: Arc<Sampler>,
    stalls: Arc<AtomicU64>,
    threshold: Duration,
    is_silent: bool,
}

impl Reporter {
    /// Makes a reporter. It has no thread until a poll holds one.
    pub fn new(settings: StallSettings) -> Self {
        Self {
            sampler: Arc::new(Sampler::new(&settings)),
            stalls: Arc::default(),
            threshold: settings.threshold(),
            is_silent: settings.on_stall == Some(OnStall::Ignore),
        }
    }

    /// Starts the thread that calls the hook, if there is a hook. [`stop`](Self::stop) drops `spawn`.
    pub fn set_spawner(
        &self,
        spawn: impl Fn(Box<dyn FnOnce() + Send>) -> io::Result<JoinHandle<()>> + Send + Sync + 'static,
    ) {
        self.sampler.printer.start_hook(Arc::new(spawn));
    }

    /// How long a poll runs before it is a stall.
    pub fn threshold(&self) -> Duration {
        self.threshold
    }

    /// Whether stalls are only counted.
    pub fn is_silent(&self) -> bool {
        self.is_silent
    }

    /// How many stalls there have been.
    pub fn stall_count(&self) -> u64 {
        self.stalls.load(Ordering::Acquire)
    }

    /// Reports a stall. [`poll_ended`](Self::poll_ended) gives its final length later.
    pub fn stall(&self, stall: Stall) {
        let report = StallReport {
            id: stall.id,
            name: stall.name,
            location: stall.poll.location,
            duration: stall.duration,
            kind: stall.kind,
            handed_over: stall.handed_over,
            thread_id: stall.poll.thread.os_thread().id,
            stack: Arc::default(),
            foreign_advice: None,
        };
        self.report(report, |report| {
            self.sampler.watch_stall(stall.poll, report)
        });
    }

    /// Reports another runtime like a stalled task, with the caller's line as its spawn site.
    #[track_caller]
    pub fn foreign_stall(&self, stall: ForeignStall) {
        let report = StallReport {
            id: Id::next(),
            name: Some(stall.name.into()),
            location: Location::caller(),
            duration: stall.duration,
            kind: StallKind::Blocked,
            handed_over: false,
            thread_id: stall.threads.first().map_or(0, |thread| thread.id),
            stack: Arc::default(),
            foreign_advice: Some(stall.advice),
        };
        self.report(report, |it| self.sampler.watch_foreign(it, stall.threads));
    }

    fn report(&self, report: StallReport, send: impl FnOnce(StallReport)) {
        if !self.is_silent {
            send(report);
        }
        // Counted last, so that whoever sees the count and then shuts down gets the report.
        self.stalls.fetch_add(1, Ordering::Release);
    }

    /// Offers a chance to read the stack of a poll that may be short. Most offers are declined, at
    /// the cost of reading the clock.
    #[inline]
    pub fn offer_sample(&self, poll: impl FnOnce() -> Option<HeldPoll>) {
        if self.sampler.claim_sample()
            && let Some(poll) = poll()
        {
            self.sampler.sample(poll);
        }
    }

    /// Records the end of a poll that held its thread. `number` is the one it had while it ran.
    pub fn poll_ended(
        &self,
        thread: OsThread,
        number: u64,
        location: SpawnSite,
        length: Duration,
        kind: StallKind,
    ) {
        if !self.is_silent {
            (self.sampler).poll_ended((thread, number), location, length, kind);
        }
    }

    /// Whether a stall is to make `block_on` panic.
    pub fn fails_on_stall(&self) -> bool {
        self.sampler.printer.failure.is_some()
    }

    /// Whether that has happened.
    pub fn has_failed(&self) -> bool {
        let failure = self.sampler.printer.failure.as_ref();
        failure.is_some_and(|failure| lock(failure).report.is_some())
    }

    /// Runs `future` until it ends or there is a report, which is then the error. If `future` ends
    /// first, this blocks until the reports that are on their way have been made.
    ///
    /// # Errors
    ///
    /// Only if the reporter [`fails_on_stall`](Self::fails_on_stall).
    pub async fn until_stall<F: Future>(&self, future: F) -> Result<F::Output, String> {
        let Some(failure) = &self.sampler.printer.failure else {
            return Ok(future.await);
        };
        let mut future = pin!(future);
        poll_fn(|cx| {
            let mut state = lock(failure);
            if let Some(report) = state.report.clone() {
                return Poll::Ready(Err(report));
            }
            if !state.waiters.iter().any(|it| it.will_wake(cx.waker())) {
                state.waiters.push(cx.waker().clone());
            }
            drop(state);
            future.as_mut().poll(cx).map(|output| {
                self.sampler.settle(STACKS_WITHIN, false);
                self.sampler.printer.settle();
                let mut state = lock(failure);
                state.waiters.retain(|it| !it.will_wake(cx.waker()));
                state.report.clone().map_or(Ok(output), Err)
            })
        })
        .await
    }

    /// Delivers what is left, and ends the threads. Every wait in it is bounded.
    pub fn stop(&self) {
        self.sampler.settle(STACKS_WITHIN, true);
        self.sampler.printer.stop();
        flush();
    }
}

impl fmt::Debug for Reporter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reporter")
            .field("threshold", &self.threshold)
            .finish_non_exhaustive()
    }
}
