//! Batching and back-pressure with an actor.
//!
//! Four producers write to a journal whose every flush is slow. The journal gathers what has
//! arrived into one flush, and its small mailbox holds the producers to its speed, so nothing
//! piles up in memory.
//!
//! Run it with `cargo run --example actor`.

use std::error::Error;

use tendu::actor::{Actor, Address, Builder, Reply, SendError, TrySendError, WeakAddress};
use tendu::task::JoinSet;
use tendu::time::{Duration, Instant, sleep};

const PRODUCERS: usize = 4;
const RECORDS_EACH: usize = 500;
const MAILBOX_SIZE: usize = 64;
const FLUSH_TIME: Duration = Duration::from_millis(5);

enum Message {
    Append(String),
    Flush,
    /// Flushes, and answers with the number of records that are then stored.
    Sync(Reply<usize>),
}

struct Journal {
    me: WeakAddress<Message>,
    unflushed: Vec<String>,
    stored: Vec<String>,
    flushes: usize,
}

impl Journal {
    async fn flush(&mut self) {
        if !self.unflushed.is_empty() {
            sleep(FLUSH_TIME).await; // The slow device.
            self.stored.append(&mut self.unflushed);
            self.flushes += 1;
        }
    }
}

impl Actor for Journal {
    type Message = Message;

    async fn handle(&mut self, message: Message) {
        match message {
            Message::Append(record) => {
                self.unflushed.push(record);
                // The first record of a batch puts a flush behind all that is in the mailbox.
                // That fails once the last address has gone, and then there is no waiting.
                if self.unflushed.len() == 1 && self.me.send(Message::Flush).await.is_err() {
                    self.flush().await;
                }
            }
            Message::Flush => self.flush().await,
            Message::Sync(reply) => {
                self.flush().await;
                reply.send(self.stored.len());
            }
        }
    }
}

/// Returns how often the mailbox was full. `send` alone would do; `try_send` is here to count.
async fn produce(name: usize, journal: Address<Message>) -> Result<usize, SendError<Message>> {
    let mut waits = 0;
    for number in 0..RECORDS_EACH {
        match journal.try_send(Message::Append(format!(
            "record {number} of producer {name}"
        ))) {
            Ok(()) => {}
            Err(TrySendError::Full(message)) => {
                waits += 1;
                journal.send(message).await?;
            }
            Err(TrySendError::Closed(message)) => return Err(SendError(message)),
        }
    }
    Ok(waits)
}

#[tendu::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let start = Instant::now();
    let (address, task) = Builder::new()
        .name("journal")
        .mailbox_size(MAILBOX_SIZE)
        .batch_size(32)
        .spawn_with(|me| Journal {
            me,
            unflushed: Vec::new(),
            stored: Vec::new(),
            flushes: 0,
        });

    let producers: JoinSet<_> = (0..PRODUCERS)
        .map(|name| produce(name, address.clone()))
        .collect();
    let mut waits = 0;
    for result in producers.join_all().await {
        waits += result?;
    }
    let stored = address.ask(Message::Sync).await?;
    assert_eq!(stored, PRODUCERS * RECORDS_EACH);

    drop(address);
    let Journal { flushes, .. } = task.await?;
    println!(
        "batching: {stored} records in {flushes} flushes took {:.0?}; one flush each would take {:.0?}",
        start.elapsed(),
        FLUSH_TIME * u32::try_from(stored)?,
    );
    println!("back-pressure: producers waited {waits} times at a mailbox of {MAILBOX_SIZE}");
    Ok(())
}
