//! `Notify`, `Barrier` and the cells, against simple models.

use std::cell::Cell;
use std::collections::VecDeque;

use tendu::sync::{Barrier, Notify, OnceCell, SetError, SetOnce, oneshot};

use crate::{Wait, for_each_seed, take_any};

#[derive(Clone, Copy, PartialEq)]
enum Waiter {
    Unpolled,
    Queued,
    Picked { last: bool },
    Broadcast,
}

#[derive(Default)]
struct NotifyModel<'a> {
    /// Those that have been polled are in the order of their first polls.
    waiters: Vec<(Waiter, Wait<'a, ()>)>,
    permit: bool,
}

impl NotifyModel<'_> {
    fn pick(&mut self, last: bool) {
        let mut queued = self.waiters.iter_mut().filter(|it| it.0 == Waiter::Queued);
        match if last { queued.last() } else { queued.next() } {
            Some(waiter) => waiter.0 = Waiter::Picked { last },
            None => self.permit = true,
        }
    }
}

#[test]
fn notify_follows_the_model() {
    for_each_seed(|rng| {
        let notify = Notify::new();
        let mut model = NotifyModel::default();
        for _ in 0..200 {
            match (rng.u8(..24), rng.choice(0..model.waiters.len())) {
                (0..8, _) => model
                    .waiters
                    .push((Waiter::Unpolled, Wait::new(notify.notified()))),
                (8..10, _) => {
                    notify.notify_one();
                    model.pick(false);
                }
                (10, _) => {
                    notify.notify_last();
                    model.pick(true);
                }
                (11, _) => {
                    notify.notify_waiters();
                    let unpicked = |it: &&mut (_, _)| !matches!(it.0, Waiter::Picked { .. });
                    let waiters = model.waiters.iter_mut().filter(unpicked);
                    waiters.for_each(|it| it.0 = Waiter::Broadcast);
                }
                (12..15, Some(index)) => {
                    if let (Waiter::Picked { last }, _) = model.waiters.remove(index) {
                        model.pick(last);
                    }
                }
                (_, Some(index)) => {
                    let (stage, mut wait) = model.waiters.remove(index);
                    let due = match stage {
                        Waiter::Unpolled => std::mem::take(&mut model.permit),
                        stage => stage != Waiter::Queued,
                    };
                    match (wait.poll(due), stage) {
                        (Some(()), _) => {}
                        (None, Waiter::Queued) => model.waiters.insert(index, (stage, wait)),
                        (None, _) => model.waiters.push((Waiter::Queued, wait)),
                    }
                }
                (_, None) => {}
            }
        }
    });
}

#[test]
fn an_enabled_wait_takes_a_notification_before_it_is_polled() {
    let notify = Notify::new();
    let mut waits = [(); 2].map(|()| Box::pin(notify.notified()));
    assert!(waits.iter_mut().all(|wait| !wait.as_mut().enable()));
    (0..2).for_each(|_| notify.notify_one());
    assert!(waits.iter_mut().all(|wait| wait.as_mut().enable()));
    Wait::new(notify.notified()).poll(false);
}

#[test]
fn a_barrier_follows_the_model() {
    for_each_seed(|rng| {
        let parties = rng.usize(..5);
        let barrier = Barrier::new(parties);
        // Each wait, with the count of arrivals that ends its round.
        let (mut arrivals, mut waits) = (0_usize, Vec::new());
        for _ in 0..60 {
            if rng.bool() {
                arrivals += 1;
                let (end, mut wait) = (
                    arrivals.next_multiple_of(parties.max(1)),
                    Wait::new(barrier.wait()),
                );
                match wait.poll(arrivals == end) {
                    Some(passed) => assert!(passed.is_leader()),
                    None => waits.push((end, wait)),
                }
            } else if let Some((end, mut wait)) = take_any(rng, &mut waits) {
                match wait.poll(arrivals >= end) {
                    Some(passed) => assert!(!passed.is_leader()),
                    None => waits.push((end, wait)),
                }
            }
        }
    });
}

#[test]
fn a_once_cell_follows_the_model() {
    for_each_seed(|rng| {
        let (cell, running) = (&OnceCell::new(), &Cell::new(None));
        // The callers in order. Each computes whatever the test sends it, or fails if none.
        let mut callers = VecDeque::new();
        for number in 0..rng.u8(1..6) {
            let (outcome, computed) = oneshot::channel();
            let compute = move || {
                running.set(Some(number));
                computed
            };
            let mut wait = Wait::new(cell.get_or_try_init(compute));
            wait.poll(false);
            callers.push_back((number, outcome, wait));
        }
        while let Some((number, outcome, mut wait)) = callers.pop_front() {
            if let Some(value) = cell.get() {
                assert_eq!(wait.poll(true), Some(Ok(value)));
                assert_eq!(running.get(), Some(*value), "a later caller computed");
                assert_eq!(cell.set(9), Err(SetError::AlreadyInitializedError(9)));
                continue;
            }
            assert!(number == 0 || wait.task.is_woken());
            wait.poll(false);
            assert_eq!(running.get(), Some(number));
            assert_eq!(cell.set(9), Err(SetError::InitializingError(9)));
            match rng.u8(..3) {
                0 => drop(wait),
                1 => {
                    drop(outcome);
                    assert!(wait.poll(true).unwrap().is_err());
                }
                _ => {
                    outcome.send(number).unwrap();
                    assert_eq!(wait.poll(true), Some(Ok(&number)));
                }
            }
        }
        let filled = cell.initialized();
        assert_eq!(cell.set(9).is_err(), filled);
    });
}

#[test]
fn set_once_follows_the_model() {
    for_each_seed(|rng| {
        let (cell, mut value) = (SetOnce::new(), None);
        let mut waits = Vec::new();
        for number in 0..30 {
            match rng.u8(..12) {
                0 => assert_eq!(
                    cell.set(number).is_ok(),
                    *value.get_or_insert(number) == number
                ),
                1 => drop(take_any(rng, &mut waits)),
                2..7 => waits.push(Wait::new(cell.wait())),
                _ => waits.retain_mut(|wait| {
                    let got = wait.poll(value.is_some());
                    assert_eq!(got, value.as_ref());
                    got.is_none()
                }),
            }
        }
    });
}
