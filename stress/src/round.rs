//! One runtime, from its building to the end of its shutdown.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{panic, thread};

use fastrand::Rng;
use futures::executor::block_on;
use tendu::runtime::{Builder, Handle, Runtime};
use tendu::time::sleep;

use crate::drops::DropTracker;
use crate::env::Env;
use crate::scenarios::{self, run_some};

/// The numbers of workers that a round chooses among. 0 stands for the current-thread flavour.
const WORKERS: [usize; 5] = [0, 1, 2, 8, 64];

/// How long a round may go without starting or dropping anything before it counts as hung.
const PATIENCE: Duration = Duration::from_secs(30);

/// How often a round is checked for that.
const CHECK_EVERY: Duration = Duration::from_millis(250);

/// The most tasks that another thread spawns.
const OUTSIDE_SPAWNS: usize = 200;

/// A runtime's settings, its work and its ending, all drawn from one seed.
#[derive(Clone, Copy, Debug)]
pub struct Round {
    /// What everything is drawn from.
    pub seed: u64,
    /// How many workers there are, if that is not to be drawn. 0 is the current-thread flavour.
    pub workers: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
enum Ending {
    Drop,
    Timeout(Duration),
    InOwnTask,
    InOwnJob,
}

impl Round {
    /// The round that follows this one.
    #[must_use]
    pub fn next(self) -> Self {
        let seed = Rng::with_seed(!self.seed).u64(..);
        Self { seed, ..self }
    }

    /// Runs the round, and gives the number of values whose drops it checked.
    ///
    /// # Panics
    ///
    /// If a check fails, or with the seed and a task dump if the round hangs.
    pub fn run(self) -> usize {
        let mut rng = Rng::with_seed(self.seed);
        let drawn = pick(&mut rng, WORKERS);
        let workers = self.workers.unwrap_or(drawn);
        let (runtime, hands_over) = build(&mut rng, workers);
        let shared = scenarios::shared(&mut rng, hands_over);
        let (handle, drops) = (runtime.handle().clone(), shared.drops.clone());

        let (running, ended) = mpsc::channel::<()>();
        let driver = thread::spawn(move || {
            let _running = running;
            drive(runtime, Env::new(rng, shared));
        });
        self.watch(&handle, &drops, || {
            ended.recv_timeout(CHECK_EVERY) != Err(RecvTimeoutError::Timeout)
        });
        if let Err(payload) = driver.join() {
            panic::resume_unwind(payload);
        }
        // Some endings finish in the background.
        self.watch(&handle, &drops, || {
            thread::sleep(Duration::from_micros(200));
            drops.alive() == 0 && handle.metrics().num_alive_tasks() == 0
        });
        drops.issued()
    }

    /// Calls `is_over`, which waits a little, for as long as it says no and there is progress.
    fn watch(self, handle: &Handle, drops: &DropTracker, mut is_over: impl FnMut() -> bool) {
        let (mut seen, mut since) = ((0, 0), Instant::now());
        while !is_over() {
            let progress = (drops.issued(), drops.alive());
            if progress != seen {
                (seen, since) = (progress, Instant::now());
            }
            assert!(
                since.elapsed() < PATIENCE,
                "the round with seed {} hangs, with {} values not dropped\n{}\n{:#?}",
                self.seed,
                progress.1,
                handle.dump(),
                handle.metrics(),
            );
        }
    }
}

pub(crate) fn pick<T: Copy, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    choices[rng.usize(..N)]
}

/// A keep-alive after which threads leave at once, between jobs, or not within a round.
pub(crate) fn keep_alive(rng: &mut Rng) -> Duration {
    Duration::from_micros(pick(rng, [0, 300, 5_000, 100_000_000]))
}

/// Also says whether every stalled task is sure to be replaced.
fn build(rng: &mut Rng, workers: usize) -> (Runtime, bool) {
    const PLENTY: usize = 512;

    let mut builder = match workers {
        0 => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    let spares = pick(rng, [0, 2, PLENTY, PLENTY]);
    builder
        .worker_threads(workers.max(1))
        .max_spare_threads(spares)
        .max_blocking_threads(pick(rng, [1, 4, 64]))
        .thread_keep_alive(keep_alive(rng));
    let report_after = Duration::from_millis(pick(rng, [1, 100]));
    if rng.bool() || workers > 0 {
        builder.report_stalls_after(report_after).on_stall(|_| {
            let _ = Handle::current().dump().to_string();
        });
    }
    let runtime = builder.build().expect("the runtime starts");
    (runtime, workers > 0 && spares == PLENTY)
}

/// Starts the scenarios, and shuts down after them or among them.
fn drive(runtime: Runtime, mut env: Env) {
    let entered = runtime.enter();
    // Few as often as many, since other work can make up for a lost wake.
    let tasks = (0..env.size(1..=48)).map(|_| env.spawn(run_some)).collect();
    drop(entered);
    let outsiders: Vec<_> = (0..env.rng.u8(..3))
        .map(|_| {
            let (handle, env) = (runtime.handle().clone(), env.fork());
            thread::spawn(move || use_from_outside(&handle, env))
        })
        .collect();

    if env.one_in(3) {
        let time = env.time(30_000);
        runtime.block_on(async { sleep(time).await });
    } else {
        runtime.block_on(env.join_all(tasks));
    }
    let endings = [
        Ending::Drop,
        Ending::Drop,
        Ending::Timeout(Duration::ZERO),
        Ending::Timeout(env.time(2_000)),
        Ending::InOwnTask,
        Ending::InOwnJob,
    ];
    env.shared.closing.store(true, SeqCst);
    let (ending, handle) = (pick(&mut env.rng, endings), runtime.handle().clone());
    match ending {
        Ending::Drop => drop(runtime),
        Ending::Timeout(patience) => runtime.shutdown_timeout(patience),
        Ending::InOwnTask => _ = handle.block_on(handle.spawn(async { drop(runtime) })),
        Ending::InOwnJob => _ = block_on(handle.spawn_blocking(|| drop(runtime))),
    }
    if matches!(ending, Ending::Drop) {
        let pending_jobs = env.shared.pending_jobs.load(Relaxed);
        assert!(
            pending_jobs <= 0,
            "shutdown did not wait for {pending_jobs} accepted jobs"
        );
    }
    for outsider in outsiders {
        outsider.join().expect("the outsider's checks hold");
    }
}

/// Uses the runtime from a thread of its own, and races with the shutdown.
fn use_from_outside(handle: &Handle, mut env: Env) {
    for number in 0..env.size(1..=OUTSIDE_SPAWNS) {
        let token = env.token();
        let flag = token.flag();
        let (wake, woken) = tendu::sync::oneshot::channel();
        let task = if env.one_in(4) {
            let _ = wake.send(number);
            handle.spawn_blocking(move || {
                drop(token);
                Ok(number)
            })
        } else {
            let task = handle.spawn(async move {
                let _token = token;
                woken.await
            });
            thread::sleep(env.time(300));
            let _ = wake.send(number);
            task
        };
        match block_on(task) {
            Ok(answer) => assert_eq!(answer, Ok(number)),
            Err(error) => assert!(error.is_cancelled() && env.is_closing(), "{error}"),
        }
        assert!(flag.is_dropped(), "a join ended before its task's drop");
    }
}
