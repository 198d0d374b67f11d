//! Reading, writing and seeking at a file's cursor.
//!
//! **A poll that returns `Pending` has done nothing that a later call can see.** So a cancelled call
//! has no effect, and no call needs to know whether it is a retry. A write or a seek is made in the
//! poll that returns its result. So is a read, unless the bytes are not in memory.
//!
//! Then the pool fetches them into the read buffer, and the OS's cursor is ahead of the program's by
//! the bytes that are there. A write or a seek waits for a running fetch, moves the cursor back over
//! the buffer, and holds the buffer's lock for its own system call, so that no fetch comes between.

use std::io::{self, IoSlice, Seek, SeekFrom};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use rustix::event::PollFlags;
use tendu_executor::coop::poll_budgeted;

use super::File;
use super::descriptor::Descriptor;
use super::page_cache::Cached;
use crate::fs::changes;
use crate::io::job_wait::{Attempt, JobWait};
use crate::io::read_buffer::{BlockingRead, Contents};
use crate::io::sys::{self, Kind};
use crate::io::traits::{RawRead, RawSeek, RawWrite, impl_io_traits};
use crate::io::{Async, spend_budget_on};

/// What one handle keeps between polls. The halves of a split file poll it from two tasks.
#[derive(Default)]
pub(super) struct Waits {
    reading: Wait,
    /// For writes, flushes and seeks.
    writing: Wait,
    /// Reports when a pipe, socket or terminal is ready. The descriptor stays in blocking mode.
    readiness: Option<Async<Arc<Descriptor>>>,
    seek: Option<StartedSeek>,
}

#[derive(Default)]
struct Wait {
    for_change: JobWait,
    for_fetch: JobWait,
}

/// A seek between the two steps of Tokio's trait.
enum StartedSeek {
    /// It had to wait. It is made before this handle next uses the cursor.
    To(SeekFrom),
    Made(io::Result<u64>),
}

impl File {
    /// Runs `call` with the OS's cursor where the program believes it to be.
    #[inline]
    pub(super) fn poll_at_cursor<R>(
        &mut self,
        cx: &mut Context<'_>,
        mut call: impl FnMut(&Descriptor) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        let (file, wait) = (&self.descriptor, &mut self.waits.writing);
        ready!(changes::poll_settled(
            cx,
            &mut wait.for_change,
            &file.target()
        ))?;
        let attempt = || match at_cursor(file, &mut call) {
            Some(result) => Attempt::<_>::Done(result),
            None => Attempt::Busy,
        };
        wait.for_fetch.poll(cx, &file.buffer().job_ended, attempt)?
    }

    /// Undoes a cancelled read if that takes no waiting. Returns whether nothing is left of any
    /// cancelled call.
    pub(super) fn try_settle(&self) -> bool {
        let file = &self.descriptor;
        changes::is_settled(&file.target())
            && matches!(at_cursor(file, |_| Ok(())), Some(Ok(())))
            && (file.buffer().lock_and_withdraw()).is_some_and(|contents| contents.len() == 0)
    }

    #[inline]
    fn poll_started_seek(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if let Some(StartedSeek::To(target)) = self.waits.seek {
            let position = ready!(self.poll_at_cursor(cx, |file| file.file().seek(target)));
            self.waits.seek = Some(StartedSeek::Made(position));
        }
        Poll::Ready(())
    }

    fn poll_seek_to(&mut self, cx: &mut Context<'_>, target: SeekFrom) -> Poll<io::Result<u64>> {
        poll_budgeted(cx, |cx| {
            ready!(self.poll_started_seek(cx));
            self.poll_at_cursor(cx, |file| file.file().seek(target))
        })
    }

    /// What to wait on after `WouldBlock`, unless the file's owner asked for that error.
    fn readiness(&mut self) -> Option<&Async<Arc<Descriptor>>> {
        let file = &self.descriptor;
        let waits = file.kind() != Kind::Storage && !sys::is_nonblocking(file.as_fd());
        let watch = || Async::from_nonblocking(Arc::clone(file));
        waits.then(|| &*self.waits.readiness.get_or_insert_with(watch))
    }

    /// Answers a read at once, or has the pool fetch its bytes.
    #[inline]
    fn poll_read_or_fetch(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut [MaybeUninit<u8>],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_started_seek(cx));
        let (file, wait) = (&self.descriptor, &mut self.waits.reading);
        ready!(changes::poll_settled(
            cx,
            &mut wait.for_change,
            &file.target()
        ))?;
        wait.for_fetch.poll(cx, &file.buffer().job_ended, || {
            let Some(mut contents) = file.buffer().lock_if_idle() else {
                return Attempt::Busy;
            };
            let answer = match file.kind() {
                Kind::Storage => read_storage(file, &mut contents, buf),
                kind => (contents.take(buf)).or_else(|| sys::try_read(file.as_fd(), kind, buf)),
            };
            let missing = buf.len().saturating_sub(contents.len());
            answer.map_or_else(|| contents.fetch(file, missing), Attempt::Done)
        })?
    }
}

/// Runs `call` with the read buffer given back to the file, unless a fetch is running. A stream has
/// no cursor, and its write must not wait for a read, which may be waiting for that write.
#[inline]
fn at_cursor<R>(
    file: &Arc<Descriptor>,
    call: impl FnOnce(&Descriptor) -> io::Result<R>,
) -> Option<io::Result<R>> {
    if file.kind() != Kind::Storage {
        return Some(call(file));
    }
    let mut contents = file.buffer().lock_and_withdraw()?;
    Some(give_back(file, &mut contents).and_then(|()| call(file)))
}

/// Empties the read buffer, and moves the cursor back over its bytes.
#[inline]
fn give_back(file: &Descriptor, contents: &mut Contents) -> io::Result<()> {
    if contents.len() > 0 {
        // The length of a buffer fits.
        file.file().seek_relative(-(contents.len() as i64))?;
    }
    contents.clear();
    Ok(())
}

/// Fills `buf`, or as much as there is before the end of the file. `None` means that the pool must
/// add to `contents` first.
#[inline]
fn read_storage(
    file: &Descriptor,
    contents: &mut Contents,
    buf: &mut [MaybeUninit<u8>],
) -> Option<io::Result<usize>> {
    let held = contents.len();
    if file.take_modified() && (held > 0 || contents.has_ended()) {
        // The fetched bytes may be out of date, but their pages are in memory now. Another fetch
        // could be overtaken again, and so on for ever.
        return Some(give_back(file, contents).and_then(|()| Ok(sys::read(file.as_fd(), buf)?)));
    }
    if held < buf.len() {
        let (start, rest) = buf.split_at_mut(held);
        match file.read_cached(rest, None) {
            Cached::All(count) => {
                if held > 0 {
                    contents.take(start);
                }
                contents.clear();
                return Some(Ok(held + count));
            }
            // SAFETY: `read_cached` has initialised the bytes that it counts.
            Cached::Part(count) => contents.extend(unsafe { rest[..count].assume_init_ref() }),
        }
    }
    (contents.len() >= buf.len() || contents.has_ended()).then(|| contents.take(buf))?
}

// SAFETY: `Contents::take` copies the bytes that it counts, and the OS writes those that the reads
// of `sys` and `read_cached` count. Nothing else touches the buffer.
unsafe impl RawRead for File {
    fn poll_read_uninit(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut [MaybeUninit<u8>],
    ) -> Poll<io::Result<usize>> {
        let len = buf.len().min(self.max_buf_size);
        if len == 0 {
            return Poll::Ready(Ok(0));
        }
        loop {
            let count = ready!(poll_budgeted(cx, |cx| {
                self.poll_read_or_fetch(cx, &mut buf[..len])
            }));
            match sys::would_block(&count).then(|| self.readiness()).flatten() {
                Some(readiness) => ready!(readiness.poll_read_with(cx, is_readable))?,
                None => return Poll::Ready(count.inspect(|&count| spend_budget_on(cx, count))),
            }
        }
    }
}

fn is_readable(file: &Arc<Descriptor>) -> io::Result<()> {
    Ok(sys::check_ready(file.as_fd(), PollFlags::IN)?)
}

impl RawWrite for File {
    fn poll_write_bytes(&mut self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_slices(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_slices(
        &mut self,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let bufs = sys::first_bytes(bufs, self.max_buf_size);
        if bufs.is_empty() {
            return Poll::Ready(Ok(0));
        }
        let write = |file: &Descriptor| sys::try_write(file.as_fd(), file.kind(), &bufs);
        let mut count = ready!(poll_budgeted(cx, |cx| {
            ready!(self.poll_started_seek(cx));
            self.poll_at_cursor(cx, write)
        }));
        if sys::would_block(&count)
            && let Some(readiness) = self.readiness()
        {
            count = ready!(readiness.poll_write_with(cx, |file| write(file)));
        }
        Poll::Ready(count.inspect(|&count| spend_budget_on(cx, count)))
    }

    /// The OS has every byte already, so this only waits for cancelled changes.
    fn poll_flush_writes(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let wait = &mut self.waits.writing.for_change;
        changes::poll_settled(cx, wait, &self.descriptor.target())
    }
}

impl_io_traits!(read, write for File);

#[cfg(feature = "futures-io")]
impl futures_util::io::AsyncSeek for File {
    fn poll_seek(
        self: std::pin::Pin<&mut Self>,
        cx: &mut Context<'_>,
        target: SeekFrom,
    ) -> Poll<io::Result<u64>> {
        self.get_mut().poll_seek_to(cx, target)
    }
}

/// Tokio's `seek` polls for the end of an earlier seek first, and does its waiting there. So the
/// seek itself is made at once, unless a clone has come between.
impl RawSeek for File {
    fn start_seek_to(&mut self, target: SeekFrom) -> io::Result<()> {
        if let Some(StartedSeek::To(_)) = self.waits.seek {
            let message = "an earlier seek is in flight; `poll_complete` must come first";
            return Err(io::Error::other(message));
        }
        let file = &self.descriptor;
        let position = changes::is_settled(&file.target())
            .then(|| at_cursor(file, |file| file.file().seek(target)))
            .flatten();
        self.waits.seek = Some(match position {
            Some(position) => StartedSeek::Made(Ok(position?)),
            None => StartedSeek::To(target),
        });
        Ok(())
    }

    fn poll_seek_done(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        ready!(self.poll_started_seek(cx));
        match self.waits.seek.take() {
            Some(StartedSeek::Made(position)) => Poll::Ready(position),
            _ => self.poll_seek_to(cx, SeekFrom::Current(0)),
        }
    }
}

#[cfg(feature = "tokio")]
impl tokio::io::AsyncSeek for File {
    fn start_seek(self: std::pin::Pin<&mut Self>, target: SeekFrom) -> io::Result<()> {
        self.get_mut().start_seek_to(target)
    }

    fn poll_complete(
        self: std::pin::Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<u64>> {
        self.get_mut().poll_seek_done(cx)
    }
}
