//! `task_local!`.

use std::cell::Cell;
use std::future::{pending, poll_fn};
use std::pin::pin;
use std::task::Poll;
use std::thread;

use tendu::task::futures::TaskLocalFuture;
use tendu::task::{JoinSet, LocalKey, yield_now};
use tokio_test::{assert_pending, assert_ready, task};

use crate::{OnDrop, common, panic_message};

tendu::task_local! {
    /// Attributes and visibility are kept.
    pub(crate) static NUMBER: u32;
    static NAME: String
}

#[test]
fn each_task_sees_its_own_value_and_spawned_tasks_see_none() {
    common::run(4, async {
        let check = |number| async move {
            for _ in 0..20 {
                assert_eq!(NUMBER.get(), number);
                assert!(
                    tendu::spawn(async { NUMBER.try_get().is_err() })
                        .await
                        .unwrap()
                );
                yield_now().await;
            }
        };
        let tasks: JoinSet<()> = (0..50).map(|n| NUMBER.scope(n, check(n))).collect();
        assert_eq!(tasks.join_all().await.len(), 50);
    });
}

#[test]
fn the_value_follows_the_future_to_another_thread() {
    let mut future = task::spawn(NUMBER.scope(1, async {
        yield_now().await;
        NUMBER.get()
    }));
    assert_pending!(future.poll());
    assert!(NUMBER.try_get().is_err());
    let poll = thread::spawn(move || future.poll()).join().unwrap();
    assert_eq!(poll, Poll::Ready(1));
}

#[test]
fn scopes_nest_even_while_the_outer_value_is_borrowed() {
    NAME.sync_scope("outer".to_owned(), || {
        NAME.with(|outer| {
            NAME.sync_scope("inner".to_owned(), || {
                assert_eq!((outer.as_str(), NAME.get().as_str()), ("outer", "inner"));
                assert!(NUMBER.try_with(|_| ()).is_err());
            });
        });
        assert_eq!(NAME.get(), "outer");
    });
}

#[test]
fn a_panic_restores_the_outer_value() {
    NUMBER.sync_scope(1, || {
        panic_message(|| NUMBER.sync_scope(2, || panic!("inner")));
        let mut future = task::spawn(NUMBER.scope(3, async { panic!("polled") }));
        panic_message(|| future.poll());
        assert_eq!(NUMBER.get(), 1);
    });
}

#[test]
fn reading_outside_a_scope_says_what_to_do() {
    let message = panic_message(|| NUMBER.get());
    assert!(message.contains("set one with `scope`"), "{message}");
    assert_eq!(NUMBER.try_get().unwrap_err().to_string(), message);
}

#[test]
fn the_future_is_dropped_inside_its_scope_finished_or_not() {
    for poll in [Poll::Pending, Poll::Ready(())] {
        let seen = Cell::new(None);
        let guard = OnDrop(|| seen.set(NUMBER.try_get().ok()));
        let inner = poll_fn(move |_| {
            let _ = &guard;
            poll
        });
        let mut future = task::spawn(NUMBER.scope(5, inner));
        assert_eq!(future.poll(), poll);
        assert_eq!(seen.get().is_some(), poll.is_ready());
        drop(future);
        assert_eq!(seen.get(), Some(5));
    }
}

#[test]
fn the_value_can_be_taken_once() {
    let mut finished = pin!(NUMBER.scope(1, async {}));
    assert_ready!(task::spawn(finished.as_mut()).poll());
    assert_eq!(finished.as_mut().take_value(), Some(1));
    assert_eq!(finished.take_value(), None);

    let mut early = pin!(NUMBER.scope(2, async { NUMBER.try_get().ok() }));
    assert_eq!(early.as_mut().take_value(), Some(2));
    let poll = NUMBER.sync_scope(3, || task::spawn(early).poll());
    assert_eq!(poll, Poll::Ready(None));
}

#[test]
fn keys_are_shared_and_scopes_are_sent() {
    fn send_and_sync<T: Send + Sync>(_: Option<T>) {}
    send_and_sync(None::<LocalKey<std::rc::Rc<u8>>>);
    send_and_sync::<TaskLocalFuture<u32, _>>(Some(NUMBER.scope(1, pending::<()>())));
}
