//! The calls that take a path. Each is one job on the pool.

use std::fs::{self, Metadata, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;

use super::File;
use super::changes::{self, Target};
use crate::io::job::on_pool;
use crate::io::sys;
use crate::io::traits::{read_to_end, write_all};

/// Runs a call that looks at `path` or opens it.
pub(super) async fn look_up<R: Send + 'static>(
    path: impl AsRef<Path>,
    call: impl FnOnce(&Path) -> io::Result<R> + Send + 'static,
) -> io::Result<R> {
    let target = Target::Lookup(path.as_ref().to_owned());
    changes::settled(&target).await?;
    on_pool(move || call(&target.paths()[0])).await
}

/// Runs a call that changes what is at `path`.
pub(super) async fn change<R: Send + 'static>(
    path: impl AsRef<Path>,
    call: impl FnOnce(&Path) -> io::Result<R> + Send + 'static,
) -> io::Result<R> {
    let target = Target::Path(path.as_ref().to_owned());
    changes::make(target, move |target| call(&target.paths()[0])).await
}

/// Runs a call that changes what is at `to`, and only reads what is at `from`.
async fn change_from<R: Send + 'static>(
    from: impl AsRef<Path>,
    to: impl AsRef<Path>,
    call: fn(&Path, &Path) -> io::Result<R>,
) -> io::Result<R> {
    let from = Target::Lookup(from.as_ref().to_owned());
    changes::settled(&from).await?;
    change(to, move |to| call(&from.paths()[0], to)).await
}

/// Makes `contents` the whole of the file at `path`, creating it if it is missing.
///
/// A `Vec<u8>` or `String` passed by value is not copied.
///
/// # Errors
///
/// Those of [`std::fs::write`].
///
/// # Cancel safety
///
/// A cancelled call may still write a regular file, and shutdown then waits for the whole of it.
/// It writes no more to a FIFO.
pub async fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> io::Result<()> {
    let contents = castaway::match_type!(contents, {
        Vec<u8> as bytes => bytes,
        String as text => text.into_bytes(),
        other => other.as_ref().to_vec(),
    });
    // Opening and writing are one job, as far as they do not wait for another process: a FIFO's
    // reader, or the holder of a lease.
    let path = path.as_ref();
    let unfinished = change(path, move |path| {
        let mut options = fs::OpenOptions::new();
        options.write(true).create(true).truncate(true);
        let mut file = match options.custom_flags(libc::O_NONBLOCK).open(path) {
            Err(error) if matches!(error.raw_os_error(), Some(libc::ENXIO | libc::EAGAIN)) => {
                return Ok(Some((None, contents)));
            }
            opened => opened?,
        };
        let mut rest = &contents[..];
        while !rest.is_empty() {
            match file.write(rest) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(count) => rest = &rest[count..],
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    rustix::io::ioctl_fionbio(&file, false)?;
                    return Ok(Some((Some(file), rest.to_vec())));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    });
    match unfinished.await? {
        Some((Some(file), rest)) => write_all(&mut File::from_std(file), &rest).await,
        Some((None, all)) => write_all(&mut File::create(path).await?, &all).await,
        None => Ok(()),
    }
}

/// Reads a whole file.
///
/// # Errors
///
/// Those of [`std::fs::read`].
///
/// # Cancel safety
///
/// A cancelled call leaves a file as it was. From a FIFO it loses what it had read, and takes no more.
pub async fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    read_whole(path, Ok).await
}

/// Reads a file and calls `finish` in one job. A stream is read by the task, which can be cancelled.
async fn read_whole<T: Send + 'static>(
    path: impl AsRef<Path>,
    finish: fn(Vec<u8>) -> io::Result<T>,
) -> io::Result<T> {
    let whole_or_stream = look_up(path, move |path| {
        let file = fs::File::open(path)?;
        let size = match sys::type_and_size(file.as_fd()) {
            Some((FileType::Fifo | FileType::CharacterDevice, _)) => return Ok(Err(file)),
            other => other.map_or(0, |(_, size)| size),
        };
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size.try_into().unwrap_or(usize::MAX))?;
        // A plain `File` would ask the OS for its size again.
        file.take(u64::MAX).read_to_end(&mut bytes)?;
        finish(bytes).map(Ok)
    });
    match whole_or_stream.await? {
        Ok(whole) => Ok(whole),
        Err(stream) => finish(read_to_end(&mut File::from_std(stream)).await?),
    }
}

/// Reads a whole file as UTF-8.
///
/// # Errors
///
/// Those of [`std::fs::read_to_string`].
///
/// # Cancel safety
///
/// A cancelled call leaves a file as it was. From a FIFO it loses what it had read, and takes no more.
pub async fn read_to_string(path: impl AsRef<Path>) -> io::Result<String> {
    read_whole(path, |bytes| {
        let message = "stream did not contain valid UTF-8";
        String::from_utf8(bytes).map_err(|_| io::Error::new(ErrorKind::InvalidData, message))
    })
    .await
}

/// The length, type, permissions and times of what `path` leads to, following links.
///
/// # Errors
///
/// Those of [`std::fs::metadata`].
///
/// # Cancel safety
///
/// A cancelled call has no effect.
pub async fn metadata(path: impl AsRef<Path>) -> io::Result<Metadata> {
    look_up(path, |path| fs::metadata(path)).await
}

/// Like [`metadata`], but describes a symbolic link itself.
///
/// # Errors
///
/// Those of [`std::fs::symlink_metadata`].
///
/// # Cancel safety
///
/// A cancelled call has no effect.
pub async fn symlink_metadata(path: impl AsRef<Path>) -> io::Result<Metadata> {
    look_up(path, |path| fs::symlink_metadata(path)).await
}

/// Whether `path` leads to anything. A broken link does not.
///
/// # Errors
///
/// Those of [`std::fs::exists`].
///
/// # Cancel safety
///
/// A cancelled call has no effect.
pub async fn try_exists(path: impl AsRef<Path>) -> io::Result<bool> {
    look_up(path, |path| fs::exists(path)).await
}

/// The absolute form of `path`, with every link resolved.
///
/// # Errors
///
/// Those of [`std::fs::canonicalize`].
///
/// # Cancel safety
///
/// A cancelled call has no effect.
pub async fn canonicalize(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    look_up(path, |path| fs::canonicalize(path)).await
}

/// The target of a symbolic link.
///
/// # Errors
///
/// Those of [`std::fs::read_link`].
///
/// # Cancel safety
///
/// A cancelled call has no effect.
pub async fn read_link(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    look_up(path, |path| fs::read_link(path)).await
}

/// Copies a file's contents and permissions over `to`, and returns its length.
///
/// # Errors
///
/// Those of [`std::fs::copy`].
///
/// # Cancel safety
///
/// A cancelled copy may still be made, and shutdown then waits for the whole of it.
pub async fn copy(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<u64> {
    change_from(from, to, |from, to| fs::copy(from, to)).await
}

/// Moves a file or folder within one file system, replacing what is at `to`.
///
/// # Errors
///
/// Those of [`std::fs::rename`].
///
/// # Cancel safety
///
/// The move may still be made.
pub async fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
    let target = Target::Paths([from.as_ref().to_owned(), to.as_ref().to_owned()]);
    changes::make(target, |it| fs::rename(&it.paths()[0], &it.paths()[1])).await
}

/// Makes `link` a second name for the file at `original`.
///
/// # Errors
///
/// Those of [`std::fs::hard_link`].
///
/// # Cancel safety
///
/// The link may still be made.
pub async fn hard_link(original: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    change_from(original, link, |from, to| fs::hard_link(from, to)).await
}

/// Makes `link` a symbolic link to `original`.
///
/// # Errors
///
/// Those of [`std::os::unix::fs::symlink`].
///
/// # Cancel safety
///
/// The link may still be made.
pub async fn symlink(original: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    let original = original.as_ref().to_owned();
    change(link, move |link| std::os::unix::fs::symlink(original, link)).await
}

/// Changes the permissions of a file or folder.
///
/// # Errors
///
/// Those of [`std::fs::set_permissions`].
///
/// # Cancel safety
///
/// The change may still be made.
pub async fn set_permissions(path: impl AsRef<Path>, perm: Permissions) -> io::Result<()> {
    change(path, move |path| fs::set_permissions(path, perm)).await
}

/// Makes a folder whose parent exists.
///
/// # Errors
///
/// Those of [`std::fs::create_dir`].
///
/// # Cancel safety
///
/// The folder may still be made.
pub async fn create_dir(path: impl AsRef<Path>) -> io::Result<()> {
    change(path, |path| fs::create_dir(path)).await
}

/// Makes a folder and any missing parents. A folder that exists is no error.
///
/// # Errors
///
/// Those of [`std::fs::create_dir_all`].
///
/// # Cancel safety
///
/// The folders may still be made.
pub async fn create_dir_all(path: impl AsRef<Path>) -> io::Result<()> {
    change(path, |path| fs::create_dir_all(path)).await
}

/// Removes a file or a symbolic link.
///
/// # Errors
///
/// Those of [`std::fs::remove_file`].
///
/// # Cancel safety
///
/// The file may still be removed.
pub async fn remove_file(path: impl AsRef<Path>) -> io::Result<()> {
    change(path, |path| fs::remove_file(path)).await
}

/// Removes an empty folder.
///
/// # Errors
///
/// Those of [`std::fs::remove_dir`].
///
/// # Cancel safety
///
/// The folder may still be removed.
pub async fn remove_dir(path: impl AsRef<Path>) -> io::Result<()> {
    change(path, |path| fs::remove_dir(path)).await
}

/// Removes a folder and all that is in it, without following links.
///
/// # Errors
///
/// Those of [`std::fs::remove_dir_all`].
///
/// # Cancel safety
///
/// A cancelled removal may go on, and shutdown then waits for the whole of it.
pub async fn remove_dir_all(path: impl AsRef<Path>) -> io::Result<()> {
    change(path, |path| fs::remove_dir_all(path)).await
}
