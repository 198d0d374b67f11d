//! What a worker does when its queue is empty: look, perhaps spin, then sleep in its driver.
//!
//! The protocol that keeps it from sleeping through new work is in [`crate::idle`].

use std::time::Duration;

use super::Worker;
use crate::signal::Signal;

impl Worker {
    /// Waits until there is something to do, and says whether the seat is still held.
    ///
    /// `main` is the signal of the `block_on` that this thread is in, whose wake also ends the wait.
    pub(crate) fn find_work(&self, main: Option<&Signal>) -> bool {
        let now = self.take_stock();
        self.judge_theft(now);
        if !self.watch.status.resume() {
            return false;
        }
        // A worker that lives on the injector or on thefts must not neglect its own driver.
        if self.open_offers().next().is_some() {
            self.turn(now);
        } else if !self.shared().injector.is_empty() {
            self.turn_if_due(now);
        }
        if !self.queue.is_empty() || self.take_injected() || self.steal() {
            self.start_working(now);
            return true;
        }
        if !self.watch.status.rest() {
            return false;
        }
        let searching = self.rest(main);
        if searching {
            self.shared().idle.stop_searching();
        }
        // Pushers woke nobody while this seat was searching, and a sleeper may be needed for more.
        if !self.shared().injector.is_empty() || self.open_offers().next().is_some() {
            self.shared().wake_a_seat();
        }
        let now = self.shared().now();
        self.watch.checked_at.set(now);
        if !self.watch.status.resume() {
            self.call_wakers();
            return false;
        }
        // Wakers are user code, so they run only once the monitor is watching again.
        self.keep_alarm_ahead(now);
        self.turn_if_due(now);
        self.call_wakers();
        self.start_working(now);
        // What the first poll spawns and arms decides how closely the second must be watched.
        self.countdown.set(1);
        true
    }

    /// Spins and sleeps until there is something to do. Says whether the seat counts as searching.
    fn rest(&self, main: Option<&Signal>) -> bool {
        let idle = &self.shared().idle;
        let mut spinner = self.spinner.get();
        let mut searching = spinner.due() && idle.start_searching();
        let mut found = false;
        if searching {
            // Sockets and timers end a spin but do not pay for it: the kernel would have woken this
            // thread at no cost to another worker, and a server would spin between all its requests.
            let paid = spinner.until(|thorough| {
                if self.look(main) {
                    Some(true)
                } else {
                    (thorough && self.fetch_wakers(false)).then_some(false)
                }
            });
            spinner.record(paid == Some(true));
            found = paid.is_some();
        }
        while !found {
            searching = self.sleep(searching, main);
            spinner.slept(Duration::from_nanos(self.last_sleep.get()));
            found = !self.wakers.borrow().is_empty() || self.look(main);
        }
        self.spinner.set(spinner);
        searching
    }

    /// Looks once for anything to do that does not come from the driver.
    fn look(&self, main: Option<&Signal>) -> bool {
        main.is_some_and(Signal::is_woken)
            || self.take_injected()
            || self.steal()
            || self.watch.status.is_unseated()
    }

    /// Turns the driver but keeps its wakers for later. Says whether there are any.
    fn fetch_wakers(&self, wait: bool) -> bool {
        let mut wakers = self.wakers.borrow_mut();
        self.shared().driver.turn(self.seat(), wait, &mut wakers);
        !wakers.is_empty()
    }

    /// Sleeps unless work has just appeared. Says whether the seat then counts as searching.
    fn sleep(&self, searching: bool, main: Option<&Signal>) -> bool {
        let shared = self.shared();
        shared.idle.fall_asleep(self.seat(), searching);
        if shared.injector.is_empty()
            && self.open_offers().next().is_none()
            && main.is_none_or(Signal::sleep_in_driver)
        {
            let start = shared.now();
            if let Some(alarm) = &shared.alarm {
                alarm.clear_if_idle(start.saturating_add(self.last_sleep.get()), &shared.idle);
            }
            self.watch.parks.add(1);
            self.fetch_wakers(true);
            main.inspect(|main| main.wake_from_driver());
            let end = shared.now();
            self.turned_at.set(end);
            self.last_sleep.set(end - start);
        }
        shared.idle.wake_up(self.seat())
    }
}
