//! Every wait spends the budget, so a loop on one that is always ready lets its task's other work in.

use std::pin::pin;
use std::time::Duration;

use ::futures::StreamExt;
use tendu::runtime::Builder;
use tendu::sync::mpsc::error::SendTimeoutError;
use tendu::sync::*;
use tendu::task::coop::{consume_budget, has_budget_remaining};
use tendu::time::Instant;

use crate::{Wait, common};

fn on_one_thread(test: impl AsyncFnOnce() + Send + 'static) {
    common::watchdog(|| {
        let runtime = Builder::new_current_thread().start_paused(true).build();
        runtime.unwrap().block_on(test());
    });
}

/// Checks that a long run of `$operation`, which never has to wait, yields.
macro_rules! assert_yields {
    ($($operation:expr),+ $(,)?) => {$(
        tendu::task::yield_now().await;
        let run = async {
            for _ in 0..1000 {
                let _ = $operation;
            }
        };
        assert!(::futures::poll!(pin!(run)).is_pending(), "{}", stringify!($operation));
        assert!(!has_budget_remaining(), "{}", stringify!($operation));
    )+};
}

#[test]
fn every_wait_on_a_channel_spends_the_budget() {
    on_one_thread(async || {
        let (tx, mut rx) = mpsc::channel(10_000);
        assert_yields!(
            tx.send(()).await,
            tx.send_timeout((), Duration::MAX).await,
            tx.reserve().await,
            tx.reserve_many(2).await,
            tx.reserve_many(usize::MAX).await,
            tx.clone().reserve_owned().await,
            (tx.try_send(()), rx.recv().await),
            (tx.try_send(()), rx.recv_many(&mut Vec::new(), 1).await),
            (rx.close(), tx.closed().await),
            tx.send(()).await,
        );
        let (tx, mut rx) = mpsc::unbounded_channel();
        assert_yields!(
            (tx.send(()), rx.recv().await),
            (rx.close(), tx.closed().await)
        );
        let (tx, mut rx) = broadcast::channel(1);
        assert_yields!(
            (tx.send(()), rx.recv().await),
            broadcast::Sender::<()>::new(1).closed().await
        );
        let (tx, mut rx) = watch::channel(());
        assert_yields!(
            (tx.send(()), rx.changed().await),
            rx.wait_for(|()| true).await,
            watch::Sender::new(()).closed().await,
            { oneshot::channel::<()>().1 }.await,
            { oneshot::channel::<()>().0 }.closed().await,
        );
        let (tx, rx) = channel::unbounded();
        assert_yields!(
            tx.send(()).await,
            (tx.try_send(()), rx.recv().await),
            (tx.try_send(()), pin!(rx.clone()).next().await),
            (rx.close(), tx.closed().await),
        );
    });
}

#[test]
fn every_wait_on_a_lock_or_a_cell_spends_the_budget() {
    on_one_thread(async || {
        let notify = Notify::new();
        assert_yields!(
            Mutex::new(()).lock().await,
            RwLock::new(()).read().await,
            RwLock::new(()).write().await,
            Semaphore::new(1).acquire().await,
            (notify.notify_one(), notify.notified().await),
            Barrier::new(1).wait().await,
            OnceCell::from(()).get_or_init(async || ()).await,
            SetOnce::from(()).wait().await,
        );
    });
}

async fn spend_the_budget() {
    while has_budget_remaining() {
        consume_budget().await;
    }
}

#[test]
fn a_caller_with_no_budget_left_keeps_its_place_in_the_queue() {
    on_one_thread(async || {
        let (mutex, (sender, mut receiver)) = (Mutex::new(()), mpsc::channel(2));
        let held = mutex.lock().await;
        (0..2).for_each(|_| sender.try_send(()).unwrap());
        spend_the_budget().await;
        let mut patient = Wait::new(mutex.lock());
        assert!(patient.poll(false).is_none() && !patient.task.is_woken());
        drop(patient);
        let mut waits =
            pin!(async { tendu::join!(mutex.lock(), sender.send(()), sender.reserve()) });
        assert!(::futures::poll!(&mut waits).is_pending());
        drop(held);
        (0..2).for_each(|_| receiver.try_recv().unwrap());
        assert!(mutex.try_lock().is_err());
        assert_eq!(sender.capacity(), 0);
        assert!(matches!(waits.await, (_, Ok(()), Ok(_))));
    });
}

#[test]
fn a_send_times_out_on_the_runtimes_clock_and_only_when_the_channel_is_full() {
    on_one_thread(async || {
        let ((sender, mut receiver), start) = (mpsc::channel(1), Instant::now());
        spend_the_budget().await;
        assert_eq!(sender.send_timeout(1, Duration::ZERO).await, Ok(()));
        spend_the_budget().await;
        let hour = Duration::from_secs(3600);
        assert_eq!(
            sender.send_timeout(2, hour).await,
            Err(SendTimeoutError::Timeout(2))
        );
        assert_eq!(start.elapsed(), hour);
        assert_eq!((receiver.try_recv(), sender.capacity()), (Ok(1), 1));
        receiver.close();
        assert_eq!(
            sender.send_timeout(3, hour).await,
            Err(SendTimeoutError::Closed(3))
        );
    });
}
