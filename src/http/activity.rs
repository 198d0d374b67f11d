//! What moves on one connection. Its transport and its responses write this, and its task reads it
//! to time out a client. It decides only when to look again, so relaxed orderings do.

use std::os::fd::RawFd;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Duration;

use futures_util::task::AtomicWaker;
use tendu_executor::sync::Mutex;

use super::body_timer::Framing;

#[derive(Default)]
pub(super) struct Activity {
    /// The connection's task.
    pub(super) task: AtomicWaker,
    /// The TCP socket under the connection, if it has one.
    pub(super) socket: Option<RawFd>,
    /// How long a wait for the next piece of a request's body may last.
    pub(super) body_timeout: Duration,
    /// Counts reads that have returned.
    pub(super) reads: AtomicU64,
    /// Counts steps in sending responses. Answers to pings are not among them.
    pub(super) sends: AtomicU64,
    /// Whether the last write, flush or close had to wait.
    pub(super) write_blocked: AtomicBool,
    /// The pieces of HTTP/2 responses that hyper has taken and not yet written. Over HTTP/1 there
    /// are such pieces only while a write is blocked.
    pub(super) unsent_chunks: AtomicUsize,
    /// Whether an HTTP/2 stream has been upgraded. hyper does not say when such a stream ends.
    pub(super) has_tunnel: AtomicBool,
    /// Present if the transport times bodies. It takes the framing of each HTTP/1 request from here.
    pub(super) new_body: Option<Mutex<Option<Framing>>>,
}

impl Activity {
    /// The bytes in the socket that the client has not acknowledged, or 0 if that is not known.
    ///
    /// A full socket becomes writable only when a third of it, which can be megabytes, has drained.
    /// This shows that a slow client is reading long before then.
    pub(super) fn unacknowledged(&self) -> usize {
        self.socket.map_or(0, send_queue_length)
    }
}

#[cfg(all(target_os = "linux", not(tendu_portable)))]
fn send_queue_length(socket: RawFd) -> usize {
    let mut length: libc::c_int = 0;
    // SAFETY: whatever the descriptor is, this request only writes one `int`, or fails.
    unsafe { libc::ioctl(socket, libc::TIOCOUTQ, &raw mut length) };
    length as usize
}

#[cfg(not(all(target_os = "linux", not(tendu_portable))))]
fn send_queue_length(_socket: RawFd) -> usize {
    0
}
