//! Tasks that hold their threads are learned, and polled on spare threads.
//!
//! Nothing here is timed. Waits are counted in other tasks' turns, and learning in the metrics.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex};
use std::time::Duration;
use std::{hint, thread};

use rustix::time::{ClockId, clock_gettime};
use tendu::io::{AsyncReadExt, AsyncWriteExt};
use tendu::runtime::StallKind::{self, Blocked};
use tendu::runtime::{Handle, Runtime, TaskState};
use tendu::task::{self, JoinHandle, block_in_place, yield_now};
use tendu::time::sleep;

use crate::common::{eventually, watchdog};
use crate::support::*;

fn compute(time: Duration) {
    let cpu_time = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let start = cpu_time();
    while cpu_time() - start < time {
        hint::spin_loop();
    }
}

fn hold_briefly(kind: StallKind) {
    match kind {
        Blocked => thread::sleep(Duration::from_micros(300)),
        _ => compute(MOMENT),
    }
}

fn is_in_lane() -> bool {
    tendu_executor::with_current(|scheduler| scheduler.unwrap().held_seat().is_none())
}

/// Holds the thread until the task is polled in the lane. Its next few polls are there too.
async fn enter_lane(kind: StallKind) {
    for _ in 0..2 {
        loop {
            hold_briefly(kind);
            yield_now().await;
            if is_in_lane() {
                break;
            }
        }
    }
}

/// Tasks that each make `call` in a loop until this is dropped.
struct Crowd {
    over: Arc<AtomicBool>,
    calls: Count,
}

impl Crowd {
    fn new(size: usize, mut spawn: impl FnMut(Arc<AtomicBool>, Count)) -> Self {
        let (over, calls) = (Arc::<AtomicBool>::default(), Count::default());
        (0..size).for_each(|_| spawn(over.clone(), calls.clone()));
        Self { over, calls }
    }

    fn calling(runtime: &Runtime, size: usize, call: impl Fn() + Clone + Send + 'static) -> Self {
        Self::new(size, |over, calls| {
            let call = call.clone();
            runtime.spawn(async move {
                while !over.load(SeqCst) {
                    call();
                    calls.add();
                    yield_now().await;
                }
            });
        })
    }
}

impl Drop for Crowd {
    fn drop(&mut self) {
        self.over.store(true, SeqCst);
    }
}

#[test]
fn a_task_stays_in_the_lane_until_it_behaves() {
    for kind in KINDS {
        on_each_pool(move |runtime, _| {
            let task = runtime.spawn(async move {
                enter_lane(kind).await;
                for _ in 0..20 {
                    assert!(is_in_lane());
                    hold_briefly(kind);
                    yield_now().await;
                }
                while is_in_lane() {
                    yield_now().await;
                }
            });
            block(task).unwrap();
            assert!(runtime.metrics().slow_lane_poll_count() > 20);
        });
    }
}

#[test]
fn tasks_that_are_polled_once_are_learned_by_their_spawn_site() {
    for kind in KINDS {
        watchdog(move || {
            let runtime = pool(2).build().unwrap();
            let call = move || async move { (is_in_lane(), hold_briefly(kind)).0 };
            let in_lane = Vec::from_iter((0..200).map(|_| block(runtime.spawn(call())).unwrap()));
            let on_seats = in_lane.iter().filter(|&&in_lane| !in_lane).count();
            assert!(on_seats < 50, "{on_seats} of 200 held a seat");
        });
    }
}

#[test]
fn one_line_that_spawns_two_kinds_of_task_is_two_sites() {
    fn spawn(runtime: &Runtime, task: impl Future<Output = bool> + Send + 'static) -> bool {
        block(runtime.spawn(task)).unwrap()
    }
    watchdog(|| {
        let runtime = pool(1).build().unwrap();
        let guilty = || spawn(&runtime, async { (is_in_lane(), hold_briefly(Blocked)).0 });
        // Two sites may share a number, but not three.
        let (one, two) = (|| async { is_in_lane() }, || async { is_in_lane() });
        eventually("the innocent stay on the seat", || {
            guilty() && !(spawn(&runtime, one()) && spawn(&runtime, two()))
        });
    });
}

#[test]
fn short_polls_stay_on_the_seats() {
    watchdog(|| {
        let runtime = pool(2).build().unwrap();
        let crowd = Crowd::calling(&runtime, 50, || {});
        crowd.calls.reach(300_000);
        let metrics = runtime.metrics();
        let share = metrics.slow_lane_poll_count() as f64 / metrics.poll_count() as f64;
        assert!(share < 0.05 || !KNOWS_RUNNABLE, "{metrics:?}");
    });
}

#[test]
fn sleepers_each_get_a_thread() {
    watchdog(|| {
        let (runtime, (inside, left)) = (pool(2).build().unwrap(), <(Count, Count)>::default());
        let (entered, gone) = (inside.clone(), left.clone());
        let _crowd = Crowd::calling(&runtime, 100, move || {
            entered.add();
            thread::sleep(10 * MOMENT);
            gone.add();
        });
        eventually("ninety sleep at once", || inside.get() >= left.get() + 90);
    });
}

#[test]
fn tasks_that_all_wait_for_each_other_get_threads_in_the_end() {
    watchdog(|| {
        let (runtime, everyone) = (pool(1).build().unwrap(), Arc::new(Barrier::new(100)));
        let wait = |everyone: Arc<Barrier>| runtime.spawn(async move { _ = everyone.wait() });
        block(join_all((0..100).map(|_| wait(everyone.clone()))));
    });
}

fn call_under(lock: &Mutex<()>) {
    let _guard = lock.lock().unwrap();
    thread::sleep(Duration::from_micros(200));
}

#[test]
#[cfg(all(target_os = "linux", not(tendu_portable)))] // Only Linux says what a thread waits for.
fn hundreds_of_waiters_for_one_mutex_get_few_threads() {
    watchdog(|| {
        let (runtime, lock) = (pool(2).build().unwrap(), Arc::new(Mutex::new(())));
        let crowd = Crowd::calling(&runtime, 300, move || call_under(&lock));
        crowd.calls.reach(1500);
        let spares = runtime.metrics().num_spare_threads();
        assert!(spares <= 48, "{spares} spare threads");
    });
}

#[test]
fn computing_tasks_get_about_as_many_threads_as_there_are_cores() {
    watchdog(|| {
        let (runtime, cores) = (
            pool(2).build().unwrap(),
            thread::available_parallelism().unwrap().get(),
        );
        let crowd = Crowd::calling(&runtime, 30 * cores, || compute(MOMENT));
        crowd.calls.reach(100 * cores);
        let spares = runtime.metrics().num_spare_threads();
        assert!(
            spares <= 10 * cores || !KNOWS_RUNNABLE,
            "{spares} spare threads"
        );
    });
}

/// As in a server, where one line spawns every connection. `fresh` has each call made by a new task.
fn innocent_tasks_pass_a_convoy(fresh: bool) {
    const SIZE: usize = 120;
    type Work = Option<(Arc<Mutex<()>>, Arc<AtomicBool>, Count)>;
    fn connection(on: &Handle, work: Work, once: bool) -> JoinHandle<()> {
        on.spawn(async move {
            while let Some((lock, _, calls)) = work.as_ref().filter(|it| !it.1.load(SeqCst)) {
                call_under(lock);
                calls.add();
                if once {
                    break;
                }
                yield_now().await;
            }
        })
    }
    let (runtime, lock) = (pool(2).build().unwrap(), Arc::new(Mutex::new(())));
    let crowd = Crowd::new(SIZE, |over, calls| {
        let (work, handle) = (
            Some((lock.clone(), over.clone(), calls)),
            runtime.handle().clone(),
        );
        runtime.spawn(async move {
            while !over.load(SeqCst) {
                let _ = connection(&handle, work.clone(), fresh).await;
            }
        });
    });
    crowd.calls.reach(3 * SIZE);
    let turns_waited = |_| {
        let (before, calls) = (crowd.calls.get(), crowd.calls.clone());
        block(connection(runtime.handle(), None, true)).unwrap();
        calls.get() - before
    };
    let mut waits = Vec::from_iter((0..21).map(turns_waited));
    waits.sort_unstable();
    assert!(waits[10] < SIZE / 2, "{waits:?}");
}

#[test]
fn innocent_tasks_pass_a_convoy_from_their_own_site() {
    watchdog(|| innocent_tasks_pass_a_convoy(false));
}

#[test]
fn innocent_tasks_pass_a_convoy_of_new_tasks_from_their_own_site() {
    watchdog(|| innocent_tasks_pass_a_convoy(true));
}

#[test]
fn innocent_tasks_run_while_the_guilty_of_their_site_hold_every_spare_for_good() {
    watchdog(|| {
        let (runtime, gate) = (pool(2).max_spare_threads(4).build().unwrap(), Gate::new());
        let connection = |is_guilty: bool| {
            let stall = is_guilty.then(|| gate.stall(Blocked));
            runtime.spawn(async { futures::future::OptionFuture::from(stall).await })
        };
        let _guilty = [true; 4].map(connection);
        gate.arrivals.reach(4);
        block(join_all([false; 10].map(connection)));
    });
}

#[test]
fn past_the_cap_marked_tasks_wait_in_order_and_the_seats_stay_free() {
    watchdog(|| {
        let runtime = pool(1).max_spare_threads(1).build().unwrap();
        let (gate, order) = (Gate::new(), Arc::new(Mutex::new(Vec::new())));
        let marked = |number| {
            let (order, (go, told)) = (order.clone(), futures::channel::oneshot::channel());
            let is_waiting = Count::default();
            let waits = is_waiting.clone();
            let task = runtime.spawn(async move {
                enter_lane(Blocked).await;
                thread::sleep(MOMENT);
                waits.add();
                let () = told.await.unwrap();
                order.lock().unwrap().push(number);
            });
            is_waiting.reach(1);
            (go, task)
        };
        let (senders, tasks): (Vec<_>, Vec<_>) = (0..8).map(marked).unzip();
        gate.stall_on(&runtime, Blocked, 1);
        gate.arrivals.reach(1);
        eventually("the seat is staffed", || {
            runtime.metrics().num_stalled_threads() == 1
        });
        senders.into_iter().for_each(|go| go.send(()).unwrap());
        block(runtime.spawn(async { sleep(MOMENT).await })).unwrap();
        assert_eq!(runtime.metrics().slow_lane_queue_depth(), 8);
        drop(gate);
        block(join_all(tasks));
        assert_eq!(*order.lock().unwrap(), Vec::from_iter(0..8));
    });
}

tendu::task_local!(static NUMBER: u32);

#[test]
fn everything_works_in_the_lane() {
    watchdog(|| {
        let hooked = Arc::new(Mutex::new(HashSet::new()));
        let (mut builder, started) = (pool(1), hooked.clone());
        builder.on_thread_start(move || _ = started.lock().unwrap().insert(thread::current().id()));
        let runtime = builder.build().unwrap();
        let task = runtime.spawn(NUMBER.scope(7, async move {
            enter_lane(Blocked).await;
            let id = task::id();
            sleep(MOMENT).await;
            let (mut near, mut far) = connection().await;
            let writer = tendu::spawn(async move { far.write_all(b"!").await });
            assert_eq!(near.read(&mut [0]).await.unwrap(), 1);
            writer.await.unwrap().unwrap();
            let inner = block_in_place(|| Handle::current().block_on(tendu::spawn(async { 1 })));
            assert_eq!((inner.unwrap(), NUMBER.get(), task::id()), (1, 7, id));

            assert!(is_in_lane() && hooked.lock().unwrap().contains(&thread::current().id()));
            let dump = Handle::current().dump();
            let own = dump.tasks().iter().find(|task| task.id() == id).unwrap();
            assert!(matches!(own.state(), TaskState::Running(_)));
            assert!(Handle::current().metrics().num_stalled_threads() >= 1);
            fail("in the lane");
        }));
        let payload = block(task).unwrap_err().into_panic();
        assert_eq!(payload.downcast_ref(), Some(&"in the lane"));
    });
}

#[test]
fn a_task_in_the_lane_is_reported_aborted_and_dropped_at_shutdown() {
    watchdog(|| {
        let (sender, reports) = std::sync::mpsc::channel();
        let mut builder = pool(1);
        builder.on_stall(move |stall| _ = sender.send((stall.task_id(), stall.was_handed_over())));
        let (runtime, gate, drops) = (builder.build().unwrap(), Gate::new(), Count::default());
        let [aborted, _left] = [(); 2].map(|()| {
            let (stall, guard) = (gate.stall(Blocked), drops.guard());
            runtime.spawn(async move {
                let _guard = guard;
                enter_lane(Blocked).await;
                stall.await;
                loop {
                    hold_briefly(Blocked);
                    yield_now().await;
                }
            })
        });
        assert!(reports.iter().any(|report| report == (aborted.id(), true)));
        drop(gate);
        aborted.abort();
        assert!(block(aborted).unwrap_err().is_cancelled());
        assert_eq!(drops.get(), 1);
        drop(runtime);
        assert_eq!(drops.get(), 2);
    });
}

#[test]
fn block_in_place_in_the_lane_is_exempt_from_its_limits() {
    watchdog(|| {
        let runtime = pool(1).max_spare_threads(1).build().unwrap();
        let everyone = Arc::new(Barrier::new(6));
        let wait = |everyone: Arc<Barrier>| async move {
            enter_lane(Blocked).await;
            block_in_place(|| everyone.wait());
        };
        block(join_all(
            (0..6).map(|_| runtime.spawn(wait(everyone.clone()))),
        ));
    });
}
