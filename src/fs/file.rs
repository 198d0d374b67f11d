//! [`File`]: the handle that joins a descriptor to the pool.
//!
//! Every call takes effect after all earlier calls on the file, cancelled or not. A call that goes
//! to the pool gets this from the lane. A read that stays on the worker gets it by first seeing
//! that the lane is clear.

use std::fs::{Metadata, Permissions};
use std::future::poll_fn;
use std::io::{self, ErrorKind, IoSlice, SeekFrom};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::SystemTime;
use std::{fmt, fs, ptr};

use futures::io::AsyncSeek;
use rustix::event::PollFlags;
use tendu_executor::coop::{has_budget_remaining, poll_budgeted};

use super::calls::Calls;
use super::descriptor::Descriptor;
use super::inbox::{Reader, Source};
use super::{FileTimes, MAX_TRANSFER, OpenOptions, sys};
use crate::io::traits::{RawRead, RawSeek, RawWrite, impl_fd_traits, impl_io_traits};
use crate::task::JoinHandle;

/// Bytes of a cached read that cost one more unit of the task's budget. Copying them takes about
/// as long as a small socket read, so large reads yield as often, by the clock, as small ones.
const BYTES_PER_BUDGET_UNIT: usize = 16 << 10;

/// An open file.
///
/// It reads, writes and seeks at its cursor through the traits in [`tendu::io`](crate::io).
/// [`read_at`](Self::read_at) and [`write_at`](Self::write_at) leave the cursor alone and take
/// `&self`, so many tasks can use one file at once.
///
/// Nothing is buffered. When a write resolves the OS has the bytes, so there is nothing to flush
/// before a drop. For many small writes, use a [`BufWriter`](crate::io::BufWriter).
///
/// Dropping the file closes it at once, unless a cancelled call still uses it. So its locks are
/// free, and it can be executed, by the next line. The close runs on the dropping thread: where it
/// may be slow, as on a network mount, call [`sync_all`](Self::sync_all) first.
///
/// # Cancel safety
///
/// Calls on a file and its clones take effect in the order they were made, cancelled or not.
///
/// - A cancelled `read` loses nothing. Its bytes go to the next read, and a seek or a write finds
///   the cursor where it was before.
/// - A cancelled `write` may land. If the very next call on this handle is a write that starts
///   with the same bytes, it is taken for a retry and they are written only once. Any other call,
///   such as `flush`, comes after the cancelled write and gets neither its count nor its error.
/// - A cancelled `seek` may move the cursor. The same seek made next is taken for a retry.
/// - `flush` and `close` only wait for cancelled calls, and can be cancelled freely.
///
/// # Examples
///
/// ```
/// use tendu::fs::File;
/// use tendu::io::AsyncWriteExt;
///
/// # #[tendu::main] async fn main() -> std::io::Result<()> {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("notes");
/// let mut file = File::create_new(&path).await?;
/// file.write_all(b"hello, world").await?;
///
/// let mut word = [0; 5];
/// file.read_exact_at(&mut word, 7).await?;
/// assert_eq!(&word, b"world");
/// # Ok(()) }
/// ```
pub struct File {
    descriptor: Arc<Descriptor>,
    reader: Reader,
    calls: Calls,
    /// The job by which a read waits for the lane.
    catching_up: Option<JoinHandle<()>>,
    max_buf_size: usize,
}

impl File {
    /// Opens a file for reading.
    ///
    /// # Errors
    ///
    /// Those of [`std::fs::File::open`].
    ///
    /// # Cancel safety
    ///
    /// As for [`OpenOptions::open`].
    pub async fn open(path: impl AsRef<Path>) -> io::Result<File> {
        Self::options().read(true).open(path).await
    }

    /// Opens a file for writing, creating it or emptying it.
    ///
    /// # Errors
    ///
    /// Those of [`std::fs::File::create`].
    ///
    /// # Cancel safety
    ///
    /// As for [`OpenOptions::open`].
    pub async fn create(path: impl AsRef<Path>) -> io::Result<File> {
        Self::options()
            .write(true)
            .create(true)
            .truncate(true)
            .open(path)
            .await
    }

    /// Creates a file, open for reading and writing.
    ///
    /// # Errors
    ///
    /// Those of [`std::fs::File::create_new`], such as `AlreadyExists`.
    ///
    /// # Cancel safety
    ///
    /// As for [`OpenOptions::open`].
    pub async fn create_new<P: AsRef<Path>>(path: P) -> io::Result<File> {
        Self::options()
            .read(true)
            .write(true)
            .create_new(true)
            .open(path)
            .await
    }

    /// A blank set of options for opening a file.
    #[must_use]
    pub fn options() -> OpenOptions {
        OpenOptions::new()
    }

    /// Takes over a file that is already open, with its cursor where it stands.
    pub fn from_std(std: fs::File) -> File {
        Self::new(Descriptor::new(std), MAX_TRANSFER)
    }

    /// Reads from `offset` without moving the cursor, and returns the count.
    ///
    /// The count is 0 at the end of the file. It can be short anywhere, such as where the cached
    /// part ends: use [`read_exact_at`](Self::read_exact_at) to fill the buffer.
    ///
    /// # Errors
    ///
    /// Those of `pread`.
    ///
    /// # Cancel safety
    ///
    /// A cancelled call has no effect.
    pub async fn read_at(&self, buf: &mut [u8], offset: u64) -> io::Result<usize> {
        let len = buf.len().min(self.max_buf_size);
        if len == 0 {
            return Ok(0);
        }
        self.calls.disown();
        if self.descriptor.lane().is_clear() {
            let mut read_cached = |cx: &mut Context<'_>| {
                // SAFETY: the two slice types have one layout, and only the OS writes through this
                // one, so the bytes stay initialised.
                let buf =
                    unsafe { &mut *(ptr::from_mut(&mut buf[..len]) as *mut [MaybeUninit<u8>]) };
                let answer = self.descriptor.read_cached(buf, Some(offset));
                if let Some(Ok(count)) = answer {
                    charge_for(cx, count);
                }
                Poll::Ready(answer)
            };
            if let Some(answer) = poll_fn(|cx| poll_budgeted(cx, &mut read_cached)).await {
                return answer;
            }
        }
        let read = self.observe(move |descriptor| {
            let (file, mut bytes) = (descriptor.file(), vec![0; len]);
            let read = || file.read_at(&mut bytes, offset);
            sys::until_answered(file.as_fd(), PollFlags::IN, read).map(|count| (bytes, count))
        });
        let (bytes, count) = read.await?;
        buf[..count].copy_from_slice(&bytes[..count]);
        Ok(count)
    }

    /// Fills `buf` from `offset` without moving the cursor.
    ///
    /// # Errors
    ///
    /// `UnexpectedEof` if the file ends first, and those of `pread`.
    ///
    /// # Cancel safety
    ///
    /// A cancelled call may have filled part of `buf`, and has no other effect.
    pub async fn read_exact_at(&self, mut buf: &mut [u8], mut offset: u64) -> io::Result<()> {
        while !buf.is_empty() {
            let count = self.read_at(buf, offset).await?;
            if count == 0 {
                let message = "the file ended before the buffer was full";
                return Err(io::Error::new(ErrorKind::UnexpectedEof, message));
            }
            buf = &mut buf[count..];
            offset += count as u64;
        }
        Ok(())
    }

    /// Writes at `offset` without moving the cursor, and returns the count, which can be short.
    ///
    /// On Linux, a file that was opened to append ignores the offset.
    ///
    /// # Errors
    ///
    /// Those of `pwrite`.
    ///
    /// # Cancel safety
    ///
    /// A cancelled write may land, before any later call on the file.
    pub async fn write_at(&self, buf: &[u8], offset: u64) -> io::Result<usize> {
        let bytes = buf[..buf.len().min(self.max_buf_size)].to_vec();
        self.change(move |descriptor| {
            let file = descriptor.file();
            sys::until_answered(file.as_fd(), PollFlags::OUT, || {
                file.write_at(&bytes, offset)
            })
        })
        .await
    }

    /// Writes all of `buf` at `offset` without moving the cursor.
    ///
    /// # Errors
    ///
    /// Those of `pwrite`. The start of `buf` may have been written.
    ///
    /// # Cancel safety
    ///
    /// The start of `buf`, or all of it, may land, before any later call on the file.
    pub async fn write_all_at(&self, mut buf: &[u8], mut offset: u64) -> io::Result<()> {
        while !buf.is_empty() {
            let count = self.write_at(buf, offset).await?;
            if count == 0 {
                return Err(io::Error::new(
                    ErrorKind::WriteZero,
                    "the file takes no more bytes",
                ));
            }
            buf = &buf[count..];
            offset += count as u64;
        }
        Ok(())
    }

    /// Waits until the file's contents and metadata are on the device.
    ///
    /// # Errors
    ///
    /// Those of `fsync`. After one sync has failed, every later one on this file and its clones
    /// fails too, because the OS may have dropped the bytes that it could not store.
    ///
    /// # Cancel safety
    ///
    /// A cancelled sync goes on. If it fails, the next one reports that.
    pub async fn sync_all(&self) -> io::Result<()> {
        self.change(|descriptor| descriptor.sync(fs::File::sync_all))
            .await
    }

    /// Like [`sync_all`](Self::sync_all), but skips metadata that is not needed to read the file.
    ///
    /// # Errors
    ///
    /// As for `sync_all`.
    ///
    /// # Cancel safety
    ///
    /// As for `sync_all`.
    pub async fn sync_data(&self) -> io::Result<()> {
        self.change(|descriptor| descriptor.sync(fs::File::sync_data))
            .await
    }

    /// Cuts the file to `size` bytes, or extends it with zeros. The cursor does not move.
    ///
    /// # Errors
    ///
    /// Those of [`std::fs::File::set_len`].
    ///
    /// # Cancel safety
    ///
    /// The change may be made, before any later call on the file.
    pub async fn set_len(&self, size: u64) -> io::Result<()> {
        self.change(move |descriptor| descriptor.file().set_len(size))
            .await
    }

    /// Changes the file's permissions.
    ///
    /// # Errors
    ///
    /// Those of [`std::fs::File::set_permissions`].
    ///
    /// # Cancel safety
    ///
    /// The change may be made, before any later call on the file.
    pub async fn set_permissions(&self, perm: Permissions) -> io::Result<()> {
        self.change(move |descriptor| descriptor.file().set_permissions(perm))
            .await
    }

    /// Changes the file's timestamps.
    ///
    /// # Errors
    ///
    /// Those of [`std::fs::File::set_times`].
    ///
    /// # Cancel safety
    ///
    /// The change may be made, before any later call on the file.
    pub async fn set_times(&self, times: FileTimes) -> io::Result<()> {
        self.change(move |descriptor| descriptor.file().set_times(times.0))
            .await
    }

    /// Changes the time at which the file was last modified.
    ///
    /// # Errors
    ///
    /// As for [`set_times`](Self::set_times).
    ///
    /// # Cancel safety
    ///
    /// As for `set_times`.
    pub async fn set_modified(&self, time: SystemTime) -> io::Result<()> {
        self.set_times(FileTimes::new().set_modified(time)).await
    }

    /// The file's length, type, permissions and times.
    ///
    /// # Errors
    ///
    /// Those of [`std::fs::File::metadata`].
    ///
    /// # Cancel safety
    ///
    /// A cancelled call has no effect.
    pub async fn metadata(&self) -> io::Result<Metadata> {
        self.observe(|descriptor| descriptor.file().metadata())
            .await
    }

    /// A second handle, with a descriptor of its own and the same cursor.
    ///
    /// # Errors
    ///
    /// Fails if the process has no descriptor to spare.
    ///
    /// # Cancel safety
    ///
    /// A cancelled call has no effect.
    pub async fn try_clone(&self) -> io::Result<File> {
        Ok(Self::new(
            self.observe(Descriptor::duplicate).await?,
            self.max_buf_size,
        ))
    }

    /// Waits for cancelled calls to end, and returns the `std` file with its cursor where this
    /// handle's was.
    ///
    /// A FIFO or a terminal has no cursor to move back. There this waits until a cancelled read
    /// gets its bytes, and they are lost.
    ///
    /// # Cancel safety
    ///
    /// A cancelled call closes the file.
    pub async fn into_std(self) -> fs::File {
        let descriptor = Arc::clone(&self.descriptor);
        if !descriptor.inbox().is_empty() || !descriptor.lane().is_clear() {
            let held = Arc::clone(&descriptor);
            if descriptor
                .lane()
                .observe(move || held.give_back())
                .await
                .is_err()
            {
                // The pool takes no jobs, and the cursor must be right all the same.
                descriptor.lane().catch_up(descriptor.lane().mark());
                descriptor.give_back();
            }
        }
        drop(self);
        descriptor.reclaim().await
    }

    /// Returns the `std` file if that takes no waiting.
    ///
    /// # Errors
    ///
    /// Gives `self` back while a cancelled call is running, or a cancelled read holds bytes.
    /// [`into_std`](Self::into_std) deals with both.
    #[allow(
        clippy::result_large_err,
        reason = "the caller gets its own value back"
    )]
    pub fn try_into_std(self) -> Result<fs::File, Self> {
        if !self.descriptor.inbox().is_empty() {
            return Err(self);
        }
        match Arc::try_unwrap(self.descriptor) {
            Ok(descriptor) => Ok(descriptor.into_file()),
            Err(descriptor) => Err(Self { descriptor, ..self }),
        }
    }

    /// Sets how many bytes one read or write moves at most. The default is 2 MiB.
    ///
    /// # Panics
    ///
    /// If `max_buf_size` is 0.
    #[track_caller]
    pub fn set_max_buf_size(&mut self, max_buf_size: usize) {
        assert!(
            max_buf_size > 0,
            "max_buf_size must be at least 1, or no byte could be moved"
        );
        self.max_buf_size = max_buf_size;
    }

    /// How many bytes one read or write moves at most.
    pub fn max_buf_size(&self) -> usize {
        self.max_buf_size
    }

    fn new(descriptor: Descriptor, max_buf_size: usize) -> Self {
        Self {
            descriptor: Arc::new(descriptor),
            reader: Reader::default(),
            calls: Calls::default(),
            catching_up: None,
            max_buf_size,
        }
    }

    fn std(&self) -> &fs::File {
        self.descriptor.file()
    }

    async fn observe<R: Send + 'static>(
        &self,
        work: impl FnOnce(&Descriptor) -> io::Result<R> + Send + 'static,
    ) -> io::Result<R> {
        self.calls.disown();
        let descriptor = Arc::clone(&self.descriptor);
        self.descriptor
            .lane()
            .observe(move || work(&descriptor))
            .await?
    }

    async fn change<R: Send + 'static>(
        &self,
        work: impl FnOnce(&Descriptor) -> io::Result<R> + Send + 'static,
    ) -> io::Result<R> {
        self.calls.disown();
        let (descriptor, read_ahead) = (Arc::clone(&self.descriptor), self.reader.is_ahead());
        let job = move || {
            // The change could make the bytes of a cancelled read stale.
            if read_ahead {
                descriptor.give_back();
            }
            work(&descriptor)
        };
        self.descriptor.lane().change(job).await
    }

    /// Waits until no earlier write or seek can still move the cursor.
    fn poll_cursor_settled(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        loop {
            if let Some(job) = &mut self.catching_up {
                let outcome = ready!(Pin::new(job).poll(cx));
                self.catching_up = None;
                outcome?;
            }
            let lane = self.descriptor.lane();
            if lane.is_clear() || self.descriptor.known_to_have_cursor() == Some(false) {
                return Poll::Ready(Ok(()));
            }
            let (descriptor, mark) = (Arc::clone(&self.descriptor), lane.mark());
            self.catching_up = Some(crate::task::spawn_abandonable(move || {
                if descriptor.has_cursor() {
                    descriptor.lane().catch_up(mark);
                }
            }));
        }
    }
}

/// Spends the budget that copying `count` bytes on the worker is worth.
fn charge_for(cx: &mut Context<'_>, count: usize) {
    for _ in (0..count / BYTES_PER_BUDGET_UNIT).take_while(|_| has_budget_remaining()) {
        let _ = poll_budgeted(cx, |_| Poll::Ready(()));
    }
}

// SAFETY: `Reader::poll_read` copies the bytes that it counts, and the OS writes those that
// `read_cached` counts. Nothing else touches the buffer.
unsafe impl RawRead for File {
    fn poll_read_uninit(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut [MaybeUninit<u8>],
    ) -> Poll<io::Result<usize>> {
        let len = buf.len().min(self.max_buf_size);
        ready!(self.poll_cursor_settled(cx))?;
        let descriptor = &self.descriptor;
        // Without a cursor, a read says nothing about a write: another task may be waiting for it.
        if descriptor.known_to_have_cursor() == Some(true) {
            self.calls.disown();
        }
        let read_now = |buf: &mut [MaybeUninit<u8>]| descriptor.read_cached(buf, None);
        let count = ready!(
            self.reader
                .poll_read(cx, descriptor, &mut buf[..len], read_now)
        )?;
        charge_for(cx, count);
        Poll::Ready(Ok(count))
    }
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
        self.calls
            .poll_write(cx, self.descriptor.lane(), bufs, self.max_buf_size, || {
                let descriptor = Arc::clone(&self.descriptor);
                move |bytes: &[u8]| descriptor.write(bytes)
            })
    }

    fn poll_flush_writes(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.calls.poll_flush(cx, self.descriptor.lane())
    }
}

impl_io_traits!(read, write for File);

impl AsyncSeek for File {
    fn poll_seek(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        target: SeekFrom,
    ) -> Poll<io::Result<u64>> {
        let Self {
            calls, descriptor, ..
        } = self.get_mut();
        calls.poll_seek(cx, descriptor.lane(), target, || {
            let descriptor = Arc::clone(descriptor);
            move || descriptor.seek(target)
        })
    }
}

impl RawSeek for File {
    fn start_seek_to(&mut self, target: SeekFrom) -> io::Result<()> {
        self.calls.disown();
        let mut cx = Context::from_waker(std::task::Waker::noop());
        match Pin::new(&mut *self).poll_seek(&mut cx, target) {
            Poll::Ready(position) => position.map(drop),
            Poll::Pending if self.calls.seeking() == Some(target) => Ok(()),
            Poll::Pending => Err(io::Error::other(
                "an earlier call on the file is in flight; `poll_complete` must come first",
            )),
        }
    }

    fn poll_seek_done(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        let target = self.calls.seeking().unwrap_or(SeekFrom::Current(0));
        Pin::new(self).poll_seek(cx, target)
    }
}

#[cfg(feature = "tokio")]
impl tokio::io::AsyncSeek for File {
    fn start_seek(self: Pin<&mut Self>, target: SeekFrom) -> io::Result<()> {
        self.get_mut().start_seek_to(target)
    }

    fn poll_complete(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        self.get_mut().poll_seek_done(cx)
    }
}

impl From<fs::File> for File {
    fn from(std: fs::File) -> Self {
        Self::from_std(std)
    }
}

impl From<OwnedFd> for File {
    fn from(fd: OwnedFd) -> Self {
        Self::from_std(fd.into())
    }
}

impl FromRawFd for File {
    unsafe fn from_raw_fd(fd: RawFd) -> Self {
        // SAFETY: the caller hands over an open descriptor that nothing else owns.
        unsafe { OwnedFd::from_raw_fd(fd) }.into()
    }
}

impl_fd_traits!(File, std);

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.std().fmt(f)
    }
}
