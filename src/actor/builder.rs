//! An actor's settings, and the task that runs it.

use std::future::poll_fn;

use super::mailbox::Mailbox;
use super::{Actor, Address, WeakAddress};
use crate::task::{self, JoinHandle};

/// In messages: enough that a sender and the actor each do several batches' work between waits.
/// Memory is used only for messages that are there.
const DEFAULT_MAILBOX_SIZE: usize = 1024;

/// In messages: it makes the cost of being scheduled small, and keeps a turn of cheap messages
/// to about a microsecond.
const DEFAULT_BATCH_SIZE: usize = 100;

/// Starts an actor with settings other than the defaults.
///
/// # Examples
///
/// ```
/// use tendu::actor::{Actor, Builder};
///
/// struct Log(Vec<String>);
///
/// impl Actor for Log {
///     type Message = String;
///
///     async fn handle(&mut self, line: String) {
///         self.0.push(line);
///     }
/// }
///
/// # #[tendu::main]
/// # async fn main() {
/// let builder = Builder::new().name("log").mailbox_size(16).batch_size(8);
/// let (address, task) = builder.spawn(Log(Vec::new()));
/// address.send("started".to_owned()).await.unwrap();
/// drop(address);
/// assert_eq!(task.await.unwrap().0, ["started"]);
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use = "a builder does nothing until `spawn` is called"]
pub struct Builder {
    task: task::Builder,
    mailbox_size: usize,
    batch_size: usize,
}

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}

impl Builder {
    /// No name, a mailbox of 1,024 messages and batches of 100.
    pub fn new() -> Self {
        Builder {
            task: task::Builder::new(),
            mailbox_size: DEFAULT_MAILBOX_SIZE,
            batch_size: DEFAULT_BATCH_SIZE,
        }
    }

    /// Names the actor's task, for stall reports and dumps.
    pub fn name(mut self, name: impl AsRef<str>) -> Self {
        self.task = self.task.name(name);
        self
    }

    /// Sets how many messages may wait, not counting the one being handled.
    ///
    /// Senders see the room that the actor has made by the end of each batch, and whenever
    /// [`handle`](Actor::handle) waits.
    ///
    /// # Panics
    ///
    /// If `messages` is zero.
    #[track_caller]
    pub fn mailbox_size(mut self, messages: usize) -> Self {
        assert!(messages > 0, "an actor's mailbox size must be at least 1");
        self.mailbox_size = messages;
        self
    }

    /// Sets how many messages the actor handles in a row before other tasks get a turn. Lower it
    /// if each message takes long.
    ///
    /// # Panics
    ///
    /// If `messages` is zero.
    #[track_caller]
    pub fn batch_size(mut self, messages: usize) -> Self {
        assert!(messages > 0, "an actor's batch size must be at least 1");
        self.batch_size = messages;
        self
    }

    /// Starts the actor on the current runtime, or on the default one outside any.
    #[track_caller]
    pub fn spawn<A: Actor>(self, actor: A) -> (Address<A::Message>, JoinHandle<A>) {
        self.spawn_with(|_| actor)
    }

    /// Starts the actor that `make` returns, and gives `make` that actor's own weak address to
    /// keep. [`WeakAddress`] has an example.
    #[track_caller]
    pub fn spawn_with<A: Actor>(
        self,
        make: impl FnOnce(WeakAddress<A::Message>) -> A,
    ) -> (Address<A::Message>, JoinHandle<A>) {
        let (sender, mut mailbox) = Mailbox::new(self.mailbox_size, self.batch_size);
        let address = Address(sender);
        let mut actor = make(address.downgrade());
        let run = async move {
            loop {
                let message = match mailbox.next_in_turn() {
                    Some(message) => message,
                    None => match poll_fn(|cx| mailbox.poll_next(cx)).await {
                        Some(message) => message,
                        None => return actor,
                    },
                };
                mailbox.handling(actor.handle(message)).await;
            }
        };
        (address, self.task.spawn(run))
    }
}
