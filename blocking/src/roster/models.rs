//! Loom models of the roster. The queue is a relaxed counter, so it orders nothing by itself, and
//! the keep-alive is zero or endless, because loom has no clock.

use std::time::Duration;

use loom::thread::{self, JoinHandle};
use tendu_executor::sync::atomic::AtomicUsize;
use tendu_executor::sync::atomic::Ordering::Relaxed;
use tendu_executor::sync::{Arc, Condvar, Mutex};

use super::{Idle, Queue, Roster};

/// Jobs are numbered from 0 as they are taken.
struct Counter {
    pushed: AtomicUsize,
    taken: AtomicUsize,
}

impl Queue for Counter {
    type Job = usize;

    fn pop(&self) -> Option<usize> {
        let next = |taken| (taken < self.pushed.load(Relaxed)).then_some(taken + 1);
        self.taken.fetch_update(Relaxed, Relaxed, next).ok()
    }

    fn is_empty(&self) -> bool {
        self.taken.load(Relaxed) >= self.pushed.load(Relaxed)
    }
}

struct NoSpin;

impl Idle for NoSpin {
    fn spin(&mut self, _: impl FnMut() -> bool) {}

    fn sleep(&mut self, sleep: impl FnOnce() -> bool) -> bool {
        sleep()
    }
}

struct Model {
    roster: Roster,
    queue: Counter,
    /// Each job blocks until this many have started.
    quorum: usize,
    started: Mutex<usize>,
    progress: Condvar,
    /// Outside the model, so that it hides no race.
    threads: std::sync::Mutex<Vec<JoinHandle<()>>>,
}

fn wait_for_starts(model: &Model, jobs: usize) {
    let mut started = model.started.lock();
    while *started < jobs {
        started = model.progress.wait(started);
    }
}

fn staff(model: &Arc<Model>) {
    let Some(mut member) = model.roster.call(&model.queue) else {
        return;
    };
    let own = model.clone();
    let thread = thread::spawn(move || {
        loop {
            while own
                .roster
                .next(&mut member, &own.queue, &mut NoSpin)
                .is_some()
            {
                staff(&own);
                *own.started.lock() += 1;
                own.progress.notify_all();
                wait_for_starts(&own, own.quorum);
            }
            if own.roster.leave(&own.queue) {
                return;
            }
        }
    });
    model.threads.lock().unwrap().push(thread);
}

/// Submits two jobs. A job that no thread takes leaves the model deadlocked, which loom reports.
fn two_jobs_run(max_threads: usize, keep_alive: Duration, quorum: usize) {
    let mut builder = loom::model::Builder::new();
    // With a second pool thread, three preemptions take minutes.
    let preemptions = if max_threads == 1 { 3 } else { 2 };
    builder.preemption_bound.get_or_insert(preemptions);
    builder.check(move || {
        let model = Arc::new(Model {
            roster: Roster::new(max_threads, keep_alive),
            queue: Counter {
                pushed: AtomicUsize::new(0),
                taken: AtomicUsize::new(0),
            },
            quorum,
            started: Mutex::new(0),
            progress: Condvar::new(),
            threads: std::sync::Mutex::default(),
        });
        for _ in 0..2 {
            model.queue.pushed.fetch_add(1, Relaxed);
            staff(&model);
        }
        wait_for_starts(&model, 2);
        if max_threads > 1 {
            // The models with one thread cover closing; with two it is most of the work.
            loom::skip_branch();
        }
        model.roster.close();
        let next_thread = || model.threads.lock().unwrap().pop();
        while let Some(thread) = next_thread() {
            thread.join().unwrap();
        }
        assert_eq!(model.roster.headcount(), (0, 0));
    });
}

#[test]
fn a_job_against_the_only_thread_leaving() {
    two_jobs_run(1, Duration::ZERO, 1);
}

#[test]
fn a_job_against_the_only_thread_going_to_sleep() {
    two_jobs_run(1, Duration::MAX, 1);
}

#[test]
fn a_job_does_not_wait_behind_a_blocked_one() {
    two_jobs_run(2, Duration::MAX, 2);
}
