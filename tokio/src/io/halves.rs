//! [`split`]: one stream as a reader and a writer that can go to different tasks.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{AsyncRead, AsyncWrite};

/// Divides any stream into a half that reads and a half that writes.
///
/// The halves take a lock for the length of each poll. A socket's own `split` and `into_split`
/// need none.
///
/// ```
/// use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
///
/// # tendu::block_on(async {
/// let (mut near, far) = io::duplex(64);
/// let (mut input, mut output) = io::split(far);
/// tokio::spawn(async move { io::copy(&mut input, &mut output).await });
///
/// near.write_u8(7).await?;
/// assert_eq!(near.read_u8().await?, 7);
/// # io::Result::Ok(()) }).unwrap();
/// ```
pub fn split<T: AsyncRead + AsyncWrite>(stream: T) -> (ReadHalf<T>, WriteHalf<T>) {
    let is_vectored = stream.is_write_vectored();
    let shared = Arc::new(Shared(Mutex::new(Box::pin(stream))));
    let reader = ReadHalf(Arc::clone(&shared));
    let writer = WriteHalf {
        shared,
        is_vectored,
    };
    (reader, writer)
}

struct Shared<T>(Mutex<Pin<Box<T>>>);

impl<T> Shared<T> {
    /// A panic in one half's poll leaves the stream no worse than it would if it were whole.
    #[inline]
    fn lock(&self) -> MutexGuard<'_, Pin<Box<T>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The half that reads, from [`split`].
pub struct ReadHalf<T>(Arc<Shared<T>>);

/// The half that writes, from [`split`].
pub struct WriteHalf<T> {
    shared: Arc<Shared<T>>,
    is_vectored: bool,
}

// SAFETY: no method that takes a half by shared reference reaches the stream.
unsafe impl<T> Sync for ReadHalf<T> {}
// SAFETY: as for `ReadHalf`.
unsafe impl<T> Sync for WriteHalf<T> {}

impl<T> ReadHalf<T> {
    /// Whether both halves came from one call of [`split`].
    pub fn is_pair_of(&self, other: &WriteHalf<T>) -> bool {
        Arc::ptr_eq(&self.0, &other.shared)
    }

    /// Returns the stream that the halves came from.
    ///
    /// # Panics
    ///
    /// If they are not [a pair](Self::is_pair_of).
    #[track_caller]
    pub fn unsplit(self, wr: WriteHalf<T>) -> T
    where
        T: Unpin,
    {
        assert!(
            self.is_pair_of(&wr),
            "`unsplit` was given halves of different streams"
        );
        drop(wr);
        let Shared(stream) = Arc::into_inner(self.0).expect("a stream has only two halves");
        *Pin::into_inner(stream.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

impl<T> WriteHalf<T> {
    /// Whether both halves came from one call of [`split`].
    pub fn is_pair_of(&self, other: &ReadHalf<T>) -> bool {
        other.is_pair_of(self)
    }
}

impl<T: AsyncRead> AsyncRead for ReadHalf<T> {
    forward!(AsyncRead, |this| this.0.lock().as_mut());
}

impl<T: AsyncWrite> AsyncWrite for WriteHalf<T> {
    forward!(AsyncWrite, |this| this.shared.lock().as_mut(), |this| this
        .is_vectored);
}

impl<T> fmt::Debug for ReadHalf<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadHalf").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for WriteHalf<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WriteHalf").finish_non_exhaustive()
    }
}
