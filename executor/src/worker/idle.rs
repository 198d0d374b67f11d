//! What a worker does when its queue is empty: look, perhaps spin, then sleep in its driver.
//!
//! The protocol that keeps it from sleeping through new work is that of `Idle`.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Worker;
use crate::panics::contain;
use crate::park::Parker;
use crate::policy::{DRIVER_INTERVAL, LAZY_TICK, TICK};
use crate::shared::Seat;
use crate::threads::ThreadHook;

impl<'a> Worker<'a> {
    /// Returns when there may be something to do, or the seat is lost.
    ///
    /// `main` belongs to the `block_on` that this thread is in. Its wake also ends the wait.
    pub(crate) fn find_work(&self, main: Option<&Parker>) {
        let Some(seat) = self.seat.get() else { return };
        let (shared, mut now) = (self.shared, self.account());
        self.judge_theft(now);
        // A worker that lives on thefts or on the injector must not neglect its own driver.
        let has_events = self.has_shared_work() && self.fetch_wakers_if_due(seat, now);
        if self.take_injected() || has_events || self.steal(seat) {
            self.call_wakers();
        } else if self.rotate_if_asked(seat) {
            return;
        } else {
            // A hook that always blocks would otherwise keep an idle seat changing hands.
            let hooks = shared.pool.config();
            let has_hooks =
                (hooks.on_park.is_some() || hooks.on_unpark.is_some()) && !seat.was_lost_in_hook();
            if !has_hooks || self.call_hook(seat, &hooks.on_park) {
                self.wait(seat, main, now);
            }
            now = shared.now();
            self.become_active(now);
            // What the first poll spawns and arms decides how closely the second must be watched.
            self.state.countdown.set(1);
            self.fetch_wakers_if_due(seat, now);
            self.call_wakers();
            if has_hooks {
                self.call_hook(seat, &hooks.on_unpark);
            }
        }
        self.prepare_to_poll(seat, now);
    }

    /// A hook is user code, which may queue a task or lose the seat. Says whether neither happened.
    fn call_hook(&self, seat: &Seat, hook: &Option<ThreadHook>) -> bool {
        let Some(hook) = hook else { return true };
        seat.begin_hook(self.state.key());
        // A panic unwinds into `block_on` if the worker runs there, and otherwise has nowhere to go.
        match self.shared.current_thread {
            Some(_) => hook(),
            None => contain(|| hook()),
        }
        seat.end_hook(self.state.key())
    }

    fn has_shared_work(&self) -> bool {
        !self.shared.injector.is_empty() || !self.shared.offers.is_empty()
    }

    /// Spins, and if that finds nothing, sleeps once.
    fn wait(&self, seat: &'a Seat, main: Option<&Parker>, now: u64) {
        self.state.active.store(false, Relaxed);
        self.meter.before_sleep();
        let (idle, mut spinner) = (&self.shared.idle, self.spinner.get());
        // A spin gives way to other threads, which would put the slow lane's polls before this seat's.
        // And a worker whose last wait was long is likely to wait long again.
        let may_spin = !self.shared.lane.is_watched.load(Relaxed) && self.last_sleep.get() < TICK;
        let mut searching = may_spin && spinner.is_due() && idle.start_searching();
        let mut found = false;
        if searching {
            // Sockets and timers end a spin but do not pay for it: the kernel would have woken this
            // thread at no cost to another worker, and a server would spin between all its requests.
            let paid = spinner.until(|has_time| match self.look(seat, main) {
                true => Some(true),
                false => (has_time && self.fetch_wakers(seat, false)).then_some(false),
            });
            spinner.backoff.record(paid == Some(true));
            found = paid.is_some();
        }
        self.spinner.set(spinner);
        if !found {
            searching = self.sleep(seat, searching, main, now);
            if self.wakers.borrow().is_empty() {
                self.look(seat, main);
            }
        }
        if searching {
            idle.stop_searching();
        }
        // Pushers woke nobody while this seat was searching, and a sleeper may be needed for more.
        if self.has_shared_work() {
            self.shared.wake_a_seat();
        }
    }

    /// Looks once for anything to do that does not come from the driver.
    fn look(&self, seat: &'a Seat, main: Option<&Parker>) -> bool {
        main.is_some_and(Parker::is_notified)
            || self.take_injected()
            || self.steal(seat)
            || !seat.is_held_by(self.state.key())
            || self.shared.staffing.rotations.load(Relaxed) > 0
    }

    /// Sleeps unless work has just appeared. Says whether the seat then counts as searching.
    fn sleep(&self, seat: &Seat, searching: bool, main: Option<&Parker>, since: u64) -> bool {
        let shared = self.shared;
        seat.shrink();
        shared.idle.fall_asleep(seat.index, searching);
        if !self.has_shared_work() && main.is_none_or(Parker::begin) {
            seat.parks_and_unparks.add(1);
            if let Some(alarm) = &shared.alarm {
                let back_at = since.saturating_add(self.last_sleep.get());
                alarm.unwatch_if_alone(shared.now(), back_at);
            } else if !shared.retries.is_empty() {
                // Without a monitor this thread asks again for the threads that the OS refused.
                std::thread::sleep(Duration::from_nanos(TICK));
                shared.driver.unpark(seat.index);
                shared.retry();
            }
            self.fetch_wakers(seat, true);
            seat.parks_and_unparks.add(1);
            main.inspect(|main| main.cancel());
            let now = shared.now();
            self.driver_due.set(now + DRIVER_INTERVAL);
            self.last_sleep.set((now - since).min(2 * LAZY_TICK));
        }
        shared.idle.wake_up(seat.index)
    }
}
