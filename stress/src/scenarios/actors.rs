//! Several senders and one actor, which must get each sender's messages once and in order.

use tendu::actor::{self, Actor, Address, Reply, TrySendError};
use tendu::task::JoinHandle;

use crate::drops::Token;
use crate::env::{Env, panic_quietly};

struct Tally {
    env: Env,
    /// How many numbers have come from each sender.
    counts: Vec<usize>,
}

enum Message {
    Number(usize, usize, Token),
    Count(usize, Reply<usize>),
    Panic,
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
                self.env.maybe_pause().await;
                reply.send(self.counts[sender]);
            }
            Message::Panic => panic_quietly(self.env.token()),
        }
    }
}

/// Starts the actor and its senders. Each of those gives its count, or nothing if the actor stops.
fn start(env: &mut Env) -> (Address<Message>, JoinHandle<Tally>, Vec<Sender>) {
    let senders = env.size(1..=6);
    let tally = Tally {
        env: env.fork(),
        counts: vec![0; senders],
    };
    let (address, actor) = actor::Builder::new()
        .mailbox_size(env.size(1..=64))
        .batch_size(env.size(1..=64))
        .spawn(tally);
    let senders = (0..senders)
        .map(|sender| env.spawn(|env| send(env, address.clone(), sender)))
        .collect();
    (address, actor, senders)
}

type Sender = JoinHandle<Option<usize>>;

async fn send(mut env: Env, address: Address<Message>, sender: usize) -> Option<usize> {
    let mut sent = 0;
    for _ in 0..env.size(1..=150) {
        let message = Message::Number(sender, sent, env.token());
        match env.rng.u8(..10) {
            0 => {
                let question = address.ask(|reply| Message::Count(sender, reply));
                if let Some(count) = env.attempt(question).await {
                    assert_eq!(count.ok()?, sent, "a message was lost");
                }
            }
            1 | 2 => match address.try_send(message) {
                Ok(()) => sent += 1,
                Err(TrySendError::Full(_)) => {}
                Err(TrySendError::Closed(_)) => return None,
            },
            _ => {
                if let Some(result) = env.attempt(address.send(message)).await {
                    result.ok()?;
                    sent += 1;
                }
            }
        }
    }
    Some(sent)
}

pub(super) async fn orderly(mut env: Env) {
    let (address, actor, senders) = start(&mut env);
    drop(address);
    let handled = env.join(actor).await.counts;
    let sent = env.join_all(senders).await;
    assert!(sent.into_iter().eq(handled.into_iter().map(Some)));
}

/// The actor panics or is aborted, and no sender is left waiting.
pub(super) async fn cut_off(mut env: Env) {
    let (address, actor, senders) = start(&mut env);
    for _ in 0..env.size(0..=8) {
        env.maybe_pause().await;
    }
    if env.rng.bool() {
        actor.abort();
    } else {
        env.ok(address.send(Message::Panic).await).await;
    }
    assert!(actor.await.is_err() && address.is_closed());
    env.join_all(senders).await;
}
