//! Tendu's actors beside hand-written ones: a task on a bounded channel of the same size.

#[cfg(on_tendu)]
use rt::actor::{Address, Reply};
#[cfg(on_tokio)]
use tokio::sync::{mpsc::Sender as Address, oneshot};
#[cfg(on_smol)]
use {async_channel::Sender as Address, futures::channel::oneshot};

use crate::prelude::*;

#[cfg(not(on_tendu))]
type Reply<T> = oneshot::Sender<T>;

/// Tendu's default.
const MAILBOX: usize = 1024;

pub fn add(rows: &mut Rows) {
    let mut group = rows.group("actors");
    group.add("actor-one-sender", 3.0, || in_task(flood(1, MAILBOX)));
    group.add("actor-many-senders", 5.0, || in_task(flood(64, MAILBOX)));
    group.add("actor-1000-senders", 3.0, || in_task(flood(1000, MAILBOX)));
    group.add("actor-small-mailbox", 3.0, || in_task(flood(16, 64)));
    group.add("ask-one-caller", 1.5, || in_task(questions(1)));
    group.add("ask-many-callers", 1.5, || in_task(questions(100)));
    group.add("actor-ring", 1.5, || in_task(ring(300)));
    group.add("actor-memory", 1.0, || in_task(idle(100_000)));
    let mut group = rows.group("scale").on_request();
    group
        .add("1m-idle-actors", 1.0, || in_task(idle(1_000_000)))
        .cut_after(Duration::from_secs(60));
}

enum Message {
    Add(usize),
    /// Goes on to the next actor. The last one answers with its total plus the hops.
    Get(usize, Reply<usize>),
}

#[derive(Default)]
struct Counter {
    total: usize,
    next: Option<Address<Message>>,
}

#[cfg(on_tendu)]
use rt::actor::Actor;
#[cfg(not(on_tendu))]
trait Actor {
    type Message;
    fn handle(&mut self, message: Self::Message) -> impl Future<Output = ()> + Send;
}

impl Actor for Counter {
    type Message = Message;

    async fn handle(&mut self, message: Message) {
        match (message, &self.next) {
            (Message::Add(amount), _) => self.total += amount,
            (Message::Get(hops, reply), Some(next)) => {
                next.send(Message::Get(hops + 1, reply)).await.unwrap();
            }
            (Message::Get(hops, reply), None) => {
                #[allow(clippy::let_unit_value, reason = "a peer's reply returns a `Result`")]
                let _ = reply.send(self.total + hops);
            }
        }
    }
}

#[cfg(on_tendu)]
fn start(counter: Counter, mailbox: usize) -> Address<Message> {
    let builder = rt::actor::Builder::new().mailbox_size(mailbox);
    builder.spawn(counter).0
}

#[cfg(on_tokio)]
fn start(mut counter: Counter, mailbox: usize) -> Address<Message> {
    let (address, mut messages) = tokio::sync::mpsc::channel(mailbox);
    rt::spawn(async move {
        let mut batch = Vec::new();
        while messages.recv_many(&mut batch, 100).await > 0 {
            for message in batch.drain(..) {
                counter.handle(message).await;
            }
        }
    });
    address
}

#[cfg(on_smol)]
fn start(mut counter: Counter, mailbox: usize) -> Address<Message> {
    let (address, messages) = async_channel::bounded(mailbox);
    rt::spawn(async move {
        while let Ok(message) = messages.recv().await {
            counter.handle(message).await;
        }
    });
    address
}

#[cfg(on_tendu)]
async fn get(address: &Address<Message>) -> usize {
    address.ask(|reply| Message::Get(0, reply)).await.unwrap()
}

#[cfg(not(on_tendu))]
async fn get(address: &Address<Message>) -> usize {
    let (reply, answer) = oneshot::channel();
    address.send(Message::Get(0, reply)).await.unwrap();
    answer.await.unwrap()
}

async fn flood(senders: usize, mailbox: usize) -> Sample {
    let each = 200_000 / senders;
    let mut laps = Laps::of(senders * each);
    while laps.again() {
        let address = start(Counter::default(), mailbox);
        let sent = fan_out(senders, |_| {
            let address = address.clone();
            async move {
                for _ in 0..each {
                    address.send(Message::Add(1)).await.unwrap();
                }
                each
            }
        })
        .await;
        assert_eq!(get(&address).await, sent);
    }
    laps.sample()
}

async fn questions(callers: usize) -> Sample {
    let each = 20_000 / callers;
    let address = start(Counter::default(), MAILBOX);
    address.send(Message::Add(1)).await.unwrap();
    fan_out_laps(callers, each, || {
        let address = address.clone();
        async move {
            let mut sum = 0;
            for _ in 0..each {
                sum += get(&address).await;
            }
            sum
        }
    })
    .await
}

/// The first of a chain of actors.
async fn chain(actors: usize, mailbox: usize) -> Address<Message> {
    let mut next = None;
    for index in 1..=actors {
        next = Some(start(Counter { total: 1, next }, mailbox));
        if index % 1000 == 0 {
            rt::task::yield_now().await;
        }
    }
    next.unwrap()
}

async fn ring(actors: usize) -> Sample {
    let first = chain(actors, MAILBOX).await;
    let mut laps = Laps::of(actors);
    while laps.again() {
        assert_eq!(get(&first).await, actors);
    }
    laps.sample()
}

/// The resident bytes of an actor that has handled a message and waits for another.
async fn idle(actors: usize) -> Sample {
    // smol's channel allocates its whole size at once, which a million could not afford.
    const SMALL_MAILBOX: usize = 8;
    let (before, meter) = (system::resident_bytes(), Meter::start());
    let first = chain(actors, SMALL_MAILBOX).await;
    assert_eq!(get(&first).await, actors);
    let bytes = bytes_each(before, actors);
    meter.per(actors).figure(bytes, Unit::Bytes)
}
