//! Turns a blocking write, seek or flush into a `poll_` method.
//!
//! A `poll_` method cannot tell a retry from a new call, and a buffered writer offers its pending
//! bytes again with more behind them. So the result of the call in flight goes to the next call if
//! that is of the same kind and its bytes start with the same bytes. Any other call lets it finish
//! first and discards its result. Either way each offered byte is written at most once, and a
//! count or an error describes only the call that gets it.

use std::io::{self, IoSlice, SeekFrom};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use super::lane::Lane;
use crate::task::JoinHandle;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Write,
    Seek(SeekFrom),
    Flush,
}

/// A count or a position, and the bytes that the call was to write.
type Job = JoinHandle<(io::Result<u64>, Vec<u8>)>;

/// The one call that a handle has in flight.
#[derive(Default)]
pub(crate) struct Calls {
    in_flight: Option<(Kind, Job)>,
    /// The handle has been used for something else since `in_flight` began.
    disowned: AtomicBool,
    /// The buffer of the last write, for the next.
    spare: Vec<u8>,
}

impl Calls {
    /// Notes that the caller has moved on, so the next call is a new one whatever it looks like.
    pub(crate) fn disown(&self) {
        // The test keeps tasks that share a file from all writing to this cache line.
        if self.in_flight.is_some() {
            self.disowned.store(true, Relaxed);
        }
    }

    /// Writes up to `limit` bytes of `bufs` with the function that `prepare` returns.
    pub(crate) fn poll_write<W>(
        &mut self,
        cx: &mut Context<'_>,
        lane: &Arc<Lane>,
        bufs: &[IoSlice<'_>],
        limit: usize,
        prepare: impl Fn() -> W,
    ) -> Poll<io::Result<usize>>
    where
        W: FnOnce(&[u8]) -> io::Result<usize> + Send + 'static,
    {
        if bufs.iter().all(|buf| buf.is_empty()) {
            return Poll::Ready(Ok(0));
        }
        let written = self.poll(cx, Kind::Write, bufs, |mut bytes| {
            for buf in bufs {
                bytes.extend_from_slice(&buf[..buf.len().min(limit - bytes.len())]);
            }
            let write = prepare();
            lane.queue(move || (write(&bytes).map(|count| count as u64), bytes))
        });
        written.map_ok(|count| count as usize)
    }

    /// Moves the cursor to `target` with the function that `prepare` returns.
    pub(crate) fn poll_seek<S>(
        &mut self,
        cx: &mut Context<'_>,
        lane: &Arc<Lane>,
        target: SeekFrom,
        prepare: impl Fn() -> S,
    ) -> Poll<io::Result<u64>>
    where
        S: FnOnce() -> io::Result<u64> + Send + 'static,
    {
        self.poll(cx, Kind::Seek(target), &[], |bytes| {
            let seek = prepare();
            lane.queue(move || (seek(), bytes))
        })
    }

    /// The target of the seek in flight, if its caller may still come back for the result.
    pub(crate) fn seeking(&self) -> Option<SeekFrom> {
        match self.in_flight {
            Some((Kind::Seek(target), _)) if !self.disowned.load(Relaxed) => Some(target),
            _ => None,
        }
    }

    /// Waits until the changes now in `lane` are over.
    pub(crate) fn poll_flush(
        &mut self,
        cx: &mut Context<'_>,
        lane: &Arc<Lane>,
    ) -> Poll<io::Result<()>> {
        if self.in_flight.is_none() && lane.is_clear() {
            return Poll::Ready(Ok(()));
        }
        self.poll(cx, Kind::Flush, &[], |bytes| {
            lane.observe(move || (Ok(0), bytes))
        })
        .map_ok(drop)
    }

    fn poll(
        &mut self,
        cx: &mut Context<'_>,
        kind: Kind,
        offered: &[IoSlice<'_>],
        start: impl Fn(Vec<u8>) -> Job,
    ) -> Poll<io::Result<u64>> {
        let mut started_here = false;
        loop {
            let Some((begun, job)) = &mut self.in_flight else {
                self.spare.clear();
                self.in_flight = Some((kind, start(std::mem::take(&mut self.spare))));
                *self.disowned.get_mut() = false;
                started_here = true;
                continue;
            };
            // This call may itself be cancelled before the job ends, and must be remembered.
            *self.disowned.get_mut() |= *begun != kind;
            let outcome = ready!(Pin::new(job).poll(cx));
            self.in_flight = None;
            let (result, bytes) = outcome.unwrap_or_else(|lost| (Err(lost.into()), Vec::new()));
            self.spare = bytes;
            if started_here || (!*self.disowned.get_mut() && starts_with(offered, &self.spare)) {
                return Poll::Ready(result);
            }
        }
    }
}

/// Whether the bytes of `bufs`, joined, start with `prefix`.
fn starts_with(bufs: &[IoSlice<'_>], mut prefix: &[u8]) -> bool {
    bufs.iter().all(|buf| {
        let (head, tail) = prefix.split_at(buf.len().min(prefix.len()));
        prefix = tail;
        buf.starts_with(head)
    }) && prefix.is_empty()
}
