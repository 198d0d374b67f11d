//! The thread that finds polls which do not return.
//!
//! At each ring of the [`Alarm`] it looks for workers that are late for their chores. One that has
//! not moved by the next look is *held*, and then:
//!
//! - If it is **blocked**, its core is free, so its seat goes to a spare at once.
//! - If it is **computing**, a spare has to share a core with it. The seat goes after about a
//!   millisecond, and ever more reluctantly once there are several such threads per seat, so that a flood
//!   of long tasks does not become a flood of threads.
//! - While the seat has not gone, the monitor **serves** it: it turns its driver, and moves its
//!   queue to the injector for the other seats.
//!
//! The monitor follows a poll, seated or not, until it has been reported. It also finishes shutdown.

mod alarm;
mod sighting;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use std::{io, mem, thread};

use self::alarm::TICK;
pub(crate) use self::alarm::{Alarm, LAZY_TICK, URGE_FOR};
use self::sighting::Sighting;
use crate::scheduler::{MICROSECOND, MILLISECOND, nanos};
use crate::spin::Backoff;
use crate::watch::Watch;
use crate::{Scheduler, StallKind, StallReport, context, shutdown, sys, wake_all};

/// A worker is late once this long has passed since its chores, which is several times the aim.
const LATE: u64 = 100 * MICROSECOND;

/// How soon a late worker is looked at again.
const SOON: u64 = 60 * MICROSECOND;

/// After a blocked thread is replaced, looks come [`SOON`] for this long. Calls that block tend to
/// come together, and the spare may run straight into the next.
const HURRY_FOR: u64 = 500 * MICROSECOND;

/// A program that has stalled is likely to again, so the alarm stays urged for this long.
const WARY_FOR: u64 = 5_000 * MILLISECOND;

/// How often a thread that has lost its seat is looked at, to report it in time.
const FOLLOW_EVERY: u64 = 5 * MILLISECOND;

/// The CPU time, counted from when it was first seen, after which a computing poll loses its seat.
const PATIENCE: u64 = 500 * MICROSECOND;

/// The same while computing polls keep ending by themselves within this time. Sharing the cores
/// among such polls would only make them all later.
const PATIENCE_IN_A_FLOOD: u64 = 10 * MILLISECOND;

/// The same for a poll that keeps adding to its queue. Without a seat it would spawn more slowly,
/// and it is offering those tasks to the other workers anyway.
const PATIENCE_WITH_SPAWNER: u64 = 20 * MILLISECOND;

/// How many computing threads per seat are replaced with the usual patience.
const COMPUTING_PER_SEAT: usize = 4;

/// Beyond that, each further one per seat adds this much patience.
const RELUCTANCE: u64 = 50 * MILLISECOND;

pub(crate) fn start(scheduler: &Scheduler, report_after: Duration) -> io::Result<()> {
    let monitor = Monitor {
        scheduler: scheduler.clone(),
        report_after: nanos(report_after),
        sightings: HashMap::new(),
        hurry_until: 0,
        flood_until: 0,
        second_looks: Backoff::default(),
        is_second_look: false,
        computing: 0,
        next_look: None,
    };
    let thread = thread::Builder::new()
        .name("tendu-monitor".into())
        .spawn(|| monitor.run())?;
    scheduler.shared().shutdown.set_monitor(thread);
    Ok(())
}

struct Monitor {
    scheduler: Scheduler,
    report_after: u64,
    /// By the address of the thread's watch. An entry is dropped by the first look that skips it.
    sightings: HashMap<usize, Sighting>,
    hurry_until: u64,
    flood_until: u64,
    second_looks: Backoff,
    is_second_look: bool,
    /// How many threads without a seat are computing.
    computing: usize,
    /// How soon the current look wants the next.
    next_look: Option<u64>,
}

impl Monitor {
    fn run(mut self) {
        sys::ask_for_prompt_wake_ups();
        let scheduler = self.scheduler.clone();
        let shared = scheduler.shared();
        let alarm = shared.alarm.as_ref().expect("a monitor has an alarm");
        // `close` sets its flag and then rings, so a reset that undoes the ring is followed by a
        // check that sees the flag.
        while !scheduler.is_closed() {
            alarm.wait();
            if !scheduler.is_closed() {
                context::employed(shared, || self.look());
                alarm.reset(shared.now(), self.next_look.take(), &shared.idle);
            }
        }
        alarm.close();
        if !scheduler.is_current_thread() {
            shutdown::finish(&scheduler, false);
        }
    }

    fn look(&mut self) {
        let scheduler = self.scheduler.clone();
        let shared = scheduler.shared();
        let now = shared.now();
        let mut earlier = mem::take(&mut self.sightings);

        self.computing = 0;
        let stalled = shared.crew.roster().stalled.clone();
        for watch in &stalled {
            shared.inject(watch.take_queue());
            self.follow(watch, earlier.remove(&key(watch)), now);
        }
        for seat in 0..shared.seats.len() {
            let Some(watch) = shared.seats[seat].holder() else {
                continue;
            };
            let late = now.saturating_sub(watch.checked_at.get()) > LATE || now < self.hurry_until;
            if watch.status.is_busy() && late {
                self.inspect(seat, &watch, earlier.remove(&key(&watch)), now);
            } else if watch.status.is_unseated()
                && let Err(error) = shared.crew.staff(&scheduler)
            {
                shared
                    .reporter
                    .notice(&scheduler, format!("cannot start a spare thread: {error}"));
                self.serve(seat, &watch, true);
                self.look_within(TICK);
            }
        }
        earlier.values().for_each(|ended| self.note_end(ended, now));
        self.plan_second_look(now);
    }

    /// Looks again soon at newly late workers, unless those keep turning out not to be blocked.
    fn plan_second_look(&mut self, now: u64) {
        let hurry = now < self.hurry_until;
        if mem::take(&mut self.is_second_look) {
            self.second_looks.record(hurry);
        } else if !hurry && self.sightings.values().any(|sighting| sighting.age == 0) {
            self.is_second_look = self.second_looks.due();
        }
        if hurry || self.is_second_look {
            self.look_within(SOON);
        }
    }

    fn note_end(&mut self, poll: &Sighting, now: u64) {
        if poll.kind() == StallKind::Computing
            && (PATIENCE..PATIENCE_IN_A_FLOOD).contains(&poll.computed)
        {
            self.flood_until = now + 2 * PATIENCE_IN_A_FLOOD;
        }
    }

    /// Looks at a thread that has lost its seat.
    fn follow(&mut self, watch: &Arc<Watch>, earlier: Option<Sighting>, now: u64) {
        let interval = (self.report_after / 4).clamp(TICK, FOLLOW_EVERY);
        let sighting = match earlier {
            Some(recent) if now - recent.seen_at < interval => recent,
            earlier => self.observe(watch, earlier, now),
        };
        self.computing += usize::from(sighting.kind() == StallKind::Computing);
        if !sighting.reported {
            self.look_within(interval);
        }
        self.sightings.insert(key(watch), sighting);
    }

    /// Looks at a worker that is late.
    fn inspect(&mut self, seat: usize, watch: &Arc<Watch>, earlier: Option<Sighting>, now: u64) {
        watch.status.nudge();
        let mut sighting = self.observe(watch, earlier, now);
        if sighting.age > 0 && !self.scheduler.is_current_thread() {
            self.look_within(TICK);
            let queue_len = watch.queue.len();
            let spawning = mem::replace(&mut sighting.queue_len, queue_len) < queue_len;
            let due = sighting.is_blocked || sighting.computed >= self.patience(spawning, now);
            if !(due && self.replace(watch, &sighting)) {
                let shared = self.scheduler.shared();
                let anyone_idle = (shared.idle.awake() as usize) < shared.seats.len();
                self.serve(seat, watch, due || anyone_idle && !spawning);
            }
        }
        self.sightings.insert(key(watch), sighting);
    }

    /// Brings a thread's sighting up to date, and reports its poll if it is time.
    fn observe(&mut self, watch: &Watch, earlier: Option<Sighting>, now: u64) -> Sighting {
        let progress = (watch.steps.get(), watch.checked_at.get());
        let probe = watch
            .probe
            .lock()
            .expect("set before a thread takes a seat");
        let mut sighting = match earlier {
            Some(same) if same.progress == progress => same,
            earlier => {
                earlier.as_ref().inspect(|ended| self.note_end(ended, now));
                return Sighting::new(progress, now, probe, watch.queue.len());
            }
        };
        sighting.update(now, probe);
        if !sighting.reported && sighting.has_run_for(self.report_after) {
            sighting.reported = true;
            if let Some(task) = watch.running(progress.0) {
                let age = Duration::from_nanos(sighting.age);
                let report = StallReport::new(&self.scheduler, watch, task, age, sighting.kind());
                self.scheduler
                    .shared()
                    .reporter
                    .report(&self.scheduler, report);
            }
        }
        sighting
    }

    /// How much CPU time a poll may take before it loses its seat.
    fn patience(&self, spawning: bool, now: u64) -> u64 {
        let rounds = self.computing / self.scheduler.shared().seats.len();
        let reluctance = (rounds + 1).saturating_sub(COMPUTING_PER_SEAT) as u64 * RELUCTANCE;
        reluctance
            + match (spawning, now < self.flood_until) {
                (true, _) => PATIENCE_WITH_SPAWNER,
                (_, true) => PATIENCE_IN_A_FLOOD,
                _ => PATIENCE,
            }
    }

    /// Hands a held seat to a spare, and says whether the cap allowed it.
    fn replace(&mut self, watch: &Arc<Watch>, sighting: &Sighting) -> bool {
        let scheduler = self.scheduler.clone();
        let shared = scheduler.shared();
        if !shared.crew.unseat_stalled(watch, sighting.progress.0) {
            if shared.crew.max_spares > 0 {
                shared.reporter.notice(
                    &scheduler,
                    format!(
                        "all {} spare threads are held by stalled tasks, so other tasks now wait. \
                     Move the blocking calls into `spawn_blocking`, or raise `max_spare_threads`",
                        shared.crew.max_spares,
                    ),
                );
            }
            return false;
        }
        // A refusal is dealt with at the next look, which finds the seat still vacant.
        let _ = shared.crew.staff(&scheduler);
        if sighting.is_blocked {
            self.hurry_until = shared.now() + HURRY_FOR;
            shared
                .alarm
                .as_ref()
                .inspect(|alarm| alarm.urge(shared.now(), WARY_FOR));
        } else {
            self.computing += 1;
        }
        true
    }

    /// Does for a held seat what its worker cannot.
    fn serve(&self, seat: usize, watch: &Watch, take_queue: bool) {
        let shared = self.scheduler.shared();
        if take_queue {
            shared.inject(watch.take_queue());
        }
        let mut wakers = Vec::new();
        shared.driver.turn(seat, false, &mut wakers);
        wake_all(wakers);
    }

    fn look_within(&mut self, delay: u64) {
        self.next_look = Some(self.next_look.map_or(delay, |sooner| sooner.min(delay)));
    }
}

fn key(watch: &Arc<Watch>) -> usize {
    Arc::as_ptr(watch).addr()
}
