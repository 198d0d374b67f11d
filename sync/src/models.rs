//! Loom models of the shipped code. A lost wake shows as a deadlock, and a missing ordering as a
//! race on a cell.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Waker};

use loom::cell::UnsafeCell;
use loom::future::block_on;
use loom::thread;

use crate::mpsc::mailbox::BatchReceiver;
use crate::{Barrier, Mutex, Notify, Semaphore, broadcast, channel, mpsc, oneshot, watch};
use tendu_executor::spin_lock::SpinLock;

fn model(model: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(2);
    builder.check(model);
}

/// Data whose every access must be ordered after the one before.
#[derive(Default)]
struct Counter(UnsafeCell<u32>);

// SAFETY: loom fails the model on accesses that are not ordered.
unsafe impl Sync for Counter {}

impl Counter {
    fn bump(&self) -> u32 {
        // SAFETY: as above.
        self.0.with_mut(|count| unsafe {
            *count += 1;
            *count
        })
    }
}

fn poll_once<F: Future>(future: Pin<&mut F>) -> bool {
    let mut cx = Context::from_waker(Waker::noop());
    future.poll(&mut cx).is_ready()
}

/// Runs `f` on a new thread, with a clone of `shared`.
fn spawn<S: Clone + 'static, R: 'static>(shared: &S, f: fn(S) -> R) -> thread::JoinHandle<R> {
    let shared = shared.clone();
    thread::spawn(move || f(shared))
}

#[test]
fn the_spin_lock_orders_its_holders() {
    model(|| {
        let lock = Arc::new(SpinLock::new(Counter::default()));
        let other = spawn(&lock, |lock| lock.lock().bump());
        let own = lock.lock().bump();
        assert_eq!(own + other.join().unwrap(), 3);
    });
}

#[test]
fn a_mutex_orders_its_holders_and_wakes_each() {
    model(|| {
        let mutex = Arc::new(Mutex::new(Counter::default()));
        let others = [(); 2].map(|()| spawn(&mutex, |mutex| block_on(mutex.lock()).bump()));
        let own = block_on(mutex.lock()).bump();
        assert_eq!(
            own + others.map(|it| it.join().unwrap()).iter().sum::<u32>(),
            6
        );
    });
}

/// The second poll may find the ticket served without having been woken.
#[test]
fn a_waiter_that_sees_its_ticket_served_sees_the_releasers_writes() {
    model(|| {
        let mutex = Arc::new(Mutex::new(Counter::default()));
        let held = mutex.clone().try_lock_owned().unwrap();
        let mut wait = pin!(async { mutex.lock().await.bump() });
        assert!(!poll_once(wait.as_mut()));
        let holder = thread::spawn(move || held.bump());
        assert_eq!(block_on(wait), 2);
        holder.join().unwrap();
    });
}

/// The last permit is freed by the release that empties the queue.
#[test]
fn a_permit_left_over_from_the_queue_carries_the_releasers_writes() {
    model(|| {
        let shared = Arc::new((Semaphore::new(0), Counter::default()));
        let mut wait = pin!(shared.0.acquire());
        assert!(!poll_once(wait.as_mut()));
        let releaser = spawn(&shared, |shared| {
            shared.1.bump();
            shared.0.add_permits(2);
        });
        while shared.0.available_permits() == 0 {
            thread::yield_now();
        }
        assert_eq!(shared.1.bump(), 2);
        releaser.join().unwrap();
    });
}

#[test]
fn a_cancelled_wait_against_a_release_passes_its_permits_on() {
    model(|| {
        let semaphore = Arc::new(Semaphore::new(1));
        let mut cancelled = Box::pin(semaphore.acquire_many(2));
        assert!(!poll_once(cancelled.as_mut()));
        let behind = spawn(&semaphore, |it| block_on(it.acquire_many(2)).is_ok());
        let releaser = spawn(&semaphore, |it| it.add_permits(1));
        drop(cancelled);
        releaser.join().unwrap();
        assert!(behind.join().unwrap());
        assert_eq!(semaphore.available_permits(), 2);
    });
}

#[test]
fn a_wait_against_the_close_and_a_release_ends_and_loses_no_permit() {
    model(|| {
        let semaphore = Arc::new(Semaphore::new(1));
        let closer = spawn(&semaphore, |it| it.close());
        let releaser = spawn(&semaphore, |it| it.add_permits(1));
        assert!(block_on(semaphore.acquire_many(3)).is_err());
        closer.join().unwrap();
        releaser.join().unwrap();
        assert_eq!(semaphore.available_permits(), 2);
    });
}

#[test]
fn sends_and_the_last_senders_end_against_the_receivers_sleep() {
    model(|| {
        let (sender, mut receiver) = mpsc::channel(1);
        thread::spawn(move || (1..=2).for_each(|it| block_on(sender.send(it)).unwrap()));
        let received = [(); 3].map(|()| block_on(receiver.recv()));
        assert_eq!(received, [Some(1), Some(2), None]);
    });
}

/// The receiver takes one message for each sender and no more, which must let them all finish.
#[test]
fn no_sender_waits_while_a_place_is_free() {
    fn with<const SENDERS: usize>() {
        let (sender, mut receiver) = mpsc::channel(2);
        (0..2).for_each(|_| sender.try_send(()).unwrap());
        let senders = [(); SENDERS].map(|()| spawn(&sender, |it| block_on(it.send(())).unwrap()));
        (0..SENDERS).for_each(|_| receiver.try_recv().unwrap());
        senders.into_iter().for_each(|it| it.join().unwrap());
        assert_eq!((receiver.len(), sender.capacity()), (2, 0));
    }
    model(with::<1>);
    model(with::<2>);
}

#[test]
fn a_closed_receiver_ends_when_the_last_reservation_does() {
    model(|| {
        let (sender, mut receiver) = mpsc::channel::<()>(2);
        let permit = sender.clone().try_reserve_owned().unwrap();
        let kept_open = sender.clone();
        let other = thread::spawn(move || {
            // This collects the other place, and is dropped last.
            let mut wait = pin!(sender.reserve_many(2));
            poll_once(wait.as_mut());
            drop(permit);
        });
        receiver.close();
        assert_eq!(block_on(receiver.recv()), None);
        other.join().unwrap();
        assert_eq!(kept_open.capacity(), 2);
    });
}

/// The first message has a permit and the second waits, at any point of the receiver's end.
#[test]
fn a_send_against_the_receivers_end_is_refused_or_dropped() {
    model(|| {
        let ((sender, receiver), message) = (mpsc::channel(1), Arc::new(()));
        let permit = sender.try_reserve().unwrap();
        let end = thread::spawn(move || drop(receiver));
        permit.send(message.clone());
        assert!(block_on(sender.send(message.clone())).is_err());
        end.join().unwrap();
        assert_eq!(Arc::strong_count(&message), 1, "a message is stranded");
    });
}

#[test]
fn places_that_a_mailbox_held_back_reach_the_waiting_senders() {
    model(|| {
        let (sender, receiver) = mpsc::channel(2);
        (0..2).for_each(|_| sender.try_send(()).unwrap());
        let mut first = pin!(sender.send(()));
        assert!(!poll_once(first.as_mut()));
        let second = spawn(&sender, |it| block_on(it.send(())).unwrap());
        let mut receiver = BatchReceiver::new(receiver);
        (0..2).for_each(|_| receiver.pop().unwrap());
        receiver.free_some(2);
        receiver.free(0);
        second.join().unwrap();
        assert!(poll_once(first));
    });
}

#[test]
fn a_message_against_a_cancelled_receiver_reaches_the_other() {
    model(|| {
        let (sender, receiver) = channel::bounded(1);
        let mut cancelled = Box::pin(receiver.recv());
        assert!(!poll_once(cancelled.as_mut()));
        let other = spawn(&receiver, |it| block_on(it.recv()));
        spawn(&sender, |it| it.try_send(7).unwrap());
        drop(cancelled);
        assert_eq!(other.join().unwrap(), Ok(7));
    });
}

#[test]
fn a_oneshot_send_against_the_receivers_wait_or_end() {
    model(|| {
        let ((sender, receiver), value) = (oneshot::channel(), Arc::new(()));
        let (mut watcher, watched) = oneshot::channel::<()>();
        let sent = value.clone();
        let other = thread::spawn(move || drop((sender.send(sent), watched)));
        block_on(receiver).unwrap();
        block_on(watcher.closed());
        assert!(watcher.send(()).is_err());
        other.join().unwrap();
        assert_eq!(Arc::strong_count(&value), 1);
    });
}

#[test]
fn a_notification_against_a_cancelled_wait_reaches_the_other() {
    model(|| {
        let notify = Arc::new(Notify::new());
        let mut cancelled = Box::pin(notify.notified());
        assert!(!poll_once(cancelled.as_mut()));
        let waiter = spawn(&notify, |it| block_on(it.notified()));
        spawn(&notify, |it| it.notify_one());
        drop(cancelled);
        waiter.join().unwrap();
    });
}

#[test]
fn notify_waiters_against_the_first_poll() {
    model(|| {
        let shared = Arc::new((Notify::new(), Counter::default()));
        let wait = shared.0.notified();
        spawn(&shared, |shared| {
            shared.1.bump();
            shared.0.notify_waiters();
        });
        block_on(wait);
        assert_eq!(shared.1.bump(), 2);
    });
}

#[test]
fn a_watch_receiver_sees_the_last_change_before_the_end() {
    model(|| {
        let (sender, mut receiver) = watch::channel(0);
        thread::spawn(move || sender.send(1).unwrap());
        assert!(block_on(receiver.changed()).is_ok());
        assert!(block_on(receiver.changed()).is_err());
    });
}

#[test]
fn a_broadcast_receiver_gets_or_is_told_of_each_message_before_the_end() {
    use broadcast::error::RecvError::{Closed, Lagged};
    model(|| {
        let (sender, mut receiver) = broadcast::channel(1);
        thread::spawn(move || (0..2).for_each(|it| drop(sender.send(it))));
        let received = [(); 3].map(|()| block_on(receiver.recv()));
        assert!(matches!(
            received,
            [Ok(0) | Err(Lagged(1)), Ok(1), Err(Closed)]
        ));
    });
}

#[test]
fn a_barrier_orders_what_comes_before_and_after_it() {
    model(|| {
        let shared = Arc::new((Barrier::new(2), Counter::default()));
        spawn(&shared, |shared| {
            shared.1.bump();
            block_on(shared.0.wait());
        });
        block_on(shared.0.wait());
        assert_eq!(shared.1.bump(), 2);
    });
}
