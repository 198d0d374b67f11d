//! The thread that finds polls which do not return.
//!
//! At each ring of the alarm it looks at the threads that are active. A worker that is late for its
//! maintenance loses its seat at once if it is asleep in the kernel, since its core is free, and
//! after some CPU time if it is computing. Any poll, on a seat or not, is reported when it passes the
//! threshold. The monitor also moves the slow lane's limits, and leads a pool's shutdown.
//!
//! It runs no user code: no waker, destructor or hook. So nothing that a program does can stop it.
//! The one exception is when every other thread is held and the OS refuses a new one.

mod governor;
mod observation;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tendu_diagnostics::{Stall, StallKind, notice};

use self::governor::Governor;
use self::observation::Observation;
use crate::policy::hand_over::{next_look, patience};
use crate::policy::record::Class;
use crate::policy::{LATE, LAZY_TICK, MEMORY, TICK};
use crate::shared::{Alarm, Shared, WorkerState};
use crate::shutdown::Drain;
use crate::sync::thread;
use crate::thread_pool::Service;
use crate::time::nanos;
use crate::{context, diagnostics, sys, task};

pub(crate) fn start(shared: &Arc<Shared>) -> io::Result<()> {
    let owned = shared.clone();
    let builder = thread::Builder::new().name("tendu-monitor".into());
    let handle = builder.spawn(move || Monitor::new(&owned).run())?;
    shared.lifetime.lock().monitor = Some(handle);
    Ok(())
}

pub(crate) struct Monitor<'a> {
    shared: &'a Shared,
    alarm: &'a Alarm,
    /// The polls that have run for a while, by the key of their thread.
    polls: HashMap<usize, Observation>,
    governor: Governor,
    /// 0 until the first look, as finding out takes longer than starting a runtime.
    cores: usize,
    handed_over_at: Option<u64>,
    retry_at: u64,
    /// How soon the current look wants the next.
    wanted: Option<u64>,
}

impl<'a> Monitor<'a> {
    pub(crate) fn new(shared: &'a Shared) -> Self {
        Self {
            shared,
            alarm: shared.alarm.as_ref().expect("a monitor has an alarm"),
            polls: HashMap::new(),
            governor: Governor::default(),
            cores: 0,
            handed_over_at: None,
            retry_at: 0,
            wanted: None,
        }
    }

    fn run(mut self) {
        let shared = self.shared;
        context::with(|context| context.is_monitor.set(true));
        let mut drain = None;
        loop {
            let threads = self.alarm.wait();
            if shared.is_closed() {
                if shared.current_thread.is_some() {
                    return self.alarm.close();
                }
                if drain.get_or_insert_with(|| Drain::start(shared)).step() {
                    return;
                }
                self.look_within(TICK);
            }
            self.look(&threads);
        }
    }

    fn look(&mut self, threads: &[Arc<WorkerState>]) {
        if self.cores == 0 && !threads.is_empty() && !self.shared.is_closed() {
            sys::ask_for_prompt_wake_ups();
            self.cores = std::thread::available_parallelism().map_or(1, usize::from);
        }
        let (shared, now) = (self.shared, self.shared.now());
        let active = || threads.iter().filter(|thread| thread.active.load(Relaxed));
        active().for_each(|thread| self.inspect(thread, now));
        self.polls.retain(|_, poll| poll.is_recent());
        if shared.current_thread.is_none() {
            self.staff(now);
        }
        if !shared.retries.is_empty() {
            if now >= self.retry_at {
                self.retry_at = now + LAZY_TICK;
                shared.retry();
            }
            self.look_within(LAZY_TICK);
        }
        if let Some(since @ ..TICK) = self.handed_over_at.map(|at| now - at) {
            self.look_within(next_look(since, TICK));
        }
        let polls = &self.polls;
        // A thread without a seat has the alarm watch it again before its next poll.
        let is_settled = |thread: &WorkerState| {
            let poll = polls.get(&thread.key());
            poll.is_some_and(|it| it.reported && it.is_running()) && !is_seated(shared, thread)
        };
        let needs_watch = |thread: &WorkerState| thread.active.load(Relaxed) && !is_settled(thread);
        self.alarm
            .reset(shared.now(), self.wanted.take(), needs_watch);
    }

    /// Looks at an active thread. Unless it is late, that costs one load.
    fn inspect(&mut self, thread: &Arc<WorkerState>, now: u64) {
        let (shared, threshold) = (self.shared, nanos(self.shared.reporter.threshold()));
        let since = now.saturating_sub(thread.checked_at.get());
        if since < LATE {
            return;
        }
        // A poll without a seat delays nobody, and needs only to be reported in time.
        let can_hand_over = is_seated(shared, thread) && shared.current_thread.is_none();
        let interval = (threshold / 16).clamp(TICK, LAZY_TICK);
        let is_fresh = |poll: &Observation| now - poll.seen_at < interval;
        if !can_hand_over
            && (since < interval || self.polls.get(&thread.key()).is_some_and(is_fresh))
        {
            return;
        }
        let mut poll = Observation::new(self.polls.remove(&thread.key()), thread, now);
        if can_hand_over {
            self.relieve(&mut poll, now);
        }
        if !poll.reported
            && let Some(kind) = poll.stall(threshold)
        {
            poll.reported = true;
            self.report(&poll, kind);
        }
        self.polls.insert(thread.key(), poll);
    }

    /// Hands the seat of a late worker over, if a poll holds it.
    fn relieve(&mut self, poll: &mut Observation, now: u64) {
        let (shared, thread) = (self.shared, poll.thread.clone());
        thread.countdown.set(1);
        let class = if poll.is_asleep() {
            Class::Blocking
        } else {
            let computing = self.polls.values().filter(|it| it.lost_seat_computing);
            let computing = computing.filter(|it| it.is_running()).count();
            if poll.own_cpu() < patience(computing, self.cores.max(1)) {
                return self.look_within(TICK);
            }
            Class::Computing
        };
        // First, so that the next holder already sends the task's siblings to the slow lane.
        if let Some(task) = thread.running(poll.steps) {
            thread.set_finding(poll.steps, class);
            // Without a spare, the next task like it would cost a seat for all of its poll.
            let held_for = match shared.staffing.has_successor() {
                true => now.saturating_sub(thread.checked_at.get()),
                false => u64::MAX,
            };
            shared.lane.judge_site(task.origin.site(), Some(held_for));
        }
        if poll.is_running() && shared.hand_over(&thread) {
            poll.lost_seat_computing = class == Class::Computing;
            self.handed_over_at = Some(now);
            self.alarm.urge(now, MEMORY);
            if class == Class::Blocking {
                shared
                    .reporter
                    .offer_sample(|| thread.held_poll(poll.steps));
            }
        }
    }

    fn report(&self, poll: &Observation, kind: StallKind) {
        let (shared, thread) = (self.shared, &poll.thread);
        let Some((task, held)) = thread.running(poll.steps).zip(thread.held_poll(poll.steps))
        else {
            return;
        };
        let class = match kind {
            StallKind::Blocked => Class::Blocking,
            StallKind::Computing => Class::Computing,
        };
        thread.set_finding(poll.steps, class);
        let id = task.origin.id().expect("a running task has an id");
        // A seat that is vacant, or still this thread's, has had no spare.
        let seat = &shared.seats[thread.seat.load(Relaxed)];
        let is_stranded = seat.is_vacant() || seat.is_held_by(thread.key());
        shared.reporter.stall(Stall {
            poll: held,
            id,
            name: diagnostics::name_of_running(shared, thread, id),
            duration: Duration::from_nanos(poll.age),
            kind,
            handed_over: thread.lane().is_some() || !is_stranded,
        });
    }

    /// Finds threads for the vacant seats and the slow lane, or makes do with those there are.
    fn staff(&mut self, now: u64) {
        let (shared, staffing) = (self.shared, &self.shared.staffing);
        if self.governor.has_work(shared, now) {
            let delay = self.governor.adjust(shared, now, self.cores.max(1));
            self.look_within(delay);
        }
        let is_refused = !shared.notify();
        self.governor.set_refused(shared, now, is_refused);
        let (is_capped, is_open) = (staffing.room() == 0, !shared.is_closed());
        let vacancies = if is_open { staffing.vacancies.len() } else { 0 };
        let has_backlog = vacancies > 0 || shared.lane.has_tasks();
        if is_capped && has_backlog && staffing.max_spares > 0 && is_open {
            notice(format_args!(
                "all {} spare threads are held by stalled tasks, so other tasks that block now wait. \
                 Move the blocking calls into `spawn_blocking`, or raise `max_spare_threads`",
                staffing.max_spares,
            ));
        }
        let lacks_threads = is_refused || is_capped;
        let unfilled = if lacks_threads { vacancies } else { 0 };
        if staffing.rotations.load(Relaxed) != unfilled {
            staffing.rotations.store(unfilled, Relaxed);
        }
        // The last worker may have waited only a moment, which is not worth a thread beyond the cap.
        let is_lasting = self.handed_over_at.is_none_or(|at| now - at >= LAZY_TICK);
        if unfilled >= shared.seats.len() && is_lasting {
            self.poll_vacant_drivers();
        }
        let cleanup = shared.lane.queue(Class::Cleanup);
        if is_refused && cleanup.running.load(Relaxed) == 0 {
            // Nobody else can run, and the held threads may be waiting for just this.
            cleanup.tasks.drain().for_each(task::clean_up);
        }
        if unfilled > 0 {
            shared.wake_a_seat();
        }
        if vacancies > 0 || is_refused {
            self.look_within(TICK);
        }
    }

    /// No worker is left, but a held poll may itself be waiting for a timer or a socket.
    fn poll_vacant_drivers(&self) {
        for seat in self.shared.seats.iter().filter(|seat| seat.is_vacant()) {
            let mut wakers = Vec::new();
            self.shared.driver.turn(seat.index, false, &mut wakers);
            let jobs = wakers.into_iter().filter_map(task::wake_or_defer);
            self.shared
                .clean_up(seat.take_jobs().into_iter().chain(jobs));
        }
    }

    fn look_within(&mut self, delay: u64) {
        self.wanted = Some(self.wanted.map_or(delay, |sooner| sooner.min(delay)));
    }
}

fn is_seated(shared: &Shared, thread: &WorkerState) -> bool {
    shared.seats[thread.seat.load(Relaxed)].is_held_by(thread.key())
}
