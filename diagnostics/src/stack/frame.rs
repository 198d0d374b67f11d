//! Named frames, and the part of a stack that belongs to a task.

use std::collections::HashMap;
use std::ffi::{CStr, c_void};
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use super::origin::{self, Origin};

/// How many frames of a stack are printed.
const SHOWN: usize = 8;

/// One function call in a stack.
///
/// A program that was built without line tables has no files and lines, and a stripped one has no
/// function names either. `Display` gives as much as is known.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    function: Option<Arc<str>>,
    file: Option<Arc<str>>,
    line: Option<u32>,
    origin: Origin,
}

impl Frame {
    pub(crate) fn new(function: Option<&str>, file: Option<&str>, line: Option<u32>) -> Self {
        Self {
            origin: origin::of(function, file),
            function: function.map(Arc::from),
            file: file.map(Arc::from),
            // The compiler gives line 0 to code that it merged from several lines.
            line: line.filter(|&line| line > 0),
        }
    }

    /// The name of the function.
    pub fn function(&self) -> Option<&str> {
        self.function.as_deref()
    }

    /// The path of the source file, as it was when the program was built.
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// The line in that file, counted from 1.
    pub fn line(&self) -> Option<u32> {
        self.line
    }

    /// What tells one call site from another. A generic function has many names for one line.
    pub(crate) fn place(&self) -> (Option<Arc<str>>, Option<u32>) {
        let name = self.file.as_ref().or(self.function.as_ref());
        (name.cloned(), self.line)
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = self.file() {
            f.write_str(file)?;
            self.line.map_or(Ok(()), |line| write!(f, ":{line}"))?;
            return (self.function()).map_or(Ok(()), |function| write!(f, " in {function}"));
        }
        f.write_str(self.function().unwrap_or("an unknown function"))
    }
}

/// Names addresses, and remembers them. An address that is new loads the program's symbols, which
/// can take tens of megabytes, and they stay until [`unload`](Self::unload).
#[derive(Default)]
pub(crate) struct Symbols {
    known: HashMap<usize, Vec<Frame>>,
    /// When the loaded symbols were last needed.
    pub(crate) used_at: Option<Instant>,
}

impl Symbols {
    pub(crate) fn stack(&mut self, addresses: &[usize]) -> Stack {
        let frames = addresses.iter().flat_map(|&address| {
            let frames = self.known.entry(address).or_insert_with(|| {
                let frames = resolve(address);
                self.used_at = Some(Instant::now());
                frames
            });
            frames.clone()
        });
        Stack::of_task(frames)
    }

    pub(crate) fn unload(&mut self) {
        if self.used_at.take().is_some() {
            backtrace::clear_symbol_cache();
        }
    }
}

impl Drop for Symbols {
    fn drop(&mut self) {
        self.unload();
    }
}

/// The frames at a return address. There are several if calls were inlined.
fn resolve(address: usize) -> Vec<Frame> {
    if let Some(frame) = frame_in_libc(address) {
        return vec![frame];
    }
    let mut frames = Vec::new();
    backtrace::resolve(address as *mut c_void, |symbol| {
        let function = symbol.name().map(|name| format!("{name:#}"));
        let file = symbol.filename().map(|file| file.to_string_lossy());
        let frame = Frame::new(function.as_deref(), file.as_deref(), symbol.lineno());
        frames.push(frame);
    });
    frames
}

/// Names a frame of the C library by its exported symbols. Its lines are never shown, and where its
/// debug information is installed, unpacking that takes a tenth of a second.
fn frame_in_libc(address: usize) -> Option<Frame> {
    // SAFETY: all zeroes is a valid `Dl_info`. The loader gives null or C strings that last while
    // their library is loaded, and the symbol is read only for the C library, which always is.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address.wrapping_sub(1) as *const c_void, &raw mut info);
        let text =
            |it: *const libc::c_char| (!it.is_null()).then(|| CStr::from_ptr(it).to_str().ok())?;
        let is_libc = text(info.dli_fname)?.contains("/libc.so");
        is_libc.then(|| Frame::new(text(info.dli_sname), None, None))
    }
}

/// A task's frames, innermost first, without the runtime's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Stack {
    frames: Arc<[Frame]>,
    call_site: Option<usize>,
    /// Whether the thread waited for something that the user cannot move: in the runtime's own
    /// code, in the allocator, or for a library's own lock.
    pub(crate) is_out_of_reach: bool,
}

impl Stack {
    pub(crate) fn of_task(frames: impl Iterator<Item = Frame>) -> Self {
        let mut frames: Vec<_> = frames
            .take_while(|frame| frame.origin != Origin::TaskBoundary)
            .collect();
        let caller = frames.iter().position(|it| it.origin != Origin::System);
        let allocates = |frame: &Frame| {
            let name = frame.function().unwrap_or_default();
            let file = frame.file().unwrap_or_default();
            (["malloc", "realloc", "calloc", "free"].iter()).any(|end| name.ends_with(end))
                || file.ends_with("alloc/src/alloc.rs")
        };
        let locks = |frame: &Frame| {
            frame
                .function()
                .is_some_and(|it| it.ends_with("_contended"))
        };
        let is_out_of_reach = caller.is_some_and(|caller| {
            let (origin, inner) = (frames[caller].origin, &frames[..caller]);
            origin == Origin::Runtime
                || inner.iter().any(allocates)
                || origin != Origin::User && inner.iter().any(locks)
        });

        // The standard library's frames that the runtime called on its way in go with the runtime's.
        let is_tasks = |it: &Frame| !matches!(it.origin, Origin::System | Origin::Runtime);
        let outermost = frames.iter().rposition(is_tasks).map(|last| last + 1);
        frames.truncate(outermost.or(caller).unwrap_or(frames.len()));
        frames.retain(|frame| frame.origin != Origin::Runtime);

        let first = |origin| frames.iter().position(|frame| frame.origin == origin);
        Self {
            call_site: first(Origin::User).or_else(|| first(Origin::Unknown)),
            frames: frames.into(),
            is_out_of_reach,
        }
    }

    pub(crate) fn frames(&self) -> &[Frame] {
        &self.frames
    }

    /// The innermost frame of the user's own code.
    pub(crate) fn call_site(&self) -> Option<&Frame> {
        self.call_site.map(|index| &self.frames[index])
    }

    /// Whether the user's code would have files and lines if it were built with line tables.
    pub(crate) fn lacks_lines(&self) -> bool {
        let has_line = |it: &Frame| it.origin != Origin::System && it.file.is_some();
        match self.call_site() {
            Some(call) => call.file.is_none(),
            None => !self.frames.iter().any(has_line),
        }
    }

    /// The frames worth printing: the user's, or without a call site those of dependencies.
    pub(crate) fn callers(&self) -> impl Iterator<Item = &Frame> {
        let frames = &self.frames[self.first_caller()..];
        let is_shown = |it: &&Frame| {
            let may_be_users = it.origin == Origin::Unknown && frames[0].file.is_none();
            it.origin == frames[0].origin || may_be_users
        };
        frames.iter().filter(is_shown).take(SHOWN)
    }

    fn first_caller(&self) -> usize {
        let outside_system = || (self.frames.iter()).position(|it| it.origin != Origin::System);
        (self.call_site.or_else(outside_system)).unwrap_or(self.frames.len())
    }
}

/// The function that blocks and its callers, on indented lines that each start with a line break.
impl fmt::Display for Stack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let callee = self.frames[..self.first_caller()].last();
        (callee.into_iter().chain(self.callers())).try_for_each(|frame| match frame.function() {
            // The path of a file in the standard library helps nobody.
            Some(function) if frame.origin == Origin::System => write!(f, "\n    at {function}"),
            _ => write!(f, "\n    at {frame}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_librarys_own_lock_is_out_of_the_users_reach_but_its_other_waits_are_not() {
        let (library, user) = (
            "/cargo/registry/src/a/pool-1.0.0/src/lib.rs",
            "/app/src/main.rs",
        );
        let is_out_of_reach = |wait, caller| {
            let frames = [(wait, None), ("f", Some(caller)), ("g", Some(user))];
            let frames = frames.map(|(function, file)| Frame::new(Some(function), file, Some(1)));
            Stack::of_task(frames.into_iter()).is_out_of_reach
        };
        let lock = "std::sys::sync::mutex::futex::Mutex::lock_contended";
        assert!(is_out_of_reach(lock, library));
        assert!(!is_out_of_reach(lock, user));
        assert!(!is_out_of_reach("fsync", library));
    }
}
