//! A scheduler's threads, and moving a seat from one to another.
//!
//! One lock guards it all, and is taken only when a seat changes hands. Whoever vacates a seat
//! calls a spare for it, or starts one. That spare may find that a returning thread was quicker, and
//! then waits for the next vacancy. If the OS refuses the thread, the monitor keeps trying.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::{self, JoinHandle, Thread};
use std::time::Instant;
use std::{io, mem};

use crate::diagnostics::Totals;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::{Mutex, MutexGuard};
use crate::sys::Probe;
use crate::watch::Watch;
use crate::worker::Worker;
use crate::{Scheduler, context};

pub(crate) struct Crew {
    roster: Mutex<Roster>,
    pub(crate) max_spares: usize,
}

#[derive(Default)]
pub(crate) struct Roster {
    vacant: VecDeque<usize>,
    /// Waiting spares. The last to arrive is the first called, so the others' keep-alive runs out.
    spares: Vec<Thread>,
    /// Threads that have been called or started, and have not yet asked for a seat.
    arriving: usize,
    /// Threads that are in a poll without a seat, other than inside `block_in_place`.
    pub(crate) stalled: Vec<Arc<Watch>>,
    pub(crate) watches: Vec<Arc<Watch>>,
    /// What the threads that have left had counted.
    pub(crate) departed: Totals,
    pub(crate) hand_overs: u64,
    /// Threads that have been started and have not left.
    pub(crate) threads: usize,
    handles: Vec<JoinHandle<()>>,
    /// The last spare to leave. The next one joins it, which frees its stack.
    leaver: Option<JoinHandle<()>>,
    closed: bool,
}

impl Crew {
    pub(crate) fn new(max_spares: usize) -> Self {
        Self {
            roster: Mutex::default(),
            max_spares,
        }
    }

    pub(crate) fn roster(&self) -> MutexGuard<'_, Roster> {
        self.roster.lock()
    }

    /// Starts a thread for each seat.
    pub(crate) fn start(&self, scheduler: &Scheduler) -> io::Result<()> {
        self.roster()
            .vacant
            .extend(0..scheduler.shared().seats.len());
        self.staff(scheduler)
    }

    /// Calls or starts a thread for each vacant seat that has none on its way.
    pub(crate) fn staff(&self, scheduler: &Scheduler) -> io::Result<()> {
        loop {
            let mut roster = self.roster();
            if roster.closed || roster.vacant.len() <= roster.arriving {
                return Ok(());
            }
            roster.arriving += 1;
            if let Some(spare) = roster.spares.pop() {
                drop(roster);
                spare.unpark();
                continue;
            }
            roster.threads += 1;
            drop(roster);
            let employer = scheduler.clone();
            let started = scheduler.threads().spawn_inside(
                Some(scheduler.clone()),
                Some("tendu-worker"),
                || work(employer),
            );
            let mut roster = self.roster();
            let handle = started.inspect_err(|_| {
                roster.arriving -= 1;
                roster.threads -= 1;
            })?;
            roster.handles.retain(|handle| !handle.is_finished());
            roster.handles.push(handle);
        }
    }

    /// Vacates the seat of a thread that is still at `steps`. Fails if the cap forbids it.
    pub(crate) fn unseat_stalled(&self, watch: &Arc<Watch>, steps: u64) -> bool {
        let mut roster = self.roster();
        let allowed = roster.stalled.len() < self.max_spares;
        if allowed && watch.steps.get() == steps && roster.vacate(watch) {
            roster.stalled.push(watch.clone());
            roster.hand_overs += 1;
        }
        allowed
    }

    /// Gives the calling thread's seat away, whatever the cap, and stops the watch on its poll.
    pub(crate) fn step_aside(&self, worker: &Worker) {
        let mut roster = self.roster();
        roster.vacate(&worker.watch);
        roster.forget_stall(&worker.watch);
        drop(roster);
        // If the OS refuses a thread, the monitor says so and tries again.
        let _ = self.staff(&worker.scheduler);
    }

    /// Undoes [`step_aside`](Self::step_aside): takes a seat if one is still vacant, and has the
    /// rest of the poll watched either way.
    pub(crate) fn step_back(&self, worker: &Worker) {
        let shared = worker.shared();
        // To the monitor this is a new poll.
        worker.watch.steps.add(2);
        worker.watch.checked_at.set(shared.now());
        let mut roster = self.roster();
        if roster.closed {
            return;
        }
        if let Some(seat) = roster.take_vacancy(&worker.watch) {
            let previous = sit(worker, seat);
            drop(roster);
            worker.take_over(previous.as_deref());
        } else {
            roster.stalled.push(worker.watch.clone());
            drop(roster);
            shared
                .alarm
                .as_ref()
                .inspect(|alarm| alarm.insist(shared.now()));
        }
    }

    /// Takes every seat away for good, and sends the spares home.
    pub(crate) fn close(&self) {
        let mut roster = self.roster();
        roster.closed = true;
        roster
            .watches
            .iter()
            .for_each(|watch| watch.status.dismiss());
        roster.spares.iter().for_each(Thread::unpark);
    }

    /// Waits for the threads, all of which have left, to exit.
    pub(crate) fn join(&self) {
        let mut roster = self.roster();
        let (handles, leaver) = (mem::take(&mut roster.handles), roster.leaver.take());
        drop(roster);
        handles
            .into_iter()
            .chain(leaver)
            .for_each(|handle| drop(handle.join()));
    }

    /// Waits for a vacant seat and sits in it, giving its previous holder. `Err` says to leave.
    fn await_seat<'a>(
        &'a self,
        worker: &Worker,
        mut roster: MutexGuard<'a, Roster>,
    ) -> Result<Option<Arc<Watch>>, MutexGuard<'a, Roster>> {
        let (me, since) = (thread::current(), Instant::now());
        while !roster.closed {
            if let Some(seat) = roster.take_vacancy(&worker.watch) {
                return Ok(sit(worker, seat));
            }
            let left = worker
                .scheduler
                .threads()
                .keep_alive
                .saturating_sub(since.elapsed());
            if left.is_zero() {
                break;
            }
            roster.spares.push(me.clone());
            drop(roster);
            thread::park_timeout(left);
            roster = self.roster();
            match roster.spares.iter().position(|spare| spare.id() == me.id()) {
                Some(position) => drop(roster.spares.remove(position)),
                None => roster.arriving -= 1,
            }
        }
        Err(roster)
    }
}

impl Roster {
    fn vacate(&mut self, watch: &Watch) -> bool {
        let unseated = watch.status.unseat();
        if unseated {
            self.vacant.push_back(watch.seat.load(Relaxed));
        }
        unseated
    }

    /// A thread takes its own seat if it can. The monitor knows a vacant seat by its last holder
    /// being unseated, and would overlook one whose holder had gone on to another.
    fn take_vacancy(&mut self, watch: &Watch) -> Option<usize> {
        let own = watch.seat.load(Relaxed);
        let position = self.vacant.iter().position(|&seat| seat == own);
        self.vacant.remove(position.unwrap_or(0))
    }

    fn forget_stall(&mut self, watch: &Arc<Watch>) {
        self.stalled.retain(|stalled| !Arc::ptr_eq(stalled, watch));
    }

    /// Strikes the calling thread off, and gives the thread that it must join.
    fn depart(&mut self, watch: &Arc<Watch>) -> Option<JoinHandle<()>> {
        self.watches.retain(|other| !Arc::ptr_eq(other, watch));
        self.departed.add(watch);
        self.threads -= 1;
        let me = thread::current().id();
        let position = self
            .handles
            .iter()
            .position(|handle| handle.thread().id() == me)?;
        if self.closed {
            None
        } else {
            self.leaver.replace(self.handles.swap_remove(position))
        }
    }
}

/// Gives `worker` the seat, and returns its previous holder. The caller holds the crew's lock.
pub(crate) fn sit(worker: &Worker, seat: usize) -> Option<Arc<Watch>> {
    worker.watch.seat.store(seat, Relaxed);
    worker.watch.checked_at.set(worker.shared().now());
    worker.watch.status.sit();
    worker.shared().seats[seat]
        .holder
        .lock()
        .replace(worker.watch.clone())
}

/// The life of a thread of the crew.
fn work(scheduler: Scheduler) {
    let crew = &scheduler.shared().crew;
    let worker = Worker::new(scheduler.clone());
    *worker.watch.probe.lock() = Some(Probe::of_this_thread());

    let mut roster = crew.roster();
    roster.watches.push(worker.watch.clone());
    roster.arriving -= 1;
    let leaver = loop {
        match crew.await_seat(&worker, roster) {
            Ok(previous) => context::as_worker(&worker, || {
                worker.take_over(previous.as_deref());
                drop(previous);
                worker.run();
            }),
            Err(mut roster) => break roster.depart(&worker.watch),
        }
        roster = crew.roster();
        roster.forget_stall(&worker.watch);
    };
    scheduler.shared().shutdown.announce();
    drop(leaver.map(JoinHandle::join));
}
