//! Moving the slow lane's limits: gathers what `policy::governor` decides from.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use tendu_diagnostics::PollingThread;

use crate::policy::governor::{Census, MIN_LIMIT, SAMPLE};
use crate::policy::hand_over::next_look;
use crate::policy::record::{Class, Record};
use crate::policy::{LATE, LAZY_TICK, MEMORY, STUCK, TICK};
use crate::shared::Shared;
use crate::sync::atomic::fence;

#[derive(Default)]
pub(super) struct Governor {
    queues: [Timing; Class::ALL.len()],
    /// When the lane was last in use.
    used_at: u64,
    /// Until when tasks on trial are known to include innocent ones.
    mixed_until: u64,
    /// Whether the OS refused a thread at the last look.
    is_refused: bool,
    /// When to open a lane that was closed for want of any thread.
    reopen_at: Option<u64>,
    /// Varies which threads are sampled.
    censuses: usize,
}

#[derive(Clone, Copy, Default)]
struct Timing {
    /// When the limit last rose, or else when tasks began to wait for it.
    raised_at: Option<u64>,
    /// When that happened, or a poll was last known to have ended.
    moved_at: u64,
    next_census: u64,
}

impl Governor {
    /// Whether any task waits in the lane. If not, the next to do so asks for a look.
    pub(super) fn has_work(&mut self, shared: &Shared, now: u64) -> bool {
        let lane = &shared.lane;
        if !lane.is_watched.load(Relaxed) {
            return false;
        }
        if now - std::mem::replace(&mut self.used_at, now) > MEMORY {
            // The limits were learned for a load that is over.
            for class in Class::ALL {
                lane.queue(class).limit.store(MIN_LIMIT, Relaxed);
            }
        }
        if lane.had_innocent.take() {
            self.mixed_until = now + MEMORY;
        }
        lane.is_watched.store(false, Relaxed);
        fence(SeqCst);
        let has_work = lane.has_tasks();
        if has_work {
            lane.is_watched.store(true, Relaxed);
        } else {
            self.queues = Default::default();
        }
        has_work
    }

    /// Moves the limits of the queues that need it, and says how soon to look again.
    pub(super) fn adjust(&mut self, shared: &Shared, now: u64, cores: usize) -> u64 {
        let delays = Class::ALL.map(|class| self.adjust_queue(shared, class, now, cores));
        delays.into_iter().flatten().min().unwrap_or(LAZY_TICK)
    }

    fn adjust_queue(
        &mut self,
        shared: &Shared,
        class: Class,
        now: u64,
        cores: usize,
    ) -> Option<u64> {
        let (queue, timing) = (shared.lane.queue(class), &mut self.queues[class as usize]);
        if queue.tasks.is_empty() {
            *timing = Timing::default();
            return None;
        }
        if now < timing.next_census {
            return Some(timing.next_census - now);
        }
        if queue.had_progress.take() || timing.raised_at.is_none() {
            timing.moved_at = now;
        }
        let raised_at = timing.raised_at.get_or_insert(now);
        let stuck_for = now - timing.moved_at;
        if class != Class::Cleanup && (self.is_refused || shared.staffing.room() == 0) {
            let patience = if class == Class::Trial { STUCK } else { MEMORY };
            if stuck_for >= patience && lend_a_seat(shared, class) {
                *raised_at = now - 2 * TICK;
            }
        } else if queue.has_room() {
            // Threads are still on their way.
            *raised_at = (*raised_at).max(now.saturating_sub(2 * LATE));
        } else {
            self.censuses += 1;
            let is_mixed =
                class == Class::Trial && now < self.mixed_until && shared.lane.had_surprise.take();
            let census = Census {
                stuck_for,
                is_mixed,
                ..take_census(shared, class, self.censuses)
            };
            let limit = queue.limit.load(Relaxed);
            let next = census.next_limit(limit, cores);
            queue.limit.store(next, Relaxed);
            if next > limit {
                (*raised_at, timing.moved_at) = (now, now);
            }
        }
        let delay = next_look(now - *raised_at, LAZY_TICK);
        timing.next_census = now + delay;
        Some(delay)
    }

    /// Closes the lane for a while if the OS refuses it a thread and it has none, so that the seats
    /// poll its tasks.
    pub(super) fn set_refused(&mut self, shared: &Shared, now: u64, is_refused: bool) {
        self.is_refused = is_refused;
        let (lane, queues) = (&shared.lane, shared.lane.task_queues());
        if is_refused && queues.iter().all(|queue| queue.running.load(Relaxed) == 0) {
            if lane.is_open.swap(false, Relaxed) {
                self.reopen_at = Some(now + STUCK);
            }
            let tasks = Vec::from_iter(lane.take_tasks());
            tasks.into_iter().for_each(|task| shared.inject(task));
        } else if self.reopen_at.take_if(|at| now >= *at).is_some() {
            lane.is_open.store(true, Relaxed);
        }
    }
}

/// Asks the OS about a few of the threads that poll tasks of `class`, and tells those that wait for
/// one lock.
fn take_census(shared: &Shared, class: Class, turn: usize) -> Census {
    let mut threads = shared.counters.threads();
    threads.retain(|thread| thread.lane() == Some(class) && thread.active.load(Relaxed));
    let sampled = threads.len().min(SAMPLE);
    let skipped = (turn * SAMPLE).checked_rem(threads.len()).unwrap_or(0);
    let (mut runnable, mut least_cpu, mut waiters) = (0, u64::MAX, Vec::new());
    for thread in threads.iter().cycle().skip(skipped).take(sampled) {
        let (steps, os) = (thread.steps.get(), thread.os_thread());
        // Where the OS cannot be asked, a thread whose clock stands still is taken to be asleep.
        let stands_still = || os.cpu_time() == os.cpu_time();
        if os.is_asleep().unwrap_or_else(stands_still) {
            waiters.extend(os.futex().map(|futex| (futex, thread, steps)));
        } else {
            let (cpu, before) = (os.cpu_time().unwrap_or(0), thread.cpu_before_poll.get());
            runnable += 1;
            least_cpu = least_cpu.min(cpu.saturating_sub(before));
        }
    }
    let mut contended = 0;
    for (futex, thread, steps) in &waiters {
        if waiters.iter().filter(|other| other.0 == *futex).count() > 1 {
            thread.set_finding(*steps, Class::Contended);
            contended += 1;
        }
    }
    Census {
        threads: threads.len(),
        sampled,
        runnable,
        least_cpu,
        contended,
        ..Census::default()
    }
}

/// No thread can be had and those of the lane are stuck, perhaps for good. A task that waits may be
/// innocent, and may be the one that they wait for. So the oldest of `class` gets a seat, unless that
/// risks the last seat or more than half of them. Says whether it did.
fn lend_a_seat(shared: &Shared, class: Class) -> bool {
    let (vacancies, seats) = (shared.staffing.vacancies.len(), shared.seats.len());
    // The last task that was lent a seat must have had its chance to hold it.
    let is_settled = shared.injector.is_empty();
    let may_lend = is_settled && 2 * vacancies < seats && vacancies + 1 < seats;
    if !may_lend {
        return false;
    }
    let Some(task) = shared.lane.queue(class).tasks.pop() else {
        return false;
    };
    task.metadata().set_record(Record::TRUSTED);
    shared.inject(task);
    true
}
