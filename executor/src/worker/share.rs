//! Offering a queue to idle workers, and stealing from one.
//!
//! Thieves never look into other queues, as each look would take a cache line from its holder. A
//! holder puts its seat into the queue of offers, and one thief takes it from there. So the cost of
//! finding work does not grow with the number of seats. When to offer is for `policy::sharing`.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use super::{Arrival, Worker};
use crate::policy::{Backoff, KEPT_CAPACITY, sharing};
use crate::shared::Seat;

#[derive(Default)]
pub(super) struct Sharing<'a> {
    /// Whether offers of a lone task have been paying.
    lone: Cell<Backoff>,
    /// When the running poll offered a lone task.
    lone_offered_at: Cell<Option<u64>>,
    theft: Cell<Option<Theft<'a>>>,
}

/// The last theft, with the thief's count of steps and its clock at that time.
struct Theft<'a> {
    victim: &'a Seat,
    tasks: u64,
    steps: u64,
    at: u64,
}

impl Sharing<'_> {
    pub(super) fn note_busy(&self, seat: &Seat, busy: u64) {
        let pause = seat.pause.load(Relaxed);
        if pause > 0 {
            seat.pause.store(pause.saturating_sub(busy), Relaxed);
        }
    }
}

impl<'a> Worker<'a> {
    /// Called for a task that was pushed in the middle of a poll.
    #[inline]
    pub(super) fn consider_offer(&self, seat: &Seat, arrival: Arrival) {
        // Nothing is known yet of how long a new task runs, so two of them are worth an offer.
        let worth_it = self.pace.get().is_long(1) || arrival == Arrival::Spawned && seat.len() > 1;
        if worth_it && seat.pause.load(Relaxed) == 0 && self.can_offer(seat) {
            self.offer_mid_poll(seat);
        }
    }

    #[inline]
    fn can_offer(&self, seat: &Seat) -> bool {
        !seat.offered.load(Relaxed) && self.shared.seats.len() > 1
    }

    #[cold]
    fn offer_mid_poll(&self, seat: &Seat) {
        if seat.len() > 1 {
            return self.shared.offer(seat);
        }
        // A lone task is worth offering only if this poll goes on, as a pipeline's stage does.
        let mut lone = self.sharing.lone.get();
        if lone.is_due() {
            self.shared.offer(seat);
            self.sharing.lone_offered_at.set(Some(self.shared.now()));
            self.state.countdown.set(1);
        }
        self.sharing.lone.set(lone);
    }

    /// Called between polls, when the worker is about to run the first task in its queue.
    pub(super) fn review_offer(&self, seat: &Seat, now: u64) {
        if let Some(offered_at) = self.sharing.lone_offered_at.take() {
            let mut lone = self.sharing.lone.get();
            lone.record(sharing::lone_offer_paid(now.saturating_sub(offered_at)));
            self.sharing.lone.set(lone);
        }
        let waiting = (seat.len() + usize::from(self.has_yielded_task())).saturating_sub(1);
        let paused = seat.pause.load(Relaxed) > 0;
        if sharing::should_offer(self.pace.get(), waiting, paused) && self.can_offer(seat) {
            self.shared.offer(seat);
        }
    }

    /// Called when the queue has run dry. Tells the last victim whether its tasks were worth moving.
    pub(super) fn judge_theft(&self, now: u64) {
        let Some(theft) = self.sharing.theft.take() else {
            return;
        };
        let (victim, polls) = (theft.victim, (self.state.steps.get() - theft.steps) / 2);
        let paid = sharing::theft_paid(theft.tasks, polls, now - theft.at);
        let pause = sharing::pause_after(paid, victim.last_pause.load(Relaxed));
        victim.last_pause.store(pause, Relaxed);
        victim.pause.store(pause, Relaxed);
    }

    /// Takes half of an offered queue, and says whether there was one.
    pub(super) fn steal(&self, own: &Seat) -> bool {
        while let Some(victim) = self.shared.offers.pop() {
            let victim = &self.shared.seats[victim];
            victim.offered.store(false, Relaxed);
            let mut stolen = victim.steal(KEPT_CAPACITY);
            let tasks = stolen.len() as u64;
            if tasks == 0 {
                continue;
            }
            own.with_queue(self.state.key(), |queue| queue.append(&mut stolen));
            // Only a shutdown takes the seat of a resting worker.
            stolen.into_iter().for_each(|task| self.shared.inject(task));
            self.state.steals.add(tasks);
            let (steps, at) = (self.state.steps.get(), self.shared.now());
            self.sharing.theft.set(Some(Theft {
                victim,
                tasks,
                steps,
                at,
            }));
            return true;
        }
        false
    }
}
