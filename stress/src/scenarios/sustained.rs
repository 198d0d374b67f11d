//! A crowd of tasks that hold their threads all the time, beside a bystander of every kind.
//!
//! The crowd stops only when each of its members and each bystander has had its turns. So a task
//! that starves makes the round hang, however slow the machine is. The crowd takes no token while it
//! loops, because the round would count that as progress.

use std::io::Write;
use std::os::unix::net;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{iter, thread};

use futures::StreamExt;
use futures::channel::mpsc::{self, UnboundedSender};
use futures::executor::block_on;
use tendu::io::AsyncReadExt;
use tendu::net::UnixStream;
use tendu::runtime::Handle;
use tendu::task::{self, yield_now};
use tendu::time::sleep;

use super::stalls::compute;
use crate::env::Env;
use crate::round::pick;

/// Turns that every task must get.
const TURNS: usize = 6;

/// The most that one call from each member takes in all, in microseconds.
const CROWD_MICROS: usize = 30_000;

#[derive(Clone, Copy)]
enum Call {
    Block,
    Compute,
    /// Under the crowd's one `std` mutex.
    Convoy,
    /// In a task that is polled only once.
    FreshTask,
    /// It makes only some calls, so it enters and leaves the slow lane.
    Seldom,
}

struct Crowd {
    call: Call,
    hold: Duration,
    /// Between calls it sleeps this long, or else yields.
    pause: Option<Duration>,
    lock: Mutex<()>,
    /// Members that have not had their turns, and one for the bystanders.
    unfinished: AtomicUsize,
}

/// Some rounds allow so few spare threads that every crowd is past the cap.
pub(super) async fn crowd(mut env: Env) {
    use Call::*;

    let size = env.size(1..=300);
    let crowd = Arc::new(Crowd {
        call: pick(&mut env.rng, [Block, Compute, Convoy, FreshTask, Seldom]),
        hold: env.time((CROWD_MICROS / size).min(6_000)),
        pause: env.rng.bool().then(|| env.time(1_000)),
        lock: Mutex::new(()),
        unfinished: AtomicUsize::new(size + 1),
    });
    let (started, starts) = mpsc::unbounded();
    let members = iter::repeat_n(started, size)
        .map(|started| env.spawn(|env| member(env, crowd.clone(), started)))
        .collect();
    starts.count().await;
    bystanders(&mut env).await;
    crowd.unfinished.fetch_sub(1, Relaxed);
    env.join_all(members).await;
}

/// It drops `started` at its first poll.
async fn member(mut env: Env, crowd: Arc<Crowd>, started: UnboundedSender<()>) {
    drop(started);
    let (hold, mut turns) = (crowd.hold, 0);
    while crowd.unfinished.load(Relaxed) > 0 {
        match crowd.call {
            Call::Seldom if !env.one_in(8) => {}
            Call::Block | Call::Seldom => thread::sleep(hold),
            Call::Compute => compute(hold),
            Call::Convoy => {
                let _guard = crowd.lock.lock().expect("no member panics");
                compute(hold);
            }
            Call::FreshTask => {
                env.join(task::spawn(async move { thread::sleep(hold) }))
                    .await
            }
        }
        turns += 1;
        crowd
            .unfinished
            .fetch_sub(usize::from(turns == TURNS), Relaxed);
        match crowd.pause {
            Some(time) => sleep(time).await,
            None => yield_now().await,
        }
    }
}

/// Ends when a timer, a blocking job, a socket, a channel and an outside spawn have each given a
/// task its turns.
async fn bystanders(env: &mut Env) {
    let (socket, mut peer) = env.ok(net::UnixStream::pair()).await;
    let mut socket = env.ok(UnixStream::from_std(socket)).await;
    let (sender, messages) = mpsc::unbounded();
    let (handle, mut outside) = (Handle::current(), env.fork());
    // Only a shutdown makes these fail. The channel closes when the last spawn has been joined.
    thread::spawn(move || {
        for _ in 0..TURNS {
            thread::sleep(outside.time(1_000));
            let _ = (peer.write_all(b"x"), sender.unbounded_send(()));
            let _ = block_on(handle.spawn(async {}));
        }
    });
    let tasks = vec![
        env.spawn(|mut env| async move {
            for _ in 0..TURNS {
                sleep(env.time(1_000)).await;
            }
        }),
        env.spawn(|mut env| async move {
            for _ in 0..TURNS {
                let time = env.time(1_000);
                env.join(task::spawn_blocking(move || thread::sleep(time)))
                    .await;
            }
        }),
        env.spawn(|env| async move { env.ok(socket.read_exact(&mut [0; TURNS]).await).await }),
        env.spawn(|_| async move { assert_eq!(messages.count().await, TURNS) }),
    ];
    env.join_all(tasks).await;
}
