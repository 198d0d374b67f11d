//! The work that a round mixes. Each scene uses one part of the runtime, and checks the results.

mod actors;
mod bytes;
mod files;
mod neighbours;
mod pools;
mod sockets;
mod stalls;
mod tasks;
mod timers;

use std::sync::Arc;

use fastrand::Rng;
use futures::future::BoxFuture;

pub(crate) use self::pools::Account;
use crate::ledger::Ledger;
use crate::stage::{Props, Stage};

type Scene = fn(Stage) -> BoxFuture<'static, ()>;

macro_rules! scenes {
    ($($scene:path),* $(,)?) => {
        &[$((stringify!($scene), |stage| Box::pin($scene(stage)))),*]
    };
}

const SCENES: &[(&str, Scene)] = scenes![
    actors::orderly,
    actors::cut_off,
    files::at_the_cursor,
    files::at_offsets,
    neighbours::moving_in,
    pools::offloaded,
    pools::named,
    pools::leased,
    sockets::tcp,
    sockets::unix,
    sockets::conversation,
    sockets::datagrams,
    stalls::unwrapped,
    stalls::dependent,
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

pub(crate) fn props(rng: &mut Rng, hands_over: bool) -> Arc<Props> {
    let ledger = Ledger::new();
    Arc::new(Props {
        pool: pools::build(rng, ledger.clone()),
        ledger,
        folder: tempfile::tempdir().expect("a temporary folder"),
        closing: false.into(),
        owed: 0.into(),
        hands_over,
    })
}

/// Plays a few scenes, one after another.
pub(crate) async fn play(mut stage: Stage) {
    for _ in 0..stage.size(1..=6) {
        let scene = SCENES[stage.rng.usize(..SCENES.len())];
        let task = start(&mut stage, scene);
        stage.join(task).await;
    }
}

/// Plays every scene at once on the current runtime, which may have any settings.
///
/// # Panics
///
/// If a check fails.
pub async fn rehearse(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let props = props(&mut rng, false);
    let mut stage = Stage::new(rng, props);
    let tasks = SCENES.iter().map(|&scene| start(&mut stage, scene));
    let tasks = tasks.collect();
    stage.join_all(tasks).await;
}

/// The task has the scene's name, for the dump of a hang.
fn start(stage: &mut Stage, (name, scene): (&str, Scene)) -> tendu::task::JoinHandle<()> {
    let (token, scene) = (stage.token(), scene(stage.fork()));
    tendu::task::Builder::new().name(name).spawn(async move {
        let _token = token;
        scene.await;
    })
}
