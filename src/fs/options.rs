//! The builders for opening a file, making a folder and setting times.

use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::time::SystemTime;
use std::{fs, io};

use super::File;
use super::changes::{self, Target};
use super::paths::{change, look_up};

/// How to open a file. The options mean what they do in [`std::fs::OpenOptions`].
///
/// # Examples
///
/// ```
/// use tendu::fs::OpenOptions;
/// use tendu::io::AsyncWriteExt;
///
/// # #[tendu::main] async fn main() -> std::io::Result<()> {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("log");
/// let mut log = OpenOptions::new().append(true).create(true).mode(0o600).open(path).await?;
/// log.write_all(b"started\n").await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct OpenOptions {
    std: fs::OpenOptions,
    /// Whether opening may create or empty the file.
    may_change: bool,
}

impl OpenOptions {
    /// Starts with every option off.
    pub fn new() -> OpenOptions {
        Self {
            std: fs::OpenOptions::new(),
            may_change: false,
        }
    }

    /// Allows reading.
    pub fn read(&mut self, read: bool) -> &mut OpenOptions {
        self.std.read(read);
        self
    }

    /// Allows writing.
    pub fn write(&mut self, write: bool) -> &mut OpenOptions {
        self.std.write(write);
        self
    }

    /// Allows writing, and puts every write at the end of the file.
    pub fn append(&mut self, append: bool) -> &mut OpenOptions {
        self.std.append(append);
        self
    }

    /// Empties the file on opening it. Needs `write`.
    pub fn truncate(&mut self, truncate: bool) -> &mut OpenOptions {
        self.std.truncate(truncate);
        self.may_change |= truncate;
        self
    }

    /// Creates the file if it is missing. Needs `write` or `append`.
    pub fn create(&mut self, create: bool) -> &mut OpenOptions {
        self.std.create(create);
        self.may_change |= create;
        self
    }

    /// Creates the file, and fails if anything is at the path already. Needs `write` or `append`.
    pub fn create_new(&mut self, create_new: bool) -> &mut OpenOptions {
        self.std.create_new(create_new);
        self.may_change |= create_new;
        self
    }

    /// Sets the permission bits of a created file, before the umask. The default is `0o666`.
    pub fn mode(&mut self, mode: u32) -> &mut OpenOptions {
        self.std.mode(mode);
        self
    }

    /// Passes more flags to `open`, in place of any set before.
    ///
    /// Reads and writes go through buffers of no special alignment, which `O_DIRECT` may refuse.
    pub fn custom_flags(&mut self, flags: i32) -> &mut OpenOptions {
        self.std.custom_flags(flags);
        self.may_change |= flags & (libc::O_CREAT | libc::O_TRUNC) != 0;
        self
    }

    /// Opens the file at `path`.
    ///
    /// # Errors
    ///
    /// Those of [`std::fs::OpenOptions::open`].
    ///
    /// # Cancel safety
    ///
    /// A cancelled open may still create or empty the file, but not after a later call on the path.
    /// Shutdown does not wait for it, so a FIFO with nobody at the other end does not keep the
    /// process alive.
    pub async fn open(&self, path: impl AsRef<Path>) -> io::Result<File> {
        let path = path.as_ref();
        if self.may_change {
            // Opening a FIFO or a device changes nothing, and may wait for a later call on the path.
            let (options, target) = (self.std.clone(), Target::Path(path.to_owned()));
            let opened = changes::make_abandonable(target, move |target| {
                let path = &target.paths()[0];
                let is_special = fs::metadata(path).is_ok_and(|it| !it.is_file());
                (!is_special).then(|| options.open(path)).transpose()
            });
            if let Some(file) = opened.await? {
                return Ok(File::from_std(file));
            }
        }
        let options = self.std.clone();
        look_up(path, move |path| options.open(path))
            .await
            .map(File::from_std)
    }
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl From<fs::OpenOptions> for OpenOptions {
    fn from(options: fs::OpenOptions) -> Self {
        Self {
            std: options,
            may_change: true,
        }
    }
}

/// How to make a folder.
///
/// # Examples
///
/// ```
/// # #[tendu::main] async fn main() -> std::io::Result<()> {
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("keys/private");
/// tendu::fs::DirBuilder::new().recursive(true).mode(0o700).create(path).await?;
/// # Ok(()) }
/// ```
#[derive(Debug, Default)]
pub struct DirBuilder {
    recursive: bool,
    mode: Option<u32>,
}

impl DirBuilder {
    /// Starts with the defaults: one folder only, with mode `0o777`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes missing parents too, and accepts a folder that exists.
    pub fn recursive(&mut self, recursive: bool) -> &mut Self {
        self.recursive = recursive;
        self
    }

    /// Sets the permission bits of each new folder, before the umask.
    pub fn mode(&mut self, mode: u32) -> &mut Self {
        self.mode = Some(mode);
        self
    }

    /// Makes the folder at `path`.
    ///
    /// # Errors
    ///
    /// Those of [`std::fs::DirBuilder::create`].
    ///
    /// # Cancel safety
    ///
    /// The folder may still be made.
    pub async fn create(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let mut builder = fs::DirBuilder::new();
        builder.recursive(self.recursive);
        if let Some(mode) = self.mode {
            builder.mode(mode);
        }
        change(path, move |path| builder.create(path)).await
    }
}

/// Timestamps for [`File::set_times`]. One that is not set is left as it is.
#[derive(Clone, Debug, Default)]
#[must_use = "times change nothing until they are passed to `File::set_times`"]
pub struct FileTimes(pub(super) fs::FileTimes);

impl FileTimes {
    /// Starts with no time set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the time of the last access.
    pub fn set_accessed(self, t: SystemTime) -> Self {
        Self(self.0.set_accessed(t))
    }

    /// Sets the time of the last change to the contents.
    pub fn set_modified(self, t: SystemTime) -> Self {
        Self(self.0.set_modified(t))
    }

    /// Sets the time of creation.
    #[cfg(target_vendor = "apple")]
    pub fn set_created(self, t: SystemTime) -> Self {
        Self(std::os::darwin::fs::FileTimesExt::set_created(self.0, t))
    }
}
