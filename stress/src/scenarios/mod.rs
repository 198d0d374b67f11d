//! The work that a round mixes. Each scenario uses one part of the runtime, and checks the results.

mod actors;
mod bytes;
mod files;
mod pools;
mod sockets;
mod stalls;
mod sustained;
mod tasks;
mod timers;
mod two_runtimes;

use std::sync::Arc;

use fastrand::Rng;
use futures::future::BoxFuture;

pub(crate) use self::pools::Account;
use crate::drops::DropTracker;
use crate::env::{Env, Shared};

type Scenario = fn(Env) -> BoxFuture<'static, ()>;

macro_rules! scenarios {
    ($($scenario:path),* $(,)?) => {
        &[$((stringify!($scenario), |env| Box::pin($scenario(env)))),*]
    };
}

const SCENARIOS: &[(&str, Scenario)] = scenarios![
    actors::orderly,
    actors::cut_off,
    files::at_the_cursor,
    files::at_offsets,
    two_runtimes::inherited_waits,
    pools::offloaded,
    pools::named,
    pools::leased,
    sockets::tcp,
    sockets::unix,
    sockets::conversation,
    sockets::datagrams,
    stalls::unwrapped,
    stalls::dependent,
    sustained::crowd,
    tasks::tree,
    tasks::aborts,
    tasks::panics,
    tasks::set,
    tasks::channel,
    tasks::left_behind,
    timers::sleeps,
    timers::passed_on,
    timers::ticks,
];

pub(crate) fn shared(rng: &mut Rng, hands_over: bool) -> Arc<Shared> {
    let drops = DropTracker::new();
    Arc::new(Shared {
        pool: pools::build(rng, drops.clone()),
        drops,
        folder: tempfile::tempdir().expect("a temporary folder"),
        closing: false.into(),
        pending_jobs: 0.into(),
        hands_over,
    })
}

/// Runs a few scenarios, one after another.
pub(crate) async fn run_some(mut env: Env) {
    for _ in 0..env.size(1..=6) {
        let scenario = SCENARIOS[env.rng.usize(..SCENARIOS.len())];
        let task = start(&mut env, scenario);
        env.join(task).await;
    }
}

/// Runs every scenario at once on the current runtime, which may have any settings.
///
/// # Panics
///
/// If a check fails.
pub async fn run_all(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let shared = shared(&mut rng, false);
    let mut env = Env::new(rng, shared);
    let tasks = SCENARIOS.iter().map(|&scenario| start(&mut env, scenario));
    let tasks = tasks.collect();
    env.join_all(tasks).await;
}

/// The task has the scenario's name, for the dump of a hang.
fn start(env: &mut Env, (name, scenario): (&str, Scenario)) -> tendu::task::JoinHandle<()> {
    let (token, scenario) = (env.token(), scenario(env.fork()));
    tendu::task::Builder::new().name(name).spawn(async move {
        let _token = token;
        scenario.await;
    })
}
