//! The stage that copies stacks while their polls still run, and adds up short blocking polls.
//!
//! It runs no user code and loads no symbols, so it is always prompt.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};
use std::{fmt, mem};

use super::printer::{self, Printer};
use super::tally::{Class, Tally, Total};
use super::{SpawnSite, StallKind, StallReport, StallSettings};
use crate::background::{self, Background, Next};
use crate::stack::{Addresses, StackReader};
use crate::{OsThread, lock};

/// Threads share this many locks for the ends of their polls.
const SHARDS: usize = 16;

/// Sampling starts once one shard has seen this fraction of the threshold, so that there are
/// samples by the time that all of them together reach it.
const START_AT_ONE_IN: u32 = 4 * SHARDS as u32;

/// Each sample makes the pause before the next this much longer, up to a limit. A short burst thus
/// gets enough samples, and blocking that goes on for ever costs about 0.1% of one core.
const PAUSE_STEP: Duration = Duration::from_micros(250);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// How many polls in a row are tried for one sample, if they end too soon.
const POLLS_PER_SAMPLE: usize = 3;

/// How often the shards are added up while polls keep blocking.
const COLLECT_EVERY: Duration = Duration::from_millis(100);

const BACKLOG: usize = 8192;

/// One of the executor's threads.
pub trait PollingThread: Send + Sync {
    /// The thread as the OS knows it.
    fn os_thread(&self) -> OsThread;

    /// A number that changes when a poll ends.
    fn poll_number(&self) -> u64;
}

/// A poll that is holding its thread, or is expected to.
#[derive(Clone)]
pub struct HeldPoll {
    /// The thread that it runs on.
    pub thread: Arc<dyn PollingThread>,
    /// The thread's poll number during it.
    pub number: u64,
    /// Where its task was spawned.
    pub location: SpawnSite,
}

impl HeldPoll {
    pub(crate) fn is_running(&self) -> bool {
        self.thread.poll_number() == self.number
    }
}

impl fmt::Debug for HeldPoll {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HeldPoll")
            .field("location", &self.location)
            .finish_non_exhaustive()
    }
}

/// A poll whose stack is wanted, and whose end is awaited.
struct Watched {
    poll: HeldPoll,
    /// Its report and the time of that, if it is a stall and not a sample.
    stall: Option<(StallReport, Instant)>,
    stack: OnceLock<Addresses>,
}

impl Watched {
    fn new(poll: HeldPoll, stall: Option<(StallReport, Instant)>) -> Arc<Self> {
        let stack = OnceLock::new();
        Arc::new(Self { poll, stall, stack })
    }
}

enum Job {
    Stall(Arc<Watched>),
    Sample(HeldPoll),
    Ended(Arc<Watched>, SpawnSite, Duration),
    Foreign(StallReport, Vec<OsThread>),
    /// Only starts the thread, which then collects the shards.
    Start,
}

#[derive(Default)]
#[repr(align(128))]
struct Shard(Mutex<Polls>);

#[derive(Default)]
struct Polls {
    watched: Vec<(OsThread, Arc<Watched>)>,
    totals: HashMap<Class, Total>,
    /// The sum of the totals.
    time: Duration,
}

pub(super) struct Sampler {
    pub(super) printer: Arc<Printer>,
    threshold: Duration,
    computing_stacks: bool,
    jobs: Background<Job>,
    shards: [Shard; SHARDS],
    tally: Mutex<Tally>,
    epoch: Instant,
    /// When the next sample is wanted, in nanoseconds from the epoch, or `NEVER`.
    sample_at: AtomicU64,
    samples_in_a_row: AtomicU32,
}

const NEVER: u64 = u64::MAX;

impl Sampler {
    pub(super) fn new(settings: &StallSettings) -> Self {
        Self {
            printer: Arc::new(Printer::new(settings)),
            threshold: settings.threshold(),
            computing_stacks: settings.computing_stacks == Some(true),
            jobs: Background::new(BACKLOG),
            shards: Default::default(),
            tally: Mutex::default(),
            epoch: Instant::now(),
            sample_at: AtomicU64::new(NEVER),
            samples_in_a_row: AtomicU32::new(0),
        }
    }

    /// Says whether a sample is due, to one caller only.
    #[inline]
    pub(super) fn claim_sample(&self) -> bool {
        let due = self.sample_at.load(Relaxed);
        if due == NEVER {
            return false;
        }
        let now = self.epoch.elapsed();
        let pause = (PAUSE_STEP * self.samples_in_a_row.load(Relaxed)).min(LONGEST_PAUSE);
        let next = (now + pause).as_nanos() as u64;
        let claimed = now.as_nanos() >= due.into()
            && (self.sample_at.compare_exchange(due, next, Relaxed, Relaxed)).is_ok();
        if claimed && pause < LONGEST_PAUSE {
            self.samples_in_a_row.fetch_add(1, Relaxed);
        }
        claimed
    }

    /// Has the stack of a stalled poll read, and its end reported.
    pub(super) fn watch_stall(self: &Arc<Self>, poll: HeldPoll, report: StallReport) {
        let watched = Watched::new(poll, Some((report, Instant::now())));
        // Queued before the poll can be found to end, so that the two jobs are in order.
        self.send(Job::Stall(watched.clone()));
        self.await_end(watched);
    }

    pub(super) fn sample(self: &Arc<Self>, poll: HeldPoll) {
        self.send(Job::Sample(poll));
    }

    fn await_end(&self, watched: Arc<Watched>) {
        let thread = watched.poll.thread.os_thread();
        let mut polls = lock(self.shard(thread));
        // A thread has one entry. A stall replaces a sample of the same poll, but not the reverse.
        let earlier = polls.watched.iter().position(|(it, _)| *it == thread);
        let earlier = earlier.map(|index| polls.watched.swap_remove(index).1);
        let same_stall = earlier.filter(|it| it.stall.is_some() && it.poll.is_running());
        polls.watched.push((thread, same_stall.unwrap_or(watched)));
    }

    pub(super) fn watch_foreign(self: &Arc<Self>, report: StallReport, threads: Vec<OsThread>) {
        self.send(Job::Foreign(report, threads));
    }

    pub(super) fn poll_ended(
        self: &Arc<Self>,
        (thread, number): (OsThread, u64),
        location: SpawnSite,
        length: Duration,
        kind: StallKind,
    ) {
        let mut polls = lock(self.shard(thread));
        let entry = polls.watched.iter().position(|(it, _)| *it == thread);
        let watched = entry.map(|index| polls.watched.swap_remove(index).1);
        let watched = watched.filter(|watched| watched.poll.number == number);
        let stall = watched.as_ref().and_then(|watched| watched.stall.as_ref());
        let mut starts_sampling = false;
        // A poll far beyond the threshold would have been reported, unless the process was stopped.
        if kind == StallKind::Blocked
            && stall.is_none()
            && length < self.threshold.saturating_mul(2)
        {
            let total = polls.totals.entry(Class::of(location, length)).or_default();
            let time = length;
            *total += Total { polls: 1.0, time };
            let enough = self.threshold / START_AT_ONE_IN;
            starts_sampling = polls.time <= enough && polls.time + length > enough;
            polls.time += length;
        }
        drop(polls);

        let seen = stall.map(|(report, reported_at)| report.duration + reported_at.elapsed());
        if starts_sampling {
            let _ = self.sample_at.compare_exchange(NEVER, 0, Relaxed, Relaxed);
        }
        let job = match watched {
            Some(watched) => Job::Ended(watched, location, length.max(seen.unwrap_or_default())),
            None if starts_sampling => Job::Start,
            None => return,
        };
        self.send(job);
    }

    fn shard(&self, thread: OsThread) -> &Mutex<Polls> {
        &self.shards[thread.id as usize % SHARDS].0
    }

    fn send(self: &Arc<Self>, job: Job) {
        let start = || {
            let sampler = self.clone();
            background::spawn("tendu-sampler", move || sampler.run())
        };
        if self.jobs.send(job, start).is_ok() {
            return;
        }
        // The OS has no thread to give. Without a stack, a report is quick enough for the monitor.
        for job in self.jobs.take_stranded() {
            let report = match job {
                Job::Stall(watched) => watched.stall.as_ref().map(|(report, _)| report.clone()),
                Job::Foreign(report, _) => Some(report),
                Job::Sample(_) | Job::Start => None,
                Job::Ended(..) => {
                    self.handle(job, &mut StackReader::default());
                    None
                }
            };
            if let Some(report) = report {
                self.printer.send_stall(report, Vec::new());
            }
        }
    }

    fn run(&self) {
        let (mut reader, mut collect_at) = (StackReader::default(), None);
        loop {
            match self.jobs.next(collect_at) {
                Next::Item(job) => {
                    self.handle(job, &mut reader);
                    collect_at.get_or_insert_with(|| Instant::now() + COLLECT_EVERY);
                }
                Next::Due if self.collect(false) => {
                    collect_at = Some(Instant::now() + COLLECT_EVERY);
                }
                Next::Due => {
                    self.samples_in_a_row.store(0, Relaxed);
                    collect_at = None;
                }
                Next::Exit => return,
            }
        }
    }

    fn handle(&self, job: Job, reader: &mut StackReader) {
        match job {
            Job::Stall(watched) => {
                let (thread, is_running) = (watched.poll.thread.os_thread(), || {
                    watched.poll.is_running()
                });
                let Some((report, _)) = &watched.stall else {
                    return;
                };
                let stack = match report.kind {
                    StallKind::Blocked => reader.blocked(thread, true, &is_running),
                    StallKind::Computing if self.computing_stacks => {
                        reader.running(thread, &is_running)
                    }
                    StallKind::Computing => None,
                };
                let stacks = Vec::from_iter(stack.map(|stack| (thread, stack)));
                self.printer.send_stall(report.clone(), stacks);
            }
            // The poll that was offered may be a quick one that always comes just before the one
            // that blocks. So the sample is of whichever poll the thread is in by now.
            Job::Sample(offered) => {
                for _ in 0..POLLS_PER_SAMPLE {
                    let number = offered.thread.poll_number();
                    let watched = Watched::new(
                        HeldPoll {
                            number,
                            ..offered.clone()
                        },
                        None,
                    );
                    self.await_end(watched.clone());
                    let is_running = || watched.poll.is_running();
                    let stack = reader.blocked(offered.thread.os_thread(), false, &is_running);
                    if stack.map(|stack| watched.stack.set(stack)).is_some() || is_running() {
                        break;
                    }
                }
            }
            Job::Ended(watched, location, length) => {
                if let Some((report, _)) = &watched.stall {
                    self.printer.send(printer::Job::Ended(report.id, length));
                } else if let Some(stack) = watched.stack.get() {
                    let class = Class::of(location, length);
                    lock(&self.tally).add_sample(class, stack.clone());
                }
            }
            Job::Foreign(mut report, threads) => {
                if threads.iter().all(|&thread| reader.is_running(thread)) {
                    report.kind = StallKind::Computing;
                }
                let read = |thread| Some((thread, reader.blocked(thread, true, &|| true)?));
                let stacks = threads.into_iter().filter_map(read).collect();
                self.printer.send_stall(report, stacks);
            }
            Job::Start => {}
        }
    }

    /// Adds up the shards, and passes on what has reached the threshold. Says if they had anything.
    fn collect(&self, last: bool) -> bool {
        let (mut tally, mut found) = (lock(&self.tally), false);
        for shard in &self.shards {
            let mut polls = lock(&shard.0);
            polls.time = Duration::ZERO;
            for (class, total) in mem::take(&mut polls.totals) {
                tally.add(class, total);
                found = true;
            }
            // The entry of a sample stays behind if its poll did not hold the thread after all.
            (polls.watched).retain(|(_, it)| !last && (it.stall.is_some() || it.poll.is_running()));
        }
        let mut shares = tally.share_out(self.threshold, Instant::now(), last);
        // Where stacks can be read, polls that never gave one were most likely waiting for a core.
        shares.retain(|share| share.stack.is_some() || !StackReader::is_available());
        drop(tally);
        if !shares.is_empty() {
            self.printer.send(printer::Job::Shares(shares));
        }
        found
    }

    /// Passes on everything so far, or for the `last` time.
    pub(super) fn settle(&self, within: Duration, last: bool) {
        match last {
            true => self.jobs.close(within),
            false => self.jobs.settle(within),
        };
        self.collect(last);
    }
}
