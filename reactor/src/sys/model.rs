//! For the loom models: edge-triggered pollers over a kernel with one input, which every
//! descriptor stands for. A deadline that is set comes at once.

use std::io;
use std::os::fd::{BorrowedFd, RawFd};
use std::time::Duration;

use tendu_executor::sync::{Condvar, Mutex};

use super::Events;
use crate::{Interest, Ready, Tick};

pub(crate) const ONE_SHOT: bool = false;

#[derive(Default)]
struct Kernel {
    has_input: bool,
    pollers: Vec<State>,
}

#[derive(Default)]
struct State {
    token: Option<usize>,
    edge: bool,
    woken: bool,
}

loom::lazy_static! {
    static ref KERNEL: Mutex<Kernel> = Mutex::default();
    static ref CHANGED: Condvar = Condvar::default();
}

/// Makes input arrive.
pub(crate) fn send() {
    let mut kernel = KERNEL.lock();
    kernel.has_input = true;
    kernel.pollers.iter_mut().for_each(|it| it.edge = true);
    CHANGED.notify_all();
}

/// A non-blocking read.
pub(crate) fn receive() -> io::Result<()> {
    match std::mem::take(&mut KERNEL.lock().has_input) {
        true => Ok(()),
        false => Err(io::ErrorKind::WouldBlock.into()),
    }
}

/// Makes the statics, which must exist before a model starts its threads.
pub(crate) fn boot() {
    CHANGED.notify_all();
    drop(KERNEL.lock());
}

pub(crate) struct Poller(usize);

impl Poller {
    pub(crate) fn new() -> io::Result<Poller> {
        let pollers = &mut KERNEL.lock().pollers;
        pollers.push(State::default());
        Ok(Poller(pollers.len() - 1))
    }

    fn change(&self, change: impl FnOnce(&mut State, bool)) {
        let kernel = &mut *KERNEL.lock();
        change(&mut kernel.pollers[self.0], kernel.has_input);
        CHANGED.notify_all();
    }

    pub(crate) fn add(&self, _: BorrowedFd<'_>, token: usize, _: Interest) -> io::Result<()> {
        self.change(|state, has_input| (state.token, state.edge) = (Some(token), has_input));
        Ok(())
    }

    pub(crate) fn modify(&self, fd: BorrowedFd<'_>, token: usize, what: Interest) -> io::Result<()> {
        self.add(fd, token, what)
    }

    pub(crate) fn delete(&self, _: BorrowedFd<'_>) -> io::Result<()> {
        self.change(|state, _| state.token = None);
        Ok(())
    }

    pub(crate) fn acknowledge(&self, _: RawFd, ready: Ready) -> Ready {
        ready
    }

    pub(crate) fn wait(&self, events: &mut Events, timeout: Option<Duration>) {
        let mut kernel = KERNEL.lock();
        loop {
            let state = &mut kernel.pollers[self.0];
            let edge = std::mem::take(&mut state.edge);
            events.extend(state.token.zip(edge.then_some(Ready::READABLE)));
            if std::mem::take(&mut state.woken) || !events.is_empty() || timeout.is_some() {
                return;
            }
            kernel = CHANGED.wait(kernel);
        }
    }

    pub(crate) fn wake(&self) {
        self.change(|state, _| state.woken = true);
    }

    pub(crate) fn wake_by(&self, _: Tick) -> bool {
        self.wake();
        true
    }
}

pub(crate) fn widen(interest: Interest) -> Interest {
    interest
}
