//! The calls that take a path. Each is one job on the pool.

use std::fs::{self, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::sys;
use crate::task::{spawn_abandonable, spawn_blocking};

/// Runs a call that shutdown need not wait for.
pub(super) async fn look_up<R: Send + 'static>(
    path: impl AsRef<Path>,
    call: impl FnOnce(PathBuf) -> io::Result<R> + Send + 'static,
) -> io::Result<R> {
    let path = path.as_ref().to_owned();
    spawn_abandonable(move || call(path)).await?
}

/// Runs a call that must end once it is accepted.
pub(super) async fn change<R: Send + 'static>(
    path: impl AsRef<Path>,
    call: impl FnOnce(PathBuf) -> io::Result<R> + Send + 'static,
) -> io::Result<R> {
    let path = path.as_ref().to_owned();
    spawn_blocking(move || call(path)).await?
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
/// A cancelled call may still write the file, and shutdown then waits for the whole of it. It does
/// not wait for a FIFO to get a reader.
pub async fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> io::Result<()> {
    let contents = castaway::match_type!(contents, {
        Vec<u8> as bytes => bytes,
        String as text => text.into_bytes(),
        other => other.as_ref().to_vec(),
    });
    let mut options = fs::OpenOptions::new();
    options.write(true).create(true).truncate(true);

    // Opening and writing are one job, unless the open would wait for another process: a FIFO's
    // reader, or the holder of a lease.
    let postponed = change(path, move |path| {
        match options.clone().custom_flags(libc::O_NONBLOCK).open(&path) {
            Err(error) if matches!(error.raw_os_error(), Some(libc::ENXIO | libc::EAGAIN)) => {
                Ok(Some((options, path, contents)))
            }
            opened => write_all(&opened?, &contents).map(|()| None),
        }
    });
    let Some((options, path, contents)) = postponed.await? else {
        return Ok(());
    };
    let file = look_up(path, move |path| options.open(path)).await?;
    spawn_blocking(move || write_all(&file, &contents)).await?
}

fn write_all(file: &fs::File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match sys::write(file, bytes)? {
            0 => return Err(ErrorKind::WriteZero.into()),
            count => bytes = &bytes[count..],
        }
    }
    Ok(())
}

/// Reads a whole file.
///
/// # Errors
///
/// Those of [`std::fs::read`].
///
/// # Cancel safety
///
/// A cancelled call leaves a file as it was. What it takes from a FIFO is lost.
pub async fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    look_up(path, fs::read).await
}

/// Reads a whole file as UTF-8.
///
/// # Errors
///
/// Those of [`std::fs::read_to_string`].
///
/// # Cancel safety
///
/// A cancelled call leaves a file as it was. What it takes from a FIFO is lost.
pub async fn read_to_string(path: impl AsRef<Path>) -> io::Result<String> {
    look_up(path, fs::read_to_string).await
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
    look_up(path, fs::metadata).await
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
    look_up(path, fs::symlink_metadata).await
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
    look_up(path, fs::exists).await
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
    look_up(path, fs::canonicalize).await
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
    look_up(path, fs::read_link).await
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
    let to = to.as_ref().to_owned();
    change(from, move |from| fs::copy(from, to)).await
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
    let to = to.as_ref().to_owned();
    change(from, move |from| fs::rename(from, to)).await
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
    let link = link.as_ref().to_owned();
    change(original, move |original| fs::hard_link(original, link)).await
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
    let link = link.as_ref().to_owned();
    change(original, move |original| {
        std::os::unix::fs::symlink(original, link)
    })
    .await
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
    change(path, fs::create_dir).await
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
    change(path, fs::create_dir_all).await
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
    change(path, fs::remove_file).await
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
    change(path, fs::remove_dir).await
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
    change(path, fs::remove_dir_all).await
}
