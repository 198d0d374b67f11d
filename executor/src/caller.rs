//! A thread that waits for one future: its waker, and its sleep.

use std::cell::Cell;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use crate::context::{self, per_thread};
use crate::driver::Driver;
use crate::park::Parker;
use crate::spin::Spinner;
use crate::sync::{Mutex, thread};

per_thread! {
    /// Empty while it is in use, so a `block_on` inside `block_in_place` makes its own.
    static KEPT: Cell<Option<Caller>> = Cell::new(None);
}

pub(crate) struct Caller {
    sleeper: Arc<Sleeper>,
    pub(crate) waker: Waker,
    spinner: Spinner,
}

struct Sleeper {
    parker: Parker,
    thread: thread::Thread,
    /// The driver in which the thread sleeps, while it has the seat of a current-thread scheduler.
    driver: Mutex<Option<Arc<dyn Driver>>>,
}

impl Default for Caller {
    fn default() -> Self {
        let sleeper = Arc::new(Sleeper {
            parker: Parker::default(),
            thread: thread::current(),
            driver: Mutex::default(),
        });
        Self {
            waker: sleeper.clone().into(),
            sleeper,
            spinner: Spinner::default(),
        }
    }
}

impl Caller {
    /// The one that this thread has kept, or a new one.
    #[inline]
    pub(crate) fn take() -> Self {
        KEPT.try_with(Cell::take).ok().flatten().unwrap_or_default()
    }

    #[inline]
    pub(crate) fn keep(self) {
        let _ = KEPT.try_with(|kept| kept.set(Some(self)));
    }

    #[inline]
    pub(crate) fn parker(&self) -> &Parker {
        &self.sleeper.parker
    }

    pub(crate) fn sleep_in(&self, driver: Option<Arc<dyn Driver>>) {
        *self.sleeper.driver.lock() = driver;
    }

    /// Takes the wake, if any. The thread then looks at everything that it could have been for.
    #[inline]
    pub(crate) fn reset(&self) {
        if self.parker().is_notified() {
            self.parker().end();
        }
    }

    #[inline]
    pub(crate) fn poll<F: Future>(&self, future: Pin<&mut F>) -> Poll<F::Output> {
        context::polling(None, &self.waker, || {
            future.poll(&mut Context::from_waker(&self.waker))
        })
    }

    /// Returns once there has been a wake.
    pub(crate) fn wait(&mut self) {
        let parker = &self.sleeper.parker;
        if !parker.is_notified() && !self.spinner.spin(|| parker.is_notified()) {
            parker.park(Duration::MAX);
        }
    }
}

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    /// If the thread has meanwhile gone to sleep in another way, it has seen the notification first.
    fn wake_by_ref(self: &Arc<Self>) {
        if self.parker.notify() {
            match &*self.driver.lock() {
                Some(driver) => driver.unpark(0),
                None => self.thread.unpark(),
            }
        }
    }
}
