//! Several senders and one actor, which must get each sender's messages once and in order.

use tendu::actor::{self, Actor, Address, Reply, TrySendError};
use tendu::task::JoinHandle;

use crate::ledger::Token;
use crate::stage::{Stage, explode};

struct Tally {
    stage: Stage,
    /// How many numbers have come from each sender.
    counts: Vec<usize>,
}

enum Message {
    Number(usize, usize, Token),
    Count(usize, Reply<usize>),
    Explode,
}

impl Actor for Tally {
    type Message = Message;

    async fn handle(&mut self, message: Message) {
        match message {
            Message::Number(sender, number, _token) => {
                assert_eq!(number, self.counts[sender], "a message is out of order");
                self.counts[sender] += 1;
            }
            Message::Count(sender, reply) => {
                self.stage.dawdle().await;
                reply.send(self.counts[sender]);
            }
            Message::Explode => explode(self.stage.token()),
        }
    }
}

/// Starts the actor and its senders. Each of those gives its count, or nothing if the actor stops.
fn start(stage: &mut Stage) -> (Address<Message>, JoinHandle<Tally>, Vec<Sender>) {
    let senders = stage.size(1..=6);
    let tally = Tally {
        stage: stage.fork(),
        counts: vec![0; senders],
    };
    let (address, actor) = actor::Builder::new()
        .mailbox_size(stage.size(1..=64))
        .batch_size(stage.size(1..=64))
        .spawn(tally);
    let senders = (0..senders)
        .map(|sender| stage.spawn(|stage| send(stage, address.clone(), sender)))
        .collect();
    (address, actor, senders)
}

type Sender = JoinHandle<Option<usize>>;

async fn send(mut stage: Stage, address: Address<Message>, sender: usize) -> Option<usize> {
    let mut sent = 0;
    for _ in 0..stage.size(1..=150) {
        let message = Message::Number(sender, sent, stage.token());
        match stage.rng.u8(..10) {
            0 => {
                let question = address.ask(|reply| Message::Count(sender, reply));
                if let Some(count) = stage.attempt(question).await {
                    assert_eq!(count.ok()?, sent, "a message was lost");
                }
            }
            1 | 2 => match address.try_send(message) {
                Ok(()) => sent += 1,
                Err(TrySendError::Full(_)) => {}
                Err(TrySendError::Closed(_)) => return None,
            },
            _ => {
                if let Some(result) = stage.attempt(address.send(message)).await {
                    result.ok()?;
                    sent += 1;
                }
            }
        }
    }
    Some(sent)
}

pub(super) async fn orderly(mut stage: Stage) {
    let (address, actor, senders) = start(&mut stage);
    drop(address);
    let handled = stage.join(actor).await.counts;
    let sent = stage.join_all(senders).await;
    assert!(sent.into_iter().eq(handled.into_iter().map(Some)));
}

/// The actor panics or is aborted, and no sender is left waiting.
pub(super) async fn cut_off(mut stage: Stage) {
    let (address, actor, senders) = start(&mut stage);
    for _ in 0..stage.size(0..=8) {
        stage.dawdle().await;
    }
    if stage.rng.bool() {
        actor.abort();
    } else {
        stage.ok(address.send(Message::Explode).await).await;
    }
    assert!(actor.await.is_err() && address.is_closed());
    stage.join_all(senders).await;
}
