//! The futures that are in `block_on`. They are not tasks, so a trace has to ask them itself.

use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use super::{TracedPoll, Tracer};
use crate::{Id, lock};

/// The futures in one runtime's `block_on` calls that have asked to be in its traces.
#[derive(Debug, Default)]
pub struct Roots {
    list: Mutex<Vec<Arc<State>>>,
    /// The polls of them that have started, and that have ended.
    starts: AtomicU64,
    ends: AtomicU64,
}

#[derive(Debug)]
struct State {
    id: Id,
    /// The waker of the last poll, and whether the next is to be traced.
    next_poll: Mutex<(Option<Waker>, bool)>,
}

impl Roots {
    /// Runs `future`, which is in every trace meanwhile.
    pub async fn run(&self, mut future: Pin<&mut dyn Future<Output = ()>>) {
        struct Listed<'a>(&'a Roots, Arc<State>);
        impl Drop for Listed<'_> {
            fn drop(&mut self) {
                lock(&self.0.list).retain(|other| other.id != self.1.id);
            }
        }

        let (id, next_poll) = (Id::root(), Mutex::default());
        let listed = Listed(self, Arc::new(State { id, next_poll }));
        lock(&self.list).push(listed.1.clone());
        std::future::poll_fn(|cx| self.poll(&listed.1, future.as_mut(), cx.waker())).await;
    }

    fn poll(
        &self,
        state: &State,
        future: Pin<&mut dyn Future<Output = ()>>,
        waker: &Waker,
    ) -> Poll<()> {
        let (_, is_traced) =
            std::mem::replace(&mut *lock(&state.next_poll), (Some(waker.clone()), false));
        let traced = is_traced.then(|| TracedPoll::new(state.id, waker));
        self.starts.fetch_add(1, Relaxed);
        let poll = future.poll(&mut Context::from_waker(
            traced.as_ref().map_or(waker, TracedPoll::waker),
        ));
        self.ends.fetch_add(1, Relaxed);
        poll
    }

    /// How many polls there have been, or `None` during one.
    pub fn polls(&self) -> Option<u64> {
        let ends = self.ends.load(Relaxed);
        (self.starts.load(Relaxed) == ends).then_some(ends)
    }

    /// Has each future polled for `tracer`.
    pub fn trace(&self, tracer: &mut Tracer) {
        for state in lock(&self.list).clone() {
            tracer.expect_root(state.id);
            let mut next_poll = lock(&state.next_poll);
            next_poll.1 = true;
            next_poll.0.iter().for_each(Waker::wake_by_ref);
        }
    }
}
