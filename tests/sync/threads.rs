//! Many tasks and plain threads at once, with cancellations.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use tendu::sync::*;
use tendu::task::{JoinSet, yield_now};

use crate::common;

const TASKS: u64 = 8;
const EACH: u64 = 2000;

/// Gives up on `wait` after one turn, every other time or so.
async fn impatiently<T>(rng: &mut fastrand::Rng, wait: impl Future<Output = T>) -> Option<T> {
    tendu::select! {
        biased;
        outcome = wait => Some(outcome),
        () = yield_now(), if rng.bool() => None,
    }
}

#[test]
fn each_senders_messages_arrive_once_and_in_order() {
    common::run(4, async {
        for capacity in [1, 3, 1000] {
            let (sender, mut receiver) = mpsc::channel(capacity);
            for (task, sender) in (0..TASKS).zip(vec![sender; TASKS as usize]) {
                let (numbers, mut rng) = (
                    task * EACH..(task + 1) * EACH,
                    fastrand::Rng::with_seed(task),
                );
                if task == 0 {
                    thread::spawn(move || numbers.for_each(|it| sender.blocking_send(it).unwrap()));
                    continue;
                }
                tendu::spawn(async move {
                    for number in numbers {
                        while impatiently(&mut rng, sender.send(number)).await.is_none() {
                            impatiently(&mut rng, sender.reserve_many(capacity)).await;
                        }
                    }
                });
            }
            let (mut received, mut rng) = (Vec::new(), fastrand::Rng::with_seed(0));
            while let Some(number) = receiver.recv().await {
                received.push(number);
                impatiently(&mut rng, receiver.recv_many(&mut received, 50)).await;
            }
            received.sort_by_key(|number| number / EACH); // Stable.
            assert_eq!(received, Vec::from_iter(0..TASKS * EACH));
        }
    });
}

#[test]
fn a_semaphore_never_gives_out_too_many_and_loses_none() {
    common::run(4, async {
        let shared = Arc::new((Semaphore::new(3), AtomicU32::new(0)));
        let tasks = JoinSet::from_iter((0..TASKS).map(|seed| {
            let (shared, mut rng) = (shared.clone(), fastrand::Rng::with_seed(seed));
            async move {
                let (semaphore, out) = &*shared;
                for _ in 0..EACH {
                    let count = rng.u32(1..=3);
                    if let Some(_held) = impatiently(&mut rng, semaphore.acquire_many(count)).await
                    {
                        assert!(out.fetch_add(count, Relaxed) + count <= 3);
                        yield_now().await;
                        out.fetch_sub(count, Relaxed);
                    }
                }
            }
        }));
        tasks.join_all().await;
        assert_eq!(shared.0.available_permits(), 3);
    });
}

#[test]
fn a_broadcast_receiver_gets_or_is_told_of_every_message() {
    common::watchdog(|| {
        let sender = broadcast::Sender::new(4);
        thread::scope(|scope| {
            for mut receiver in [(); 3].map(|()| sender.subscribe()) {
                scope.spawn(move || {
                    let mut next = 0;
                    loop {
                        match receiver.blocking_recv() {
                            Ok(number) => next += u64::from(*Arc::<u64>::as_ref(&number) == next),
                            Err(broadcast::error::RecvError::Lagged(lost)) => next += lost,
                            Err(broadcast::error::RecvError::Closed) => break,
                        }
                    }
                    assert_eq!(next, TASKS * EACH);
                });
            }
            (0..TASKS * EACH)
                .for_each(|number| assert_eq!(sender.send(Arc::new(number)).unwrap(), 3));
            drop(sender);
        });
    });
}

#[test]
fn a_oneshot_value_is_dropped_once_whichever_end_goes_last() {
    let token = Arc::new(());
    let (senders, receivers): (Vec<_>, Vec<_>) = (0..20_000).map(|_| oneshot::channel()).unzip();
    thread::scope(|scope| {
        scope.spawn(|| {
            senders
                .into_iter()
                .for_each(|it| drop(it.send(token.clone())))
        });
        for (index, receiver) in receivers.into_iter().enumerate() {
            assert!(index % 2 == 0 || receiver.blocking_recv().is_ok());
        }
    });
    assert_eq!(Arc::strong_count(&token), 1);
}

#[test]
fn blocking_methods_work_in_a_blocking_job_and_in_place() {
    common::run(2, async {
        let (sender, mut receiver) = mpsc::channel(1);
        let send_all = move || (0..100).try_for_each(|number| sender.blocking_send(number));
        let job = tendu::task::spawn_blocking(send_all);
        let receive_all = move || std::iter::from_fn(|| receiver.blocking_recv()).eq(0..100);
        let task = tendu::spawn(async { tendu::task::block_in_place(receive_all) });
        assert!(task.await.unwrap() && job.await.unwrap().is_ok());
    });
}

#[test]
fn threads_share_out_the_messages_of_a_channel() {
    common::watchdog(|| {
        let (sender, receiver) = channel::bounded(2);
        let sums = [receiver.clone(), receiver].map(|receiver| {
            thread::spawn(move || std::iter::from_fn(|| receiver.recv_blocking().ok()).sum::<u64>())
        });
        for sender in [sender.clone(), sender] {
            thread::spawn(move || (0..EACH).try_for_each(|number| sender.send_blocking(number)));
        }
        let total: u64 = sums.into_iter().map(|sum| sum.join().unwrap()).sum();
        assert_eq!(total, EACH * (EACH - 1));
    });
}

#[cfg(target_os = "linux")]
#[test]
fn plain_threads_and_other_executors_start_no_runtime() {
    common::isolated(
        "threads::plain_threads_and_other_executors_start_no_runtime",
        || {
            let before = common::thread_count();
            let (mutex, (sender, mut receiver)) = (Mutex::new(0), mpsc::channel(1));
            thread::scope(|scope| {
                scope.spawn(|| (0..EACH).for_each(|number| sender.blocking_send(number).unwrap()));
                ::futures::executor::block_on(async {
                    for _ in 0..EACH {
                        *mutex.lock().await += receiver.recv().await.unwrap();
                    }
                });
                assert!(common::thread_count() <= before + 1);
            });
            assert_eq!(*mutex.blocking_lock(), (0..EACH).sum());
        },
    );
}

#[test]
fn a_send_times_out_outside_any_runtime() {
    common::watchdog(|| {
        let (sender, mut receiver) = mpsc::channel(1);
        ::futures::executor::block_on(async {
            let moment = Duration::from_millis(1);
            assert!(sender.send_timeout(1, moment).await.is_ok());
            assert_eq!(
                sender
                    .send_timeout(2, moment)
                    .await
                    .unwrap_err()
                    .into_inner(),
                2
            );
            let patient = sender.send_timeout(3, Duration::MAX);
            assert_eq!(
                ::futures::join!(patient, receiver.recv()),
                (Ok(()), Some(1))
            );
        });
    });
}
