//! The blocking side of a [`File`](super::File): what its pool jobs hold and do.
//!
//! The cursor is the OS's own. It runs ahead of the program only by the bytes in the inbox, and
//! every job that uses the cursor, or that could make those bytes stale, gives them back first.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::sync::{Arc, OnceLock};

use futures::channel::oneshot;
use rustix::event::PollFlags;
use tendu_executor::sync::Mutex;

use super::inbox::{Inbox, Source};
use super::lane::Lane;
use super::sys::{self, PageCache};

/// An open descriptor, kept alive by its handle and by the jobs that use it.
pub(super) struct Descriptor {
    /// `None` only while this is being taken apart.
    file: Option<File>,
    /// Gets the file when the last job lets go, instead of its being closed.
    heir: Mutex<Option<oneshot::Sender<File>>>,
    shared: Arc<Shared>,
}

/// What the duplicates of a descriptor share, as they share their cursor in the OS.
struct Shared {
    lane: Arc<Lane>,
    inbox: Inbox,
    page_cache: PageCache,
    has_cursor: OnceLock<bool>,
    /// The OS's code for the first sync that failed.
    sync_failure: OnceLock<i32>,
}

impl Descriptor {
    pub(super) fn new(file: File) -> Self {
        let shared = Arc::new(Shared {
            lane: Lane::new(),
            inbox: Inbox::new(),
            page_cache: PageCache::new(&file),
            has_cursor: OnceLock::new(),
            sync_failure: OnceLock::new(),
        });
        Self {
            file: Some(file),
            heir: Mutex::new(None),
            shared,
        }
    }

    pub(super) fn duplicate(&self) -> io::Result<Self> {
        self.give_back();
        let file = Some(self.file().try_clone()?);
        Ok(Self {
            file,
            heir: Mutex::new(None),
            shared: Arc::clone(&self.shared),
        })
    }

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
        let (heir, inheritance) = oneshot::channel();
        *self.heir.lock() = Some(heir);
        drop(self);
        inheritance
            .await
            .expect("a descriptor's drop serves its heir")
    }

    pub(super) fn lane(&self) -> &Arc<Lane> {
        &self.shared.lane
    }

    /// See [`PageCache::read`].
    pub(super) fn read_cached(
        &self,
        buf: &mut [MaybeUninit<u8>],
        offset: Option<u64>,
    ) -> Option<io::Result<usize>> {
        self.shared.page_cache.read(self.file(), buf, offset)
    }

    /// Whether reads and writes share a position. On a FIFO or a terminal they do not, and one
    /// must not wait for the other, which may be waiting for it. May block.
    pub(super) fn has_cursor(&self) -> bool {
        *self.shared.has_cursor.get_or_init(|| {
            let kind = self.file().metadata().map(|metadata| metadata.file_type());
            kind.map_or(true, |kind| kind.is_file() || kind.is_block_device())
        })
    }

    /// The answer of [`has_cursor`](Self::has_cursor), if a job has asked.
    pub(super) fn known_to_have_cursor(&self) -> Option<bool> {
        self.shared.has_cursor.get().copied()
    }

    /// Moves the cursor back over what a cancelled read fetched. May block.
    pub(super) fn give_back(&self) {
        if self.has_cursor() {
            // The count is the length of a buffer, so it fits.
            let rewind = |count| self.file().seek_relative(-(count as i64)).is_ok();
            self.shared.inbox.give_back(rewind);
        }
    }

    pub(super) fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        self.give_back();
        sys::write(self.file(), bytes)
    }

    pub(super) fn seek(&self, target: SeekFrom) -> io::Result<u64> {
        self.give_back();
        self.file().seek(target)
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

impl Source for Arc<Descriptor> {
    fn inbox(&self) -> &Inbox {
        &self.shared.inbox
    }

    fn read(&self, buf: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file();
        sys::until_answered(self.file().as_fd(), PollFlags::IN, || file.read(buf))
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        let heir = self.heir.lock().take();
        if let (Some(heir), Some(file)) = (heir, self.file.take()) {
            // An heir that has stopped waiting leaves the file to be closed here.
            drop(heir.send(file));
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
