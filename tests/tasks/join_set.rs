//! `JoinSet`.

use std::collections::HashMap;
use std::future::pending;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::thread;

use futures::FutureExt;
use tendu::runtime::{Builder, Handle};
use tendu::sync::oneshot;
use tendu::task::{self, JoinSet};
use tokio_test::{assert_pending, assert_ready};

use crate::{OnDrop, common, on_one_thread, panic_message, settle};

/// Never finishes, and counts in `held` until it is dropped.
fn holding(held: &Arc<()>) -> impl Future<Output = ()> + use<> {
    let held = held.clone();
    async move {
        let _held = held;
        pending().await
    }
}

#[test]
fn tasks_are_joined_in_the_order_they_finish() {
    on_one_thread(|| async {
        let (senders, receivers): (Vec<_>, Vec<_>) = (0..4).map(|_| oneshot::channel()).unzip();
        let mut set: JoinSet<_> = receivers.into_iter().collect();
        settle().await;
        assert_eq!((set.len(), set.is_empty()), (4, false));
        assert!(set.try_join_next().is_none());
        for (number, sender) in senders.into_iter().enumerate().rev() {
            sender.send(number).unwrap();
        }
        assert_eq!(set.join_next().await.unwrap().unwrap(), Ok(3));
        assert_eq!(set.join_all().await, [Ok(2), Ok(1), Ok(0)]);
        assert!(JoinSet::<()>::default().join_next().await.is_none());
    });
}

#[test]
fn every_result_comes_once_with_its_id_across_threads() {
    common::run(4, async {
        let (mut set, mut expected) = (JoinSet::new(), HashMap::new());
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut spawned, mut joined) = (0, 0);
        while joined < 20_000 {
            if spawned < 20_000 && rng.u8(..5) < 3 {
                let number = spawned;
                let task = match rng.u8(..20) {
                    0 => set.spawn_blocking(move || number),
                    _ => set.spawn(async move { number }),
                };
                let abort = rng.u8(..10) == 0;
                if abort {
                    task.abort();
                }
                expected.insert(task.id(), (number, abort));
                spawned += 1;
                continue;
            }
            let result = match rng.bool() {
                true => set.join_next_with_id().await,
                false => set.try_join_next_with_id(),
            };
            match result {
                Some(Ok((id, number))) => assert_eq!(expected.remove(&id).unwrap().0, number),
                Some(Err(error)) => assert!(expected.remove(&error.id()).unwrap().1),
                None => continue,
            }
            joined += 1;
        }
        assert!(set.is_empty() && expected.is_empty());
    });
}

#[test]
fn a_panic_is_one_result_among_the_others() {
    on_one_thread(|| async {
        let mut set = JoinSet::new();
        let polled = set.spawn(async { panic!("polled") });
        let blocking = set.spawn_blocking(|| panic!("blocking"));
        let fine = set.spawn(async { task::id() });
        let mut panics = Vec::new();
        while let Some(result) = set.join_next().await {
            match result {
                Ok(id) => assert_eq!(id, fine.id()),
                Err(error) => panics.push((error.id(), error.is_panic())),
            }
        }
        assert_eq!(panics.len(), 2);
        assert!(panics.contains(&(polled.id(), true)) && panics.contains(&(blocking.id(), true)));
    });
}

#[test]
fn a_panicking_destructor_is_still_joined() {
    on_one_thread(|| async {
        let mut set = JoinSet::new();
        let guard = OnDrop(|| panic!("dropped"));
        set.spawn(async move {
            let _guard = guard;
            pending::<()>().await;
        });
        settle().await;
        set.abort_all();
        assert!(set.join_next().await.unwrap().unwrap_err().is_panic());
    });
}

#[test]
fn join_all_passes_a_panic_on_and_aborts_the_rest() {
    on_one_thread(|| async {
        let (held, mut set) = (Arc::new(()), JoinSet::new());
        set.spawn(holding(&held));
        set.spawn(async { panic!("inner") });
        let panic = tendu::spawn(set.join_all()).await.unwrap_err().into_panic();
        assert_eq!(panic.downcast_ref(), Some(&"inner"));
        settle().await;
        assert_eq!(Arc::strong_count(&held), 1);

        let mut set = JoinSet::new();
        set.spawn(pending::<()>()).abort();
        settle().await;
        let message = panic_message(|| set.join_all().now_or_never());
        assert!(message.contains("cancelled"), "{message}");
    });
}

#[test]
fn dropping_aborts_and_shutdown_also_waits() {
    on_one_thread(|| async {
        let held = Arc::new(());
        let mut set: JoinSet<()> = (0..3).map(|_| holding(&held)).collect();
        settle().await;
        set.spawn(holding(&held)); // Never polled.
        set.shutdown().await;
        assert_eq!((set.len(), Arc::strong_count(&held)), (0, 1));

        set.extend((0..3).map(|_| holding(&held)));
        settle().await;
        assert_eq!(Arc::strong_count(&held), 4);
        drop(set);
        settle().await;
        assert_eq!(Arc::strong_count(&held), 1);
    });
}

#[test]
fn detached_tasks_run_on_and_are_not_taken_for_new_ones() {
    on_one_thread(|| async {
        let mut set = JoinSet::new();
        let (release, released) = oneshot::channel();
        let (finish, finished) = oneshot::channel();
        set.spawn(async { finish.send(released.await).unwrap() });
        set.detach_all();
        assert!(set.is_empty());

        set.spawn(pending());
        release.send(1).unwrap();
        assert_eq!(finished.await, Ok(Ok(1)));
        let new = set.spawn(async {});
        assert_eq!(set.join_next_with_id().await.unwrap().unwrap().0, new.id());
    });
}

#[test]
fn a_cancelled_join_loses_nothing_and_the_latest_waker_is_woken() {
    on_one_thread(|| async {
        let (sender, receiver) = oneshot::channel();
        let mut set = JoinSet::from_iter([receiver]);
        assert!(set.join_next().now_or_never().is_none());
        let mut join = tokio_test::task::spawn(set.join_next());
        assert_pending!(join.poll());
        sender.send(1).unwrap();
        settle().await;
        assert!(join.is_woken());
        assert_eq!(assert_ready!(join.poll()).unwrap().unwrap(), Ok(1));
    });
}

#[test]
fn joining_spends_the_budget_but_trying_does_not_need_it() {
    on_one_thread(|| async {
        let mut set: JoinSet<()> = (0..2000).map(|_| async {}).collect();
        tendu::spawn(async {}).await.unwrap();
        let mut joined = 0;
        while let Some(Some(_)) = set.join_next().now_or_never() {
            joined += 1;
        }
        assert!((1..2000).contains(&joined), "{joined}");
        while set.try_join_next().is_some() {
            joined += 1;
        }
        assert_eq!(joined, 2000);
    });
}

#[test]
fn shutdown_waits_for_a_started_job_and_skips_a_queued_one() {
    common::watchdog(|| {
        let mut builder = Builder::new_current_thread();
        let runtime = builder.max_blocking_threads(1).build().unwrap();
        let (release, released) = mpsc::channel();
        let (start, started) = mpsc::channel();
        let mut set = JoinSet::new();
        let running = move || {
            start.send(()).unwrap();
            released.recv().unwrap()
        };
        set.spawn_blocking_on(running, runtime.handle());
        set.spawn_blocking_on(|| 2, runtime.handle());
        started.recv().unwrap();
        set.abort_all();
        release.send(1).unwrap();
        let mut results = [(); 2].map(|()| runtime.block_on(set.join_next()).unwrap().ok());
        results.sort();
        assert_eq!(results, [None, Some(1)]);
    });
}

#[test]
fn tasks_of_a_runtime_that_has_gone_are_joined_as_cancelled() {
    common::watchdog(|| {
        let runtime = common::runtime(1);
        let handle: Handle = runtime.handle().clone();
        let mut set = JoinSet::new();
        set.spawn_on(pending::<()>(), &handle);
        drop(runtime);
        set.spawn_on(async {}, &handle);
        set.spawn_blocking_on(|| (), &handle);
        for _ in 0..3 {
            let result = futures::executor::block_on(set.join_next());
            assert!(result.unwrap().unwrap_err().is_cancelled());
        }
    });
}

#[test]
fn local_tasks_and_outputs_need_not_be_send() {
    on_one_thread(|| async {
        let mut set = JoinSet::new();
        set.spawn_local(async { Rc::new(thread::current().id()) });
        assert_eq!(*set.join_all().await[0], thread::current().id());
    });
}

#[test]
fn a_refused_local_task_leaves_the_set_as_it_was() {
    common::run(1, async {
        let mut set = JoinSet::new();
        panic_message(|| set.spawn_local(async { 0 }));
        set.spawn(pending());
        set.spawn(async { 1 });
        assert_eq!(set.join_next().await.unwrap().unwrap(), 1);
        assert_eq!(set.len(), 1);
    });
}

#[test]
fn a_large_future_fits_the_default_stacks() {
    common::run(1, async {
        let spawner = tendu::spawn(async {
            let (mut set, bytes) = (JoinSet::new(), [1_u8; 200 * 1024]);
            set.spawn(async move { bytes.iter().map(|&byte| usize::from(byte)).sum::<usize>() });
            set
        });
        assert_eq!(spawner.await.unwrap().join_all().await, [200 * 1024]);
    });
}

#[test]
fn a_set_is_send_and_sync_if_its_output_is_send() {
    fn send_and_sync<T: Send + Sync + Unpin>() {}
    send_and_sync::<JoinSet<std::cell::Cell<u8>>>();
}

#[test]
fn a_task_seen_finished_can_be_joined_without_waiting() {
    common::run(1, async {
        let mut set = JoinSet::new();
        for number in 0..300 {
            let task = set.spawn(async move { number });
            while !task.is_finished() {
                thread::yield_now();
            }
            assert_eq!(set.try_join_next().unwrap().unwrap(), number);
        }
    });
}

#[test]
fn local_tasks_leaked_by_a_drop_elsewhere_are_joined_as_cancelled() {
    common::watchdog(|| {
        let runtime = Builder::new_current_thread().build().unwrap();
        let mut set = JoinSet::new();
        runtime.block_on(async {
            set.spawn_local(pending::<()>());
            settle().await;
            // This one is never polled.
            set.spawn_local(pending());
        });
        let mut first = tokio_test::task::spawn(set.join_next());
        assert_pending!(first.poll());
        thread::spawn(move || drop(runtime)).join().unwrap();

        assert!(first.is_woken());
        let error = assert_ready!(first.poll()).unwrap().unwrap_err();
        assert!(error.is_cancelled());
        drop(first);
        assert!(set.try_join_next().unwrap().unwrap_err().is_cancelled());
        assert!(set.is_empty());
    });
}
