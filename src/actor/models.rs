//! Loom models of the mailbox. A lost wake-up shows as a deadlock, and a stranded message as a
//! count that is off.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Waker};

use loom::future::block_on;
use loom::thread;

use super::inbox::Inbox;

/// For the models that would take tens of seconds with no bound on preemptions.
fn bounded_model(model: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(4);
    builder.check(model);
}

fn next<M>(inbox: &mut Inbox<M>) -> Option<M> {
    block_on(poll_fn(|cx| inbox.poll_next(cx)))
}

/// The first send finds room and the second waits in the line, at any point of the close.
#[test]
fn a_send_against_the_close_is_refused_or_dropped() {
    loom::model(|| {
        let (inbox, mailbox) = Inbox::new(1, 1);
        let message = Arc::new(());
        let actor = thread::spawn(move || drop(inbox));
        drop(block_on(mailbox.send(message.clone())));
        assert!(block_on(mailbox.send(message.clone())).is_err());
        actor.join().unwrap();
        assert_eq!(Arc::strong_count(&message), 1, "a message is stranded");
    });
}

#[test]
fn sends_and_the_last_address_against_the_actor_going_idle() {
    bounded_model(|| {
        let (mut inbox, mailbox) = Inbox::new(1, 2);
        let sender = thread::spawn(move || {
            block_on(mailbox.send(1)).unwrap();
            block_on(mailbox.send(2)).unwrap();
            mailbox.remove_address();
        });
        let received = [(); 3].map(|()| next(&mut inbox));
        assert_eq!(received, [Some(1), Some(2), None]);
        sender.join().unwrap();
    });
}

#[test]
fn a_cancelled_send_against_its_admission_passes_the_place_on() {
    bounded_model(|| {
        let (mut inbox, mailbox) = Inbox::new(1, 2);
        mailbox.try_send(1).unwrap();
        let mut cx = Context::from_waker(Waker::noop());
        let mut cancelled = mailbox.send(2);
        assert!(Pin::new(&mut cancelled).poll(&mut cx).is_pending());

        let behind = mailbox.clone();
        let sender = thread::spawn(move || block_on(behind.send(3)).unwrap());
        let actor = thread::spawn(move || [(); 2].map(|()| next(&mut inbox)));
        drop(cancelled);
        assert_eq!(actor.join().unwrap(), [Some(1), Some(3)]);
        sender.join().unwrap();
    });
}
