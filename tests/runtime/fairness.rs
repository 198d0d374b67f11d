//! Every ready task, timer and socket gets its turn. No spare is there to cover for a miss.

use std::sync::{Arc, Mutex};

use futures::channel::oneshot;
use tendu::io::{AsyncReadExt, AsyncWriteExt};
use tendu::runtime::Runtime;
use tendu::task::yield_now;
use tendu::time::{sleep, timeout};

use crate::support::*;

/// Needs a turn for a task from outside, a task from inside, a timer and a socket.
fn everything_else_gets_a_turn(runtime: &Runtime) {
    let task = runtime.spawn(async {
        let (mut near, mut far) = connection().await;
        tendu::spawn(async move {
            sleep(MOMENT).await;
            far.write_all(b"!").await.unwrap();
        });
        near.read(&mut [0]).await.unwrap()
    });
    assert_eq!(runtime.block_on(task).unwrap(), 1);
}

#[test]
fn beside_two_tasks_that_wake_each_other_for_ever() {
    on_one_thread(|runtime| {
        let [(ping, pinged), (pong, ponged)] = [(); 2].map(|()| async_channel::bounded(1));
        ping.try_send(()).unwrap();
        for (from, to) in [(pinged, pong), (ponged, ping)] {
            start(&runtime, async move {
                while from.recv().await.is_ok() && to.send(()).await.is_ok() {}
            });
        }
        everything_else_gets_a_turn(&runtime);
    });
}

/// Starts many pairs of tasks that wake each other for ever. One task of each calls `between`
/// after it has woken the other, with the number of its round and the channel of the answer.
fn start_exchanges(runtime: &Runtime, between: impl Fn(u32, &Answers) + Clone + Send + 'static) {
    for _ in 0..32 {
        let [(ping, pinged), (pong, ponged)] = [(); 2].map(|()| async_channel::bounded(1));
        runtime.spawn(async move {
            while pinged.recv().await.is_ok() && pong.send(()).await.is_ok() {}
        });
        let between = between.clone();
        runtime.spawn(async move {
            for round in 0.. {
                let _ = ping.send(()).await;
                between(round, &ponged);
                if ponged.recv().await.is_err() {
                    break;
                }
            }
        });
    }
}

type Answers = async_channel::Receiver<()>;

#[test]
fn beside_many_pairs_that_wake_each_other_for_ever() {
    on_one_thread(|runtime| {
        start_exchanges(&runtime, |_, _| {});
        everything_else_gets_a_turn(&runtime);
    });
}

#[test]
fn a_woken_partner_is_not_stranded_behind_a_stall() {
    crate::common::watchdog(|| {
        let (runtime, answered) = (pool(1).build().unwrap(), Count::default());
        let counted = answered.clone();
        start_exchanges(&runtime, move |round, answers| {
            if round > 0 && round % 501 == 0 && counted.get() < 64 {
                while answers.is_empty() && !answers.is_closed() {
                    std::thread::sleep(MOMENT);
                }
                counted.add();
            }
        });
        answered.reach(64);
    });
}

#[test]
fn beside_a_task_that_yields_for_ever() {
    on_one_thread(|runtime| {
        start(&runtime, async {
            loop {
                yield_now().await;
            }
        });
        everything_else_gets_a_turn(&runtime);
    });
}

#[test]
fn beside_tasks_that_each_spawn_the_next() {
    fn relay() {
        tendu::spawn(async { relay() });
    }
    on_one_thread(|runtime| {
        start(&runtime, async { relay() });
        everything_else_gets_a_turn(&runtime);
    });
}

#[test]
fn beside_an_endless_supply_from_outside() {
    fn relay(handle: tendu::runtime::Handle) {
        elsewhere(|| handle.clone().spawn(async { relay(handle) }));
    }
    on_one_thread(|runtime| {
        relay(runtime.handle().clone());
        everything_else_gets_a_turn(&runtime);
    });
}

#[test]
fn beside_a_main_future_that_yields_for_ever() {
    on_one_thread(|runtime| {
        runtime.block_on(async {
            let task = tendu::spawn(async { sleep(MOMENT).await });
            while !task.is_finished() {
                yield_now().await;
            }
        });
    });
}

#[test]
fn a_loop_on_a_socket_that_is_always_ready_times_out() {
    on_one_thread(|runtime| {
        let task = runtime.spawn(async {
            // At its end a stream is ready for ever.
            let (mut stream, _) = connection().await;
            let (sender, mut other_ran) = oneshot::channel();
            let reads = timeout(MOMENT, async move {
                tendu::spawn(async { sender.send(()) });
                while stream.read(&mut [0]).await.is_ok() {}
            });
            assert!(reads.await.is_err());
            (&mut other_ran).await.unwrap();
        });
        runtime.block_on(task).unwrap();
    });
}

#[test]
fn a_yield_lets_every_other_ready_task_run_first() {
    let turns = Arc::new(Mutex::new(String::new()));
    one_thread().block_on(join_all("abc".chars().map(|name| {
        let turns = turns.clone();
        tendu::spawn(async move {
            for _ in 0..3 {
                turns.lock().unwrap().push(name);
                yield_now().await;
            }
        })
    })));
    assert_eq!(*turns.lock().unwrap(), "abcabcabc");
}

/// Beside tasks that loop on a timer and a blocking call, every kind of bystander gets its turn
/// within a few rounds of them. Without spares there is no slow lane, and every call vacates its seat.
#[test]
fn beside_sustained_blocking_with_and_without_the_lane() {
    const CROWD: usize = 40;
    for (workers, spares) in [(1, 0), (2, 0), (1, 1), (1, 256), (3, 2)] {
        crate::common::watchdog(move || {
            let runtime = pool(workers).max_spare_threads(spares).build().unwrap();
            let turns = Count::default();
            for turns in vec![turns.clone(); CROWD] {
                runtime.spawn(async move {
                    loop {
                        sleep(MOMENT / 2).await;
                        std::thread::sleep(MOMENT / 2);
                        turns.add();
                    }
                });
            }
            turns.reach(2 * CROWD);

            let (mut near, far) = runtime.block_on(connection());
            let mut far = far.into_std().unwrap();
            let (sender, receiver) = async_channel::unbounded();
            let (replies, replied) = std::sync::mpsc::channel();
            let counted = turns.clone();
            let bystander = runtime.spawn(async move {
                let reply = || replies.send(counted.get()).unwrap();
                while receiver.recv().await.is_ok() {
                    reply();
                    near.read_exact(&mut [0]).await.unwrap();
                    reply();
                    sleep(MOMENT / 2).await;
                    reply();
                    tendu::task::spawn_blocking(|| {}).await.unwrap();
                    reply();
                }
            });
            let mut waits = [(); 5].map(|()| Vec::new());
            for _ in 0..5 {
                let (before, counted) = (turns.get(), turns.clone());
                let spawned = block(runtime.spawn(async move { counted.get() })).unwrap();
                waits[4].push(spawned - before);

                let mut last = turns.get();
                sender.try_send(()).unwrap();
                for (kind, waits) in waits[..4].iter_mut().enumerate() {
                    if kind == 1 {
                        last = turns.get();
                        std::io::Write::write_all(&mut far, b"!").unwrap();
                    }
                    let now = replied.recv().unwrap();
                    waits.push(now.saturating_sub(std::mem::replace(&mut last, now)));
                }
            }
            // With a thread each, the crowd's turns are up to the OS and bound nothing. The shortest
            // wait leaves out those in which the OS gave this thread no core.
            let is_fair = |waits: &Vec<usize>| waits.iter().min() <= Some(&(4 * CROWD));
            assert!(spares > CROWD || waits.iter().all(is_fair), "{waits:?}");
            bystander.abort();
        });
    }
}

#[test]
fn after_one_yield_the_peers_socket_is_ready() {
    async fn write_and_yield() {
        let (mut near, far) = connection().await;
        for _ in 0..100 {
            assert!(far.try_read(&mut [0]).is_err());
            near.write_all(b"!").await.unwrap();
            yield_now().await;
            assert_eq!(far.try_read(&mut [0]).unwrap(), 1);
        }
    }
    on_one_thread(|runtime| runtime.block_on(runtime.spawn(write_and_yield())).unwrap());
    one_thread().block_on(write_and_yield());
}

#[test]
fn a_connection_is_seen_within_three_long_polls() {
    on_one_thread(|runtime| {
        let listener = runtime
            .block_on(tendu::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let address = listener.local_addr().unwrap();
        let accepts = start(&runtime, async move { listener.accept().await.is_ok() });
        let rounds = runtime.spawn(async move {
            let _client = std::net::TcpStream::connect(address).unwrap();
            let mut rounds = 0;
            while !accepts.is_finished() {
                rounds += 1;
                let start = std::time::Instant::now();
                while start.elapsed() < MOMENT {}
                yield_now().await;
            }
            rounds
        });
        assert!(runtime.block_on(rounds).unwrap() <= 3);
    });
}

#[test]
fn a_task_that_never_yields_still_gets_its_ticks() {
    async fn drain_a_backlog() {
        let (mut interval, mut ticks) = (tendu::time::interval(MOMENT / 20), 0);
        while ticks < 500 {
            futures::select_biased! {
                _ = futures::FutureExt::fuse(interval.tick()) => ticks += 1,
                () = futures::future::ready(()) => {}
            }
        }
    }
    on_one_thread(|runtime| runtime.block_on(runtime.spawn(drain_a_backlog())).unwrap());
    on_one_thread(|runtime| runtime.block_on(drain_a_backlog()));
}
