//! Blocking reads on the pool, for a `poll_` method that must lose no byte.
//!
//! The pool reads into a [`ReadBuffer`] that all the handles of a file share, and a poll takes from
//! it. So what a cancelled read fetched goes to the next read, on whichever handle, and however many
//! reads are cancelled only one thread waits. The lock is not held during the pool's read.

use std::io;
use std::mem::MaybeUninit;
use std::sync::Arc;

use tendu_executor::sync::{Mutex, MutexGuard};

use super::job_wait::Attempt;
use crate::sync::Notify;

/// Something that the pool can read.
pub(crate) trait BlockingRead: Clone + Send + 'static {
    fn buffer(&self) -> &ReadBuffer;

    fn read(&self, buf: &mut [u8]) -> io::Result<usize>;
}

/// Bytes that have left the OS and have not reached a caller.
#[derive(Default)]
pub(crate) struct ReadBuffer {
    contents: Mutex<Contents>,
    pub(crate) job_ended: Arc<Notify>,
}

#[derive(Default)]
pub(crate) struct Contents {
    job: Job,
    /// Jobs ever started. A job acts only while it is the latest.
    jobs: u64,
    bytes: Vec<u8>,
    taken: usize,
    /// The latest job read less than it asked for, or failed.
    end: Option<io::Result<()>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Job {
    #[default]
    None,
    Queued,
    Running,
}

impl ReadBuffer {
    /// Locks the contents, unless a job is queued or running.
    #[inline]
    pub(crate) fn lock_if_idle(&self) -> Option<MutexGuard<'_, Contents>> {
        Some(self.contents.lock()).filter(|contents| contents.job == Job::None)
    }

    /// Locks the contents, unless a job is running. A job that is only queued will not read. Its
    /// waiters are woken when the pool reaches it, as they would have been.
    #[inline]
    pub(crate) fn lock_and_withdraw(&self) -> Option<MutexGuard<'_, Contents>> {
        let mut contents = self.contents.lock();
        (contents.job != Job::Running).then(|| {
            contents.job = Job::None;
            contents
        })
    }
}

impl Contents {
    /// How many bytes wait to be taken.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.bytes.len() - self.taken
    }

    /// Whether the latest job met the end of the input or an error, and no caller has heard.
    #[inline]
    pub(crate) fn has_ended(&self) -> bool {
        self.end.is_some()
    }

    /// Adds bytes that were read without a job.
    pub(crate) fn extend(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.bytes.extend_from_slice(bytes);
            self.end = None;
        }
    }

    /// Forgets the bytes and the end, and frees their memory.
    pub(crate) fn clear(&mut self) {
        (self.bytes, self.taken, self.end) = (Vec::new(), 0, None);
    }

    /// Moves bytes to the start of `buf` and returns their count. With no bytes it returns the end
    /// or the error that a job met, if any.
    pub(crate) fn take(&mut self, buf: &mut [MaybeUninit<u8>]) -> Option<io::Result<usize>> {
        if self.len() == 0 {
            return Some(self.end.take()?.map(|()| 0));
        }
        let count = self.len().min(buf.len());
        buf[..count].write_copy_of_slice(&self.bytes[self.taken..][..count]);
        self.taken += count;
        if self.len() == 0 {
            let error = self.end.take().filter(Result::is_err);
            self.clear();
            self.end = error;
        }
        Some(Ok(count))
    }

    /// Asks for a job that adds up to `len` bytes from `source`, whose contents these are.
    pub(crate) fn fetch<R, S: BlockingRead>(
        &mut self,
        source: &S,
        len: usize,
    ) -> Attempt<R, impl FnOnce() + Send + use<R, S>> {
        self.job = Job::Queued;
        self.jobs += 1;
        let fetch = Fetch {
            source: source.clone(),
            number: self.jobs,
        };
        Attempt::Start(move || fetch.run(len))
    }
}

/// One job. Dropping it, after its read or instead of it, lets the waiters look again.
struct Fetch<S: BlockingRead> {
    source: S,
    number: u64,
}

impl<S: BlockingRead> Fetch<S> {
    /// The contents, unless this job has been withdrawn.
    fn contents(&self) -> Option<MutexGuard<'_, Contents>> {
        Some(self.source.buffer().contents.lock())
            .filter(|contents| contents.jobs == self.number && contents.job != Job::None)
    }

    fn run(self, len: usize) {
        match self.contents() {
            Some(mut contents) => contents.job = Job::Running,
            None => return,
        }
        let mut bytes = vec![0; len];
        let outcome = self.source.read(&mut bytes);
        bytes.truncate(*outcome.as_ref().unwrap_or(&0));
        let ended = bytes.len() < len;

        let mut contents = self.source.buffer().contents.lock();
        if contents.bytes.is_empty() {
            contents.bytes = bytes;
        } else {
            contents.bytes.extend(bytes);
        }
        contents.end = ended.then(|| outcome.map(drop));
    }
}

impl<S: BlockingRead> Drop for Fetch<S> {
    fn drop(&mut self) {
        if let Some(mut contents) = self.contents() {
            contents.job = Job::None;
        }
        self.source.buffer().job_ended.notify_waiters();
    }
}

#[cfg(all(test, not(tendu_loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_memory_goes_with_the_last_byte() {
        let mut contents = Contents::default();
        contents.extend(&[7; 4096]);
        let mut buf = [MaybeUninit::uninit(); 3000];
        let counts = [(); 2].map(|()| contents.take(&mut buf).unwrap().unwrap());
        assert_eq!((counts, contents.bytes.capacity()), ([3000, 1096], 0));
    }
}
