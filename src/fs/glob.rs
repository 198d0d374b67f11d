//! The paths that match a pattern.
//!
//! The `glob` crate matches each name. Its own iterator is not used, because it skips names that
//! are not UTF-8 and follows link loops without a word.
//!
//! Each candidate carries the parts of the pattern that its children may match next. So a folder
//! is read at most once and a path is reported once, however many `**` could lead to it, and a
//! folder that cannot lead to a match is not read at all.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs::{self, FileType};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_core::Stream;
use glob::Pattern;

use super::batches::{Batches, Failure, Finding};
use super::walk::{is_loop, link_loop};

/// Finds the paths that match `pattern`, each folder's in the order of their names.
///
/// | In a pattern | Matches |
/// |---|---|
/// | `?` | Any one character of a name |
/// | `*` | Any run of characters in a name, a leading dot included |
/// | `[a-z]`, `[!a-z]` | One character in, or not in, the set. `[*]` is a plain `*` |
/// | `**/` | Any number of folders, or none. It does not follow symbolic links |
/// | `/**` at the end | Everything under the folder |
/// | `/` at the end | Folders only |
///
/// Names need not be UTF-8: an invalid sequence counts as one character.
///
/// # Errors
///
/// A bad pattern gives one `InvalidInput` item. A folder that cannot be read is an error item, and
/// the search goes on; so is a link loop under `**`. [`Glob::error_path`] says where. A folder that
/// does not exist is no error, and holds no match.
///
/// # Cancel safety
///
/// A cancelled `next` loses no path. Dropping the stream ends the search.
///
/// # Examples
///
/// ```
/// use futures::TryStreamExt;
///
/// # #[tendu::main] async fn main() -> std::io::Result<()> {
/// let archives: Vec<_> = tendu::fs::glob("logs/**/*.gz").try_collect().await?;
/// # Ok(()) }
/// ```
pub fn glob(pattern: impl AsRef<Path>) -> Glob {
    Glob {
        pattern: Some(pattern.as_ref().to_owned()),
        batches: Batches::new(),
    }
}

/// The stream of [`glob()`].
#[must_use = "streams do nothing unless polled"]
pub struct Glob {
    /// `None` once the search has begun.
    pattern: Option<PathBuf>,
    batches: Batches<PathBuf>,
}

impl Glob {
    /// The path that the last item was about, if it was an error from the OS.
    ///
    /// The error itself is the OS's, so that it keeps its code, and has no room for a path.
    pub fn error_path(&self) -> Option<&Path> {
        self.batches.error_path()
    }
}

impl Stream for Glob {
    type Item = io::Result<PathBuf>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if let Some(pattern) = self.pattern.take() {
            self.batches.start(Search::new(&pattern)?);
        }
        self.batches.poll_next(cx)
    }
}

impl fmt::Debug for Glob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Glob").finish_non_exhaustive()
    }
}

/// What stands between two slashes of a pattern.
enum Part {
    Name(OsString),
    Wildcard(Pattern),
    AnyFolders,
}

impl Part {
    fn parse(text: &OsStr) -> io::Result<Self> {
        if text == "**" {
            return Ok(Self::AnyFolders);
        }
        if !text.as_bytes().iter().any(|byte| b"*?[".contains(byte)) {
            return Ok(Self::Name(text.to_owned()));
        }
        let pattern = match text.to_str() {
            Some(text) => Pattern::new(text).map_err(|error| error.msg),
            None => Err("a name with a wildcard must be UTF-8"),
        };
        pattern.map(Self::Wildcard).map_err(|why| {
            io::Error::new(
                ErrorKind::InvalidInput,
                format!("bad glob pattern at {text:?}: {why}"),
            )
        })
    }
}

enum Step {
    /// Look in a folder for children that match any of these parts, given by rising index.
    Enter(PathBuf, Vec<usize>),
    Report(Result<PathBuf, Failure>),
}

struct Search {
    /// Never ends with `AnyFolders`, and never has two of them in a row.
    parts: Vec<Part>,
    folders_only: bool,
    /// A stack: the last comes first.
    steps: Vec<Step>,
}

impl Search {
    fn new(pattern: &Path) -> io::Result<Self> {
        let mut parts = pattern
            .iter()
            .map(Part::parse)
            .collect::<io::Result<Vec<_>>>()?;
        parts.dedup_by(|a, b| matches!((a, b), (Part::AnyFolders, Part::AnyFolders)));
        if let Some(Part::AnyFolders) = parts.last() {
            parts.push(Part::parse("*".as_ref())?);
        }
        let folders_only = pattern.as_os_str().as_bytes().ends_with(b"/");
        let steps = parts
            .first()
            .map(|_| Step::Enter(PathBuf::new(), vec![0]))
            .into_iter()
            .collect();
        Ok(Self {
            parts,
            folders_only,
            steps,
        })
    }

    /// Adds the steps for the children of `folder`, so that they are done in order of name.
    fn enter(&mut self, folder: &Path, live: &[usize]) -> io::Result<()> {
        // A plain name needs no listing, which also serves `/`, `..` and unlistable folders.
        if let [index] = *live
            && let Part::Name(name) = &self.parts[index]
        {
            let name = name.clone();
            let file_type = fs::symlink_metadata(folder.join(&name))?.file_type();
            self.examine(folder, &name, file_type, live);
            return Ok(());
        }
        let listing = fs::read_dir(if folder == "" { Path::new(".") } else { folder })?;
        let mut children = Vec::new();
        for child in listing {
            let child = child?;
            match child.file_type() {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                file_type => children.push((child.file_name(), file_type?)),
            }
        }
        children.sort_unstable_by(|a, b| b.0.cmp(&a.0));
        for (name, file_type) in children {
            self.examine(folder, &name, file_type, live);
        }
        Ok(())
    }

    fn examine(&mut self, folder: &Path, name: &OsStr, file_type: FileType, live: &[usize]) {
        let mut next = Vec::new();
        let mut recursive = false;
        for &(mut index) in live {
            if let Part::AnyFolders = self.parts[index] {
                recursive = true;
                next.extend(file_type.is_dir().then_some(index));
                index += 1;
            }
            let matches = match &self.parts[index] {
                Part::Name(wanted) => wanted == name,
                Part::Wildcard(pattern) => pattern.matches(&name.to_string_lossy()),
                Part::AnyFolders => unreachable!("two `**` in a row were made one"),
            };
            next.extend(matches.then_some(index + 1));
        }
        if recursive && file_type.is_symlink() && is_loop(&folder.join(name)) {
            return self
                .steps
                .push(Step::Report(Err(link_loop(folder.join(name)))));
        }
        next.sort_unstable();
        next.dedup();
        let complete = next.pop_if(|index| *index == self.parts.len()).is_some();
        if !next.is_empty() && (file_type.is_dir() || file_type.is_symlink()) {
            self.steps.push(Step::Enter(folder.join(name), next));
        }
        if complete && (!self.folders_only || folder.join(name).is_dir()) {
            self.steps.push(Step::Report(Ok(folder.join(name))));
        }
    }
}

impl Iterator for Search {
    type Item = Finding<PathBuf>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(match self.steps.pop()? {
            Step::Report(item) => Some(item),
            Step::Enter(folder, live) => match self.enter(&folder, &live) {
                Err(error)
                    if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
                {
                    Some(Err(Failure {
                        error,
                        path: Some(folder),
                    }))
                }
                _ => None,
            },
        })
    }
}
