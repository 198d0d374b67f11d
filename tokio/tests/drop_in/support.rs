//! Streams that behave as a test says, and ways to poll by hand.

use std::collections::VecDeque;
use std::io::{self, Cursor, ErrorKind, SeekFrom};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker, ready};

use fastrand::Rng;
use tokio::io::{AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};

/// Counts its wakes.
#[derive(Default)]
pub struct Wakes(AtomicUsize);

impl Wakes {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    pub fn take(&self) -> usize {
        self.0.swap(0, SeqCst)
    }

    /// Polls `future` once with this waker, and cancels it if it is not ready.
    pub fn poll<F: Future>(self: &Arc<Self>, future: F) -> Poll<F::Output> {
        pin!(future).poll(&mut Context::from_waker(&Waker::from(Arc::clone(self))))
    }
}

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

/// Polls `future` once, and cancels it if it is not ready.
pub fn once<F: Future>(future: F) -> Poll<F::Output> {
    Wakes::new().poll(future)
}

/// Runs `future` to its end. It fails where an executor would hang.
#[track_caller]
pub fn run<F: Future>(future: F) -> F::Output {
    let (wakes, mut future) = (Wakes::new(), pin!(future));
    loop {
        match wakes.poll(future.as_mut()) {
            Poll::Ready(output) => return output,
            Poll::Pending => assert!(wakes.take() > 0, "it waits, and nothing will wake it"),
        }
    }
}

/// Runs a property with each of many fixed seeds.
pub fn for_seeds(property: impl Fn(&mut Rng)) {
    for seed in 0..300 {
        println!("seed {seed}");
        property(&mut Rng::with_seed(seed));
    }
}

pub fn random_bytes(rng: &mut Rng, most: usize) -> Vec<u8> {
    (0..rng.usize(..=most)).map(|_| rng.u8(..)).collect()
}

/// How a [`Script`] answers one read or write.
pub enum Step {
    Give(&'static [u8]),
    Accept(usize),
    Fail(ErrorKind),
    /// `Pending`, with a wake.
    Wait,
    /// `Pending`, without one.
    Stall,
}

/// A stream that answers from a list. After the list, reads find the end and writes take all.
#[derive(Default)]
pub struct Script {
    steps: VecDeque<Step>,
    /// The bytes that each write took, and the words `flush` and `shutdown`.
    pub log: Vec<String>,
}

impl Script {
    pub fn new(steps: impl IntoIterator<Item = Step>) -> Self {
        Self {
            steps: steps.into_iter().collect(),
            log: Vec::new(),
        }
    }

    fn poll_step(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<Step>>> {
        match self.steps.pop_front() {
            Some(Step::Wait) => {
                cx.waker().wake_by_ref();
                Poll::Pending
            }
            Some(Step::Stall) => Poll::Pending,
            Some(Step::Fail(kind)) => Poll::Ready(Err(kind.into())),
            step => Poll::Ready(Ok(step)),
        }
    }

    fn note(&mut self, call: &str) -> Poll<io::Result<()>> {
        self.log.push(call.into());
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for Script {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if let Some(Step::Give(bytes)) = ready!(self.poll_step(cx))? {
            buf.put_slice(bytes);
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Script {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let count = match ready!(self.poll_step(cx))? {
            Some(Step::Accept(count)) => count,
            _ => bytes.len(),
        };
        let taken = String::from_utf8_lossy(&bytes[..count]);
        self.note(&taken).map_ok(|()| count)
    }

    fn poll_flush(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.note("flush")
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.note("shutdown")
    }
}

/// A file in memory whose calls at random wait, move few bytes, or are interrupted.
pub struct Erratic {
    pub file: Cursor<Vec<u8>>,
    rng: Rng,
}

impl Erratic {
    pub fn new(rng: &mut Rng, contents: &[u8]) -> Self {
        Self {
            file: Cursor::new(contents.to_vec()),
            rng: rng.fork(),
        }
    }

    fn poll_turn(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.rng.u8(..3) > 0 {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    /// How many of `offered` bytes the next call moves.
    fn poll_size(&mut self, cx: &mut Context<'_>, offered: usize) -> Poll<io::Result<usize>> {
        self.poll_turn(cx).map(|()| match self.rng.u8(..5) {
            0 => Err(ErrorKind::Interrupted.into()),
            1 => Ok(offered),
            _ => Ok(offered.min(self.rng.usize(1..20))),
        })
    }
}

impl AsyncRead for Erratic {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let size = ready!(self.poll_size(cx, buf.remaining()))?;
        let count = io::Read::read(&mut self.file, buf.initialize_unfilled_to(size))?;
        buf.advance(count);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Erratic {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let size = ready!(self.poll_size(cx, bytes.len()))?;
        Pin::new(&mut self.file).poll_write(cx, &bytes[..size])
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_turn(cx).map(Ok)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

impl AsyncSeek for Erratic {
    fn start_seek(mut self: Pin<&mut Self>, target: SeekFrom) -> io::Result<()> {
        Pin::new(&mut self.file).start_seek(target)
    }

    fn poll_complete(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        self.poll_turn(cx).map(|()| Ok(self.file.position()))
    }
}
