//! The life of a scheduler's threads. They are one [`ThreadPool`], whose jobs are vacant seats and the
//! tasks of the slow lane. A worker is a thread whose job is a seat, and a spare is any other.

use std::cell::Cell;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tendu_diagnostics::notice;

use crate::context::per_thread;
use crate::current::{self, Scheduler};
use crate::policy::TICK;
use crate::policy::record::Class;
use crate::shared::Shared;
use crate::task::Runnable;
use crate::thread_pool::{PoolThread, Service, ThreadMain, ThreadPool};
use crate::worker::Worker;

pub(crate) enum Job {
    Seat(usize),
    Task(Class, Runnable),
}

impl Service for Shared {
    type Job = Job;

    const FAILS_JOBS: bool = false;

    fn pool(&self) -> &ThreadPool {
        &self.pool
    }

    /// Cleaning up is not limited by `max_spares`, since the held threads may be waiting for it.
    fn max_threads(&self) -> usize {
        let cleanup = self.lane.queue(Class::Cleanup);
        let extra = cleanup.running.load(Relaxed) + usize::from(cleanup.is_ready());
        self.staffing.limit().saturating_add(extra)
    }

    fn has_job(&self) -> bool {
        self.lane.queue(Class::Cleanup).is_ready() || self.has_limited_job()
    }

    fn take_job(&self) -> Option<Job> {
        per_thread!(
            static TURN: Cell<usize> = Cell::new(0);
        );
        let take = |class| Some(Job::Task(class, self.lane.queue(class).take()?));
        take(Class::Cleanup).or_else(|| {
            (self.has_limited_job() && self.staffing.employ()).then_some(())?;
            let job = self.staffing.vacancies.pop().map(Job::Seat).or_else(|| {
                let turn = TURN.with(|it| it.replace(it.get() + 1));
                let classes = self.lane.task_queues().len();
                (turn..turn + classes).find_map(|index| take(Class::ALL[index % classes]))
            });
            if job.is_none() {
                self.staffing.release();
            }
            job
        })
    }

    fn thread_main(&self) -> ThreadMain {
        thread_main(self, None)
    }

    /// The monitor asks again at each look for as long as a job waits.
    fn refused(&self, cause: io::Error, _: Vec<Job>) {
        notice(format_args!("cannot start a spare thread: {cause}"));
        self.request_look(TICK);
    }
}

impl Shared {
    fn has_limited_job(&self) -> bool {
        let has_task = || self.lane.task_queues().iter().any(|queue| queue.is_ready());
        (!self.staffing.vacancies.is_empty() || has_task())
            && self.staffing.room() > 0
            && !self.is_closed()
    }
}

pub(super) fn start_workers(shared: &Shared) -> io::Result<()> {
    let mut mains = (0..shared.seats.len()).map(|seat| thread_main(shared, Some(Job::Seat(seat))));
    mains.try_for_each(|main| shared.pool.start_thread(main))
}

fn thread_main(shared: &Shared, first: Option<Job>) -> ThreadMain {
    let shared: Arc<Shared> = shared.me.upgrade().expect("the caller has a reference");
    Box::new(move |mut thread| {
        let scheduler = Scheduler::new(shared);
        let (shared, _entered) = (scheduler.shared(), scheduler.enter());
        // The job comes first, so that a slow hook keeps no other job from its thread.
        let first = first.or_else(|| thread.try_next(shared));
        let hooks = shared.pool.config();
        current::employed(shared, || hooks.with_hooks(|| serve(shared, thread, first)));
    })
}

fn serve(shared: &Shared, mut thread: PoolThread, mut first: Option<Job>) {
    let state = shared.counters.add_thread();
    state.bind_to_this_thread();
    let worker = Worker::new(shared, &state);
    worker.enter(|| {
        loop {
            match first
                .take()
                .or_else(|| thread.next(shared, || worker.before_sleep()))
            {
                Some(job) => run(&worker, &mut thread, job),
                None if thread.leave(shared) => break,
                None => {}
            }
        }
    });
    shared.counters.remove_thread(&state);
    if shared.is_closed() && shared.pool.thread_counts().0 == 0 {
        shared.request_look(0);
    }
}

fn run(worker: &Worker<'_>, thread: &mut PoolThread, job: Job) {
    let shared = worker.shared;
    let (class, yielded) = match job {
        Job::Seat(seat) => {
            // A thread that gives up a seat for another must not have to ask to be employed again.
            worker.next_seat.set(Some(seat));
            let vacancy = || shared.staffing.vacancies.pop();
            std::iter::from_fn(|| worker.next_seat.take().or_else(vacancy))
                .filter(|&seat| worker.sit(seat, true))
                .for_each(|_| worker.run());
            (None, None)
        }
        // Its site was cleared while it waited, perhaps with thousands more behind it.
        Job::Task(Class::Trial, task) if shared.lane.route(task.metadata()).is_none() => {
            (Some(Class::Trial), Some(task))
        }
        Job::Task(class, task) => (Some(class), worker.poll_in_lane(class, task)),
    };
    // The room that this thread makes is for itself to use first.
    thread.promise_to_look(&shared.pool);
    class.inspect(|&class| shared.lane.queue(class).finish());
    if class != Some(Class::Cleanup) {
        shared.staffing.release();
    }
    yielded.into_iter().for_each(|task| shared.inject(task));
}
