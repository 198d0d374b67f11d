//! Loom models of the scheduler. Its threads run the shipped loop, on a driver that only sleeps.
//!
//! Time stands still here, so the monitor would never find a worker late. The model's own thread
//! takes its steps instead. A task that is never polled leaves that thread waiting, which loom
//! reports as a deadlock.

use std::future::{pending, poll_fn};
use std::panic::Location;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Poll, Waker};
use std::time::Duration;

use tendu_diagnostics::{OnStall, Reporter, StallSettings};

use super::{block_in_place, park_until, spares};
use crate::model::{STACK, model, on_a_thread};
use crate::policy::{LATE, THEFT_COST};
use crate::shared::{Config, Flavor, Shared};
use crate::shutdown::Drain;
use crate::sync::{Condvar, Mutex, thread};
use crate::task::{self, JoinHandle, Meta};
use crate::{Driver, Scheduler, ThreadConfig, yield_now};

/// A flag that a thread can wait for, and that waiting clears.
#[derive(Default)]
struct Event(Mutex<bool>, Condvar);

impl Event {
    fn set(&self) {
        *self.0.lock() = true;
        self.1.notify_one();
    }

    fn wait(&self) {
        let mut is_set = self.0.lock();
        while !std::mem::take(&mut *is_set) {
            is_set = self.1.wait(is_set);
        }
    }
}

#[derive(Default)]
struct Sleeps([Event; 2]);

impl Driver for Sleeps {
    fn turn(&self, seat: usize, wait: bool, _: &mut Vec<Waker>) {
        if wait {
            self.0[seat].wait();
        }
    }

    fn has_timer_within(&self, _: usize, _: Duration) -> bool {
        false
    }

    fn unpark(&self, seat: usize) {
        self.0[seat].set();
    }

    fn shut_down(&self, _: &mut Vec<Waker>) {}
}

/// Starts a scheduler's workers, and not its monitor. Loom tries only one order of the steps until the
/// model calls `explore`.
fn start(flavor: Flavor, max_spares: usize) -> Scheduler {
    // This thread's waker is made first, as loom cannot see `async-task` publish it.
    park_until(async {});
    loom::stop_exploring();
    let shared = Shared::new(Config {
        flavor,
        driver: Arc::new(Sleeps::default()),
        attachments: Vec::new(),
        threads: ThreadConfig {
            stack_size: Some(STACK),
            ..ThreadConfig::default()
        },
        max_spares,
        reporter: Reporter::new(StallSettings {
            on_stall: Some(OnStall::Ignore),
            ..StallSettings::default()
        }),
        watch_current_thread: false,
        on_enter: None,
        identity: (1, None),
    });
    shared.lifetime.lock().keep_alive = Some(shared.clone());
    if flavor != Flavor::CurrentThread {
        spares::start_workers(&shared).unwrap();
    }
    Scheduler::new(shared)
}

fn shut_down(scheduler: &Scheduler) {
    scheduler.close();
    if !scheduler.is_current_thread() {
        let mut drain = Drain::start(scheduler.shared());
        while !drain.step() {
            thread::yield_now();
        }
    }
}

/// Shuts down in only one of the possible orders, for a model that is about something else.
fn end(scheduler: &Scheduler) {
    loom::stop_exploring();
    shut_down(scheduler);
}

#[track_caller]
fn spawn<F>(scheduler: &Scheduler, future: F) -> JoinHandle<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    scheduler.spawn(future, None, Location::caller())
}

#[test]
fn sleep_against_spawns_from_outside() {
    for (seats, preemptions) in [(1, 2), (2, 1)] {
        model(preemptions, move || {
            let scheduler = start(Flavor::MultiThread(seats), 0);
            loom::explore();
            // The second finds a seat that has been woken once, and is searching or listed.
            for _ in 0..2 {
                park_until(spawn(&scheduler, async {})).unwrap();
            }
            end(&scheduler);
        });
    }
}

#[test]
fn hand_over_against_a_push() {
    model(2, || {
        let scheduler = start(Flavor::MultiThread(1), 1);
        let (started, own) = (Arc::new(Event::default()), scheduler.clone());
        let has_started = started.clone();
        let task = spawn(&scheduler, async move {
            let child_ran = Arc::new(Event::default());
            let ran = child_ran.clone();
            loom::explore();
            started.set();
            spawn(&own, async move { ran.set() });
            child_ran.wait();
        });
        has_started.wait();
        assert!(
            scheduler
                .shared()
                .hand_over(&scheduler.shared().counters.threads()[0])
        );
        park_until(task).unwrap();
        end(&scheduler);
    });
}

#[test]
fn hand_over_against_a_poll_that_returns_and_a_worker_that_sleeps() {
    model(2, || {
        let scheduler = start(Flavor::MultiThread(1), 1);
        let started = Arc::new(Event::default());
        let has_started = started.clone();
        let task = spawn(&scheduler, async move {
            loom::explore();
            started.set();
            yield_now().await;
        });
        has_started.wait();
        scheduler
            .shared()
            .hand_over(&scheduler.shared().counters.threads()[0]);
        park_until(task).unwrap();
        park_until(spawn(&scheduler, async {})).unwrap();
        end(&scheduler);
    });
}

#[test]
fn block_in_place_against_the_spare_that_comes_for_its_seat() {
    model(2, || {
        let scheduler = start(Flavor::MultiThread(1), 0);
        let own = scheduler.clone();
        let task = spawn(&scheduler, async move {
            loom::explore();
            block_in_place(|| {});
            spawn(&own, async {}).await.unwrap();
        });
        park_until(task).unwrap();
        end(&scheduler);
    });
}

#[test]
fn lane_is_entered_from_a_seat_and_left_for_one() {
    model(2, || {
        let scheduler = start(Flavor::MultiThread(1), 1);
        let own = scheduler.clone();
        let parent = spawn(&scheduler, async move {
            let shared = own.shared();
            let meta = Meta::new::<()>(Some(&shared.as_owner), Location::caller());
            // One harmless poll clears the site.
            shared
                .lane
                .judge_site(meta.origin.site(), Some(LATE / THEFT_COST * THEFT_COST));
            let scheduler = own.clone();
            let (runnable, child) = task::allocate(meta, async move {
                let first = scheduler.held_seat();
                yield_now().await;
                [first, scheduler.held_seat()]
            });
            loom::explore();
            assert!(super::admit(shared, runnable).is_none());
            child.await.unwrap()
        });
        assert_eq!(park_until(parent).unwrap(), [None, Some(0)]);
        end(&scheduler);
    });
}

struct CountsDrop(Arc<AtomicUsize>);

impl Drop for CountsDrop {
    fn drop(&mut self) {
        self.0.fetch_add(1, Relaxed);
    }
}

#[test]
fn shutdown_against_a_spawn_and_its_first_poll() {
    for flavor in [Flavor::MultiThread(1), Flavor::CurrentThread] {
        model(1, move || {
            let (scheduler, drops) = (start(flavor, 0), Arc::new(AtomicUsize::new(0)));
            let (own, guard) = (scheduler.clone(), CountsDrop(drops.clone()));
            loom::explore();
            let spawner = on_a_thread(move || {
                spawn(&own, async move {
                    let _guard = guard;
                    pending::<()>().await;
                })
            });
            shut_down(&scheduler);
            let task = spawner.join().unwrap();
            assert!(task.is_finished() && drops.load(Relaxed) == 1);
        });
    }
}

#[test]
fn shutdown_against_a_wake() {
    model(1, || {
        let scheduler = start(Flavor::MultiThread(1), 0);
        let (wakers, polled) = (Arc::new(Mutex::new(None)), Arc::new(Event::default()));
        let (waker, was_polled) = (wakers.clone(), polled.clone());
        let task = spawn(
            &scheduler,
            poll_fn(move |cx| {
                *wakers.lock() = Some(cx.waker().clone());
                polled.set();
                Poll::<()>::Pending
            }),
        );
        was_polled.wait();
        let waker = waker.lock().take().unwrap();
        loom::explore();
        let waking = on_a_thread(move || waker.wake());
        shut_down(&scheduler);
        assert!(task.is_finished());
        waking.join().unwrap();
    });
}

#[test]
fn block_on_against_a_wake_from_another_thread() {
    model(2, || {
        let scheduler = start(Flavor::CurrentThread, 0);
        let (job, result) = task::job(|| {}, Location::caller());
        loom::explore();
        let pool = on_a_thread(|| job.run());
        scheduler
            .block_on(pin!(result), crate::HoldSeat::Always)
            .unwrap();
        pool.join().unwrap();
        end(&scheduler);
    });
}

#[test]
fn alarm_forgets_a_thread_against_its_waking() {
    model(2, || {
        let alarm = Arc::new(crate::shared::Alarm::new());
        let thread = Arc::<crate::shared::WorkerState>::default();
        alarm.watch(&thread, 0);
        thread.active.store(false, Relaxed);
        let (own, state) = (alarm.clone(), thread.clone());
        let worker = on_a_thread(move || own.watch(&state, 0));
        alarm.reset(0, None, |thread| thread.active.load(Relaxed));
        worker.join().unwrap();
        assert!(alarm.is_watching(&thread));
    });
}
