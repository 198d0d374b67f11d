//! The types that serve callers in order of arrival, against one simple model of that order.

use std::collections::VecDeque;
use std::fmt::Debug;

use fastrand::Rng;
use tendu::sync::mpsc::error::{TryRecvError, TrySendError};
use tendu::sync::{Mutex, RwLock, Semaphore, mpsc};

use crate::{Wait, for_each_seed, take_any};

/// Requests for a share of something, which are granted strictly in order.
struct Line<'a, T> {
    free: usize,
    requests: Vec<Request<'a, T>>,
}

struct Request<'a, T> {
    share: usize,
    granted: bool,
    wait: Wait<'a, T>,
}

impl<'a, T> Line<'a, T> {
    fn new(free: usize) -> Self {
        let requests = Vec::new();
        Self { free, requests }
    }

    /// What a newcomer could take.
    fn available(&self) -> usize {
        match self.requests.iter().all(|request| request.granted) {
            true => self.free,
            false => 0,
        }
    }

    /// Takes a share if a newcomer can.
    fn take(&mut self, share: usize) -> bool {
        let fits = self.available() >= share;
        self.free -= if fits { share } else { 0 };
        fits
    }

    fn give_back(&mut self, share: usize) {
        self.free += share;
        for request in self.requests.iter_mut().filter(|it| !it.granted) {
            let Some(left) = self.free.checked_sub(request.share) else {
                break;
            };
            (self.free, request.granted) = (left, true);
        }
    }

    /// Makes a request, and gives its outcome if it needs no wait.
    fn ask(&mut self, share: usize, mut wait: Wait<'a, T>) -> Option<(usize, T)> {
        let granted = self.take(share);
        let outcome = wait.poll(granted);
        if !granted {
            self.requests.push(Request {
                share,
                granted,
                wait,
            });
        }
        outcome.map(|outcome| (share, outcome))
    }

    /// Polls some request, due or not.
    fn poll_any(&mut self, rng: &mut Rng) -> Option<(usize, T)> {
        let index = rng.choice(0..self.requests.len())?;
        let request = &mut self.requests[index];
        let outcome = request.wait.poll(request.granted)?;
        Some((self.requests.remove(index).share, outcome))
    }

    fn cancel_any(&mut self, rng: &mut Rng) {
        if let Some(request) = take_any(rng, &mut self.requests) {
            self.give_back(if request.granted { request.share } else { 0 });
        }
    }
}

type Guard<'a> = Box<dyn Debug + 'a>;

fn boxed<'a>(guard: impl Debug + 'a) -> Guard<'a> {
    Box::new(guard)
}

/// Plays random steps on a lock with `total` permits.
fn play<'a>(
    rng: &mut Rng,
    (total, shares): (usize, &[usize]),
    acquire: impl Fn(usize) -> Wait<'a, Guard<'a>>,
    try_acquire: impl Fn(usize) -> Option<Guard<'a>>,
) {
    let (mut line, mut held) = (Line::new(total), Vec::new());
    for _ in 0..200 {
        let share = *rng.choice(shares).unwrap();
        match rng.u8(..10) {
            0..3 => held.extend(line.ask(share, acquire(share))),
            3..6 => held.extend(line.poll_any(rng)),
            6 => line.cancel_any(rng),
            7 => {
                let guard = try_acquire(share);
                assert_eq!(guard.is_some(), line.take(share));
                held.extend(guard.map(|guard| (share, guard)));
            }
            _ => line.give_back(take_any(rng, &mut held).map_or(0, |it| it.0)),
        }
    }
    drop((line, held));
    assert!(try_acquire(total).is_some(), "a permit was lost");
}

#[test]
fn a_semaphore_follows_the_model() {
    for_each_seed(|rng| {
        let semaphore = &Semaphore::new(5);
        play(
            rng,
            (5, &[0, 1, 1, 2, 3, 5]),
            |n| Wait::new(async move { boxed(semaphore.acquire_many(n as u32).await.unwrap()) }),
            |n| semaphore.try_acquire_many(n as u32).ok().map(boxed),
        );
        assert_eq!(semaphore.available_permits(), 5);
    });
}

#[test]
fn a_mutex_follows_the_model() {
    for_each_seed(|rng| {
        let mutex = &Mutex::new(());
        let lock = |_| Wait::new(async { boxed(mutex.lock().await) });
        play(rng, (1, &[1]), lock, |_| mutex.try_lock().ok().map(boxed));
    });
}

#[test]
fn a_reader_writer_lock_follows_the_model() {
    for_each_seed(|rng| {
        let lock = &RwLock::with_max_readers((), 4);
        let acquire = |share| match share {
            1 => Wait::new(async { boxed(lock.read().await) }),
            _ => Wait::new(async { boxed(lock.write().await) }),
        };
        play(rng, (4, &[1, 1, 1, 4]), acquire, |share| match share {
            1 => lock.try_read().ok().map(boxed),
            _ => lock.try_write().ok().map(boxed),
        });
    });
}

#[test]
fn closing_a_semaphore_fails_every_wait_and_loses_no_permit() {
    let semaphore = Semaphore::new(3);
    let held = semaphore.try_acquire_many(3).unwrap();
    let mut waits = [1, 3, 1].map(|n| Wait::new(semaphore.acquire_many(n)));
    assert!(waits.iter_mut().all(|wait| wait.poll(false).is_none()));
    // The first has its permit, the second has some of its own, and the third has none.
    drop(held);
    semaphore.close();
    assert!(
        waits
            .iter_mut()
            .all(|wait| wait.poll(true).unwrap().is_err())
    );
    assert_eq!(semaphore.available_permits(), 3);
    assert!(semaphore.try_acquire_many(0).is_err());
}

/// What a sender's wait ends in: a message that has been sent, or reserved room.
enum Got<'a> {
    Sent(u32),
    Room(mpsc::PermitIterator<'a, u32>),
}

#[test]
fn a_bounded_channel_follows_the_model() {
    for_each_seed(|rng| {
        // The largest spans several chunks.
        let capacity = *rng.choice(&[1, 1, 2, 2, 5, 5, 40, 2500]).unwrap();
        let (sender, mut receiver) = mpsc::channel(capacity);
        let (mut line, mut queue, mut permits) = (Line::new(capacity), VecDeque::new(), Vec::new());
        let (sender, mut numbers) = (&sender, 0..);
        for _ in 0..200 {
            let (number, share) = (numbers.next().unwrap(), rng.usize(..=capacity));
            let mut got = None;
            match rng.u8(..14) {
                0..2 => {
                    let send = async move { sender.send(number).await.map(|()| Got::Sent(number)) };
                    got = line.ask(1, Wait::new(async { send.await.unwrap() }));
                }
                2 => {
                    let room = async move { Got::Room(sender.reserve_many(share).await.unwrap()) };
                    got = line.ask(share, Wait::new(room));
                }
                3..6 => got = line.poll_any(rng),
                6 => line.cancel_any(rng),
                7 => {
                    for number in numbers.by_ref().take(share.max(1)) {
                        let fits = line.take(1);
                        let expected = fits.then_some(()).ok_or(TrySendError::Full(number));
                        assert_eq!(sender.try_send(number), expected);
                        queue.extend(fits.then_some(number));
                    }
                }
                8 => line.give_back(permits.drain(..share.min(permits.len())).count()),
                9..11 => {
                    if let Some(permit) = take_any(rng, &mut permits) {
                        mpsc::Permit::send(permit, number);
                        queue.push_back(number);
                    }
                }
                11 if !queue.is_empty() => {
                    let mut buffer = Vec::new();
                    let count = Wait::new(receiver.recv_many(&mut buffer, share)).poll(true);
                    assert_eq!(count, Some(share.min(queue.len())));
                    assert!(queue.drain(..buffer.len()).eq(buffer.iter().copied()));
                    line.give_back(buffer.len());
                }
                _ => {
                    let expected = queue.pop_front().ok_or(TryRecvError::Empty);
                    assert_eq!(receiver.try_recv(), expected);
                    line.give_back(expected.iter().count());
                }
            }
            match got {
                Some((_, Got::Sent(number))) => queue.push_back(number),
                Some((_, Got::Room(room))) => permits.extend(room),
                None => {}
            }
            assert_eq!(receiver.len(), queue.len());
            assert_eq!(sender.capacity(), line.available());
        }

        // A closed channel ends only when all its room has come back.
        receiver.close();
        assert!(queue.into_iter().all(|it| receiver.try_recv() == Ok(it)));
        let mut end = Wait::new(receiver.recv());
        if !permits.is_empty() {
            end.poll(false);
        }
        drop((line, permits));
        assert_eq!(end.poll(true), Some(None));
        assert_eq!(sender.capacity(), capacity);
    });
}
