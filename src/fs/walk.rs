//! The entries of a folder tree, by `walkdir`.

use std::ffi::OsStr;
use std::fs::{self, FileType, Metadata};
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, io, iter};

use futures_core::Stream;

use super::batches::{Batches, Failure, Finding};

/// Walks the tree at `root`: first `root` itself, then all that is under it, each folder before
/// its contents. Names need not be UTF-8.
///
/// Symbolic links under `root` are listed and not followed, unless you
/// [ask](WalkDir::follow_links).
///
/// # Errors
///
/// A folder that cannot be read is an error item, and the walk goes on. So is a link loop
/// (`ELOOP`): a link that leads to itself or to a folder above it. [`WalkDir::error_path`] says
/// where.
///
/// # Cancel safety
///
/// A cancelled `next` loses no entry. Dropping the stream ends the walk.
///
/// # Examples
///
/// ```
/// use futures::StreamExt;
///
/// # #[tendu::main] async fn main() {
/// let mut walk = tendu::fs::walk_dir("src").filter_entry(|entry| entry.file_name() != ".git");
/// while let Some(item) = walk.next().await {
///     match item {
///         Ok(entry) => println!("{:?}", entry.path()),
///         Err(error) => eprintln!("{:?}: {error}", walk.error_path()),
///     }
/// }
/// # }
/// ```
pub fn walk_dir(root: impl AsRef<Path>) -> WalkDir {
    let plan = Plan {
        root: root.as_ref().to_owned(),
        follow_links: false,
        max_depth: usize::MAX,
        filters: Vec::new(),
    };
    WalkDir {
        plan: Some(plan),
        batches: Batches::new(),
    }
}

/// The stream of [`walk_dir`].
#[must_use = "streams do nothing unless polled"]
pub struct WalkDir {
    /// `None` once the walk has begun.
    plan: Option<Plan>,
    batches: Batches<WalkEntry>,
}

type Filter = Box<dyn FnMut(&WalkEntry) -> bool + Send + Sync>;

struct Plan {
    root: PathBuf,
    follow_links: bool,
    max_depth: usize,
    filters: Vec<Filter>,
}

impl WalkDir {
    /// Treats each symbolic link as what it leads to. A broken link is then an error item.
    ///
    /// # Panics
    ///
    /// If the stream has been polled.
    #[track_caller]
    pub fn follow_links(mut self, follow: bool) -> Self {
        self.plan().follow_links = follow;
        self
    }

    /// Goes at most `depth` levels down. At 0 there is only the root.
    ///
    /// # Panics
    ///
    /// If the stream has been polled.
    #[track_caller]
    pub fn max_depth(mut self, depth: usize) -> Self {
        self.plan().max_depth = depth;
        self
    }

    /// Leaves out each entry for which `keep` is false, and all that is under it.
    ///
    /// `keep` runs on the blocking pool. If it panics, the walk ends with an error item.
    ///
    /// # Panics
    ///
    /// If the stream has been polled.
    #[track_caller]
    pub fn filter_entry(
        mut self,
        keep: impl FnMut(&WalkEntry) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.plan().filters.push(Box::new(keep));
        self
    }

    /// The path that the last item was about, if it was an error and the path is known.
    ///
    /// The error itself is the OS's, so that it keeps its code, and has no room for a path.
    pub fn error_path(&self) -> Option<&Path> {
        self.batches.error_path()
    }

    #[track_caller]
    fn plan(&mut self) -> &mut Plan {
        self.plan
            .as_mut()
            .expect("set a walk's options before its first poll")
    }
}

impl Stream for WalkDir {
    type Item = io::Result<WalkEntry>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if let Some(plan) = self.plan.take() {
            self.batches.start(plan.into_search());
        }
        self.batches.poll_next(cx)
    }
}

impl fmt::Debug for WalkDir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WalkDir").finish_non_exhaustive()
    }
}

impl Plan {
    fn into_search(self) -> impl Iterator<Item = Finding<WalkEntry>> {
        let Self {
            root,
            follow_links,
            max_depth,
            mut filters,
        } = self;
        let mut walk = walkdir::WalkDir::new(root)
            .follow_links(follow_links)
            .max_depth(max_depth)
            .into_iter();
        iter::from_fn(move || {
            let entry = match walk.next()? {
                Ok(entry) => WalkEntry(entry),
                Err(error) => {
                    let path = error.path().map(Path::to_owned);
                    // The only error of `walkdir`'s own is a loop.
                    let error = error.into_io_error().unwrap_or_else(loop_error);
                    return Some(Some(Err(Failure { error, path })));
                }
            };
            if !filters.iter_mut().all(|keep| keep(&entry)) {
                if entry.depth() == 0 {
                    return None;
                }
                if entry.file_type().is_dir() {
                    walk.skip_current_dir();
                }
                return Some(None);
            }
            if entry.file_type().is_symlink() && entry.depth() > 0 && is_loop(entry.path()) {
                return Some(Some(Err(link_loop(entry.into_path()))));
            }
            Some(Some(Ok(entry)))
        })
    }
}

/// Whether the symbolic link at `link` leads to itself or to a folder above it. Blocks.
pub(super) fn is_loop(link: &Path) -> bool {
    match fs::metadata(link) {
        Ok(target) if target.is_dir() => {
            let home = fs::canonicalize(link.with_file_name("."));
            matches!((home, fs::canonicalize(link)), (Ok(home), Ok(to)) if home.starts_with(&to))
        }
        Ok(_) => false,
        Err(error) => error.raw_os_error() == Some(libc::ELOOP),
    }
}

pub(super) fn link_loop(link: PathBuf) -> Failure {
    Failure {
        error: loop_error(),
        path: Some(link),
    }
}

fn loop_error() -> io::Error {
    io::Error::from_raw_os_error(libc::ELOOP)
}

/// One entry of a [`walk_dir`]. It holds no descriptor, so any number can be kept.
#[derive(Clone, Debug)]
pub struct WalkEntry(walkdir::DirEntry);

impl WalkEntry {
    /// The root of the walk, joined with the names that lead to this entry.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// [`path`](Self::path) without a copy.
    pub fn into_path(self) -> PathBuf {
        self.0.into_path()
    }

    /// The entry's name alone, or the whole path of a root such as `/` that has none.
    pub fn file_name(&self) -> &OsStr {
        self.0.file_name()
    }

    /// The entry's type. For a link that the walk followed, that of its target.
    pub fn file_type(&self) -> FileType {
        self.0.file_type()
    }

    /// How many levels under the root the entry is. The root is at 0.
    pub fn depth(&self) -> usize {
        self.0.depth()
    }

    /// The entry's metadata. For a link that the walk followed, that of its target.
    ///
    /// # Errors
    ///
    /// Those of [`std::fs::metadata`].
    ///
    /// # Cancel safety
    ///
    /// A cancelled call has no effect.
    pub async fn metadata(&self) -> io::Result<Metadata> {
        if self.file_type().is_symlink() {
            super::symlink_metadata(self.path()).await
        } else {
            super::metadata(self.path()).await
        }
    }
}
