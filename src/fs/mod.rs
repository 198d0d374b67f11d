//! Files and folders.
//!
//! Most file system calls cannot say that they would wait, so Tendu runs them on the blocking
//! pool, and a [`timeout`](crate::time::timeout) around the call fires. The task itself makes the
//! calls that only copy bytes to or from the OS's cache: the writes of a [`File`], and on Linux its
//! cached reads.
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
//! A cancelled read, write or seek of a [`File`] has no effect. Another change whose future was
//! dropped, such as a [`rename`], may still be made, and the runtime's shutdown waits for it. It is
//! not made after a later call on the same file or path. Shutdown does not wait for a cancelled
//! read, lookup or open.

mod batches;
mod changes;
mod file;
mod glob;
mod options;
mod paths;
mod read_dir;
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
