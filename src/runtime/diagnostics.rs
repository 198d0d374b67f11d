//! Setting up a runtime's diagnostics, and the extra work that they give `block_on`.

use std::cell::Cell;
use std::panic::Location;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{io, thread};

use tendu_diagnostics::{
    HANG_AFTER, HangWatch, OnStall, Progress, Roots, StallSettings, print, seed_from_env,
    seed_random,
};
use tendu_executor::HoldSeat;

use super::dump_on::{self, DumpOnSignal};
use super::{Dump, Handle};
use crate::sync::oneshot;

/// What the `test` attribute expands to.
pub mod test {
    pub use tendu_diagnostics::with_seeds;

    /// Says that this thread's next runtime is a test's, and its next `block_on` the test's body.
    pub fn prepare(fail_on_stall: Option<bool>, seed: Option<u64>) {
        super::TEST.set(Some((fail_on_stall, seed)));
    }
}

thread_local! {
    /// The options of the test whose runtime is about to be built.
    static TEST: Cell<Option<(Option<bool>, Option<u64>)>> = const { Cell::new(None) };
    /// Whether the next `block_on` is the body of a test.
    static IS_TEST_BODY: Cell<bool> = const { Cell::new(false) };
}

/// What a builder has been told about diagnostics.
#[derive(Clone, Default)]
pub(super) struct Settings {
    pub(super) stalls: StallSettings,
    pub(super) fail_on_stall: Option<bool>,
    pub(super) seed: Option<u64>,
    dump_on: Option<libc::c_int>,
    is_test: bool,
}

impl Settings {
    /// Fills in what is not set: from the test's attribute, and then from the environment.
    pub(super) fn complete(mut self) -> io::Result<Self> {
        if let Some((fail_on_stall, seed)) = TEST.take() {
            (self.fail_on_stall, self.seed, self.is_test) = (fail_on_stall, seed, true);
        }
        self.stalls.on_stall = (self.fail_on_stall == Some(true)).then_some(OnStall::Fail);
        self.stalls = self.stalls.or_env()?;
        if self.fail_on_stall == Some(false) && self.stalls.on_stall == Some(OnStall::Fail) {
            self.stalls.on_stall = Some(OnStall::Report);
        }
        self.seed = self
            .seed
            .map_or_else(seed_from_env, |seed| Ok(Some(seed)))?;
        self.dump_on = dump_on::signal_from_env()?;
        Ok(self)
    }

    /// Applies what does not concern the reporter to a runtime that has just started.
    pub(super) fn apply(&self, handle: &Handle) -> io::Result<Option<DumpOnSignal>> {
        let (scheduler, instruments) = (handle.scheduler(), handle.scheduler().instruments());
        let dump_on = self
            .dump_on
            .map(|it| DumpOnSignal::start(it, scheduler))
            .transpose()?;
        if let Some(seed) = self.seed {
            instruments.seed.get_or_init(|| seed.into());
        }
        if self.is_test
            || self.seed.is_some()
            || dump_on.is_some()
            || scheduler.reporter().fails_on_stall()
        {
            instruments.roots.get_or_init(Roots::default);
        }
        if self.is_test {
            IS_TEST_BODY.set(true);
        }
        Ok(dump_on)
    }
}

impl Handle {
    /// Lists every live task with the stack of what it waits for, grouped so that a leak or a
    /// deadlock shows its line.
    ///
    /// Each task is polled once more, which every future must allow. If no worker is free to do
    /// that, the trace comes after a second or two without those stacks. It costs nothing until it
    /// is called.
    ///
    /// ```
    /// # #[tendu::main]
    /// # async fn main() {
    /// println!("{}", tendu::runtime::Handle::current().trace().await);
    /// # }
    /// ```
    pub async fn trace(&self) -> Dump {
        let (sender, trace) = oneshot::channel();
        let (scheduler, clock) = (self.scheduler().clone(), self.offload().hold_clock());
        // A thread of its own, since those of the pools may be what is stuck.
        let tracer = thread::Builder::new().name("tendu-trace".into());
        drop(tracer.spawn(move || {
            drop(sender.send(scheduler.trace()));
            drop(clock);
        }));
        trace.await.unwrap_or_else(|_| self.dump())
    }

    /// `block_on`, for a runtime that has `roots`.
    #[cold]
    #[track_caller]
    pub(super) fn block_on_supervised(
        &self,
        roots: &Roots,
        future: Pin<&mut dyn Future<Output = ()>>,
        hold: HoldSeat,
    ) {
        let (scheduler, location) = (self.scheduler(), Location::caller());
        let (reporter, is_test) = (scheduler.reporter(), IS_TEST_BODY.take());
        let _hang_watch = is_test.then(|| self.explain_a_hang());
        let _seeded = scheduler.instruments().seed.get().map(Seeded::new);
        let mut traced = pin!(roots.run(future));
        // A destructor may call this while the panic for a stall unwinds.
        if !reporter.fails_on_stall() || thread::panicking() {
            return scheduler.block_on(traced, hold);
        }
        let watched = async {
            match is_test {
                true => scheduler.watch_test(traced.as_mut(), location).await,
                false => traced.await,
            }
        };
        if let Err(report) = scheduler.block_on(pin!(reporter.until_stall(watched)), hold) {
            panic!("the runtime is set to fail on a stall: {report}");
        }
    }

    fn explain_a_hang(&self) -> HangWatch {
        let (handle, scheduler) = (self.clone(), self.scheduler().clone());
        let look = move || {
            let scheduler = handle.scheduler();
            let body = scheduler.instruments().roots.get().and_then(Roots::polls);
            match body.zip(scheduler.polls_if_idle()) {
                Some((body, tasks)) if !handle.offload().has_active_job() => {
                    Progress::IdleAt(body + tasks)
                }
                _ => Progress::Busy,
            }
        };
        let test = thread::current();
        HangWatch::start(look, move || {
            print(format_args!(
                "the test {:?} has had nothing to run, no timer and no blocking job for \
                 {HANG_AFTER:?}, and goes on waiting\n{}",
                test.name().unwrap_or_default(),
                scheduler.trace(),
            ));
        })
    }
}

/// While this lives, the thread draws its random numbers from a runtime's seed.
struct Seeded<'a> {
    runtime_seed: &'a AtomicU64,
    thread_seed: u64,
}

impl<'a> Seeded<'a> {
    fn new(runtime_seed: &'a AtomicU64) -> Self {
        let thread_seed = seed_random(runtime_seed.load(Relaxed));
        Self {
            runtime_seed,
            thread_seed,
        }
    }
}

impl Drop for Seeded<'_> {
    fn drop(&mut self) {
        self.runtime_seed
            .store(seed_random(self.thread_seed), Relaxed);
    }
}
