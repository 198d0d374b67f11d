//! Loom models of aborting a task.

use std::future::pending;
use std::panic::Location;

use super::raw::RawTask;
use super::{Meta, Registry, allocate, cancel};
use crate::models::{model, on};
use crate::sync::Arc;
use crate::sync::atomic::AtomicU8;
use crate::sync::atomic::Ordering::AcqRel;

const SCHEDULED: u8 = 1;
const RUNNING: u8 = 2;

/// `async-task`'s state word, which loom cannot see, with the orderings from its source.
struct State(AtomicU8);

impl State {
    /// It writes even if the task is scheduled already. Says whether the caller must queue it.
    fn wake(&self) -> bool {
        self.0.fetch_or(SCHEDULED, AcqRel) == 0
    }

    /// Polls a task that stays pending for as long as it is scheduled. Says whether it ended.
    fn run(&self, meta: &Meta) -> bool {
        loop {
            self.0.fetch_xor(SCHEDULED | RUNNING, AcqRel);
            if meta.is_aborted() {
                return true;
            }
            if self.0.fetch_and(!RUNNING, AcqRel) & SCHEDULED == 0 {
                return false;
            }
        }
    }
}

#[test]
fn abort_against_a_poll() {
    model(|| {
        let meta = Meta::new(None, Location::caller());
        let task = Arc::new((State(AtomicU8::new(SCHEDULED)), meta));
        let aborter = on(&task, |(state, meta)| {
            let mut ended = false;
            meta.abort(|| ended = state.wake() && state.run(meta));
            ended
        });
        let ended = task.0.run(&task.1);
        assert_ne!(ended, aborter.join().unwrap(), "the task ends once");
    });
}

#[test]
fn shutdown_against_a_task_entering_the_registry() {
    model(|| {
        let registry = Arc::new(Registry::new(2));
        let (runnable, _handle) = allocate(Meta::new(None, Location::caller()), pending::<()>());
        let (raw, runnable) = RawTask::of(runnable);
        let closer = on(&registry, Registry::close);
        // SAFETY: the runnable is alive.
        registry.insert(1, unsafe { raw.retain() });
        closer.join().unwrap();

        let aborted = runnable.metadata().is_aborted();
        registry.remove(runnable.metadata());
        cancel(runnable);
        assert!(aborted && registry.is_empty());
    });
}
