//! Waiting, in a `poll_` method, for a pool job that several handles share.
//!
//! A job changes some shared state and then notifies all waiters. A waiter listens and then
//! looks at the state, or listens before it starts the job. So it either sees the change or is
//! notified of it. A miss would hang its task.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::job::{job_error, unless_shut_down};
use crate::sync::Notify;
use crate::sync::futures::OwnedNotified;
use crate::task::{JoinError, JoinHandle, spawn_abandonable};

/// What a look at the shared state found.
pub(crate) enum Attempt<R, J = fn()> {
    Done(R),
    /// A job has been started, and must end first.
    Busy,
    /// This job must run first. It notifies the waiters when it is dropped, whether it ran or not.
    Start(J),
}

/// One handle's wait. It carries nothing over from a cancelled call to the next call.
#[derive(Default)]
pub(crate) struct JobWait {
    listener: Option<Pin<Box<OwnedNotified>>>,
    /// The job that this handle started, kept only to learn that the pool could not run it.
    started: Option<JoinHandle<()>>,
}

impl JobWait {
    /// Makes `attempt` now and after each notification of `job_ended`, until it is done.
    #[inline]
    pub(crate) fn poll<R, J: FnOnce() + Send + 'static>(
        &mut self,
        cx: &mut Context<'_>,
        job_ended: &Arc<Notify>,
        mut attempt: impl FnMut() -> Attempt<R, J>,
    ) -> Poll<io::Result<R>> {
        loop {
            let job = match attempt() {
                Attempt::Done(result) => {
                    *self = Self::default();
                    return Poll::Ready(Ok(result));
                }
                Attempt::Busy => None,
                Attempt::Start(job) => Some(job),
            };
            ready!(self.poll_ended(cx, job_ended, job))?;
        }
    }

    /// Ready when it is time for another attempt.
    fn poll_ended(
        &mut self,
        cx: &mut Context<'_>,
        job_ended: &Arc<Notify>,
        job: Option<impl FnOnce() + Send + 'static>,
    ) -> Poll<io::Result<()>> {
        let listen = || Some(Box::pin(Arc::clone(job_ended).notified_owned()));
        // An earlier job may have been cancelled by the shutdown of a runtime that is not this one.
        if let Some(error) = self.failure(cx).and_then(unless_shut_down) {
            return Poll::Ready(Err(error));
        }
        if let Some(job) = job {
            self.listener = listen();
            self.started = Some(spawn_abandonable(job));
            if let Some(error) = self.failure(cx) {
                return Poll::Ready(Err(job_error(error)));
            }
        }
        match &mut self.listener {
            Some(listener) => {
                ready!(listener.as_mut().poll(cx));
                self.listener = None;
            }
            None => self.listener = listen(),
        }
        Poll::Ready(Ok(()))
    }

    fn failure(&mut self, cx: &mut Context<'_>) -> Option<JoinError> {
        let Poll::Ready(outcome) = Pin::new(self.started.as_mut()?).poll(cx) else {
            return None;
        };
        self.started = None;
        outcome.err()
    }
}
