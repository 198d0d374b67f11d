//! [`File`]: opening it, cloning it, and turning it back into `std`'s.

mod cursor;
mod descriptor;
mod metadata;
mod offsets;
mod page_cache;

use std::future::poll_fn;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs, io};

use tendu_executor::coop::consume_budget;

use self::cursor::Waits;
use self::descriptor::Descriptor;
use super::{OpenOptions, changes};
use crate::io::MAX_TRANSFER;
use crate::io::fd_traits::impl_fd_traits;
use crate::io::job::on_pool;

/// An open file.
///
/// It reads, writes and seeks at its cursor through the traits in [`tendu::io`](crate::io).
/// [`read_at`](Self::read_at) and [`write_at`](Self::write_at) leave the cursor alone and take
/// `&self`, so many tasks can use one file at once.
///
/// Nothing is buffered. A write is one system call, made by the task itself, so when it resolves the
/// OS has the bytes, and there is nothing to flush before a drop. For many small writes, use a
/// [`BufWriter`](crate::io::BufWriter). A write to a full FIFO or a stopped terminal waits without
/// holding its thread, or fails with `WouldBlock` if the file was opened with `O_NONBLOCK`.
///
/// Dropping the file closes it at once, unless a cancelled call still uses it. So its locks are
/// free, and it can be executed, by the next line. The close runs on the dropping thread: where it
/// may be slow, as on a network mount, call [`sync_all`](Self::sync_all) first.
///
/// # Cancel safety
///
/// A cancelled `read`, `write`, `seek` or `flush` has no effect: it has taken no bytes, written none,
/// and left the cursor where it was. A cancelled change of another kind, such as
/// [`set_len`](Self::set_len), may still be made, but not after a later call on the file or a clone.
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
    waits: Waits,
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
        consume_budget().await;
        Ok(Self::new(self.descriptor.duplicate()?, self.max_buf_size))
    }

    /// Waits for cancelled calls to end, and returns the `std` file with its cursor where this
    /// handle's was.
    ///
    /// # Cancel safety
    ///
    /// A cancelled call closes the file.
    pub async fn into_std(mut self) -> fs::File {
        // It fails only to start a job, and this wait starts none.
        let _ = poll_fn(|cx| self.poll_at_cursor(cx, |_| Ok(()))).await;
        drop(self.waits);
        self.descriptor.reclaim().await
    }

    /// Returns the `std` file if that takes no waiting.
    ///
    /// # Errors
    ///
    /// Gives `self` back while a cancelled call still uses the file.
    /// [`into_std`](Self::into_std) waits for it.
    #[allow(
        clippy::result_large_err,
        reason = "the caller gets its own value back"
    )]
    pub fn try_into_std(mut self) -> Result<fs::File, Self> {
        self.waits = Waits::default();
        if !self.try_settle() {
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
            "`max_buf_size` must be greater than 0, or no byte could be moved"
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
            waits: Waits::default(),
            max_buf_size,
        }
    }

    fn std(&self) -> &fs::File {
        self.descriptor.file()
    }

    /// Runs `work`, which changes nothing, on the pool. Shutdown does not wait for it.
    async fn observe<R: Send + 'static>(
        &self,
        work: impl FnOnce(&fs::File) -> io::Result<R> + Send + 'static,
    ) -> io::Result<R> {
        changes::settled(&self.descriptor.target()).await?;
        let descriptor = Arc::clone(&self.descriptor);
        on_pool(move || work(descriptor.file())).await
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

/// No code of the caller's runs while a file's state is half changed.
impl std::panic::UnwindSafe for File {}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.std().fmt(f)
    }
}
