//! A group of tasks that are joined in the order they finish.
//!
//! The set keeps the [`JoinHandle`]s, and does not poll them while their tasks run. Each task
//! carries an [`EndGuard`] that is dropped with its future, however that ends, and puts the task's
//! key on a list. So joining looks only at tasks that have ended, and costs the same in a set of
//! any size.
//!
//! Invariant: every handle in the set has its key on the list once, or has a live guard. The
//! joiner stores its waker in the critical section in which it finds the list empty, and a guard
//! takes the waker in the one in which it adds its key, so no wake is missed.
//!
//! A guard is dropped just before the task's result is stored, with no user code between. A
//! joiner that comes in that gap waits on the handle itself.
//!
//! The future of a local task may be leaked instead of dropped. So its guard is the waker that its
//! handle holds, which is spent just after the task ends in either way.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker, ready};
use std::{fmt, mem, panic, thread};

use pin_project_lite::pin_project;
use tendu_executor::coop::unconstrained;
use tendu_executor::sync::Mutex;
use tendu_executor::wake_all;
use tendu_reactor::{Key, Slab};

use super::{AbortHandle, Id, JoinError, JoinHandle, LocalSet, boxed_if_large};
use crate::runtime::Handle;

/// The keys that a list keeps room for after a burst.
const KEPT_KEYS: usize = 1024;

/// A group of tasks with one output type, which are joined in the order they finish.
///
/// Dropping the set aborts the tasks that are still in it.
///
/// # Examples
///
/// ```
/// use tendu::task::JoinSet;
///
/// # #[tendu::main]
/// # async fn main() {
/// let mut squares = JoinSet::new();
/// for number in 1..=3 {
///     squares.spawn(async move { number * number });
/// }
///
/// let mut sum = 0;
/// while let Some(square) = squares.join_next().await {
///     sum += square.unwrap();
/// }
/// assert_eq!(sum, 14);
/// # }
/// ```
pub struct JoinSet<T> {
    tasks: Slab<JoinHandle<T>>,
    len: usize,
    /// Keys taken from `shared` and not yet joined, oldest first.
    ended: VecDeque<Key>,
    shared: Arc<Mutex<Shared>>,
}

#[derive(Default)]
struct Shared {
    ended: VecDeque<Key>,
    joiner: Option<Waker>,
}

impl<T> JoinSet<T> {
    /// An empty set.
    pub fn new() -> Self {
        JoinSet {
            tasks: Slab::default(),
            len: 0,
            ended: VecDeque::new(),
            shared: Arc::new(Mutex::new(Shared::default())),
        }
    }

    /// How many tasks have not been joined, finished or not.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there is no task to join.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Aborts every task. They stay in the set, and each is joined with a cancellation error, or
    /// with its output if it finishes first. A blocking job that has started runs to its end.
    pub fn abort_all(&mut self) {
        for task in self.tasks.values() {
            task.abort();
        }
    }
}

impl<T: 'static> JoinSet<T> {
    /// Starts a task in the set, as [`spawn`](super::spawn()) does.
    #[track_caller]
    pub fn spawn<F>(&mut self, task: F) -> AbortHandle
    where
        F: Future<Output = T> + Send + 'static,
        T: Send,
    {
        let (vacancy, guard) = self.vacancy();
        boxed_if_large!(Box::pin, F, |task| {
            vacancy.fill(super::spawn(Member::new(task, guard)))
        })
    }

    /// Starts a task in the set, on the given runtime.
    #[track_caller]
    pub fn spawn_on<F>(&mut self, task: F, handle: &Handle) -> AbortHandle
    where
        F: Future<Output = T> + Send + 'static,
        T: Send,
    {
        let (vacancy, guard) = self.vacancy();
        boxed_if_large!(Box::pin, F, |task| {
            vacancy.fill(handle.spawn(Member::new(task, guard)))
        })
    }

    /// Starts a task that need not be `Send` in the set.
    ///
    /// If its runtime is dropped on another thread, the task is leaked, and joined as cancelled.
    ///
    /// # Panics
    ///
    /// Where [`spawn_local`](super::spawn_local) does.
    #[track_caller]
    pub fn spawn_local<F>(&mut self, task: F) -> AbortHandle
    where
        F: Future<Output = T> + 'static,
    {
        let task = boxed_if_large!(Box::pin, F, |task| super::spawn_local(task));
        self.adopt_local(task)
    }

    /// Starts a task that need not be `Send` in the set, on the given [`LocalSet`].
    #[track_caller]
    pub fn spawn_local_on<F>(&mut self, task: F, local_set: &LocalSet) -> AbortHandle
    where
        F: Future<Output = T> + 'static,
    {
        let task = boxed_if_large!(Box::pin, F, |task| local_set.spawn_local(task));
        self.adopt_local(task)
    }

    fn adopt_local(&mut self, mut task: JoinHandle<T>) -> AbortHandle {
        let (vacancy, guard) = self.vacancy();
        // It runs only on this thread, so it cannot end between the test and the poll.
        if !task.is_finished() {
            let waker = Waker::from(Arc::new(guard));
            let _ = pin!(unconstrained(&mut task)).poll(&mut Context::from_waker(&waker));
        }
        vacancy.fill(task)
    }

    /// Starts a blocking job in the set, as [`spawn_blocking`](super::spawn_blocking) does.
    #[track_caller]
    pub fn spawn_blocking<F>(&mut self, f: F) -> AbortHandle
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send,
    {
        let (vacancy, guard) = self.vacancy();
        boxed_if_large!(Box::new, F, |f| {
            vacancy.fill(super::spawn_blocking(Member::new(f, guard).into_job()))
        })
    }

    /// Starts a blocking job in the set, on the given runtime.
    #[track_caller]
    pub fn spawn_blocking_on<F>(&mut self, f: F, handle: &Handle) -> AbortHandle
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send,
    {
        let (vacancy, guard) = self.vacancy();
        boxed_if_large!(Box::new, F, |f| {
            vacancy.fill(handle.spawn_blocking(Member::new(f, guard).into_job()))
        })
    }

    fn vacancy(&mut self) -> (Vacancy<'_, T>, EndGuard) {
        let guard = EndGuard {
            shared: self.shared.clone(),
            key: self.tasks.vacant_key(),
        };
        (Vacancy(self), guard)
    }

    /// Waits for a task to finish and removes it. `None` means that the set is empty.
    ///
    /// # Errors
    ///
    /// A task that panicked or was cancelled gives its [`JoinError`].
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped before it finishes, no task has been removed.
    pub async fn join_next(&mut self) -> Option<Result<T, JoinError>> {
        poll_fn(|cx| self.poll_join_next(cx)).await
    }

    /// Like [`join_next`](Self::join_next), with the task's id. An error has its own
    /// [`id`](JoinError::id).
    pub async fn join_next_with_id(&mut self) -> Option<Result<(Id, T), JoinError>> {
        poll_fn(|cx| self.poll_join_next_with_id(cx)).await
    }

    /// Removes a task that has finished. `None` means that there is none now.
    pub fn try_join_next(&mut self) -> Option<Result<T, JoinError>> {
        let (_, result) = self.try_join()?;
        Some(result)
    }

    /// Like [`try_join_next`](Self::try_join_next), with the task's id.
    pub fn try_join_next_with_id(&mut self) -> Option<Result<(Id, T), JoinError>> {
        self.try_join().map(with_id)
    }

    /// The poll form of [`join_next`](Self::join_next). Only the waker of the latest call is
    /// woken. It spends the task's budget.
    pub fn poll_join_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<T, JoinError>>> {
        Poll::Ready(ready!(self.poll_join(cx)).map(|(_, result)| result))
    }

    /// The poll form of [`join_next_with_id`](Self::join_next_with_id).
    pub fn poll_join_next_with_id(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<(Id, T), JoinError>>> {
        Poll::Ready(ready!(self.poll_join(cx)).map(with_id))
    }

    /// Waits for every task, and returns the outputs in the order they finished.
    ///
    /// # Panics
    ///
    /// If a task panics, with that panic, or if one is cancelled. The others are aborted. Call
    /// [`join_next`](Self::join_next) in a loop to handle those cases.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future aborts the tasks that are left and drops the outputs so far.
    pub async fn join_all(mut self) -> Vec<T> {
        let mut outputs = Vec::with_capacity(self.len());
        while let Some(result) = self.join_next().await {
            outputs.push(result.unwrap_or_else(|error| match error.try_into_panic() {
                Ok(payload) => panic::resume_unwind(payload),
                Err(error) => panic!("`JoinSet::join_all` has no output to return: {error}"),
            }));
        }
        outputs
    }

    /// Aborts every task and waits until all have ended. Their outputs and panics are dropped.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped after its first poll, the tasks left in the set are aborted.
    pub async fn shutdown(&mut self) {
        self.abort_all();
        while self.join_next().await.is_some() {}
    }

    /// Removes every task from the set, and lets them all run on.
    pub fn detach_all(&mut self) {
        // The detached tasks' guards go to the old list, where they match no new key.
        let mut old = mem::take(self);
        old.tasks = Slab::default();
    }

    fn poll_join(&mut self, cx: &mut Context<'_>) -> Poll<Option<Joined<T>>> {
        if self.is_empty() {
            return Poll::Ready(None);
        }
        if self.ended.is_empty() {
            // Wakers are user code: this one and the one it replaces are dropped after the lock.
            let mut waker = Some(cx.waker().clone());
            let mut shared = self.shared.lock();
            if shared.ended.is_empty() {
                mem::swap(&mut shared.joiner, &mut waker);
                return Poll::Pending;
            }
            mem::swap(&mut shared.ended, &mut self.ended);
        }
        self.poll_ended(0, cx).map(Some)
    }

    fn try_join(&mut self) -> Option<Joined<T>> {
        let position = self.first_finished().or_else(|| {
            let mut shared = self.shared.lock();
            self.ended.append(&mut shared.ended);
            shared.ended.shrink_to(KEPT_KEYS);
            drop(shared);
            self.first_finished()
        })?;
        loop {
            let join = pin!(unconstrained(poll_fn(|cx| self.poll_ended(position, cx))));
            match join.poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(joined) => return Some(joined),
                // Its thread is a few instructions from storing the result.
                Poll::Pending => thread::yield_now(),
            }
        }
    }

    /// The first task that the caller could have seen finished, through its [`AbortHandle`]. It
    /// passes over at most one task per thread.
    fn first_finished(&self) -> Option<usize> {
        self.ended.iter().position(|&key| {
            let task = &self.tasks[key];
            task.is_finished() || task.abort_handle().is_finished()
        })
    }

    fn poll_ended(&mut self, position: usize, cx: &mut Context<'_>) -> Poll<Joined<T>> {
        let key = self.ended[position];
        let result = ready!(Pin::new(&mut self.tasks[key]).poll(cx));
        self.ended.remove(position);
        let task = self.tasks.remove(key).expect("it has just been polled");
        self.len -= 1;
        if self.ended.is_empty() && self.ended.capacity() > KEPT_KEYS {
            self.ended = VecDeque::new();
        }
        Poll::Ready((task, result))
    }
}

/// A result, and the spent handle that it came from.
type Joined<T> = (JoinHandle<T>, Result<T, JoinError>);

fn with_id<T>((task, result): Joined<T>) -> Result<(Id, T), JoinError> {
    result.map(|output| (task.id(), output))
}

impl<T> Drop for JoinSet<T> {
    fn drop(&mut self) {
        let joiner = self.shared.lock().joiner.take();
        self.abort_all();
        drop(joiner);
    }
}

impl<T> Default for JoinSet<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for JoinSet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinSet").field("len", &self.len()).finish()
    }
}

/// Spawns each future in the set.
impl<T: Send + 'static, F: Future<Output = T> + Send + 'static> Extend<F> for JoinSet<T> {
    #[track_caller]
    fn extend<I: IntoIterator<Item = F>>(&mut self, tasks: I) {
        for task in tasks {
            self.spawn(task);
        }
    }
}

/// Spawns each future in a new set.
impl<T: Send + 'static, F: Future<Output = T> + Send + 'static> FromIterator<F> for JoinSet<T> {
    #[track_caller]
    fn from_iter<I: IntoIterator<Item = F>>(tasks: I) -> Self {
        let mut set = Self::new();
        set.extend(tasks);
        set
    }
}

/// The place of a task that is being spawned.
struct Vacancy<'a, T>(&'a mut JoinSet<T>);

impl<T> Vacancy<'_, T> {
    fn fill(self, task: JoinHandle<T>) -> AbortHandle {
        let abort = task.abort_handle();
        self.0.tasks.insert(task);
        self.0.len += 1;
        mem::forget(self);
        abort
    }
}

impl<T> Drop for Vacancy<'_, T> {
    /// The spawn has panicked and dropped the guard, whose key belongs to no task.
    fn drop(&mut self) {
        let unused = self.0.tasks.vacant_key();
        self.0.shared.lock().ended.retain(|&key| key != unused);
    }
}

/// Tells the set, by being dropped, that a task has ended.
struct EndGuard {
    shared: Arc<Mutex<Shared>>,
    key: Key,
}

impl Drop for EndGuard {
    fn drop(&mut self) {
        let mut shared = self.shared.lock();
        shared.ended.push_back(self.key);
        let joiner = shared.joiner.take();
        drop(shared);
        wake_all(joiner);
    }
}

impl Wake for EndGuard {
    fn wake(self: Arc<Self>) {
        // Its handle lets go of it as it wakes it, and the drop tells the set.
    }
}

pin_project! {
    /// A future or a closure with its guard, which is last so that it is dropped last.
    struct Member<F> {
        #[pin]
        work: F,
        guard: EndGuard,
    }
}

impl<F> Member<F> {
    fn new(work: F, guard: EndGuard) -> Self {
        Member { work, guard }
    }

    fn into_job<T>(self) -> impl FnOnce() -> T
    where
        F: FnOnce() -> T,
    {
        move || {
            // Moved whole, or the closure would capture the one field and leave the guard.
            let member = self;
            (member.work)()
        }
    }
}

impl<F: Future> Future for Member<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        self.project().work.poll(cx)
    }
}
