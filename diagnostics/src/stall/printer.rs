//! The stage that names frames, and passes reports on to the log, the hook and `block_on`.

use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use std::{io, mem};

use super::log::Log;
use super::tally::Share;
use super::{OnStall, StallHook, StallReport, StallSettings};
use crate::background::{self, Background, Next};
use crate::stack::{Addresses, Stack, Symbols};
use crate::{Id, OsThread, contain, lock, notice};

/// Reports that may wait for a slow hook. Further ones are counted instead.
const HOOK_BACKLOG: usize = 4096;

/// How long shutdown waits for the hook to take the last reports.
const HOOK_WITHIN: Duration = Duration::from_secs(2);

/// The same for naming their frames, which takes seconds in a large program's debug build.
const NAMING_WITHIN: Duration = Duration::from_secs(20);

/// How long the symbols stay loaded after they were last needed, as new reports come in bursts.
const KEEP_SYMBOLS_FOR: Duration = Duration::from_secs(1);

pub(super) type Spawner =
    Arc<dyn Fn(Box<dyn FnOnce() + Send>) -> io::Result<JoinHandle<()>> + Send + Sync>;

pub(super) enum Job {
    /// A stall, with the stacks of the threads that may be its cause.
    Stall(Unnamed, Vec<(OsThread, Addresses)>),
    Ended(Id, Duration),
    Shares(Vec<Share>),
}

/// A report whose stack a hook may be waiting for. If it is dropped unnamed, the stack is empty.
pub(super) struct Unnamed(StallReport);

impl Drop for Unnamed {
    fn drop(&mut self) {
        self.0.stack.get_or_init(Stack::default);
    }
}

pub(super) struct Printer {
    jobs: Background<Job>,
    symbols: Mutex<Symbols>,
    log: Mutex<Log>,
    hook: Mutex<Option<StallHook>>,
    hook_jobs: Background<StallReport>,
    spawner: Mutex<Option<Spawner>>,
    /// Present if a stall is to make `block_on` fail.
    pub(super) failure: Option<Mutex<Failure>>,
}

#[derive(Default)]
pub(super) struct Failure {
    /// The first report of all. Every `block_on` from then on ends with it.
    pub(super) report: Option<String>,
    pub(super) waiters: Vec<Waker>,
}

impl Printer {
    pub(super) fn new(settings: &StallSettings) -> Self {
        Self {
            jobs: Background::new(2 * HOOK_BACKLOG),
            symbols: Mutex::default(),
            log: Mutex::new(Log::new(settings.threshold(), settings.hook.is_some())),
            hook: Mutex::new(settings.hook.clone()),
            hook_jobs: Background::new(HOOK_BACKLOG),
            spawner: Mutex::default(),
            failure: (settings.on_stall == Some(OnStall::Fail)).then(Mutex::default),
        }
    }

    /// The hook gets a task's stall at once, so that it can look at the runtime while that lasts.
    pub(super) fn send_stall(
        self: &Arc<Self>,
        report: StallReport,
        stacks: Vec<(OsThread, Addresses)>,
    ) {
        if report.foreign_advice.is_none() {
            self.send_to_hook(report.clone());
        }
        self.send(Job::Stall(Unnamed(report), stacks));
    }

    pub(super) fn send(self: &Arc<Self>, job: Job) {
        let printer = self.clone();
        let start = || background::spawn("tendu-printer", move || printer.run());
        if self.jobs.send(job, start).is_err() {
            for job in self.jobs.take_stranded() {
                self.handle(job);
            }
        }
    }

    fn run(self: Arc<Self>) {
        loop {
            let unload_at = lock(&self.symbols).used_at.map(|at| at + KEEP_SYMBOLS_FOR);
            let summary_at = lock(&self.log).next_summary();
            match self
                .jobs
                .next(unload_at.into_iter().chain(summary_at).min())
            {
                Next::Item(job) => self.handle(job),
                Next::Due => {
                    lock(&self.symbols).unload();
                    let mut log = lock(&self.log);
                    log.summarize(Instant::now());
                    log.send();
                }
                Next::Exit => return,
            }
        }
    }

    fn handle(self: &Arc<Self>, job: Job) {
        match job {
            Job::Stall(unnamed, stacks) => {
                let (mut report, has_stack) = (unnamed.0.clone(), !stacks.is_empty());
                for (thread, addresses) in stacks {
                    let stack = lock(&self.symbols).stack(&addresses);
                    // Of another runtime's threads, the idle ones have no frame of the user's.
                    if report.foreign_advice.is_none() || stack.call_site().is_some() {
                        report.stack.get_or_init(|| stack);
                        report.thread_id = thread.id;
                        break;
                    }
                }
                drop(unnamed);
                lock(&self.log).stall(&report, has_stack, Instant::now());
                self.fail(format!("{report:#}"));
                if report.foreign_advice.is_some() {
                    self.send_to_hook(report);
                }
            }
            Job::Ended(id, length) => lock(&self.log).ended(id, length),
            Job::Shares(shares) => {
                let name = |share: Share| {
                    let stack = share
                        .stack
                        .map(|addresses| lock(&self.symbols).stack(&addresses));
                    (share.location, stack.unwrap_or_default(), share.total)
                };
                let shares = shares.into_iter().map(name).collect();
                let first = lock(&self.log).short_polls(shares, Instant::now());
                first.into_iter().for_each(|report| self.fail(report));
            }
        }
        lock(&self.log).send();
    }

    fn fail(&self, report: String) {
        if let Some(failure) = &self.failure {
            let mut failure = lock(failure);
            failure.report.get_or_insert(report);
            let waiters = mem::take(&mut failure.waiters);
            drop(failure);
            waiters.into_iter().for_each(Waker::wake);
        }
    }

    /// Starts the hook's thread, if there is a hook. It stays until shutdown, since by the time of
    /// a report stalled tasks may hold every thread that the OS allows.
    pub(super) fn start_hook(self: &Arc<Self>, spawner: Spawner) {
        *lock(&self.spawner) = Some(spawner);
        if lock(&self.hook).is_some() {
            let _ = self.hook_jobs.wake(|| self.spawn_hook_thread());
        }
    }

    fn send_to_hook(self: &Arc<Self>, report: StallReport) {
        if lock(&self.hook).is_some() {
            // If the OS refuses the thread, the report waits for the next, or for shutdown.
            let _ = self.hook_jobs.send(report, || self.spawn_hook_thread());
        }
    }

    fn spawn_hook_thread(self: &Arc<Self>) -> io::Result<JoinHandle<()>> {
        let (printer, hook) = (self.clone(), lock(&self.hook).clone());
        let never = Instant::now() + Duration::from_secs(u32::MAX.into());
        let run = move || {
            while let Next::Item(report) = printer.hook_jobs.next(Some(never)) {
                hook.as_ref().and_then(|hook| contain(|| hook(&report)));
                if let dropped @ 1.. = printer.hook_jobs.take_dropped() {
                    let line = "stall report(s) came faster than the hook took them";
                    notice(format_args!("{dropped} {line}"));
                }
            }
        };
        match lock(&self.spawner).clone() {
            Some(spawner) => spawner(Box::new(run)),
            None => background::spawn("tendu-reporter", run),
        }
    }

    pub(super) fn settle(&self) {
        self.jobs.settle(NAMING_WITHIN);
    }

    /// Prints the last counts, and lets the hook take what is left.
    pub(super) fn stop(&self) {
        if self.jobs.close(NAMING_WITHIN) {
            *lock(&self.symbols) = Symbols::default();
        }
        let mut log = lock(&self.log);
        log.finish();
        log.send();
        drop(log);
        if !self.hook_jobs.close(HOOK_WITHIN) {
            notice(format_args!(
                "shutdown goes on without the stall hook, which has not returned"
            ));
        }
        // Both may hold the runtime, which holds this.
        let (hook, _spawner) = (lock(&self.hook).take(), lock(&self.spawner).take());
        for report in self.hook_jobs.take_stranded() {
            hook.as_ref().and_then(|hook| contain(|| hook(&report)));
        }
    }
}
