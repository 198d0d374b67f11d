//! Reading and writing at an offset, which leaves the cursor alone.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::ptr;
use std::task::{Poll, ready};

use rustix::io::{pread, pwrite, retry_on_intr};
use tendu_executor::coop::poll_budgeted;

use super::File;
use super::page_cache::Cached;
use crate::fs::changes;
use crate::io::spend_budget_on;

impl File {
    /// Reads from `offset` without moving the cursor, and returns the count.
    ///
    /// On a regular file the count is short only at the end of the file, where it is 0, or at
    /// [`max_buf_size`](Self::max_buf_size).
    ///
    /// # Errors
    ///
    /// Those of `pread`.
    ///
    /// # Cancel safety
    ///
    /// A cancelled call has no effect.
    pub async fn read_at(&self, buf: &mut [u8], offset: u64) -> io::Result<usize> {
        let len = buf.len().min(self.max_buf_size);
        let buf = &mut buf[..len];
        if len == 0 {
            return Ok(0);
        }
        let read_cached = |buf: &mut [u8]| {
            // SAFETY: the two slice types have one layout, and only the OS writes through this one,
            // so the bytes stay initialised.
            let buf = unsafe { &mut *(ptr::from_mut(buf) as *mut [MaybeUninit<u8>]) };
            match self.descriptor.read_cached(buf, Some(offset)) {
                Cached::All(count) => Ok(count),
                Cached::Part(_) => Err(ErrorKind::WouldBlock.into()),
            }
        };
        if let Ok(count) = self.transfer(|| read_cached(buf)).await {
            return Ok(count);
        }
        let read = self.observe(move |file| {
            let mut bytes = vec![0; len];
            let count = retry_on_intr(|| pread(file, &mut bytes[..], offset))?;
            Ok((bytes, count))
        });
        let (bytes, count) = read.await?;
        buf[..count].copy_from_slice(&bytes[..count]);
        Ok(count)
    }

    /// Fills `buf` from `offset` without moving the cursor.
    ///
    /// # Errors
    ///
    /// `UnexpectedEof` if the file ends first, and those of `pread`.
    ///
    /// # Cancel safety
    ///
    /// A cancelled call may have filled part of `buf`, and has no other effect.
    pub async fn read_exact_at(&self, mut buf: &mut [u8], mut offset: u64) -> io::Result<()> {
        while !buf.is_empty() {
            let count = self.read_at(buf, offset).await?;
            if count == 0 {
                let message = "the file ended before the buffer was full";
                return Err(io::Error::new(ErrorKind::UnexpectedEof, message));
            }
            buf = &mut buf[count..];
            offset += count as u64;
        }
        Ok(())
    }

    /// Writes at `offset` without moving the cursor, and returns the count, which can be short.
    ///
    /// On Linux, a file that was opened to append ignores the offset.
    ///
    /// # Errors
    ///
    /// Those of `pwrite`.
    ///
    /// # Cancel safety
    ///
    /// A cancelled call has written nothing.
    pub async fn write_at(&self, buf: &[u8], offset: u64) -> io::Result<usize> {
        let buf = &buf[..buf.len().min(self.max_buf_size)];
        self.transfer(|| {
            let count = retry_on_intr(|| pwrite(self, buf, offset))?;
            self.descriptor.set_modified();
            Ok(count)
        })
        .await
    }

    /// Writes all of `buf` at `offset` without moving the cursor.
    ///
    /// # Errors
    ///
    /// Those of `pwrite`. The start of `buf` may have been written.
    ///
    /// # Cancel safety
    ///
    /// A cancelled call may have written the start of `buf`, and writes no more.
    pub async fn write_all_at(&self, mut buf: &[u8], mut offset: u64) -> io::Result<()> {
        while !buf.is_empty() {
            let count = self.write_at(buf, offset).await?;
            if count == 0 {
                return Err(io::Error::new(
                    ErrorKind::WriteZero,
                    "the file takes no more bytes",
                ));
            }
            buf = &buf[count..];
            offset += count as u64;
        }
        Ok(())
    }

    /// Makes a read or a write on this thread, in its turn, and pays for it from the task's budget.
    async fn transfer(&self, mut call: impl FnMut() -> io::Result<usize>) -> io::Result<usize> {
        changes::settled(&self.descriptor.target()).await?;
        poll_fn(|cx| {
            let count = ready!(poll_budgeted(cx, |_| Poll::Ready(call())))?;
            spend_budget_on(cx, count);
            Poll::Ready(Ok(count))
        })
        .await
    }
}
