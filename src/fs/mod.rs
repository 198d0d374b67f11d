//! Files and folders.
//!
//! Most file system calls cannot say that they would wait, so Tendu runs them on the blocking
//! pool. A cold disk, a FIFO or a network mount holds no worker, and a
//! [`timeout`](crate::time::timeout) around the call fires. On Linux, a read of a [`File`] that
//! the page cache can serve is answered on the spot.
//!
//! Nothing is buffered: when a write resolves the OS has the bytes, and a read takes no more than
//! it was asked for. Errors are the OS's own, with their kind and their code.
//!
//! ```
//! # #[tendu::main] async fn main() -> std::io::Result<()> {
//! # let folder = tempfile::tempdir()?;
//! let path = folder.path().join("greeting");
//! tendu::fs::write(&path, "hello").await?;
//! assert_eq!(tendu::fs::read_to_string(&path).await?, "hello");
//! # Ok(()) }
//! ```
//!
//! # Cancelling
//!
//! A system call cannot be recalled, so a change whose future was dropped may still be made, and
//! the runtime's shutdown waits for it. On one [`File`] it is made before any later call. Calls
//! that take a path have no such order: a cancelled [`write()`] may land after the next one.
//! Shutdown does not wait for a cancelled read, lookup or open.

mod batches;
pub(crate) mod calls;
mod descriptor;
mod file;
mod glob;
pub(crate) mod inbox;
pub(crate) mod lane;
mod options;
mod paths;
mod read_dir;
pub(crate) mod sys;
mod walk;

pub use self::glob::{Glob, glob};
pub use file::File;
pub use options::{DirBuilder, FileTimes, OpenOptions};
pub use paths::{
    canonicalize, copy, create_dir, create_dir_all, hard_link, metadata, read, read_link,
    read_to_string, remove_dir, remove_dir_all, remove_file, rename, set_permissions, symlink,
    symlink_metadata, try_exists, write,
};
pub use read_dir::{DirEntry, ReadDir, read_dir};
pub use walk::{WalkDir, WalkEntry, walk_dir};

/// Bytes that one read or write moves at most, by default. It bounds the copy that goes to the
/// pool, and is large enough that the trip costs under 1% of the transfer.
pub(crate) const MAX_TRANSFER: usize = 2 << 20;
