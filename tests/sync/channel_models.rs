//! The channels whose senders never wait, and `channel`, against simple models.

use std::collections::VecDeque;
use std::sync::Arc;

use futures::{FutureExt, StreamExt};
use tendu::sync::{broadcast, channel, mpsc, oneshot, watch};

use crate::{Wait, for_each_seed, take_any};

#[test]
fn an_unbounded_channel_follows_the_model() {
    for_each_seed(|rng| {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        let (weak, token) = (sender.downgrade(), Arc::new(()));
        let (mut senders, mut queue, mut numbers) = (vec![sender], VecDeque::new(), 0..);
        // The longest bursts span several chunks.
        let burst = *rng.choice(&[2, 2, 30, 600]).unwrap();
        for _ in 0..60 {
            // A wait is under way while the senders act, if there is nothing to receive.
            let mut wait = Wait::new(receiver.recv());
            let waits = queue.is_empty() && !senders.is_empty();
            if waits {
                wait.poll(false);
            }
            match rng.u8(..8) {
                0..2 => senders.extend(weak.upgrade()),
                2 => drop(take_any(rng, &mut senders)),
                3..6 if !senders.is_empty() => {
                    for number in numbers.by_ref().take(rng.usize(..burst)) {
                        let sender = rng.choice(&senders).unwrap();
                        sender.send((number, token.clone())).unwrap();
                        queue.push_back(number);
                    }
                }
                _ => {}
            }
            let got = wait.poll(!queue.is_empty() || senders.is_empty());
            assert_eq!(got.flatten().map(|it| it.0), queue.pop_front());
            drop(wait);
            for _ in 0..rng.usize(..burst) {
                assert_eq!(receiver.try_recv().ok().map(|it| it.0), queue.pop_front());
            }
            assert_eq!(weak.strong_count(), senders.len());
            assert_eq!(receiver.len(), queue.len());
            assert_eq!(Arc::strong_count(&token), 1 + queue.len());
        }
        drop(receiver);
        assert_eq!(Arc::strong_count(&token), 1);
        assert!(
            senders
                .iter()
                .all(|it| it.send((0, token.clone())).is_err())
        );
    });
}

#[test]
fn a_channel_with_many_receivers_follows_the_model() {
    for_each_seed(|rng| {
        let capacity = *rng.choice(&[1, 2, 40]).unwrap();
        let ((sender, receiver), mut queue) = (channel::bounded(capacity), VecDeque::new());
        // Each wait gives the number that it sent, or else the one that it received.
        let mut waits: Vec<(bool, Wait<'_, u32>)> = Vec::new();
        let (sender, receiver) = (&sender, &receiver);
        for number in 0..200 {
            let mut chosen = None;
            match rng.u8(..12) {
                0..2 => chosen = Some((true, Wait::new(sender.send(number).map(move |_| number)))),
                2 => chosen = Some((false, Wait::new(receiver.recv().map(Result::unwrap)))),
                3 => {
                    let next = StreamExt::into_future(receiver.clone());
                    chosen = Some((false, Wait::new(next.map(|it| it.0.unwrap()))));
                }
                4..8 => chosen = take_any(rng, &mut waits),
                8 => drop(take_any(rng, &mut waits)),
                9 => assert_eq!(receiver.try_recv().ok(), queue.pop_front()),
                _ => {
                    let oldest = (queue.len() == capacity).then(|| queue.pop_front());
                    assert_eq!(sender.force_send(number), Ok(oldest.flatten()));
                    queue.push_back(number);
                }
            }
            if let Some((sends, mut wait)) = chosen {
                // It may take what another was woken for.
                wait.polled = false;
                match wait.poll(queue.len() != if sends { capacity } else { 0 }) {
                    Some(number) if sends => queue.push_back(number),
                    Some(number) => assert_eq!(Some(number), queue.pop_front()),
                    None => waits.push((sends, wait)),
                }
            }
            assert_eq!(
                (sender.len(), sender.is_full()),
                (queue.len(), queue.len() == capacity)
            );
            for (sends, could_go) in [(true, capacity - queue.len()), (false, queue.len())] {
                let side = waits.iter().filter(|it| it.0 == sends);
                let woken = side.clone().filter(|it| it.1.task.is_woken()).count();
                assert!(woken >= side.count().min(could_go), "a wake was lost");
            }
        }
        let (weak, mut closed) = (sender.downgrade(), Wait::new(sender.closed()));
        closed.poll(false);
        assert!(weak.upgrade().is_some() && receiver.close() && weak.upgrade().is_none());
        closed.poll(true);
        assert!(waits.iter().all(|it| it.1.task.is_woken()));
        assert!(sender.try_send(0).unwrap_err().is_closed());
        assert!(std::iter::from_fn(|| receiver.recv_blocking().ok()).eq(queue));
    });
}

#[test]
fn a_stream_that_is_no_longer_polled_keeps_no_message_from_other_receivers() {
    let (sender, mut neglected) = channel::unbounded();
    let receiver = neglected.clone();
    Wait::new(neglected.next()).poll(false);
    let mut wait = Wait::new(receiver.recv());
    wait.poll(false);
    sender.try_send(7).unwrap();
    assert_eq!(wait.poll(true), Some(Ok(7)));
}

#[test]
fn a_oneshot_channel_follows_the_model() {
    for_each_seed(|rng| {
        let token = Arc::new(());
        let (sender, receiver) = oneshot::channel();
        let (mut sender, mut receiver) = (Some(sender), Some(receiver));
        let (mut closed, mut holds) = (false, false);
        for _ in 0..6 {
            let step = rng.u8(..8);
            // One end waits while the other acts.
            if step < 3 {
                let open = receiver.as_mut().filter(|_| sender.is_some() && !closed);
                let mut wait = open.map(Wait::new);
                wait.iter_mut().for_each(|wait| drop(wait.poll(false)));
                match (step, sender.take()) {
                    (0, _) | (_, None) => {}
                    (_, Some(sender)) => {
                        holds = !closed;
                        assert_eq!(sender.send(token.clone()).is_ok(), holds);
                    }
                }
                assert!(wait.is_none_or(|wait| wait.task.is_woken()));
            } else if step < 5 {
                let open = sender.as_mut().filter(|_| !closed);
                let mut wait = open.map(|sender| Wait::new(sender.closed()));
                wait.iter_mut().for_each(|wait| _ = wait.poll(false));
                match step {
                    3 => receiver.iter_mut().for_each(oneshot::Receiver::close),
                    _ => (receiver, holds) = (None, false),
                }
                closed = true;
                wait.iter_mut().for_each(|wait| _ = wait.poll(true));
            } else if let Some(receiver) = receiver.as_mut().filter(|it| !it.is_terminated()) {
                assert_eq!(receiver.is_empty(), !holds);
                let got = Wait::new(receiver).poll(closed || sender.is_none());
                assert_eq!(matches!(got, Some(Ok(_))), std::mem::take(&mut holds));
            }
            assert!(sender.as_ref().is_none_or(|it| it.is_closed() == closed));
            assert_eq!(Arc::strong_count(&token), 1 + usize::from(holds));
        }
    });
}

#[test]
fn a_broadcast_channel_follows_the_model() {
    use broadcast::error::{RecvError, TryRecvError};
    for_each_seed(|rng| {
        let asked = rng.usize(1..7);
        let (sender, kept) = (broadcast::Sender::new(asked), asked.next_power_of_two());
        // Every message so far, and each receiver with the index of its next one.
        let (mut log, mut receivers) = (Vec::<Arc<usize>>::new(), Vec::new());
        for _ in 0..150 {
            let oldest = log.len().saturating_sub(kept);
            match rng.u8(..12) {
                0 => receivers.push((sender.subscribe(), log.len())),
                1 => drop(take_any(rng, &mut receivers)),
                2..5 => {
                    let count = receivers.len();
                    let idle = receivers.iter_mut().filter(|it| it.1 == log.len());
                    let mut waits = Vec::from_iter(idle.map(|it| Wait::new(it.0.recv())));
                    waits.iter_mut().for_each(|wait| drop(wait.poll(false)));
                    take_any(rng, &mut waits);
                    let message = Arc::new(log.len());
                    assert_eq!(sender.send(message.clone()).unwrap_or(0), count);
                    assert!(waits.iter().all(|wait| wait.task.is_woken()));
                    log.extend((count > 0).then_some(message));
                }
                _ => {
                    let Some((receiver, next)) = rng.choice(receivers.iter_mut()) else {
                        continue;
                    };
                    assert_eq!(receiver.len(), log.len() - *next);
                    let (expected, step) = match log.get(*next) {
                        None => (Err(TryRecvError::Empty), 0),
                        Some(message) if *next >= oldest => (Ok(message.clone()), 1),
                        _ => (
                            Err(TryRecvError::Lagged((oldest - *next) as u64)),
                            oldest - *next,
                        ),
                    };
                    assert_eq!(receiver.try_recv(), expected);
                    *next += step;
                }
            }
            let slowest = receivers.iter().map(|it| it.1).min().unwrap_or(log.len());
            let first_kept = slowest.max(log.len().saturating_sub(kept));
            assert_eq!(sender.len(), log.len() - first_kept);
            assert!(
                log.iter()
                    .all(|it| (Arc::strong_count(it) > 1) == (**it >= first_kept))
            );
        }
        let mut last = sender.subscribe();
        let mut end = Wait::new(last.recv());
        end.poll(false);
        drop(sender);
        assert_eq!(end.poll(true), Some(Err(RecvError::Closed)));
    });
}

#[test]
fn a_watch_channel_follows_the_model() {
    for_each_seed(|rng| {
        // Each receiver, and whether it has a change to see.
        let (sender, mut value, mut receivers) = (watch::Sender::new(0), 0, Vec::new());
        for number in 1..100 {
            let step = rng.u8(..12);
            match (step, rng.choice(receivers.iter_mut())) {
                (0, _) => receivers.push((sender.subscribe(), false)),
                (1, _) => drop(take_any(rng, &mut receivers)),
                (2..5, _) => {
                    let open = !receivers.is_empty();
                    let idle = receivers.iter_mut().filter(|it| !it.1);
                    let mut waits = Vec::from_iter(idle.map(|it| Wait::new(it.0.changed())));
                    waits.iter_mut().for_each(|wait| _ = wait.poll(false));
                    let told = match step {
                        2 => sender.send(number).is_ok(),
                        _ => sender.send_if_modified(|it| {
                            *it = number;
                            step == 3
                        }),
                    };
                    assert_eq!(told, step == 3 || step == 2 && open);
                    assert!(waits.into_iter().all(|wait| wait.task.is_woken() == told));
                    value = if step > 2 || open { number } else { value };
                    receivers.iter_mut().for_each(|it| it.1 |= told);
                }
                (5..7, Some((receiver, unseen))) => {
                    Wait::new(receiver.changed()).poll(std::mem::take(unseen));
                }
                (7, Some((receiver, unseen))) => {
                    let seen = receiver.borrow_and_update();
                    assert_eq!((*seen, seen.has_changed()), (value, std::mem::take(unseen)));
                }
                (8, Some((receiver, unseen))) => {
                    Wait::new(receiver.wait_for(|it| it % 2 == 0)).poll(value % 2 == 0);
                    *unseen = false;
                }
                (9..11, Some((receiver, unseen))) => {
                    *unseen = step == 9;
                    match unseen {
                        true => receiver.mark_changed(),
                        false => receiver.mark_unchanged(),
                    }
                }
                (_, Some((receiver, unseen))) => {
                    let copy = (receiver.clone(), *unseen);
                    receivers.push(copy);
                }
                (_, None) => drop(Wait::new(sender.closed()).poll(true)),
            }
            assert_eq!(
                (*sender.borrow(), sender.receiver_count()),
                (value, receivers.len())
            );
            assert!(
                receivers
                    .iter()
                    .all(|it| it.0.has_changed().unwrap() == it.1)
            );
        }
        drop(sender);
        for (mut receiver, unseen) in receivers {
            let last = Wait::new(receiver.changed()).poll(true);
            assert_eq!(last.unwrap().is_ok(), unseen);
        }
    });
}
