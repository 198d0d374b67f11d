//! The thread that delivers stall reports and notices.
//!
//! A hook may be slow and stderr may be a full pipe, so the monitor only queues what it has to say.
//! The thread starts with the monitor, since by the time of a message stalled tasks may hold every
//! thread that the OS allows. Without a monitor it starts with the first message.

use std::collections::{HashMap, VecDeque};
use std::panic::Location;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fmt, mem};

use super::notice;
use crate::sync::{Condvar, Mutex};
use crate::{Scheduler, StallHook, StallReport, contain, context};

/// After a line is printed, others like it are only counted for this long.
const QUIET_FOR: Duration = Duration::from_secs(10);

/// Reports that may wait for a slow hook. Further ones are counted instead.
const BACKLOG: usize = 4096;

/// How long shutdown waits for the last reports to be delivered.
const LAST_REPORTS_WITHIN: Duration = Duration::from_secs(2);

pub(crate) struct Reporter {
    hook: Option<StallHook>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Message>,
    overflowed: u64,
    stalls: u64,
    /// When each notice was last queued. The monitor would repeat one at every look.
    notices: HashMap<String, Instant>,
    thread: Option<JoinHandle<()>>,
    stopped: bool,
    drained: bool,
}

enum Message {
    Stall(StallReport),
    Notice(String),
}

impl Reporter {
    pub(crate) fn new(hook: Option<StallHook>) -> Self {
        Self {
            hook,
            state: Mutex::default(),
            changed: Condvar::new(),
        }
    }

    pub(crate) fn stalls(&self) -> u64 {
        self.state.lock().stalls
    }

    pub(crate) fn report(&self, scheduler: &Scheduler, report: StallReport) {
        let mut state = self.state.lock();
        state.stalls += 1;
        self.post(&mut state, scheduler, Message::Stall(report));
    }

    /// Says something about the runtime as a whole, unless it has just been said.
    pub(crate) fn notice(&self, scheduler: &Scheduler, line: String) {
        let mut state = self.state.lock();
        state
            .notices
            .retain(|_, posted| posted.elapsed() < QUIET_FOR);
        if !state.notices.contains_key(&line) {
            state.notices.insert(line.clone(), Instant::now());
            self.post(&mut state, scheduler, Message::Notice(line));
        }
    }

    fn post(&self, state: &mut State, scheduler: &Scheduler, message: Message) {
        if state.queue.len() < BACKLOG {
            state.queue.push_back(message);
        } else {
            state.overflowed += 1;
        }
        Self::ensure_thread(state, scheduler);
        self.changed.notify_one();
    }

    pub(crate) fn start(&self, scheduler: &Scheduler) {
        Self::ensure_thread(&mut self.state.lock(), scheduler);
    }

    fn ensure_thread(state: &mut State, scheduler: &Scheduler) {
        if state.thread.is_none() && !state.stopped {
            // If the OS refuses the thread, the next message tries again, and shutdown delivers.
            let scheduler = scheduler.clone();
            let deliver = move || {
                let (_entered, shared) = (scheduler.enter(), scheduler.shared());
                context::employed(shared, || {
                    context::outside_async(|| shared.reporter.deliver())
                });
            };
            state.thread = thread::Builder::new()
                .name("tendu-reporter".into())
                .spawn(deliver)
                .ok();
        }
    }

    /// Delivers what is left, and ends the thread. A hook that does not return is left behind.
    pub(crate) fn stop(&self) {
        let mut state = self.state.lock();
        state.stopped = true;
        let Some(thread) = state.thread.take() else {
            drop(state);
            return self.deliver();
        };
        if thread.thread().id() == thread::current().id() {
            return;
        }
        self.changed.notify_one();
        let start = Instant::now();
        while !state.drained && (self.hook.is_none() || start.elapsed() < LAST_REPORTS_WITHIN) {
            state = self.changed.wait_timeout(state, LAST_REPORTS_WITHIN).0;
        }
        let drained = state.drained;
        drop(state);
        if drained {
            drop(thread.join());
        } else {
            warn(format_args!(
                "shutdown goes on without the stall hook, which has not returned"
            ));
        }
    }

    fn deliver(&self) {
        let mut printer = Printer::default();
        let mut state = self.state.lock();
        loop {
            let (message, overflowed) = (state.queue.pop_front(), mem::take(&mut state.overflowed));
            let done = message.is_none() && state.stopped;
            drop(state);
            if overflowed > 0 {
                warn(format_args!(
                    "{overflowed} stall report(s) came faster than the hook took them"
                ));
            }
            printer.summarize(Instant::now(), done, notice);
            match message {
                Some(Message::Notice(line)) => warn(format_args!("{line}")),
                Some(Message::Stall(report)) => self.hand_on(&report, &mut printer),
                None if done => {
                    self.state.lock().drained = true;
                    return self.changed.notify_one();
                }
                None => {}
            }
            state = self.state.lock();
            if state.queue.is_empty() && !state.stopped {
                state = match printer.next_summary() {
                    None => self.changed.wait(state),
                    Some(at) => {
                        let left = at.saturating_duration_since(Instant::now());
                        self.changed.wait_timeout(state, left).0
                    }
                };
            }
        }
    }

    fn hand_on(&self, report: &StallReport, printer: &mut Printer) {
        #[cfg(feature = "tracing")]
        contain(|| {
            tracing::warn!(
                target: "tendu::stall",
                task_id = %report.task_id(),
                task_name = ?report.task_name(),
                location = %report.location(),
                duration = ?report.duration(),
                kind = ?report.kind(),
                "{report}",
            );
        });
        match &self.hook {
            Some(hook) => contain(|| hook(report)),
            None => printer.print(report, Instant::now(), notice),
        }
    }
}

fn warn(line: fmt::Arguments<'_>) {
    #[cfg(feature = "tracing")]
    contain(|| tracing::warn!(target: "tendu::runtime", "{line}"));
    notice(line);
}

/// A spawn site and a task name.
type Source = (&'static Location<'static>, Option<Arc<str>>);

/// The default hook: prints the first stall from each source, and counts its repeats.
#[derive(Default)]
struct Printer {
    quiet: HashMap<Source, Quiet>,
}

struct Quiet {
    until: Instant,
    repeats: u64,
}

impl Printer {
    fn print(&mut self, report: &StallReport, now: Instant, out: impl FnOnce(fmt::Arguments<'_>)) {
        let source = (report.location(), report.name.clone());
        self.quiet
            .entry(source)
            .and_modify(|quiet| quiet.repeats += 1)
            .or_insert_with(|| {
                out(format_args!("{report}"));
                Quiet {
                    until: now + QUIET_FOR,
                    repeats: 0,
                }
            });
    }

    fn next_summary(&self) -> Option<Instant> {
        self.quiet.values().map(|quiet| quiet.until).min()
    }

    /// Prints the counts of the sources whose quiet time is over, or of `all`.
    fn summarize(&mut self, now: Instant, all: bool, mut out: impl FnMut(fmt::Arguments<'_>)) {
        self.quiet.retain(|(location, name), quiet| {
            let over = all || quiet.until <= now;
            if over && quiet.repeats > 0 {
                let named = name
                    .as_ref()
                    .map_or(String::new(), |name| format!(" named {name:?}"));
                let repeats = quiet.repeats;
                out(format_args!(
                    "{repeats} more stall(s) in tasks{named} spawned at {location}"
                ));
            }
            !over
        });
    }
}
