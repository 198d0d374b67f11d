//! A worker without a seat: polling in the slow lane, judging a poll, and `block_in_place`.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tendu_diagnostics::{PollingThread, StallKind};

use super::Worker;
use crate::policy::record::Class;
use crate::policy::{LAZY_TICK, TICK};
use crate::task::{self, Meta, Runnable};
use crate::thread_pool::Service;
use crate::time::nanos;

impl Worker<'_> {
    /// Polls a task that was taken from the lane's queue for `class`. Returns it if it woke itself.
    pub(crate) fn poll_in_lane(&self, class: Class, task: Runnable) -> Option<Runnable> {
        let (shared, state, now) = (self.shared, self.state, self.shared.now());
        state.set_lane(Some(class));
        if let Some(alarm) = &shared.alarm {
            alarm.urge(now, 2 * TICK);
        }
        self.become_active(now);
        if class == Class::Cleanup || shared.is_closed() {
            self.poll(task, task::clean_up);
        } else {
            state.lane_polls.add(1);
            self.poll(task, |task| {
                self.offer_sample();
                self.meter.start(shared, state);
                task.run();
            });
        }
        state.set_lane(None);
        state.active.store(false, Relaxed);
        self.account();
        self.yielded.take()
    }

    /// Called by a spare that has run out of jobs.
    pub(crate) fn before_sleep(&self) {
        self.meter.before_sleep();
    }

    /// Measures the poll that a seat is about to make.
    #[inline(never)]
    pub(super) fn start_measured_poll(&self) {
        if self.meter.is_always_on {
            self.offer_sample();
        }
        self.meter.continue_sample(self.shared, self.state);
    }

    /// Lets the reporter read this thread's stack during the poll that is starting.
    fn offer_sample(&self) {
        let poll = || self.state.held_poll(self.state.steps.get());
        self.shared.reporter.offer_sample(poll);
    }

    /// Called at the end of each poll, while the task cannot yet be queued again.
    #[inline(always)]
    pub(crate) fn judge(&self, task: &Meta, finished: bool) {
        if self.meter.is_running() || self.state.finding().is_some() {
            self.judge_held(task, finished);
        }
    }

    #[cold]
    fn judge_held(&self, task: &Meta, finished: bool) {
        let (shared, state, steps) = (self.shared, self.state, self.state.steps.get());
        // A task that is cancelled as it is spawned ends inside its spawner's poll.
        if state
            .running(steps)
            .is_none_or(|it| it.origin != task.origin)
        {
            return;
        }
        let (now, lane) = (shared.now(), state.lane());
        let queued = lane.map_or(0, |class| shared.lane.queue(class).tasks.len());
        let usage = self.meter.stop(state, now);
        // The monitor finds a long poll on a seat, unless the whole process was stopped.
        let telling = usage.filter(|usage| {
            lane.is_some() || self.meter.is_always_on || usage.length < 3 * LAZY_TICK
        });
        let held_by = state
            .finding()
            .or_else(|| telling?.held_by(queued, task.record().is_marked()));
        let length = usage.map_or_else(|| now - state.checked_at.get(), |usage| usage.length);
        if held_by.is_none() && lane.is_none() {
            // It takes a poll in the lane to be trusted, or a site that turned bad would be missed.
            return shared.lane.judge_site(task.origin.site(), None);
        }
        let is_habit = shared.lane.judge(task, held_by, length, finished);
        let may_be_bad_luck = length < LAZY_TICK.min(nanos(shared.reporter.threshold()));
        if !is_habit && may_be_bad_luck && !self.meter.is_always_on {
            return;
        }
        let kind = match held_by {
            None => return,
            Some(Class::Computing) => StallKind::Computing,
            Some(_) => StallKind::Blocked,
        };
        let length = Duration::from_nanos(length);
        (shared.reporter).poll_ended(state.os_thread(), steps, task.location, length, kind);
    }

    /// Lets other threads do this one's work, whatever the limits, until [`step_back`](Self::step_back).
    pub(crate) fn step_aside(&self) {
        let (shared, state) = (self.shared, self.state);
        state.active.store(false, Relaxed);
        self.meter.cancel();
        if let Some(seat) = self.seat.get() {
            shared.staffing.vacate(seat, state.key(), true);
        }
        if let Some(class) = state.lane() {
            shared.lane.queue(class).finish();
        }
        shared.staffing.in_place.fetch_add(1, Relaxed);
        // If that finds no thread, the monitor has to.
        if !shared.notify() || shared.staffing.room() == 0 && self.seat.get().is_some() {
            shared.request_look(TICK);
        }
    }

    /// Takes the seat back if it is still vacant, and has the rest of the poll watched either way.
    pub(crate) fn step_back(&self) {
        let (shared, state, now) = (self.shared, self.state, self.shared.now());
        shared.staffing.in_place.fetch_sub(1, Relaxed);
        if let Some(class) = state.lane() {
            shared.lane.queue(class).running.fetch_add(1, Relaxed);
        }
        // To the monitor this is a new poll.
        state.steps.add(2);
        state.busy_nanos.add(now - state.checked_at.get());
        self.become_active(now);
        self.seat
            .update(|seat| seat.filter(|seat| seat.sit(state.key(), false)));
    }
}
