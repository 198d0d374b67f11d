//! Channels, locks and combinators from `tendu::sync`, `futures` and Tokio, on Tendu's workers.

use std::future::pending;
use std::sync::Arc;

use futures::stream::FuturesUnordered;
use futures::task::SpawnExt;
use futures::{FutureExt, SinkExt, StreamExt};
use tendu::runtime::Handle;
use tendu::sync::{Barrier, Mutex, OnceCell, RwLock, Semaphore, channel, oneshot};
use tendu::task::coop::cooperative;
use tendu::task::{JoinSet, yield_now};
use tendu::time::{Duration, sleep, timeout};

use crate::{common, on_one_thread};

const TASKS: u64 = 8;
const ROUNDS: u64 = 200;

fn spawn_each<F: Future<Output: Send> + Send + 'static>(
    make: impl Fn() -> F,
) -> JoinSet<F::Output> {
    (0..TASKS).map(|_| make()).collect()
}

#[test]
fn a_channel_carries_each_value_once_between_many_tasks() {
    common::run(3, async {
        let (sender, receiver) = channel::bounded(2);
        let _senders = spawn_each(move || {
            let sender = sender.clone();
            async move {
                for number in 0..ROUNDS {
                    sender.send(number).await.unwrap();
                }
            }
        });
        let receivers = spawn_each(|| receiver.clone().collect::<Vec<u64>>());
        let mut received = receivers.join_all().await.concat();
        received.sort();
        assert!(
            received
                .into_iter()
                .eq((0..TASKS * ROUNDS).map(|n| n / TASKS))
        );
    });
}

#[test]
fn locks_exclude_across_awaits() {
    common::run(3, async {
        let shared = Arc::new((
            (Mutex::new(0), RwLock::new(0), Semaphore::new(1)),
            (Barrier::new(TASKS as usize), OnceCell::new()),
        ));
        let tasks = spawn_each(|| {
            let shared = shared.clone();
            async move {
                let ((mutex, rw_lock, semaphore), (barrier, once)) = &*shared;
                for _ in 0..ROUNDS {
                    let mut guard = mutex.lock().await;
                    yield_now().await;
                    *guard += 1;
                    drop(guard);
                    let _permit = semaphore.acquire().await;
                    let seen = *rw_lock.read().await;
                    yield_now().await;
                    *rw_lock.write().await = seen + 1;
                }
                barrier.wait().await;
                let first = *once.get_or_init(|| async { tendu::task::id() }).await;
                (*mutex.lock().await, *rw_lock.read().await, first)
            }
        });
        let results = tasks.join_all().await;
        let expected = (TASKS * ROUNDS, TASKS * ROUNDS, results[0].2);
        assert_eq!(results, [expected; TASKS as usize]);
    });
}

#[test]
fn futures_channels_sets_select_and_spawn_work() {
    common::run(3, async {
        let (mut sender, mut numbers) = futures::channel::mpsc::channel(1);
        let produce = async move {
            for number in 0..ROUNDS {
                sender.send(number).await.unwrap();
            }
        };
        SpawnExt::spawn(&Handle::current(), produce).unwrap();
        let mut answers: FuturesUnordered<_> = (0..ROUNDS)
            .map(|number| {
                let (reply, answer) = oneshot::channel();
                tendu::spawn(
                    sleep(Duration::from_micros(number)).map(move |()| reply.send(number)),
                );
                answer
            })
            .collect();

        let (mut received, mut answered) = (Vec::new(), Vec::new());
        loop {
            futures::select! {
                number = numbers.next() => received.extend(number),
                answer = answers.next() => answered.extend(answer.map(Result::unwrap)),
                complete => break,
            }
        }
        answered.sort();
        assert_eq!(received, Vec::from_iter(0..ROUNDS));
        assert_eq!(answered, received);
    });
}

#[test]
fn tokio_channels_locks_and_select_work() {
    use tokio::sync::{Mutex, Notify, broadcast, mpsc, oneshot, watch};
    common::run(3, async {
        let (requests, mut inbox) = mpsc::channel::<oneshot::Sender<u64>>(1);
        let (stop, mut stopped) = watch::channel(false);
        let (announce, mut announced) = broadcast::channel(1);
        let done = Arc::new(Notify::new());
        let notify = done.clone();
        tendu::spawn(async move {
            let mut served = 0;
            loop {
                tokio::select! {
                    Some(reply) = inbox.recv() => {
                        served += 1;
                        reply.send(served).unwrap();
                    }
                    _ = stopped.changed() => break,
                    () = sleep(Duration::MAX) => unreachable!(),
                }
            }
            announce.send(served).unwrap();
            notify.notify_one();
        });

        let answers = Arc::new(Mutex::new(Vec::new()));
        let callers = spawn_each(|| {
            let (requests, answers) = (requests.clone(), answers.clone());
            async move {
                for _ in 0..ROUNDS {
                    let (reply, answer) = oneshot::channel();
                    let mut answers = answers.lock().await;
                    requests.send(reply).await.unwrap();
                    answers.push(answer.await.unwrap());
                }
            }
        });
        callers.join_all().await;
        stop.send(true).unwrap();
        done.notified().await;
        assert_eq!(announced.recv().await, Ok(TASKS * ROUNDS));
        assert_eq!(*answers.lock().await, Vec::from_iter(1..=TASKS * ROUNDS));
    });
}

/// Receives forever from a channel that it refills itself, so that `recv` is always ready.
async fn flooded(use_tokio: bool, started: oneshot::Sender<()>) {
    started.send(()).unwrap();
    if use_tokio {
        let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
        while sender.send(()).is_ok() && cooperative(receiver.recv()).await.is_some() {}
    } else {
        let (sender, receiver) = channel::unbounded();
        while sender.try_send(()).is_ok() && receiver.recv().await.is_ok() {}
    }
}

async fn a_flooded_receiver_can_be_stopped() {
    for use_tokio in [false, true] {
        let (start, started) = oneshot::channel();
        let task = tendu::spawn(flooded(use_tokio, start));
        started.await.unwrap();
        task.abort();
        assert!(task.await.unwrap_err().is_cancelled());

        let (start, _started) = oneshot::channel();
        let task = tendu::spawn(timeout(Duration::from_millis(2), flooded(use_tokio, start)));
        assert!(task.await.unwrap().is_err());
    }
}

#[test]
fn a_flooded_receiver_can_be_aborted_and_timed_out() {
    common::run(1, a_flooded_receiver_can_be_stopped());
    on_one_thread(a_flooded_receiver_can_be_stopped);
}

#[test]
fn a_branch_that_spends_the_budget_does_not_starve_the_rest_of_a_join() {
    on_one_thread(|| async {
        let (start, _started) = oneshot::channel();
        let greedy = flooded(false, start).then(|()| pending::<Result<(), u8>>());
        let modest = cooperative(async { Err::<(), u8>(1) });
        assert_eq!(tendu::try_join!(greedy, modest), Err(1));
    });
}
