//! For the loom models: edge-triggered pollers over a kernel with one input, which every
//! descriptor stands for. An alarm that is set goes off at once.

use std::io;
use std::os::fd::{BorrowedFd, RawFd};

use tendu_executor::sync::{Condvar, Mutex};

use super::Event;
use crate::io::{Interest, Ready};
use crate::time::Tick;

pub(crate) const ONE_SHOT: bool = false;

#[derive(Default)]
struct Kernel {
    has_input: bool,
    pollers: Vec<State>,
}

#[derive(Default)]
struct State {
    key: Option<usize>,
    edge: bool,
    rung: bool,
}

loom::lazy_static! {
    static ref KERNEL: Mutex<Kernel> = Mutex::default();
    static ref CHANGED: Condvar = Condvar::new();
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

pub(crate) struct Poller(usize);

impl Poller {
    pub(crate) fn open(count: usize) -> io::Result<Vec<Poller>> {
        CHANGED.notify_all();
        KERNEL.lock().pollers.resize_with(count, State::default);
        Ok((0..count).map(Poller).collect())
    }

    fn change(&self, change: impl FnOnce(&mut State, bool)) {
        let kernel = &mut *KERNEL.lock();
        change(&mut kernel.pollers[self.0], kernel.has_input);
        CHANGED.notify_all();
    }

    pub(crate) fn add(&self, _: BorrowedFd<'_>, key: usize, _: Interest) -> io::Result<()> {
        self.change(|state, has_input| (state.key, state.edge) = (Some(key), has_input));
        Ok(())
    }

    pub(crate) fn modify(&self, fd: BorrowedFd<'_>, key: usize, what: Interest) -> io::Result<()> {
        self.add(fd, key, what)
    }

    pub(crate) fn delete(&self, _: BorrowedFd<'_>) -> io::Result<()> {
        self.change(|state, _| state.key = None);
        Ok(())
    }

    pub(crate) fn quieten(&self, _: RawFd, _: Ready) {}

    pub(crate) fn wait(&self, events: &mut Events, sleep: bool) {
        let mut kernel = KERNEL.lock();
        loop {
            let state = &mut kernel.pollers[self.0];
            let edge = std::mem::take(&mut state.edge);
            events.0 = state.key.filter(|_| edge);
            if std::mem::take(&mut state.rung) || events.0.is_some() || !sleep {
                return;
            }
            kernel = CHANGED.wait(kernel);
        }
    }

    pub(crate) fn ring(&self) {
        self.change(|state, _| state.rung = true);
    }

    pub(crate) fn set_alarm(&self, at: Tick) -> bool {
        self.change(|state, _| state.rung |= at != Tick::NEVER);
        true
    }

    pub(crate) fn bring_alarm_forward(&self, at: Tick) -> bool {
        self.set_alarm(at)
    }
}

pub(crate) fn widen(interest: Interest) -> Interest {
    interest
}

pub(crate) struct Events(Option<usize>);

impl Events {
    pub(crate) fn new() -> Events {
        Events(None)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Event> {
        let ready = Ready::READABLE;
        self.0.into_iter().map(move |key| Event { key, ready })
    }
}
