//! An actor's mailbox: its bound, its order, and the senders that wait at it.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use futures::FutureExt;
use tendu::actor::{Address, Builder, TrySendError};
use tendu::task::{JoinHandle, JoinSet, yield_now};
use tokio_test::{assert_pending, assert_ready, task};

use crate::actor::{Count, Message, Record, Recorder, Run, hold};
use crate::{common, on_one_thread, settle};

fn recorder(mailbox_size: usize) -> (Address<Message>, JoinHandle<Recorder>) {
    Builder::new()
        .mailbox_size(mailbox_size)
        .spawn(Recorder::default())
}

/// Sends zeros until the mailbox refuses one, and returns how many it took.
fn fill(address: &Address<Message>) -> usize {
    (0..)
        .take_while(|_| address.try_send(Record(0)).is_ok())
        .count()
}

fn send_later(address: &Address<Message>, number: u64) -> JoinHandle<()> {
    let address = address.clone();
    tendu::spawn(async move { address.send(Record(number)).await.unwrap() })
}

#[test]
fn the_bound_counts_every_message_that_is_not_started() {
    on_one_thread(|| async {
        let (address, _) = recorder(10);
        let (first, second) = futures::join!(hold(&address), hold(&address));
        assert_eq!(fill(&address), 9, "the second is taken, and still counts");
        assert!(matches!(
            address.try_send(Record(7)),
            Err(TrySendError::Full(Record(7)))
        ));
        drop(first);
        settle().await;
        assert_eq!(fill(&address), 1);
        drop(second);
        assert_eq!(address.ask(Count).await, Ok(10));
        assert_eq!(fill(&address), 10);

        assert_eq!(fill(&tendu::actor::spawn(Recorder::default()).0), 1024);
        assert_eq!(recorder(usize::MAX).0.ask(Count).await, Ok(0));
    });
}

#[test]
fn waiting_senders_get_in_by_order_of_arrival() {
    on_one_thread(|| async {
        let (address, task) = recorder(1);
        let held = hold(&address).await;
        let sends: Vec<_> = (0..50).map(|number| send_later(&address, number)).collect();
        settle().await;
        assert_eq!(sends.iter().filter(|send| send.is_finished()).count(), 1);
        drop((held, address));
        assert_eq!(task.await.unwrap().0, Vec::from_iter(0..50));
    });
}

#[test]
fn a_flood_of_try_sends_does_not_starve_waiting_senders() {
    on_one_thread(|| async {
        for size in [1, 64, 1024] {
            let (address, _) = recorder(size);
            fill(&address);
            let sends: Vec<_> = (0..20).map(|_| send_later(&address, 1)).collect();
            while !sends.iter().all(JoinHandle::is_finished) {
                fill(&address);
                yield_now().await;
            }
        }
    });
}

#[test]
fn a_cancelled_send_sends_nothing_and_passes_its_place_on() {
    on_one_thread(|| async {
        let (address, actor) = recorder(1);
        let held = hold(&address).await;
        fill(&address);
        let [waiting, admitted, mut last] = [1, 2, 3].map(|number| {
            let mut send = task::spawn(address.send(Record(number)));
            assert_pending!(send.poll());
            send
        });
        drop((waiting, held));
        settle().await;
        assert!(admitted.is_woken() && !last.is_woken());
        assert_eq!(fill(&address), 0, "the place is reserved");
        drop(admitted);
        assert!(last.is_woken());
        assert_ready!(last.poll()).unwrap();
        drop(last);
        drop(address);
        assert_eq!(actor.await.unwrap().0, [0, 3]);
    });
}

#[test]
fn a_given_up_place_goes_to_the_actors_own_message() {
    on_one_thread(|| async {
        let (address, _) = recorder(1);
        let (done, finished) = tendu::sync::oneshot::channel();
        let me = address.clone();
        let finish = Run(async { done.send(()).unwrap() }.boxed());
        let job = async move { me.send(finish).await.unwrap() };
        address.try_send(Run(job.boxed())).unwrap();
        let mut admitted = task::spawn(address.send(Record(1)));
        assert_pending!(admitted.poll());
        settle().await;
        drop(admitted);
        finished.await.unwrap();
    });
}

#[test]
fn senders_that_are_not_polled_hold_only_their_own_places() {
    on_one_thread(|| async {
        let (address, _) = recorder(50);
        fill(&address);
        let mut neglected: Vec<_> = (0..49)
            .map(|_| task::spawn(address.send(Record(1))))
            .collect();
        for send in &mut neglected {
            assert_pending!(send.poll());
        }
        assert_eq!(address.ask(Count).await, Ok(50));
    });
}

#[test]
fn while_handle_waits_all_the_room_is_given_out() {
    on_one_thread(|| async {
        let (address, _) = recorder(20);
        for _ in 0..19 {
            address.try_send(Record(0)).unwrap();
        }
        address
            .try_send(Run(std::future::pending().boxed()))
            .unwrap();
        let mut sends: Vec<_> = (0..21)
            .map(|_| task::spawn(address.send(Record(1))))
            .collect();
        for send in &mut sends {
            assert_pending!(send.poll());
        }
        settle().await;
        assert_eq!(sends.iter().take_while(|send| send.is_woken()).count(), 20);
    });
}

#[test]
fn the_latest_waker_is_woken_and_a_panicking_one_stops_nobody() {
    struct Panics;
    impl Wake for Panics {
        fn wake(self: Arc<Self>) {
            panic!("in a waker");
        }
    }
    on_one_thread(|| async {
        let (address, _) = recorder(2);
        fill(&address);
        let waker = Waker::from(Arc::new(Panics));
        let (mut first, mut second) =
            (pin!(address.send(Record(1))), pin!(address.send(Record(2))));
        assert_pending!(first.as_mut().poll(&mut Context::from_waker(&waker)));
        assert_pending!(second.as_mut().poll(&mut Context::from_waker(&waker)));
        second.await.unwrap();
        first.await.unwrap();
        let mut ask = pin!(address.ask(Count));
        settle().await;
        assert_pending!(ask.as_mut().poll(&mut Context::from_waker(&waker)));
        settle().await;
        assert_eq!(ask.await, Ok(4));
        assert_eq!(address.ask(Count).await, Ok(4));
    });
}

#[test]
fn a_loop_of_sends_yields_though_the_mailbox_never_fills() {
    on_one_thread(|| async {
        let (address, _) = recorder(usize::MAX);
        let neighbour = tendu::spawn(async {});
        for _ in 0..10_000 {
            address.send(Record(0)).await.unwrap();
        }
        assert!(neighbour.is_finished());
    });
}

#[test]
fn a_loop_of_sends_to_the_actors_own_full_mailbox_yields() {
    on_one_thread(|| async {
        let (address, task) = recorder(1);
        let me = address.clone();
        let job = async move {
            let neighbour = tendu::spawn(async {});
            for _ in 0..10_000 {
                me.send(Record(0)).await.unwrap();
            }
            assert!(neighbour.is_finished());
        };
        address.try_send(Run(job.boxed())).unwrap();
        drop(address);
        assert_eq!(task.await.unwrap().0.len(), 10_000);
    });
}

#[test]
fn each_senders_messages_arrive_once_and_in_order_despite_cancellations() {
    const SENDERS: u64 = 12;
    const EACH: u64 = 1500;
    common::run(4, async {
        for (size, batch) in [(1, 1), (3, 100), (64, 5), (1024, 100)] {
            let builder = Builder::new().mailbox_size(size).batch_size(batch);
            let (address, task) = builder.spawn(Recorder::default());
            let mut senders = JoinSet::new();
            for sender in 0..SENDERS {
                let (address, mut rng) = (address.clone(), fastrand::Rng::with_seed(sender));
                senders.spawn(async move {
                    for number in sender * EACH..(sender + 1) * EACH {
                        let sent = match rng.u8(..4) {
                            0 => address.try_send(Record(number)).is_ok(),
                            1 => tokio::select! {
                                result = address.send(Record(number)) => result.is_ok(),
                                () = yield_now() => false,
                            },
                            _ => false,
                        };
                        if !sent {
                            address.send(Record(number)).await.unwrap();
                        }
                    }
                });
            }
            drop(address);
            let mut received = task.await.unwrap().0;
            received.sort_by_key(|number| number / EACH); // Stable.
            assert_eq!(received, Vec::from_iter(0..SENDERS * EACH));
        }
    });
}
