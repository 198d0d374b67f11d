//! Turns a blocking search of folders into a stream, a batch for each trip to the pool.
//!
//! The next batch is fetched while the caller takes the present one, and no further. So at most
//! two batches are in memory, no pool thread waits for a slow caller, and a search whose stream
//! was dropped stops within one batch.

use std::io;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::vec;

use tendu_executor::coop::poll_budgeted;

use crate::io::job::job_error;
use crate::task::{JoinHandle, spawn_abandonable};

/// Entries examined for the first batch: most folders whole, yet soon over on a slow mount.
const FIRST_BATCH: usize = 128;
/// Batches double up to this many entries, about a millisecond's work beside which a trip is free.
const LARGEST_BATCH: usize = 2048;

/// An OS error, and beside it the path that it is about. An `io::Error` cannot hold both a path
/// and the OS's code.
pub(super) struct Failure {
    pub(super) error: io::Error,
    pub(super) path: Option<PathBuf>,
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self { error, path: None }
    }
}

/// What came of examining one entry. `None` is an entry that was passed over.
pub(super) type Finding<T> = Option<Result<T, Failure>>;

type Search<T> = Box<dyn Iterator<Item = Finding<T>> + Send>;

/// What one trip brings back.
pub(super) struct Batch<T> {
    items: Vec<Result<T, Failure>>,
    /// The search, unless it has ended, and the size of its next batch.
    rest: Option<(Search<T>, usize)>,
}

impl<T> Batch<T> {
    /// Runs the start of `search`, blocking.
    pub(super) fn first(search: impl Iterator<Item = Finding<T>> + Send + 'static) -> Self {
        Self::fetch(Box::new(search), FIRST_BATCH)
    }

    fn fetch(mut search: Search<T>, size: usize) -> Self {
        let mut examined = 0;
        let items = search
            .by_ref()
            .take(size)
            .inspect(|_| examined += 1)
            .flatten()
            .collect();
        Self {
            items,
            rest: (examined == size).then_some((search, LARGEST_BATCH.min(size * 2))),
        }
    }
}

pub(super) struct Batches<T> {
    items: vec::IntoIter<Result<T, Failure>>,
    next: Option<JoinHandle<Batch<T>>>,
    error_path: Option<PathBuf>,
}

impl<T: Send + 'static> Batches<T> {
    /// A stream with nothing in it until it is given a search or a batch.
    pub(super) fn new() -> Self {
        Self {
            items: Vec::new().into_iter(),
            next: None,
            error_path: None,
        }
    }

    pub(super) fn start(&mut self, search: impl Iterator<Item = Finding<T>> + Send + 'static) {
        self.next = Some(spawn_abandonable(move || Batch::first(search)));
    }

    pub(super) fn accept(&mut self, batch: Batch<T>) {
        self.items = batch.items.into_iter();
        self.next = batch
            .rest
            .map(|(search, size)| spawn_abandonable(move || Batch::fetch(search, size)));
    }

    /// The path of the last item, if that was an error that has one.
    pub(super) fn error_path(&self) -> Option<&Path> {
        self.error_path.as_deref()
    }

    pub(super) fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<io::Result<T>>> {
        poll_budgeted(cx, |cx| {
            self.error_path = None;
            loop {
                if let Some(item) = self.items.next() {
                    return Poll::Ready(Some(item.map_err(|failure| {
                        self.error_path = failure.path;
                        failure.error
                    })));
                }
                let Some(job) = &mut self.next else {
                    return Poll::Ready(None);
                };
                let batch = ready!(Pin::new(job).poll(cx));
                self.next = None;
                self.accept(batch.map_err(job_error)?);
            }
        })
    }
}
