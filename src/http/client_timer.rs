//! Giving up on a client for which the server is waiting.
//!
//! A timer runs only during such a wait, so a response that is written at once costs none. It
//! samples the connection's activity, and the wait is over when the samples have stopped changing.

use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::registry::{Connection, Phase};
use crate::time::{Sleep, sleep};

/// Samples in one timeout. A client is given at most one sample's time too long.
const SAMPLES: u32 = 8;
/// How long a shutdown waits for a silent client that has no request in flight. An HTTP/2 client
/// needs one round trip to confirm that it will send no more.
const SILENCE_AT_SHUTDOWN: Duration = Duration::from_millis(500);
/// The most that HTTP/2's closing frames take, with TLS. More unacknowledged bytes are a response.
const CLOSING_BYTES: usize = 256;

#[derive(Clone, Copy, PartialEq)]
enum Wait {
    /// For the client to read a response.
    Send,
    /// For the client to let go of a connection that is draining and has no request.
    Close,
}

impl Wait {
    fn of(connection: &Connection) -> Option<Self> {
        let activity = &connection.activity;
        if activity.write_blocked.load(Relaxed) || activity.unsent_chunks.load(Relaxed) > 0 {
            return Some(Self::Send);
        }
        let is_idle = || !activity.has_tunnel.load(Relaxed) && connection.requests().is_empty();
        (connection.phase() == Phase::Draining && is_idle()).then_some(Self::Close)
    }

    /// Something that changes whenever the client makes progress, or `None` while the connection
    /// must be kept anyway.
    fn sample(self, connection: &Connection) -> Option<(u64, usize)> {
        let activity = &connection.activity;
        let (sends, unacknowledged) = (activity.sends.load(Relaxed), activity.unacknowledged());
        match self {
            // One HTTP/2 stream cannot be closed from here, so the others must be stuck too.
            Self::Send => {
                let is_stuck = activity.write_blocked.load(Relaxed)
                    || !activity.has_tunnel.load(Relaxed)
                        && (connection.requests().iter())
                            .all(|request| request.unsent_chunks.load(Relaxed) > 0);
                is_stuck.then_some((sends, unacknowledged))
            }
            Self::Close => {
                (unacknowledged <= CLOSING_BYTES).then(|| (sends + activity.reads.load(Relaxed), 0))
            }
        }
    }
}

pub(super) struct ClientTimer {
    send_timeout: Duration,
    running: Option<Running>,
}

struct Running {
    wait: Wait,
    next_sample: Pin<Box<Sleep>>,
    last_sample: Option<(u64, usize)>,
    unchanged: u32,
}

impl ClientTimer {
    pub(super) fn new(send_timeout: Duration) -> Self {
        Self {
            send_timeout,
            running: None,
        }
    }

    /// Is ready, with the reason, when the connection should be closed. It is to be polled after
    /// each poll of the connection.
    pub(super) fn poll(&mut self, cx: &mut Context<'_>, of: &Connection) -> Poll<&'static str> {
        let wait = Wait::of(of);
        self.running.take_if(|running| Some(running.wait) != wait);
        let (wait, timeout, reason) = match wait {
            None => return Poll::Pending,
            Some(wait @ Wait::Send) => (wait, self.send_timeout, "the client does not read"),
            Some(wait @ Wait::Close) => (wait, SILENCE_AT_SHUTDOWN, "the client is silent"),
        };
        let running = self.running.get_or_insert_with(|| Running {
            wait,
            next_sample: Box::pin(sleep(timeout / SAMPLES)),
            last_sample: None,
            unchanged: 0,
        });
        while running.unchanged < SAMPLES {
            ready!(running.next_sample.as_mut().poll(cx));
            running.next_sample.set(sleep(timeout / SAMPLES));
            let sample = wait.sample(of);
            let is_same = sample.is_some() && sample == running.last_sample;
            running.unchanged = if is_same { running.unchanged + 1 } else { 0 };
            running.last_sample = sample;
        }
        Poll::Ready(reason)
    }
}
