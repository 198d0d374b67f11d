//! The entries of one folder.

use std::ffi::OsString;
use std::fs::{self, FileType, Metadata};
use std::future::poll_fn;
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, io};

use futures_core::Stream;

use super::batches::{Batch, Batches, Failure};
use super::paths::look_up;
use crate::io::job::on_pool;

/// Lists the folder at `path`, in no set order and without `.` and `..`.
///
/// # Errors
///
/// Those of [`std::fs::read_dir`].
///
/// # Cancel safety
///
/// A cancelled call has no effect.
///
/// # Examples
///
/// ```
/// # #[tendu::main] async fn main() -> std::io::Result<()> {
/// let mut entries = tendu::fs::read_dir(".").await?;
/// while let Some(entry) = entries.next_entry().await? {
///     println!("{:?}", entry.file_name());
/// }
/// # Ok(()) }
/// ```
pub async fn read_dir(path: impl AsRef<Path>) -> io::Result<ReadDir> {
    let first = look_up(path, |path| {
        let entries = fs::read_dir(path)?;
        Ok(Batch::first(entries.map(|entry| {
            Some(entry.map(DirEntry::new).map_err(Failure::from))
        })))
    })
    .await?;
    let mut batches = Batches::new();
    batches.accept(first);
    Ok(ReadDir(batches))
}

/// The entries of a folder, from [`read_dir`]. Use [`next_entry`](Self::next_entry), or take it
/// as a [`Stream`].
#[must_use = "streams do nothing unless polled"]
pub struct ReadDir(Batches<DirEntry>);

impl ReadDir {
    /// The next entry, or `None` after the last.
    ///
    /// # Errors
    ///
    /// Those of `readdir`.
    ///
    /// # Cancel safety
    ///
    /// A cancelled call loses no entry.
    pub async fn next_entry(&mut self) -> io::Result<Option<DirEntry>> {
        poll_fn(|cx| self.poll_next_entry(cx)).await
    }

    /// Polls for [`next_entry`](Self::next_entry). Only the latest caller's task is woken.
    ///
    /// # Errors
    ///
    /// Those of `readdir`.
    pub fn poll_next_entry(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<DirEntry>>> {
        self.0.poll_next(cx).map(Option::transpose)
    }
}

impl Stream for ReadDir {
    type Item = io::Result<DirEntry>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next(cx)
    }
}

impl fmt::Debug for ReadDir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadDir").finish_non_exhaustive()
    }
}

/// One entry of a folder. It keeps the folder's descriptor open.
#[derive(Debug)]
pub struct DirEntry {
    entry: Arc<fs::DirEntry>,
    /// Learnt on the pool, because some file systems need a system call for it.
    file_type: Option<FileType>,
}

impl DirEntry {
    fn new(entry: fs::DirEntry) -> Self {
        Self {
            file_type: entry.file_type().ok(),
            entry: Arc::new(entry),
        }
    }

    /// The path that was given to [`read_dir`], joined with this entry's name.
    pub fn path(&self) -> PathBuf {
        self.entry.path()
    }

    /// The entry's name alone.
    pub fn file_name(&self) -> OsString {
        self.entry.file_name()
    }

    /// The entry's inode number.
    pub fn ino(&self) -> u64 {
        self.entry.ino()
    }

    /// The entry's metadata. A symbolic link is not followed.
    ///
    /// # Errors
    ///
    /// Those of [`std::fs::DirEntry::metadata`].
    ///
    /// # Cancel safety
    ///
    /// A cancelled call has no effect.
    pub async fn metadata(&self) -> io::Result<Metadata> {
        let entry = Arc::clone(&self.entry);
        on_pool(move || entry.metadata()).await
    }

    /// The entry's type, which nearly always came with the listing. A symbolic link is not followed.
    ///
    /// # Errors
    ///
    /// Those of [`metadata`](Self::metadata).
    ///
    /// # Cancel safety
    ///
    /// A cancelled call has no effect.
    pub async fn file_type(&self) -> io::Result<FileType> {
        match self.file_type {
            Some(file_type) => Ok(file_type),
            None => Ok(self.metadata().await?.file_type()),
        }
    }
}
