//! A bounded queue whose thread exists only while there is work.
//!
//! The sender that finds no thread starts one. The thread gives up its place under the same lock
//! as it finds the queue empty, so an item is never left with a thread that is about to exit. If
//! the OS refuses the thread, the items stay, and the next sender tries again.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{io, mem};

use crate::{lock, room_for_a_thread};

pub(crate) struct Background<T> {
    capacity: usize,
    state: Mutex<State<T>>,
    changed: Condvar,
}

struct State<T> {
    queue: VecDeque<T>,
    dropped: u64,
    phase: Phase,
    closed: bool,
    thread: Option<JoinHandle<()>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    NoThread,
    Working,
    Waiting,
}

/// What the thread is to do next.
pub(crate) enum Next<T> {
    Item(T),
    /// The time that it asked for has come.
    Due,
    Exit,
}

/// Starts a thread with the standard library's settings.
pub(crate) fn spawn(
    name: &str,
    body: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    room_for_a_thread()?;
    thread::Builder::new().name(name.into()).spawn(body)
}

impl<T> Background<T> {
    pub(crate) const fn new(capacity: usize) -> Self {
        Self {
            capacity,
            state: Mutex::new(State {
                queue: VecDeque::new(),
                dropped: 0,
                phase: Phase::NoThread,
                closed: false,
                thread: None,
            }),
            changed: Condvar::new(),
        }
    }

    /// Queues `item`, or counts it as dropped if the queue is full. Fails if `start` does.
    pub(crate) fn send(
        &self,
        item: T,
        start: impl FnOnce() -> io::Result<JoinHandle<()>>,
    ) -> io::Result<()> {
        let mut state = lock(&self.state);
        if state.closed {
            return Ok(());
        }
        if state.queue.len() < self.capacity {
            state.queue.push_back(item);
        } else {
            state.dropped += 1;
        }
        drop(state);
        self.wake(start)
    }

    /// Makes sure that a thread looks at the queue. Fails if `start` does.
    pub(crate) fn wake(
        &self,
        start: impl FnOnce() -> io::Result<JoinHandle<()>>,
    ) -> io::Result<()> {
        let mut state = lock(&self.state);
        if mem::replace(&mut state.phase, Phase::Working) != Phase::NoThread {
            self.changed.notify_all();
            return Ok(());
        }
        drop(state);
        let started = start();
        let mut state = lock(&self.state);
        if started.is_err() {
            state.phase = Phase::NoThread;
            self.changed.notify_all();
        }
        state.thread = Some(started?);
        Ok(())
    }

    /// For the thread: takes an item, or waits for one until `due`. Without a `due`, or once the
    /// queue is closed, an empty queue ends the thread.
    pub(crate) fn next(&self, due: Option<Instant>) -> Next<T> {
        let mut state = lock(&self.state);
        loop {
            let left = due.map(|due| due.saturating_duration_since(Instant::now()));
            state.phase = Phase::Working;
            if left == Some(Duration::ZERO) {
                return Next::Due;
            }
            if let Some(item) = state.queue.pop_front() {
                return Next::Item(item);
            }
            self.changed.notify_all();
            let Some(left) = left.filter(|_| !state.closed) else {
                (state.phase, state.queue) = (Phase::NoThread, VecDeque::new());
                return Next::Exit;
            };
            state.phase = Phase::Waiting;
            let woken = self.changed.wait_timeout(state, left);
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Takes what a refused thread would have handled.
    pub(crate) fn take_stranded(&self) -> VecDeque<T> {
        let mut state = lock(&self.state);
        match state.phase {
            Phase::NoThread => mem::take(&mut state.queue),
            _ => VecDeque::new(),
        }
    }

    /// How many items have found the queue full since the last call.
    pub(crate) fn take_dropped(&self) -> u64 {
        mem::take(&mut lock(&self.state).dropped)
    }

    /// Waits until the thread has handled every item, and says whether it did so `within` the time.
    /// On the thread itself it returns at once.
    pub(crate) fn settle(&self, within: Duration) -> bool {
        let state = lock(&self.state);
        let thread = state.thread.as_ref().map(|handle| handle.thread().id());
        if thread == Some(thread::current().id()) {
            return true;
        }
        let busy = |state: &mut State<T>| match state.phase {
            Phase::NoThread => false,
            Phase::Working => true,
            Phase::Waiting => state.closed || !state.queue.is_empty(),
        };
        let woken = self.changed.wait_timeout_while(state, within, busy);
        let (mut state, wait) = woken.unwrap_or_else(PoisonError::into_inner);
        if state.phase == Phase::NoThread {
            let exiting = state.thread.take();
            drop(state);
            exiting.map(JoinHandle::join);
        }
        !wait.timed_out()
    }

    /// Refuses further items, and settles. A thread that is not done in time is left behind.
    pub(crate) fn close(&self, within: Duration) -> bool {
        let mut state = lock(&self.state);
        state.closed = true;
        if state.phase == Phase::Waiting {
            self.changed.notify_all();
        }
        drop(state);
        self.settle(within)
    }
}
