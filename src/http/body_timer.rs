//! Timing out an HTTP/1 request's body from under hyper, for a service that is not a `Router`.
//!
//! Such a service takes hyper's own body type, which cannot be wrapped. And hyper goes on reading
//! after the body, to notice a client that leaves, so a read that waits is not enough to go by. This
//! therefore follows the bytes far enough to know that a body is incomplete: it finds the blank line
//! that ends a head, and counts from there. In doubt it takes the body as complete, so it never
//! fails a client that is only waiting for a slow handler.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use crate::time::{Sleep, sleep};

/// How the body of a request is delimited, as hyper has read from its head.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Framing {
    Length(u64),
    Chunked,
}

/// Where the bytes that have been read end.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Position {
    #[default]
    InHead,
    /// This many bytes after a head whose framing is not known yet.
    AfterHead(u64),
    /// In a body, which lacks at least one byte.
    InBody(Framing),
    /// Requests have overlapped, and the count is lost.
    Unknown,
}

/// Follows the requests in a connection's bytes.
#[derive(Default)]
struct Tracker {
    position: Position,
    /// The last four bytes.
    tail: [u8; 4],
}

impl Tracker {
    fn begin_body(&mut self, framing: Framing) {
        self.position = match (self.position, framing) {
            (Position::AfterHead(1..), Framing::Chunked) if self.ends_chunks() => Position::InHead,
            (Position::AfterHead(_), Framing::Chunked) => Position::InBody(framing),
            (Position::AfterHead(read), Framing::Length(all)) => match all.checked_sub(read) {
                Some(0) => Position::InHead,
                Some(left) => Position::InBody(Framing::Length(left)),
                None => Position::Unknown,
            },
            _ => Position::Unknown,
        };
    }

    fn advance(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (length, before) = (bytes.len() as u64, self.tail);
            let (used, position) = match self.position {
                Position::InHead => match head_length(before, bytes) {
                    Some(used) => (used, Position::AfterHead(0)),
                    None => (bytes.len(), Position::InHead),
                },
                Position::AfterHead(read) => (bytes.len(), Position::AfterHead(read + length)),
                Position::InBody(Framing::Length(left)) if left <= length => {
                    (left as usize, Position::InHead)
                }
                Position::InBody(Framing::Length(left)) => {
                    let left = Framing::Length(left - length);
                    (bytes.len(), Position::InBody(left))
                }
                same => (bytes.len(), same),
            };
            for &byte in &bytes[used.saturating_sub(4)..used] {
                self.tail = [self.tail[1], self.tail[2], self.tail[3], byte];
            }
            let has_ended = position == Position::InBody(Framing::Chunked) && self.ends_chunks();
            self.position = if has_ended {
                Position::InHead
            } else {
                position
            };
            bytes = &bytes[used..];
        }
    }

    /// Every chunked body ends so. A chunk can too, and the rest of its body then has no limit.
    fn ends_chunks(&self) -> bool {
        self.tail == *b"\r\n\r\n"
    }
}

/// The bytes up to the end of the first blank line, given the four that came before them.
fn head_length(before: [u8; 4], bytes: &[u8]) -> Option<usize> {
    let back = |at: usize, by| {
        at.checked_sub(by)
            .map_or_else(|| before[4 + at - by], |it| bytes[it])
    };
    let is_blank = |at| back(at, 1) == b'\n' || (back(at, 2), back(at, 1)) == (b'\n', b'\r');
    let end = (0..bytes.len()).find(|&at| bytes[at] == b'\n' && is_blank(at))?;
    Some(end + 1)
}

/// Fails a read that has waited too long for the rest of a body.
pub(super) struct BodyTimer {
    tracker: Tracker,
    timeout: Duration,
    timer: Option<Sleep>,
}

impl BodyTimer {
    pub(super) fn new(timeout: Duration) -> Self {
        Self {
            tracker: Tracker::default(),
            timeout,
            timer: None,
        }
    }

    /// Notes that hyper has read a head.
    pub(super) fn begin_body(&mut self, framing: Framing) {
        self.tracker.begin_body(framing);
    }

    /// Notes the bytes of a read.
    pub(super) fn advance(&mut self, bytes: &[u8]) {
        self.timer = None;
        self.tracker.advance(bytes);
    }

    /// To be polled when a read waits.
    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Error> {
        let Position::InBody(_) = self.tracker.position else {
            return Poll::Pending;
        };
        let timer = self.timer.get_or_insert_with(|| sleep(self.timeout));
        ready!(Pin::new(timer).poll(cx));
        Poll::Ready(timed_out(self.timeout))
    }
}

pub(super) fn timed_out(timeout: Duration) -> io::Error {
    let message = format!("no more of the request's body came for {timeout:?}");
    io::Error::new(io::ErrorKind::TimedOut, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    const REQUESTS: [(&str, &str, Framing); 5] = [
        ("GET / HTTP/1.1\r\na: b\r\n\r\n", "", Framing::Length(0)),
        ("PUT / HTTP/1.1\n\n", "a\r\n\r\nb", Framing::Length(6)),
        ("PUT / HTTP/1.1\r\n\r\n", "\n\n", Framing::Length(2)),
        ("PUT / HTTP/1.1\r\n\r\n", "0\r\n\r\n", Framing::Chunked),
        (
            "PUT / HTTP/1.1\r\n\r\n",
            "2\r\na\n\r\n0\r\nb: c\r\n\r\n",
            Framing::Chunked,
        ),
    ];

    #[test]
    fn a_body_is_incomplete_only_if_it_is_and_always_unless_requests_overlap() {
        for seed in 0..2000 {
            let (mut random, overlap) = (fastrand::Rng::with_seed(seed), seed % 2 == 0);
            let (mut stream, mut bodies) = (String::new(), Vec::new());
            for (head, body, framing) in (0..5).map(|_| REQUESTS[random.usize(..5)]) {
                let start = stream.len() + head.len();
                stream.extend([head, body]);
                bodies.push((start..stream.len(), framing));
            }
            let (mut tracker, mut read, mut begun) = (Tracker::default(), 0, 0);
            while read < stream.len() {
                let end_of_request = bodies.iter().map(|it| it.0.end).find(|&end| end > read);
                let limit = end_of_request.filter(|_| !overlap).unwrap_or(stream.len());
                let end = limit.min(read + random.usize(1..40));
                tracker.advance(&stream.as_bytes()[read..end]);
                read = end;
                // The transport is told only of the last head before each read.
                let heads = bodies.iter().filter(|it| it.0.start <= read).count();
                if std::mem::replace(&mut begun, heads) < heads {
                    tracker.begin_body(bodies[heads - 1].1);
                }
                let is_in_body = matches!(tracker.position, Position::InBody(_));
                let is_incomplete = bodies.iter().any(|it| it.0.contains(&read));
                // With part of the next head in its buffer, hyper does not read.
                let is_between = bodies.iter().any(|it| it.0.end == read);
                assert!(!(is_in_body && is_between), "seed {seed}");
                assert!(overlap || is_in_body == is_incomplete, "seed {seed}");
            }
        }
    }
}
