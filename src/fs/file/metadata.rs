//! Syncing a file, and reading and changing its metadata. Each call is one job on the pool.

use std::fs::{self, Metadata, Permissions};
use std::io;
use std::sync::Arc;
use std::time::SystemTime;

use super::File;
use super::descriptor::Descriptor;
use crate::fs::{FileTimes, changes};

impl File {
    /// Waits until the file's contents and metadata are on the device.
    ///
    /// # Errors
    ///
    /// Those of `fsync`. After one sync has failed, every later one on this file and its clones
    /// fails too, because the OS may have dropped the bytes that it could not store.
    ///
    /// # Cancel safety
    ///
    /// A cancelled sync may go on. If it fails, the next one reports that.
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
        self.change(move |descriptor| {
            descriptor.file().set_len(size)?;
            descriptor.set_modified();
            Ok(())
        })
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
        self.observe(fs::File::metadata).await
    }

    async fn change(
        &self,
        work: impl FnOnce(&Descriptor) -> io::Result<()> + Send + 'static,
    ) -> io::Result<()> {
        let descriptor = Arc::clone(&self.descriptor);
        changes::make(descriptor.target(), move |_| work(&descriptor)).await
    }
}
