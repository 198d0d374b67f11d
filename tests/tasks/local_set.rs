//! `LocalSet`.

use std::cell::{Cell, RefCell};
use std::future::{pending, poll_fn};
use std::pin::pin;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;

use futures::executor::block_on;
use tendu::io::{AsyncReadExt, AsyncWriteExt};
use tendu::net::UnixStream;
use tendu::runtime::{Builder, Runtime};
use tendu::sync::oneshot;
use tendu::task::{self, JoinSet, LocalSet, block_in_place, spawn_local, yield_now};
use tendu::time::{Duration, sleep};
use tokio_test::{assert_pending, assert_ready};

use crate::common::{runtime, watchdog};
use crate::{OnDrop, panic_message};

fn on_both_flavors(test: fn(&Runtime)) {
    watchdog(move || test(&Builder::new_current_thread().build().unwrap()));
    watchdog(move || test(&runtime(2)));
}

#[test]
fn its_tasks_stay_on_its_thread_whatever_wakes_them() {
    on_both_flavors(|runtime| {
        let home = Rc::new(thread::current().id());
        let nested = async move {
            let (mut near, mut far) = UnixStream::pair().unwrap();
            tendu::spawn(async move { far.write_all(b"x").await });
            near.read_exact(&mut [0]).await.unwrap();
            assert_eq!(*home, thread::current().id());
            sleep(Duration::from_millis(1)).await;
            assert_eq!(*home, thread::current().id());
            task::spawn_blocking(|| ()).await.unwrap();
            assert_eq!(*home, thread::current().id());
            task::id()
        };
        LocalSet::new().block_on(runtime, async {
            let outer = spawn_local(async {
                let inner = spawn_local(nested);
                assert_eq!(inner.id(), inner.await.unwrap());
            });
            // The output is `Send`, so the handle is too.
            tendu::spawn(outer).await.unwrap().unwrap();
        });
    });
}

#[test]
fn its_tasks_run_only_while_it_is_driven_and_awaiting_it_waits_for_all() {
    on_both_flavors(|runtime| {
        let (set, log) = (LocalSet::new(), Rc::new(RefCell::new(String::new())));
        let (resume, resumed) = oneshot::channel();
        let shared = log.clone();
        let entered = set.enter();
        spawn_local(async move {
            shared.borrow_mut().push('a');
            resumed.await.unwrap();
            spawn_local(async move {
                sleep(Duration::from_millis(1)).await;
                shared.borrow_mut().push('b');
            });
        });
        drop(entered);
        runtime.block_on(yield_now());
        assert_eq!(*log.borrow(), "");
        set.block_on(runtime, yield_now());
        resume.send(()).unwrap();
        runtime.block_on(sleep(Duration::from_millis(5)));
        assert_eq!(*log.borrow(), "a");
        runtime.block_on(set);
        assert_eq!(*log.borrow(), "ab");
    });
}

#[test]
fn spawn_local_goes_to_the_innermost_set() {
    let (outer, inner) = (LocalSet::new(), LocalSet::new());
    assert_ne!(outer.id(), inner.id());
    let _entered = outer.enter();
    #[expect(clippy::async_yields_async, reason = "the handle is awaited later")]
    let of_inner = block_on(inner.run_until(async { spawn_local(async {}) }));
    let of_outer = spawn_local(async {});
    block_on(inner);
    assert!(of_inner.is_finished() && !of_outer.is_finished());
    block_on(outer);
    assert!(of_outer.is_finished());
}

#[test]
fn tasks_that_never_rest_starve_neither_the_future_nor_the_runtime() {
    on_both_flavors(|runtime| {
        let set = LocalSet::new();
        set.spawn_local(async {
            loop {
                spawn_local(async {}).await.unwrap();
            }
        });
        set.block_on(runtime, sleep(Duration::from_millis(2)));
        set.spawn_local(async {
            loop {
                task::coop::consume_budget().await;
            }
        });
        let other = runtime.spawn(sleep(Duration::from_millis(2)));
        set.block_on(runtime, other).unwrap();
    });
}

#[test]
fn a_task_that_yields_gives_a_turn_to_the_runtime_on_its_thread() {
    let (set, rounds) = (LocalSet::new(), Rc::new(Cell::new(0)));
    let shared = rounds.clone();
    set.spawn_local(async move {
        loop {
            shared.set(shared.get() + 1);
            yield_now().await;
        }
    });
    let mut driver = tokio_test::task::spawn(set);
    let mut rounds_in_a_poll = || {
        assert_pending!(driver.poll());
        assert!(driver.is_woken());
        rounds.take()
    };
    let runtime = tendu::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    runtime.block_on(async { assert_eq!([rounds_in_a_poll(), rounds_in_a_poll()], [1, 1]) });
    // Without one, only the caller is waiting, and it gets its turn less often.
    assert_eq!(rounds_in_a_poll(), 64);
}

#[test]
fn a_new_task_wakes_every_future_that_drives_the_set() {
    let set = LocalSet::new();
    let mut drivers = [(); 2].map(|()| tokio_test::task::spawn(set.run_until(pending::<()>())));
    for driver in &mut drivers {
        assert_pending!(driver.poll());
        assert!(!driver.is_woken());
    }
    let task = set.spawn_local(async {});
    assert!(drivers.iter().all(|driver| driver.is_woken()));
    assert_pending!(drivers[0].poll());
    assert!(task.is_finished());
}

#[test]
fn a_panic_or_an_abort_ends_one_task() {
    let set = LocalSet::new();
    let panics = set.spawn_local(async { std::panic::resume_unwind(Box::new(())) });
    let endless = set.spawn_local(pending::<()>());
    let abort = endless.abort_handle();
    let mut driver = tokio_test::task::spawn(set);
    assert_pending!(driver.poll());
    thread::spawn(move || abort.abort()).join().unwrap();
    assert!(driver.is_woken());
    assert_ready!(driver.poll());
    assert!(block_on(panics).is_err_and(|error| error.is_panic()));
    assert!(block_on(endless).unwrap_err().is_cancelled());
}

#[test]
fn dropping_it_cancels_every_task_and_those_that_their_destructors_spawn() {
    let (set, held) = (LocalSet::new(), Rc::new(()));
    let hold = || {
        let held = held.clone();
        let guard = OnDrop(move || drop(spawn_local(std::future::ready(held.clone()))));
        async move {
            let _guard = guard;
            pending::<()>().await;
        }
    };
    let waiting = set.spawn_local(hold());
    block_on(set.run_until(yield_now()));
    let unpolled = set.spawn_local(hold());
    let _entered = set.enter();
    drop(set);
    assert_eq!(Rc::strong_count(&held), 1);
    let late = spawn_local(hold());
    assert_eq!(Rc::strong_count(&held), 1);
    for task in [waiting, unpolled, late] {
        assert!(block_on(task).unwrap_err().is_cancelled());
    }
}

#[test]
fn a_drop_that_races_with_wakes_drops_each_task_here() {
    watchdog(|| {
        let (sender, wakers) = mpsc::channel::<Waker>();
        let waking = thread::spawn(move || wakers.into_iter().for_each(Waker::wake));
        let held = Rc::new(());
        for _ in 0..500 {
            let set = LocalSet::new();
            for _ in 0..8 {
                let (sender, held) = (sender.clone(), held.clone());
                set.spawn_local(poll_fn(move |cx| {
                    let _ = &held;
                    sender.send(cx.waker().clone()).unwrap();
                    Poll::<()>::Pending
                }));
            }
            assert_pending!(pin!(set).poll(&mut Context::from_waker(Waker::noop())));
            assert_eq!(Rc::strong_count(&held), 1);
        }
        drop(sender);
        waking.join().unwrap();
    });
}

#[test]
fn a_driver_whose_waker_panics_loses_no_task() {
    struct Panics;
    impl Wake for Panics {
        fn wake(self: Arc<Self>) {
            std::panic::resume_unwind(Box::new(()));
        }
    }
    let (mut set, (sender, receiver)) = (LocalSet::new(), oneshot::channel());
    let task = set.spawn_local(receiver);
    let waker = Waker::from(Arc::new(Panics));
    assert_pending!(pin!(&mut set).poll(&mut Context::from_waker(&waker)));
    sender.send(7).unwrap();
    assert_eq!(block_on(set.run_until(task)).unwrap(), Ok(7));
}

#[test]
fn it_can_live_in_a_thread_local() {
    thread_local! {
        static SET: LocalSet = LocalSet::new();
    }
    let spawn = || {
        SET.with(|set| {
            (
                set.spawn_local(pending::<()>()),
                block_on(set.run_until(yield_now())),
            )
        })
    };
    let (task, ()) = thread::spawn(spawn).join().unwrap();
    assert!(block_on(task).unwrap_err().is_cancelled());
}

#[test]
fn a_join_set_holds_its_tasks() {
    let (set, mut group) = (LocalSet::new(), JoinSet::new());
    group.spawn_local_on(async { Rc::new(1) }, &set);
    let mut outputs = block_on(set.run_until(async {
        group.spawn_local(async { Rc::new(2) });
        group.join_all().await
    }));
    outputs.sort();
    assert_eq!(outputs, [1.into(), 2.into()]);

    let mut group = JoinSet::new();
    group.spawn_local_on(pending::<()>(), &set);
    drop(set);
    assert!(group.try_join_next().unwrap().unwrap_err().is_cancelled());
}

#[test]
fn block_in_place_refuses_to_hold_up_the_set() {
    let (set, runtime) = (LocalSet::new(), runtime(1));
    let message = panic_message(|| set.block_on(&runtime, async { block_in_place(|| ()) }));
    assert!(message.contains("`LocalSet`"), "{message}");
    let _entered = set.enter();
    assert_eq!(runtime.block_on(async { block_in_place(|| 1) }), 1);
}

#[test]
fn a_task_that_one_driver_leaves_behind_wakes_another() {
    let set = LocalSet::new();
    let mut waiting = tokio_test::task::spawn(set.run_until(std::future::pending::<()>()));
    assert!(waiting.poll().is_pending() && !waiting.is_woken());
    let mut leaving = tokio_test::task::spawn(set.run_until(async { [spawn_local(async {})] }));
    let std::task::Poll::Ready([task]) = leaving.poll() else {
        panic!("it has nothing to wait for")
    };
    assert!(waiting.is_woken() && !task.is_finished());
    assert!(waiting.poll().is_pending() && task.is_finished());
}

#[test]
fn a_driver_that_waits_inside_another_is_woken() {
    let set = LocalSet::new();
    futures::executor::block_on(set.run_until(async {
        let mut inner = tokio_test::task::spawn(set.run_until(std::future::pending::<()>()));
        assert!(inner.poll().is_pending() && !inner.is_woken());
        spawn_local(async {});
        assert!(inner.is_woken());
    }));
}
