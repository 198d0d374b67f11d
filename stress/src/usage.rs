//! What the process holds: descriptors, threads and heap memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fs::{self, DirEntry};
use std::os::unix::fs::FileTypeExt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

/// Heap bytes that the libraries may keep for good. It is for the whole run and not for each round,
/// so a leak of a few bytes a round shows in the end.
const KEPT_FOR_GOOD: usize = 16 << 10;

/// How long threads may take to exit after a shutdown that went on in the background.
const PATIENCE: Duration = Duration::from_secs(30);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;
static HEAP_BYTES: AtomicUsize = AtomicUsize::new(0);

// SAFETY: every call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP_BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HEAP_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    descriptors: usize,
    /// Only Linux lists them.
    threads: Option<usize>,
    heap_bytes: usize,
}

impl Usage {
    pub fn now() -> Self {
        // Naming the frames of a stall loads the program's symbols, once for the whole process.
        backtrace::clear_symbol_cache();
        // No scenario opens a pipe, and a sanitizer keeps two once it has started its symbolizer.
        let is_pipe = |entry: &DirEntry| {
            fs::metadata(entry.path()).is_ok_and(|target| target.file_type().is_fifo())
        };
        let descriptors = fs::read_dir("/dev/fd").expect("descriptors can be listed");
        Self {
            descriptors: descriptors.flatten().filter(|it| !is_pipe(it)).count(),
            threads: fs::read_dir("/proc/self/task").map(Iterator::count).ok(),
            heap_bytes: HEAP_BYTES.load(Relaxed),
        }
    }

    /// Waits until the process holds no more than this again, and panics if it never does.
    pub fn await_return(self) {
        let start = Instant::now();
        loop {
            let now = Self::now();
            if now.descriptors == self.descriptors
                && now.threads <= self.threads
                && now.heap_bytes <= self.heap_bytes + KEPT_FOR_GOOD
            {
                return;
            }
            assert!(
                start.elapsed() < PATIENCE,
                "something has leaked: {self:?} became {now:?}"
            );
            thread::sleep(Duration::from_micros(200));
        }
    }
}
