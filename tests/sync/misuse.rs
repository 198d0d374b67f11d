//! Wrong arguments, blocking in async code, and wakers and destructors that panic or call back.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use tendu::sync::*;

use crate::{Wait, common};

thread_local!(static LAST_PANIC: RefCell<String> = const { RefCell::new(String::new()) });

/// Checks that each call panics at its own line, with a message that holds the text.
macro_rules! assert_panics {
    ($($call:expr => $text:literal),+ $(,)?) => {$(
        assert!(panic::catch_unwind(AssertUnwindSafe(|| _ = $call)).is_err());
        let report = LAST_PANIC.take();
        assert!(report.contains(file!()) && report.contains($text), "{report}");
    )+};
}

#[test]
fn misuse_panics_at_the_callers_line_with_the_cause() {
    common::isolated(
        "misuse::misuse_panics_at_the_callers_line_with_the_cause",
        || {
            let usual = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                LAST_PANIC.set(info.to_string());
                usual(info);
            }));
            let (one, other) = (Semaphore::new(1), Semaphore::new(1));
            assert_panics!(
                mpsc::channel::<()>(0) => "capacity",
                mpsc::channel::<()>(usize::MAX) => "capacity",
                broadcast::channel::<()>(0) => "capacity",
                broadcast::channel::<()>(usize::MAX) => "capacity",
                channel::bounded::<()>(0) => "capacity",
                Semaphore::new(Semaphore::MAX_PERMITS + 1) => "MAX_PERMITS",
                one.add_permits(Semaphore::MAX_PERMITS) => "MAX_PERMITS",
                one.try_acquire().unwrap().merge(other.try_acquire().unwrap()) => "different",
                RwLock::with_max_readers((), 0) => "readers",
                RwLock::with_max_readers((), u32::MAX) => "readers",
            );
            assert_eq!(one.available_permits(), 1);
            common::runtime(1).block_on(async {
            assert_panics!(
                mpsc::channel(1).0.blocking_send(()) => "blocking_",
                mpsc::channel::<()>(1).1.blocking_recv() => "blocking_",
                mpsc::unbounded_channel::<()>().1.blocking_recv_many(&mut vec![], 1) => "blocking_",
                oneshot::channel::<()>().1.blocking_recv() => "blocking_",
                broadcast::channel::<()>(1).1.blocking_recv() => "blocking_",
                Mutex::new(()).blocking_lock() => "blocking_",
                RwLock::new(()).blocking_write() => "blocking_",
                one.blocking_acquire() => "blocking_",
            );
        });
        },
    );
}

/// Runs a closure when it is woken or dropped.
struct Hook<F: Fn()>(F);

impl<F: Fn()> Wake for Hook<F> {
    fn wake(self: Arc<Self>) {}
}

impl<F: Fn()> Drop for Hook<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

/// Checks that `release` wakes a second wait though the first one's waker runs `hook`.
fn behind_a_hook<F: Future>(
    hook: impl Fn() + Send + Sync + 'static,
    wait: impl Fn() -> F,
    release: impl FnOnce(),
) {
    let (mut first, mut second) = (pin!(wait()), Wait::new(wait()));
    let waker = Waker::from(Arc::new(Hook(hook)));
    assert!(
        first
            .as_mut()
            .poll(&mut Context::from_waker(&waker))
            .is_pending()
    );
    drop(waker);
    second.poll(false);
    release();
    second.poll(true);
}

#[test]
fn a_waker_that_panics_leaves_the_others_working() {
    let bomb = || panic!("in a waker");
    let (semaphore, notify, cell) = (Semaphore::new(0), Notify::new(), SetOnce::new());
    behind_a_hook(bomb, || semaphore.acquire(), || semaphore.add_permits(2));
    let semaphore = Semaphore::new(0);
    behind_a_hook(bomb, || semaphore.acquire(), || semaphore.close());
    behind_a_hook(bomb, || notify.notified(), || notify.notify_waiters());
    behind_a_hook(bomb, || cell.wait(), || cell.set(()).unwrap());
    let (sender, receiver) = mpsc::channel(1);
    sender.try_send(()).unwrap();
    behind_a_hook(bomb, || sender.send(()), || drop(receiver));
    let (sender, receiver) = channel::unbounded::<()>();
    behind_a_hook(bomb, || receiver.recv(), || drop(sender));
}

#[test]
fn a_receivers_waker_panics_in_the_sender_after_the_message_is_sent() {
    let bomb = || Waker::from(Arc::new(Hook(|| panic!("in a waker"))));
    let ((sender, mut receiver), (reply, mut answer)) = (mpsc::channel(1), oneshot::channel());
    assert!(
        receiver
            .poll_recv(&mut Context::from_waker(&bomb()))
            .is_pending()
    );
    assert!(
        pin!(&mut answer)
            .poll(&mut Context::from_waker(&bomb()))
            .is_pending()
    );
    assert!(panic::catch_unwind(|| sender.try_send(1)).is_err());
    assert!(panic::catch_unwind(|| reply.send(2)).is_err());
    assert_eq!((receiver.try_recv(), answer.try_recv()), (Ok(1), Ok(2)));
}

#[test]
fn a_waker_may_use_the_thing_that_it_waits_on() {
    common::watchdog(|| {
        static NOTIFY: Notify = Notify::const_new();
        let reenter = || NOTIFY.notify_waiters();
        behind_a_hook(reenter, || NOTIFY.notified(), || NOTIFY.notify_one());

        // Here the waker is dropped because another replaces it.
        let (sender, mut receiver) = mpsc::channel(1);
        let waker = Waker::from(Arc::new(Hook(move || sender.try_send(7).unwrap())));
        assert!(
            receiver
                .poll_recv(&mut Context::from_waker(&waker))
                .is_pending()
        );
        drop(waker);
        let mut wait = Wait::new(receiver.recv());
        wait.poll(false);
        assert_eq!(wait.poll(true), Some(Some(7)));
    });
}

#[test]
fn messages_whose_destructors_panic_are_all_dropped_with_their_receiver() {
    let token = Arc::new(());
    let bomb = || Arc::new((Hook(|| panic!("in a destructor")), token.clone()));
    let (queue, (news, reader)) = (mpsc::unbounded_channel(), broadcast::channel(4));
    let shared = channel::unbounded();
    for _ in 0..3 {
        assert!(shared.0.try_send(bomb()).is_ok());
        assert!(queue.0.send(bomb()).is_ok() && news.send(bomb()).is_ok());
    }
    drop((queue.1, reader, shared));
    assert_eq!(Arc::strong_count(&token), 1);
}

#[test]
fn a_panic_in_a_watch_senders_closure_poisons_nothing() {
    let (sender, receiver) = watch::channel(0);
    let modify = || sender.send_modify(|_| panic!("in modify"));
    assert!(panic::catch_unwind(modify).is_err());
    assert!(!receiver.has_changed().unwrap());
    assert_eq!((sender.send_replace(1), *receiver.borrow()), (0, 1));
}
