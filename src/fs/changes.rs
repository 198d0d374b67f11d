//! Keeps a cancelled change from landing on top of a later call.
//!
//! A change, such as a rename or a `set_len`, runs on the pool, and goes on if its future is dropped.
//! The drop then lists it here until it is over. Every call first looks for listed changes to its own
//! file or path. It withdraws those that have not begun, and waits for the others.
//!
//! The list is nearly always empty, and then costs a call one read of a counter.

use std::future::poll_fn;
use std::io;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll};

use slab::Slab;
use tendu_executor::sync::Mutex;

use crate::fork::PerProcess;
use crate::io::job::{job_error, on_pool};
use crate::io::job_wait::{Attempt, JobWait};
use crate::sync::Notify;
use crate::task::spawn_blocking;

/// What a call works on.
pub(super) enum Target {
    /// An open file and its clones, by the address of what they share.
    File(usize),
    /// A path and all that is under it. Links and `..` are not resolved, since that could block.
    Path(PathBuf),
    /// The two paths of a `rename`.
    Paths([PathBuf; 2]),
    /// A path that is looked up or opened, without what is under it.
    Lookup(PathBuf),
}

impl Target {
    pub(super) fn paths(&self) -> &[PathBuf] {
        match self {
            Target::File(_) => &[],
            Target::Path(path) | Target::Lookup(path) => std::slice::from_ref(path),
            Target::Paths(paths) => paths,
        }
    }

    /// Whether it matters that a change to this is made before a call on `later`.
    fn affects(&self, later: &Target) -> bool {
        let nested = |one: &Path, other: &Path| is_within(one, other) || is_within(other, one);
        let mut changed = self.paths().iter();
        match (self, later) {
            (Target::File(one), Target::File(other)) => one == other,
            (_, Target::Lookup(path)) => changed.any(|changed| is_within(path, changed)),
            _ => changed.any(|changed| later.paths().iter().any(|path| nested(changed, path))),
        }
    }
}

fn is_within(path: &Path, base: &Path) -> bool {
    match (path::absolute(path), path::absolute(base)) {
        (Ok(path), Ok(base)) => path.starts_with(base),
        _ => path.starts_with(base),
    }
}

struct Change {
    target: Target,
    /// Locked after the list, if both are.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    stage: Stage,
    /// Its key in the list, once it has been cancelled.
    listed: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Queued,
    Running,
    /// Made, or withdrawn.
    Over,
}

#[derive(Default)]
struct Cancelled {
    list: Mutex<Slab<Arc<Change>>>,
    /// The length of the list. Whoever reads a lower one also sees the change that has left.
    count: AtomicUsize,
    change_ended: Arc<Notify>,
}

static CANCELLED: PerProcess<Cancelled> = PerProcess::new();

/// Whether no cancelled change to `target` can land from now on.
#[inline]
pub(super) fn is_settled(target: &Target) -> bool {
    let count = CANCELLED
        .existing()
        .map(|it| it.count.load(Ordering::Acquire));
    count.unwrap_or(0) == 0 || withdraw(target)
}

/// Withdraws the listed changes to `target` that are queued. Returns whether none is running.
#[cold]
fn withdraw(target: &Target) -> bool {
    let mut settled = true;
    let list = CANCELLED.get().list.lock();
    for (_, change) in list.iter().filter(|it| it.1.target.affects(target)) {
        match &mut change.state.lock().stage {
            Stage::Running => settled = false,
            stage => *stage = Stage::Over,
        }
    }
    settled
}

/// Waits until [`is_settled`].
#[inline]
pub(super) fn poll_settled(
    cx: &mut Context<'_>,
    wait: &mut JobWait,
    target: &Target,
) -> Poll<io::Result<()>> {
    if is_settled(target) {
        return Poll::Ready(Ok(()));
    }
    wait.poll(cx, &CANCELLED.get().change_ended, || {
        match is_settled(target) {
            true => Attempt::<()>::Done(()),
            false => Attempt::Busy,
        }
    })
}

/// [`poll_settled`] as a future.
pub(super) async fn settled(target: &Target) -> io::Result<()> {
    let mut wait = JobWait::default();
    poll_fn(|cx| poll_settled(cx, &mut wait, target)).await
}

/// Runs `work` on the pool, after the cancelled changes to `target`. Shutdown waits for it.
pub(super) async fn make<R: Send + 'static>(
    target: Target,
    work: impl FnOnce(&Target) -> io::Result<R> + Send + 'static,
) -> io::Result<R> {
    let (_caller, job) = prepare(target, work).await?;
    spawn_blocking(job).await.map_err(job_error)?
}

/// As [`make`], but shutdown does not wait for it, and if it is cancelled in the queue it is not made.
pub(super) async fn make_abandonable<R: Send + 'static>(
    target: Target,
    work: impl FnOnce(&Target) -> io::Result<R> + Send + 'static,
) -> io::Result<R> {
    let (_caller, job) = prepare(target, work).await?;
    on_pool(job).await
}

async fn prepare<R>(
    target: Target,
    work: impl FnOnce(&Target) -> io::Result<R>,
) -> io::Result<(Caller, impl FnOnce() -> io::Result<R>)> {
    settled(&target).await?;
    let state = Mutex::default();
    let change = Arc::new(Change { target, state });
    let job = Job(Arc::clone(&change));
    Ok((Caller(change), move || match job.begin() {
        true => work(&job.0.target),
        // Only a change that has no caller any more is withdrawn.
        false => Err(io::ErrorKind::Interrupted.into()),
    }))
}

/// The future's part in a change. It lists the change if it is dropped too early.
struct Caller(Arc<Change>);

impl Drop for Caller {
    fn drop(&mut self) {
        if self.0.state.lock().stage == Stage::Over {
            return;
        }
        let mut list = CANCELLED.get().list.lock();
        let mut state = self.0.state.lock();
        if state.stage != Stage::Over {
            state.listed = Some(list.insert(Arc::clone(&self.0)));
            CANCELLED.get().count.store(list.len(), Ordering::Release);
        }
    }
}

/// The pool's part in a change. It is dropped after the work, or instead of it.
struct Job(Arc<Change>);

impl Job {
    fn begin(&self) -> bool {
        let stage = &mut self.0.state.lock().stage;
        if *stage == Stage::Queued {
            *stage = Stage::Running;
        }
        *stage == Stage::Running
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.stage = Stage::Over;
        let Some(key) = state.listed else {
            return;
        };
        drop(state);
        let mut list = CANCELLED.get().list.lock();
        list.remove(key);
        if list.is_empty() {
            *list = Slab::new();
        }
        CANCELLED.get().count.store(list.len(), Ordering::Release);
        drop(list);
        CANCELLED.get().change_ended.notify_waiters();
    }
}
