//! Giving up on a client for which the server is waiting.
//!
//! A timer runs only during such a wait, so a response that is written at once costs none. It
//! samples the connection's activity, and the wait is over when the samples have stopped changing.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::registry::{Connection, InFlight, Phase};
use crate::task::AbortHandle;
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
    fn sample(self, connection: &Connection) -> Option<Sample> {
        let activity = &connection.activity;
        let (sends, unacknowledged) = (activity.sends.load(Relaxed), activity.unacknowledged());
        match self {
            Self::Send if activity.write_blocked.load(Relaxed) => Some((sends, 0, unacknowledged)),
            // A stream may wait because another is using the connection's window, so one of them
            // that moves counts for all.
            Self::Send => {
                let waiting = Vec::from_iter(connection.requests().into_iter().filter(is_waiting));
                let sent = waiting.iter().map(|it| it.stream.sent_bytes.load(Relaxed));
                Some((sent.sum(), waiting.len(), unacknowledged))
            }
            Self::Close => (unacknowledged <= CLOSING_BYTES)
                .then(|| (sends + activity.reads.load(Relaxed), 0, 0)),
        }
    }
}

type Sample = (u64, usize, usize);

fn is_waiting(request: &Arc<InFlight>) -> bool {
    request.stream.unsent_chunks.load(Relaxed) > 0
}

/// Resets the HTTP/2 streams that wait for their client, unless the connection has no other use and
/// has sent nothing since it had made `sends`. Returns whether the connection is to be kept.
fn reset_waiting_streams(connection: &Connection, sends: u64) -> bool {
    let (activity, requests) = (&connection.activity, connection.requests());
    let has_other_use = activity.has_tunnel.load(Relaxed)
        || activity.sends.load(Relaxed) != sends
        || !requests.iter().all(is_waiting);
    if activity.write_blocked.load(Relaxed) || !has_other_use {
        return false;
    }
    let waiting = requests.iter().filter(|it| is_waiting(it));
    (waiting.filter_map(|it| it.stream.task.get())).for_each(AbortHandle::abort);
    true
}

pub(super) struct ClientTimer {
    send_timeout: Duration,
    running: Option<Running>,
}

struct Running {
    wait: Wait,
    next_sample: Sleep,
    last_sample: Option<Sample>,
    unchanged: u32,
    /// The connection's count of sends when the sample last changed.
    sends: u64,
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
            next_sample: sleep(timeout / SAMPLES),
            last_sample: None,
            unchanged: 0,
            sends: 0,
        });
        loop {
            ready!(Pin::new(&mut running.next_sample).poll(cx));
            running.next_sample = sleep(timeout / SAMPLES);
            let sample = wait.sample(of);
            if sample.is_some() && sample == running.last_sample {
                running.unchanged += 1;
            } else {
                (running.last_sample, running.unchanged) = (sample, 0);
                running.sends = of.activity.sends.load(Relaxed);
            }
            if running.unchanged == SAMPLES {
                if wait == Wait::Close || !reset_waiting_streams(of, running.sends) {
                    return Poll::Ready(reason);
                }
                running.last_sample = None;
            }
        }
    }
}
