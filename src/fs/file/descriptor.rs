//! What a [`File`](super::File) shares with its pool jobs and with its clones.

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use tendu_executor::sync::Mutex;

use super::page_cache::{Cached, PageCache};
use crate::fs::changes::Target;
use crate::io::read_buffer::{BlockingRead, ReadBuffer};
use crate::io::sys::{self, Kind};
use crate::sync::oneshot;

/// An open descriptor, kept alive by its handle and by the jobs that use it.
pub(super) struct Descriptor {
    /// `None` only while this is being taken apart.
    file: Option<File>,
    /// Gets the file when the last job lets go, instead of its being closed.
    on_release: Mutex<Option<oneshot::Sender<File>>>,
    shared: Arc<Shared>,
}

/// What the duplicates of a descriptor share, as they share their cursor in the OS.
#[derive(Default)]
struct Shared {
    kind: OnceLock<Kind>,
    page_cache: OnceLock<PageCache>,
    buffer: ReadBuffer,
    /// The contents have been changed, other than at the cursor, since a read last looked.
    modified: AtomicBool,
    /// The OS's code for the first sync that failed.
    sync_failure: OnceLock<i32>,
}

impl Descriptor {
    pub(super) fn new(file: File) -> Self {
        Self::sharing(file, Arc::default())
    }

    pub(super) fn duplicate(&self) -> io::Result<Self> {
        let file = self.file().try_clone()?;
        Ok(Self::sharing(file, Arc::clone(&self.shared)))
    }

    fn sharing(file: File, shared: Arc<Shared>) -> Self {
        Self {
            file: Some(file),
            on_release: Mutex::new(None),
            shared,
        }
    }

    #[inline]
    pub(super) fn file(&self) -> &File {
        self.file
            .as_ref()
            .expect("the file leaves only with its descriptor")
    }

    pub(super) fn into_file(mut self) -> File {
        self.file
            .take()
            .expect("the file leaves only with its descriptor")
    }

    /// Waits for the jobs that hold the file, and takes it.
    pub(super) async fn reclaim(self: Arc<Self>) -> File {
        let (sender, released) = oneshot::channel();
        *self.on_release.lock() = Some(sender);
        drop(self);
        released.await.expect("a descriptor's drop sends its file")
    }

    #[inline]
    pub(super) fn kind(&self) -> Kind {
        *self.shared.kind.get_or_init(|| Kind::of(self.as_fd()))
    }

    #[inline]
    pub(super) fn target(&self) -> Target {
        Target::File(Arc::as_ptr(&self.shared).addr())
    }

    /// Reads at `offset`, or else at the cursor, as far as that takes no waiting.
    #[inline]
    pub(super) fn read_cached(&self, buf: &mut [MaybeUninit<u8>], offset: Option<u64>) -> Cached {
        if self.kind() != Kind::Storage {
            return Cached::Part(0);
        }
        let cache = (self.shared.page_cache).get_or_init(|| PageCache::new(self.as_fd()));
        cache.read(self.as_fd(), buf, offset)
    }

    /// Notes, after a change to the contents, that bytes in the read buffer may be out of date.
    pub(super) fn set_modified(&self) {
        self.shared.modified.swap(true, Ordering::Release);
    }

    /// Whether [`set_modified`](Self::set_modified) has been called since this last was.
    #[inline]
    pub(super) fn take_modified(&self) -> bool {
        let modified = &self.shared.modified;
        modified.load(Ordering::Relaxed) && modified.swap(false, Ordering::Acquire)
    }

    /// Runs `sync`, and fails if it or any earlier one did.
    ///
    /// Linux reports a failed write-back once and drops the pages. Without this record, a second
    /// sync, or the one after a cancelled sync, would report success for bytes that are lost.
    pub(super) fn sync(&self, sync: fn(&File) -> io::Result<()>) -> io::Result<()> {
        let failure = &self.shared.sync_failure;
        if let Err(error) = sync(self.file()) {
            if let Some(code) = error.raw_os_error() {
                failure.get_or_init(|| code);
            }
            return Err(error);
        }
        failure
            .get()
            .map_or(Ok(()), |&code| Err(io::Error::from_raw_os_error(code)))
    }
}

impl AsFd for Descriptor {
    #[inline]
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file().as_fd()
    }
}

impl BlockingRead for Arc<Descriptor> {
    #[inline]
    fn buffer(&self) -> &ReadBuffer {
        &self.shared.buffer
    }

    fn read(&self, buf: &mut [u8]) -> io::Result<usize> {
        sys::read_from(self.file(), buf)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        let sender = self.on_release.lock().take();
        if let (Some(sender), Some(file)) = (sender, self.file.take()) {
            // A receiver that has stopped waiting leaves the file to be closed here.
            drop(sender.send(file));
        }
    }
}

#[cfg(all(test, not(tendu_loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_failed_sync_fails_every_later_one() {
        let descriptor = Descriptor::new(tempfile::tempfile().unwrap());
        let duplicate = descriptor.duplicate().unwrap();
        descriptor.sync(File::sync_all).unwrap();
        descriptor
            .sync(|_| Err(io::Error::from_raw_os_error(libc::EIO)))
            .unwrap_err();
        for later in [&descriptor, &duplicate] {
            assert_eq!(
                later.sync(File::sync_all).unwrap_err().raw_os_error(),
                Some(libc::EIO)
            );
        }
    }
}
