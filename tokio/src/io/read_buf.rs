//! [`ReadBuf`], and the ways in which the helpers lend memory to a reader.
//!
//! The invariant is `filled <= initialized <= memory.len()`, where the first `initialized` bytes
//! of `memory` are initialised. No safe method stores an uninitialised byte anywhere.

use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, io, ptr};

use bytes::BufMut;
use bytes::buf::UninitSlice;

use super::AsyncRead;

/// The memory that a read fills, which need not be initialised.
///
/// It knows how much of its start is *filled* with data, and how much, at least as much, is
/// *initialised*. So a reader that can write to raw memory never zeroes it, and one that needs a
/// `&mut [u8]` zeroes each byte once.
///
/// ```
/// use std::mem::MaybeUninit;
/// use tokio::io::ReadBuf;
///
/// let mut memory = [MaybeUninit::uninit(); 8];
/// let mut buf = ReadBuf::uninit(&mut memory);
/// buf.put_slice(b"ab");
/// buf.initialize_unfilled_to(3)[0] = b'c';
/// buf.advance(1);
/// assert_eq!(buf.filled(), b"abc");
/// assert_eq!(buf.initialized(), b"abc\0\0");
/// ```
pub struct ReadBuf<'a> {
    memory: &'a mut [MaybeUninit<u8>],
    filled: usize,
    initialized: usize,
}

impl<'a> ReadBuf<'a> {
    /// An empty buffer over memory that is all initialised.
    #[inline]
    pub fn new(buf: &'a mut [u8]) -> Self {
        Self {
            filled: 0,
            initialized: buf.len(),
            // SAFETY: the two slice types have one layout, and this type never makes a byte
            // uninitialised.
            memory: unsafe { &mut *(ptr::from_mut(buf) as *mut [MaybeUninit<u8>]) },
        }
    }

    /// An empty buffer over memory of which none is known to be initialised.
    #[inline]
    pub fn uninit(buf: &'a mut [MaybeUninit<u8>]) -> Self {
        Self {
            memory: buf,
            filled: 0,
            initialized: 0,
        }
    }

    /// The size of the whole memory.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.memory.len()
    }

    /// The size of the part that is not filled.
    #[inline]
    pub fn remaining(&self) -> usize {
        self.memory.len() - self.filled
    }

    /// The data.
    #[inline]
    pub fn filled(&self) -> &[u8] {
        // SAFETY: the filled part is within the initialised part.
        unsafe { self.memory.get_unchecked(..self.filled).assume_init_ref() }
    }

    /// The data, to change in place.
    #[inline]
    pub fn filled_mut(&mut self) -> &mut [u8] {
        let end = self.filled;
        &mut self.initialized_mut()[..end]
    }

    /// The data, and the initialised bytes after it.
    #[inline]
    pub fn initialized(&self) -> &[u8] {
        // SAFETY: the module's invariant.
        unsafe { self.memory[..self.initialized].assume_init_ref() }
    }

    /// The data and the initialised bytes after it, to change in place.
    #[inline]
    pub fn initialized_mut(&mut self) -> &mut [u8] {
        // SAFETY: the module's invariant.
        unsafe { self.memory[..self.initialized].assume_init_mut() }
    }

    /// The whole memory.
    ///
    /// # Safety
    ///
    /// The caller stores only initialised bytes through it, also beyond the part that this buffer
    /// knows to be initialised.
    #[inline]
    pub unsafe fn inner_mut(&mut self) -> &mut [MaybeUninit<u8>] {
        self.memory
    }

    /// The memory after the data.
    ///
    /// # Safety
    ///
    /// As for [`inner_mut`](Self::inner_mut).
    #[inline]
    pub unsafe fn unfilled_mut(&mut self) -> &mut [MaybeUninit<u8>] {
        &mut self.memory[self.filled..]
    }

    /// A buffer over the next `n` unfilled bytes, or over all that remain if those are fewer. What
    /// is put there does not count as filled here.
    #[inline]
    pub fn take(&mut self, n: usize) -> ReadBuf<'_> {
        let len = n.min(self.remaining());
        ReadBuf {
            memory: &mut self.memory[self.filled..][..len],
            filled: 0,
            initialized: len.min(self.initialized - self.filled),
        }
    }

    /// The memory after the data, with zeros in any of it that was not initialised.
    #[inline]
    pub fn initialize_unfilled(&mut self) -> &mut [u8] {
        self.initialize_unfilled_to(self.remaining())
    }

    /// The `n` bytes after the data, with zeros in any that were not initialised.
    ///
    /// # Panics
    ///
    /// If fewer than `n` remain.
    #[inline]
    #[track_caller]
    pub fn initialize_unfilled_to(&mut self, n: usize) -> &mut [u8] {
        let span = self.filled..self.end_after(n);
        if let Some(raw) = self.memory.get_mut(self.initialized..span.end) {
            raw.fill(MaybeUninit::new(0));
            self.initialized = span.end;
        }
        &mut self.initialized_mut()[span]
    }

    /// Records that the `n` bytes after the data are initialised. It forgets none that were.
    ///
    /// # Safety
    ///
    /// Those bytes exist and are initialised.
    #[inline]
    pub unsafe fn assume_init(&mut self, n: usize) {
        self.initialized = self.initialized.max(self.filled + n);
    }

    /// Appends a copy of `buf` to the data.
    ///
    /// # Panics
    ///
    /// If it does not fit.
    #[inline]
    #[track_caller]
    pub fn put_slice(&mut self, buf: &[u8]) {
        let end = self.end_after(buf.len());
        self.memory[self.filled..end].write_copy_of_slice(buf);
        self.filled = end;
        self.initialized = self.initialized.max(end);
    }

    /// Counts the next `n` bytes as data.
    ///
    /// # Panics
    ///
    /// If they are not all initialised.
    #[inline]
    #[track_caller]
    pub fn advance(&mut self, n: usize) {
        self.set_filled(self.filled.saturating_add(n));
    }

    /// Counts the first `n` bytes as the data, which may make it longer or shorter.
    ///
    /// # Panics
    ///
    /// If they are not all initialised.
    #[inline]
    #[track_caller]
    pub fn set_filled(&mut self, n: usize) {
        if n > self.initialized {
            beyond("initialised", n, self.initialized);
        }
        self.filled = n;
    }

    /// Makes the data empty. The bytes stay as they are, and stay initialised.
    #[inline]
    pub fn clear(&mut self) {
        self.filled = 0;
    }

    /// Appends as much of `bytes` as fits, and returns how much that is.
    #[inline]
    pub(super) fn put_prefix(&mut self, bytes: &[u8]) -> usize {
        // With a branch for each case, a caller's constant size reaches the copy.
        if let Some(prefix) = bytes.get(..self.remaining()) {
            self.put_slice(prefix);
            prefix.len()
        } else {
            self.put_slice(bytes);
            bytes.len()
        }
    }

    /// Has `reader` append at most `limit` bytes, and returns how many it did.
    ///
    /// # Panics
    ///
    /// If the reader puts another `ReadBuf` in the place of the one that it is lent. Its counts
    /// would then describe other memory, and trusting them would expose uninitialised bytes.
    #[inline]
    pub(super) fn poll_fill_from<R: AsyncRead + ?Sized>(
        &mut self,
        reader: Pin<&mut R>,
        cx: &mut Context<'_>,
        limit: usize,
    ) -> Poll<io::Result<usize>> {
        let mut lent = self.take(limit);
        let memory = ptr::from_ref(&*lent.memory);
        let outcome = reader.poll_read(cx, &mut lent);
        assert!(
            ptr::eq(memory, lent.memory),
            "an `AsyncRead` replaced the `ReadBuf` that it was to fill"
        );
        let (count, initialized) = (lent.filled, lent.initialized);
        self.initialized = self.initialized.max(self.filled + initialized);
        ready!(outcome)?;
        self.filled += count;
        Poll::Ready(Ok(count))
    }

    #[inline]
    #[track_caller]
    fn end_after(&self, count: usize) -> usize {
        if count > self.remaining() {
            beyond("unfilled", count, self.remaining());
        }
        self.filled + count
    }
}

#[cold]
#[track_caller]
fn beyond(part: &str, wanted: usize, present: usize) -> ! {
    panic!("this needs {wanted} {part} byte(s) in the `ReadBuf`, which has {present}")
}

// SAFETY: `chunk_mut` is all the memory that `remaining_mut` counts, and an `UninitSlice` cannot
// store an uninitialised byte.
unsafe impl BufMut for ReadBuf<'_> {
    #[inline]
    fn remaining_mut(&self) -> usize {
        self.remaining()
    }

    #[inline]
    fn chunk_mut(&mut self) -> &mut UninitSlice {
        UninitSlice::uninit(&mut self.memory[self.filled..])
    }

    #[inline]
    unsafe fn advance_mut(&mut self, count: usize) {
        self.filled = self.end_after(count);
        self.initialized = self.initialized.max(self.filled);
    }
}

impl fmt::Debug for ReadBuf<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (filled, initialized, capacity) = (self.filled, self.initialized, self.capacity());
        write!(
            f,
            "ReadBuf {{ filled: {filled}, initialized: {initialized}, capacity: {capacity} }}"
        )
    }
}

/// Makes one read into the free space of `sink`, and returns the count.
#[inline]
pub(super) fn poll_read_into<R: AsyncRead + ?Sized, B: BufMut + ?Sized>(
    reader: Pin<&mut R>,
    cx: &mut Context<'_>,
    sink: &mut B,
) -> Poll<io::Result<usize>> {
    // SAFETY: a `ReadBuf` stores only initialised bytes.
    let mut space = ReadBuf::uninit(unsafe { sink.chunk_mut().as_uninit_slice_mut() });
    let count = ready!(space.poll_fill_from(reader, cx, usize::MAX))?;
    // SAFETY: that many bytes at the start of the chunk are filled.
    unsafe { sink.advance_mut(count) };
    Poll::Ready(Ok(count))
}

/// Reads to the end of a vector many times over, and initialises its spare capacity at most once.
#[derive(Debug)]
pub(super) struct Appender<V> {
    vector: V,
    /// How much of the start of the spare capacity is initialised.
    initialized: usize,
}

impl<V: std::borrow::BorrowMut<Vec<u8>>> Appender<V> {
    /// `vector` is a `Vec<u8>` or a reference to one, so nothing else changes it meanwhile.
    pub(super) fn new(vector: V) -> Self {
        Self {
            vector,
            initialized: 0,
        }
    }

    /// The vector, for any other use.
    pub(super) fn vector(&mut self) -> &mut Vec<u8> {
        self.initialized = 0;
        self.vector.borrow_mut()
    }

    pub(super) fn is_full(&self) -> bool {
        let vector = self.vector.borrow();
        vector.len() == vector.capacity()
    }

    /// Makes one read into the spare capacity, and returns the count.
    pub(super) fn poll_append<R: AsyncRead + ?Sized>(
        &mut self,
        reader: Pin<&mut R>,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<usize>> {
        let vector = self.vector.borrow_mut();
        let mut space = ReadBuf::uninit(vector.spare_capacity_mut());
        space.initialized = self.initialized;
        let outcome = space.poll_fill_from(reader, cx, usize::MAX);
        let count = space.filled;
        self.initialized = space.initialized - count;
        // SAFETY: that many bytes at the start of the spare capacity are filled.
        unsafe { vector.set_len(vector.len() + count) };
        outcome
    }
}
