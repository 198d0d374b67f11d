//! When a worker's tasks go to other workers.
//!
//! Moving a task to another core costs several cache misses, and waking a worker for it a system
//! call; a short poll costs less than either. So a worker *offers* its queue only when tasks would
//! otherwise wait, and a thief that finds it was not worth the trouble *declines* further offers for
//! a while. All of this is tuning. If it guesses wrong, the monitor steps in at its next look.

use std::cell::Cell;

use crossbeam_deque::Steal;

use super::theft::{Theft, Verdict};
use super::{Arrival, Worker};
use crate::scheduler::{MICROSECOND, MILLISECOND};
use crate::seat::Seat;
use crate::spin::Backoff;

/// How long a declined offer stays closed at first. One bad theft may be only the dregs of good work.
const FIRST_DECLINE: u64 = 8 * MICROSECOND;

/// Each bad theft in a row doubles that up to this. Finding out again costs a few microseconds.
const LONGEST_DECLINE: u64 = MILLISECOND;

/// A poll that returns this soon after it offered a lone task could have run that task itself.
const SOON_AFTER: u64 = 3 * MICROSECOND;

/// The most tasks that one theft takes. One early, large theft keeps related tasks on one core.
const MAX_THEFT: usize = 8192;

/// The same after a bad theft of tasks that ended: enough for a fair sample.
const WARY_THEFT: usize = 32;

/// A theft fails when the owner pops at the same time. An owner that wins this often is fast.
const THEFT_ATTEMPTS: usize = 8;

#[derive(Default)]
pub(super) struct Sharing {
    /// Whether offers of a lone task have been paying.
    lone: Cell<Backoff>,
    /// When the running poll offered a lone task.
    lone_offered_at: Cell<Option<u64>>,
    /// Whether tasks were waiting behind the next one at the last chores.
    had_backlog: Cell<bool>,
    last_theft: Cell<Option<Theft>>,
    /// For how long the last victim was declined, or 0 after a good theft.
    declined_for: Cell<u64>,
    wary: Cell<bool>,
}

impl Worker {
    fn own_seat(&self) -> &Seat {
        &self.shared().seats[self.seat()]
    }

    /// Called for a task that is pushed in the middle of a poll.
    #[inline]
    pub(super) fn consider_offer(&self, arrival: Arrival) {
        // Nothing is known yet of how long a new task runs, so two of them are worth an offer.
        let worth_it =
            self.pace.polls_are_long() || arrival == Arrival::Spawned && self.queue.len() > 1;
        if worth_it && self.own_seat().offer.is_closed() && self.shared().seats.len() > 1 {
            self.offer_mid_poll();
        }
    }

    #[cold]
    fn offer_mid_poll(&self) {
        if self.queue.len() > 1 {
            return self.offer();
        }
        // A lone task is worth offering only if this poll goes on, as a pipeline's stage does.
        let mut lone = self.sharing.lone.get();
        if lone.due() {
            self.offer();
            self.sharing.lone_offered_at.set(Some(self.shared().now()));
            self.countdown.set(1);
        }
        self.sharing.lone.set(lone);
    }

    fn offer(&self) {
        self.own_seat().offer.open();
        self.shared().wake_a_seat();
    }

    /// Called between polls, when the worker is about to run the first task in its queue.
    pub(super) fn review_offer(&self, now: u64) {
        if self.shared().seats.len() == 1 {
            return;
        }
        if let Some(offered_at) = self.sharing.lone_offered_at.take() {
            let mut lone = self.sharing.lone.get();
            lone.record(now.saturating_sub(offered_at) > SOON_AFTER);
            self.sharing.lone.set(lone);
        }
        let offer = &self.own_seat().offer;
        let waiting = self.queue.len().saturating_sub(1);
        let had_backlog = self.sharing.had_backlog.replace(waiting > 0);
        let expired = |until| now >= until || self.pace.polls_are_long();
        if offer.declined_until().is_some_and(expired) || waiting == 0 && offer.is_open() {
            offer.close();
        }
        if waiting > 0 && (had_backlog || self.pace.is_long_wait(waiting)) && offer.is_closed() {
            self.offer();
        }
    }

    /// Called when the queue has run dry. Declines the last victim if its tasks were too short.
    pub(super) fn judge_theft(&self, now: u64) {
        self.sharing.had_backlog.set(false);
        let Some(theft) = self.sharing.last_theft.take() else {
            return;
        };
        let verdict = theft.verdict(&self.watch, now);
        self.sharing.wary.set(verdict == Verdict::TooShort);
        if verdict != Verdict::Paid {
            let time = (2 * self.sharing.declined_for.get()).clamp(FIRST_DECLINE, LONGEST_DECLINE);
            self.sharing.declined_for.set(time);
            self.shared().seats[theft.victim]
                .offer
                .decline_until(now + time);
        } else {
            self.sharing.declined_for.set(0);
        }
    }

    /// The other seats whose queues are on offer, starting with this one's neighbour.
    pub(super) fn open_offers(&self) -> impl Iterator<Item = usize> {
        let (seats, own) = (&self.shared().seats, self.seat());
        (own + 1..seats.len())
            .chain(0..own)
            .filter(|&seat| seats[seat].offer.is_open())
    }

    /// Takes half of an offered queue, and says whether there was one.
    pub(super) fn steal(&self) -> bool {
        self.open_offers().any(|victim| self.steal_from(victim))
    }

    fn steal_from(&self, victim: usize) -> bool {
        let seat = &self.shared().seats[victim];
        let Some(holder) = seat.holder() else {
            return false;
        };
        let limit = if self.sharing.wary.get() {
            WARY_THEFT
        } else {
            MAX_THEFT
        };
        let mut attempts = (0..THEFT_ATTEMPTS).map(|_| {
            holder
                .queue
                .steal_batch_with_limit(&self.queue.stealable, limit)
        });
        let outcome = attempts.find(|outcome| !outcome.is_retry());
        if outcome.is_none() || holder.queue.is_empty() {
            // The owner opens it again if tasks go on waiting.
            seat.offer.close();
        }
        let stole = outcome == Some(Steal::Success(()));
        if stole {
            let (tasks, at) = (self.queue.len() as u64, self.shared().now());
            self.watch.steals.add(tasks);
            self.sharing
                .last_theft
                .set(Some(Theft::new(victim, tasks, at, &self.watch)));
        }
        stole
    }
}
