//! Turns a blocking read at a cursor into a `poll_` method that loses no byte.
//!
//! The pool reads into an [`Inbox`] that every handle on the cursor shares, and a poll takes from
//! it. So what a cancelled read fetched goes to the next read, on whichever handle, and however
//! many reads are cancelled only one thread waits for the source.
//!
//! A poll that finds the inbox empty and idle requests a read and waits for its own job. One that
//! finds a request outstanding listens to `idle`, under the lock that showed the request. Whoever
//! ends a request does so under that lock and then notifies, so no listener is missed; a miss
//! would hang its task. Both kinds of waiter then start again from the top.

use std::io;
use std::mem::{self, MaybeUninit};
use std::ops::Range;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use event_listener::{Event, EventListener};
use tendu_executor::coop::poll_budgeted;
use tendu_executor::sync::Mutex;

use crate::task::{JoinHandle, spawn_abandonable};

/// Something to read at a cursor.
pub(crate) trait Source: Clone + Send + 'static {
    fn inbox(&self) -> &Inbox;

    /// Reads, blocking if it must.
    fn read(&self, buf: &mut [u8]) -> io::Result<usize>;
}

/// Bytes that have left the source and have not reached a caller.
pub(crate) struct Inbox {
    state: Mutex<State>,
    /// Held by the pool thread that is moving the cursor. Workers never take it.
    cursor: Mutex<()>,
    idle: Event,
}

#[derive(Default)]
struct State {
    request: Request,
    buffer: Vec<u8>,
    unread: Range<usize>,
    /// The last read brought no bytes: the end of the source, or an error.
    end: Option<io::Result<()>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Request {
    #[default]
    None,
    Queued(usize),
    Running,
}

impl Inbox {
    pub(crate) fn new() -> Self {
        Self {
            state: Mutex::new(State::default()),
            cursor: Mutex::new(()),
            idle: Event::new(),
        }
    }

    /// Whether the OS's cursor is where the program believes it to be, and is staying there.
    pub(crate) fn is_empty(&self) -> bool {
        let state = self.state.lock();
        state.request == Request::None && state.unread.is_empty()
    }

    /// Undoes the read that nobody took, blocking until it is over. `rewind` moves the cursor back
    /// by a count, without waiting, and says whether it could; if not, the bytes stay here.
    pub(crate) fn give_back(&self, rewind: impl FnOnce(usize) -> bool) {
        let cursor = self.cursor.lock();
        let mut state = self.state.lock();
        let withdrawn = mem::take(&mut state.request) != Request::None;
        state.end = None;
        if !state.unread.is_empty() && rewind(state.unread.len()) {
            state.unread = 0..0;
        }
        drop((state, cursor));
        if withdrawn {
            self.idle.notify(usize::MAX);
        }
    }
}

/// A pool job's duty to end the queued request, by serving it or, if it never runs, by dropping it.
///
/// The request may by then be a later one than the job was made for. That does no harm: the later
/// job finds nothing to do, and its poller looks again.
struct Errand<S: Source>(S);

impl<S: Source> Errand<S> {
    fn run(self) {
        let inbox = self.0.inbox();
        let _cursor = inbox.cursor.lock();
        let mut state = inbox.state.lock();
        let Request::Queued(len) = state.request else {
            return;
        };
        state.request = Request::Running;
        let mut buffer = mem::take(&mut state.buffer);
        drop(state);

        if buffer.len() < len {
            buffer = vec![0; len];
        }
        let (unread, end) = match self.0.read(&mut buffer[..len]) {
            Ok(count @ 1..) => (0..count, None),
            nothing => (0..0, Some(nothing.map(drop))),
        };
        *inbox.state.lock() = State {
            request: Request::None,
            buffer,
            unread,
            end,
        };
    }
}

impl<S: Source> Drop for Errand<S> {
    fn drop(&mut self) {
        let inbox = self.0.inbox();
        let mut state = inbox.state.lock();
        if let Request::Queued(_) = state.request {
            state.request = Request::None;
        }
        drop(state);
        inbox.idle.notify(usize::MAX);
    }
}

/// One handle's place among the readers of an [`Inbox`].
#[derive(Default)]
pub(crate) struct Reader {
    job: Option<JoinHandle<()>>,
    listener: Option<EventListener>,
    left_bytes: bool,
}

impl Reader {
    /// Whether a read on this handle may have taken more from the source than it has delivered.
    pub(crate) fn is_ahead(&self) -> bool {
        self.job.is_some() || self.listener.is_some() || self.left_bytes
    }

    /// Reads into `buf`. While the inbox is empty, `read_now` gets the first try; it must not wait.
    ///
    /// `Ok(n)` has initialised the first `n` bytes, if the same is true of `read_now`.
    pub(crate) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        source: &impl Source,
        buf: &mut [MaybeUninit<u8>],
        read_now: impl Fn(&mut [MaybeUninit<u8>]) -> Option<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        if buf.is_empty() {
            return Poll::Ready(Ok(0));
        }
        let inbox = source.inbox();
        poll_budgeted(cx, |cx| {
            loop {
                ready!(self.poll_wait(cx))?;
                let mut state = inbox.state.lock();
                if state.request != Request::None {
                    self.listener = Some(inbox.idle.listen());
                    continue;
                }
                let answer = state.take(buf, &read_now);
                self.left_bytes = !state.unread.is_empty();
                if let Some(answer) = answer {
                    return Poll::Ready(answer);
                }
                state.request = Request::Queued(buf.len());
                drop(state);
                let errand = Errand(source.clone());
                self.job = Some(spawn_abandonable(move || errand.run()));
            }
        })
    }

    fn poll_wait(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if let Some(listener) = &mut self.listener {
            ready!(Pin::new(listener).poll(cx));
            self.listener = None;
        }
        if let Some(job) = &mut self.job {
            let outcome = ready!(Pin::new(job).poll(cx));
            self.job = None;
            outcome?;
        }
        Poll::Ready(Ok(()))
    }
}

impl State {
    /// The answer to a read, if there is one that takes no waiting.
    fn take(
        &mut self,
        buf: &mut [MaybeUninit<u8>],
        read_now: impl Fn(&mut [MaybeUninit<u8>]) -> Option<io::Result<usize>>,
    ) -> Option<io::Result<usize>> {
        if !self.unread.is_empty() {
            let count = self.unread.len().min(buf.len());
            buf[..count].write_copy_of_slice(&self.buffer[self.unread.start..][..count]);
            self.unread.start += count;
            return Some(Ok(count));
        }
        match self.end.take() {
            Some(Err(error)) => Some(Err(error)),
            // The file may have grown since a cancelled read met its end.
            end => read_now(buf).or(end.map(|_| Ok(0))),
        }
    }
}
