//! An actor's life: its turns, its end, and its messages to itself.

use std::cell::Cell;
use std::error::Error;
use std::future::pending;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};

use futures::FutureExt;
use futures::future::BoxFuture;
use tendu::actor::{
    self, Actor, Address, AskError, Builder, Reply, SendError, TrySendError, WeakAddress,
};
use tendu::runtime::Handle;
use tendu::sync::oneshot;
use tendu::task::{JoinSet, yield_now};

use crate::{OnDrop, common, on_one_thread, panic_message, settle};

/// Records the numbers that it gets, and awaits the futures.
#[derive(Debug, Default)]
pub(crate) struct Recorder(pub(crate) Vec<u64>);

pub(crate) enum Message {
    Record(u64),
    Count(Reply<usize>),
    Run(BoxFuture<'static, ()>),
}

pub(crate) use Message::{Count, Record, Run};

impl Actor for Recorder {
    type Message = Message;

    async fn handle(&mut self, message: Message) {
        match message {
            Record(number) => self.0.push(number),
            Count(reply) => reply.send(self.0.len()),
            Run(future) => future.await,
        }
    }
}

/// On one thread, keeps the actor inside `handle` until the result is dropped.
pub(crate) async fn hold(address: &Address<Message>) -> oneshot::Sender<()> {
    let (release, released) = oneshot::channel();
    address.send(Run(released.map(drop).boxed())).await.unwrap();
    settle().await;
    release
}

#[test]
fn the_next_message_waits_until_handle_has_finished() {
    on_one_thread(|| async {
        let (address, _) = actor::spawn(Recorder::default());
        let held = hold(&address).await;
        address.send(Record(1)).await.unwrap();
        let mut count = Box::pin(address.ask(Count));
        assert!(futures::poll!(&mut count).is_pending());
        settle().await;
        assert!(futures::poll!(&mut count).is_pending());
        drop(held);
        assert_eq!(count.await, Ok(1));
    });
}

#[test]
fn the_last_address_drains_the_mailbox_and_returns_the_state() {
    on_one_thread(|| async {
        let (address, task) = actor::spawn(Recorder::default());
        let (copy, weak) = (address.clone(), address.downgrade());
        drop(address);
        settle().await;
        assert!(!task.is_finished() && !copy.is_closed());
        for number in 0..500 {
            weak.upgrade().unwrap().try_send(Record(number)).unwrap();
        }
        drop(copy);
        assert!(weak.upgrade().is_none());
        assert!(matches!(
            weak.send(Record(7)).await,
            Err(SendError(Record(7)))
        ));
        assert_eq!(task.await.unwrap().0, Vec::from_iter(0..500));

        let (address, idle) = actor::spawn(Recorder(vec![1]));
        settle().await;
        drop(address);
        assert_eq!(idle.await.unwrap().0, [1]);
    });
}

#[test]
fn flooded_actors_take_turns_of_one_batch() {
    on_one_thread(|| async {
        for (builder, batch) in [(Builder::new(), 100), (Builder::new().batch_size(7), 7)] {
            let log = Arc::new(Mutex::new(Vec::new()));
            let tasks = ['a', 'b'].map(|name| {
                let (address, task) = builder.clone().spawn(Recorder::default());
                for _ in 0..3 * batch + 1 {
                    let log = log.clone();
                    let note = async move { log.lock().unwrap().push(name) };
                    address.try_send(Run(note.boxed())).unwrap();
                }
                task
            });
            futures::future::try_join_all(tasks).await.unwrap();
            let log = log.lock().unwrap();
            let turns: Vec<_> = log.chunk_by(PartialEq::eq).map(<[_]>::len).collect();
            assert_eq!(turns, [batch, batch, batch, batch, batch, batch, 1, 1]);
        }
    });
}

#[test]
fn a_panic_or_an_abort_fails_every_waiting_send_and_ask() {
    on_one_thread(|| async {
        for abort in [false, true] {
            let (address, task) = Builder::new().mailbox_size(2).spawn(Recorder::default());
            let (fail, failed) = oneshot::channel::<()>();
            let failing = failed.map(|_| panic!("in handle")).boxed();
            // The first question is taken with the failing message, and the second stays queued.
            address.try_send(Run(failing)).unwrap();
            let mut asks = [(); 3].map(|()| Box::pin(address.ask(Count)));
            for ask in &mut asks {
                assert!(futures::poll!(ask).is_pending());
                settle().await;
            }
            let sender = address.clone();
            let send = tendu::spawn(async move { sender.send(Record(9)).await });
            settle().await;

            match abort {
                true => task.abort(),
                false => fail.send(()).unwrap(),
            }
            assert!(matches!(send.await.unwrap(), Err(SendError(Record(9)))));
            let errors = [AskError::NoReply, AskError::NoReply, AskError::Closed];
            assert_eq!(futures::future::join_all(asks).await, errors.map(Err));
            assert_eq!(task.await.unwrap_err().is_cancelled(), abort);
            assert!(address.is_closed());
            assert!(matches!(
                address.try_send(Record(1)),
                Err(TrySendError::Closed(Record(1)))
            ));
        }
    });
}

#[test]
fn an_abort_amid_traffic_ends_every_caller_and_drops_every_message() {
    common::run(3, async {
        for round in 0..200 {
            let (address, task) = Builder::new().mailbox_size(2).spawn(Recorder::default());
            let (held, mut callers) = (Arc::new(()), JoinSet::new());
            for _ in 0..3 {
                let (asker, sender, held) = (address.clone(), address.clone(), held.clone());
                callers.spawn(async move { while asker.ask(Count).await.is_ok() {} });
                let message = move || Run(std::future::ready(held.clone()).map(drop).boxed());
                callers.spawn(async move { while sender.send(message()).await.is_ok() {} });
            }
            for _ in 0..round % 4 {
                address.ask(Count).await.unwrap();
            }
            task.abort();
            callers.join_all().await;
            assert!(task.await.unwrap_err().is_cancelled());
            assert_eq!(Arc::strong_count(&held), 1);
        }
    });
}

#[test]
fn a_message_whose_destructor_panics_does_not_stop_the_close() {
    on_one_thread(|| async {
        let (address, task) = actor::spawn(Recorder::default());
        let bomb = std::future::ready(OnDrop(|| panic!("dropped"))).map(drop);
        address
            .try_send(Run(async { panic!("in handle") }.boxed()))
            .unwrap();
        address.try_send(Run(bomb.boxed())).unwrap();
        assert_eq!(address.ask(Count).await, Err(AskError::NoReply));
        assert_eq!(
            task.await.unwrap_err().into_panic().downcast_ref(),
            Some(&"in handle")
        );
    });
}

#[test]
fn an_actor_that_never_ran_closes_with_its_runtime() {
    let runtime = tendu::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let (address, _) = {
        let _entered = runtime.enter();
        actor::spawn(Recorder::default())
    };
    let mut ask = tokio_test::task::spawn(address.ask(Count));
    assert!(ask.poll().is_pending());
    drop(runtime);
    assert!(ask.is_woken() && address.is_closed());
    assert_eq!(
        tokio_test::assert_ready!(ask.poll()),
        Err(AskError::NoReply)
    );
}

#[test]
fn a_reply_can_be_dropped_or_outlive_its_caller() {
    on_one_thread(|| async {
        let (address, _) = actor::spawn(Recorder::default());
        let ignored = address.ask(|_: Reply<()>| Record(1)).await;
        assert_eq!(ignored, Err(AskError::NoReply));

        let mut kept = None;
        let mut ask = Box::pin(address.ask(|reply| {
            assert!(!reply.is_closed());
            kept = Some(reply);
            Record(2)
        }));
        assert!(futures::poll!(&mut ask).is_pending());
        drop(ask);
        let reply = kept.unwrap();
        assert!(reply.is_closed());
        reply.send(());
        assert_eq!(address.ask(Count).await, Ok(2));
    });
}

#[test]
fn an_actor_sends_to_its_own_full_mailbox_in_order() {
    on_one_thread(|| async {
        let (address, task) = Builder::new().mailbox_size(1).spawn(Recorder::default());
        let me = address.clone();
        let job = async move {
            for number in 0..300 {
                me.send(Record(number)).await.unwrap();
            }
            assert!(matches!(me.try_send(Record(0)), Err(TrySendError::Full(_))));
            assert_eq!(me.ask(Count).await, Err(AskError::AskedItself));
        };
        address.try_send(Run(job.boxed())).unwrap();
        drop(address);
        assert_eq!(task.await.unwrap().0, Vec::from_iter(0..300));
    });
}

#[test]
fn an_endless_job_in_steps_lets_others_in_and_does_not_keep_the_actor_alive() {
    struct Stepper(WeakAddress<Option<Reply<u64>>>, u64);
    impl Actor for Stepper {
        type Message = Option<Reply<u64>>;
        async fn handle(&mut self, question: Self::Message) {
            match question {
                Some(reply) => reply.send(self.1),
                None => self.1 += u64::from(self.0.send(None).await.is_ok()),
            }
        }
    }
    on_one_thread(|| async {
        for batch in [1, 100] {
            let builder = Builder::new().mailbox_size(1).batch_size(batch);
            let (address, task) = builder.spawn_with(|me| Stepper(me, 0));
            address.send(None).await.unwrap();
            while address.ask(Some).await.unwrap() < 1000 {}
            drop(address);
            assert!(task.await.unwrap().1 >= 1000);
        }
    });
}

#[test]
fn only_the_actor_itself_may_pass_its_full_mailbox() {
    on_one_thread(|| async {
        let (full, _) = Builder::new().mailbox_size(1).spawn(Recorder::default());
        full.try_send(Run(pending().boxed())).unwrap();
        full.send(Record(0)).await.unwrap();

        let (other, task) = actor::spawn(Recorder::default());
        let attempt = async move { assert!(full.send(Record(1)).now_or_never().is_none()) };
        other.try_send(Run(attempt.boxed())).unwrap();
        drop(other);
        task.await.unwrap();
    });
}

#[test]
fn a_long_chain_of_actors_ends_on_a_bounded_stack() {
    struct Link(Option<Address<u64>>, u64);
    impl Actor for Link {
        type Message = u64;
        async fn handle(&mut self, hops: u64) {
            self.1 = hops;
            if let Some(next) = &self.0 {
                next.send(hops + 1).await.unwrap();
            }
        }
    }
    common::run(2, async {
        let (mut head, last) = actor::spawn(Link(None, 0));
        for _ in 0..100_000 {
            (head, _) = actor::spawn(Link(Some(head), 0));
        }
        head.send(0).await.unwrap();
        drop(head);
        assert_eq!(last.await.unwrap().1, 100_000);
    });
}

#[test]
fn an_actor_has_its_name_and_its_callers_line_in_a_dump() {
    on_one_thread(|| async {
        let (_address, _) = Builder::new().name("ledger").spawn(Recorder::default());
        yield_now().await;
        let dump = Handle::current().dump().to_string();
        assert!(dump.contains("ledger") && dump.contains(file!()), "{dump}");
    });
}

#[test]
fn zero_sizes_are_refused() {
    assert!(panic_message(|| Builder::new().mailbox_size(0)).contains("mailbox size"));
    assert!(panic_message(|| Builder::new().batch_size(0)).contains("batch size"));
}

#[test]
fn handles_are_send_and_sync_for_any_message_that_is_send() {
    fn send_and_sync<T: Send + Sync>() {}
    fn error<T: Error + Send + Sync>() {}
    struct NotDebug;
    send_and_sync::<(Address<Cell<u8>>, WeakAddress<Cell<u8>>, Reply<Cell<u8>>)>();
    error::<SendError<NotDebug>>();
    error::<TrySendError<NotDebug>>();
    error::<AskError>();
}

#[test]
fn an_ask_that_is_dropped_just_as_it_is_answered_drops_the_answer_once() {
    const ASKS: usize = 20_000;

    struct Forward(mpsc::Sender<Reply<Arc<()>>>);
    impl Actor for Forward {
        type Message = Reply<Arc<()>>;
        async fn handle(&mut self, reply: Self::Message) {
            self.0.send(reply).unwrap();
        }
    }

    /// Keeps level with another thread while that has a core.
    fn in_step<T>(items: Vec<T>, own: &AtomicUsize, other: &AtomicUsize, each: impl Fn(T)) {
        for (index, item) in items.into_iter().enumerate() {
            own.store(index, Relaxed);
            let _ = (0..200).any(|_| other.load(Relaxed) >= index);
            (0..fastrand::u8(..30)).for_each(|it| _ = std::hint::black_box(it));
            each(item);
        }
    }

    common::watchdog(|| {
        let (runtime, (forward, replies)) = (common::runtime(1), mpsc::channel());
        let _entered = runtime.enter();
        let builder = Builder::new().mailbox_size(ASKS);
        let (address, _task) = builder.spawn(Forward(forward));
        let mut asks = Vec::from_iter((0..ASKS).map(|_| Box::pin(address.ask(|reply| reply))));
        for ask in &mut asks {
            assert!(ask.now_or_never().is_none());
        }
        let replies = replies.iter().take(ASKS).collect();

        let (answer, [dropped, answered]) = (Arc::new(()), <[AtomicUsize; 2]>::default());
        std::thread::scope(|scope| {
            scope.spawn(|| in_step(asks, &dropped, &answered, drop));
            in_step(replies, &answered, &dropped, |it| it.send(answer.clone()));
        });
        assert_eq!(Arc::strong_count(&answer), 1);
    });
}
