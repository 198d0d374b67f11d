//! Tendu's tasks and timers, in the shape that hyper asks for.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use super::request::NEW_STREAM;
use crate::time;

/// Starts hyper's background work, such as HTTP/2 streams, as tasks on the current runtime.
///
/// ```
/// use tendu::http::{Executor, Timer};
///
/// let mut server = hyper::server::conn::http2::Builder::new(Executor);
/// server.timer(Timer);
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Executor;

impl Executor {
    /// The executor. It has no state.
    pub fn new() -> Self {
        Self
    }
}

impl<F> hyper::rt::Executor<F> for Executor
where
    F: Future<Output: Send> + Send + 'static,
{
    fn execute(&self, future: F) {
        let task = crate::spawn(future);
        if let Some(request) = NEW_STREAM.take().and_then(|it| it.upgrade()) {
            request.stream.task.get_or_init(|| task.abort_handle());
        }
    }
}

/// Runs hyper's timeouts on Tendu's clock, also while that is [paused](crate::time::pause).
///
/// Without a timer, hyper's header-read timeout is off.
///
/// ```
/// let mut server = hyper::server::conn::http1::Builder::new();
/// server.timer(tendu::http::Timer);
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Timer;

impl Timer {
    /// The timer. It has no state.
    pub fn new() -> Self {
        Self
    }
}

impl hyper::rt::Timer for Timer {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn hyper::rt::Sleep>> {
        Box::pin(Sleep::new(time::sleep(duration)))
    }

    fn sleep_until(&self, deadline: Instant) -> Pin<Box<dyn hyper::rt::Sleep>> {
        Box::pin(Sleep::new(time::sleep_until(deadline.into())))
    }

    fn now(&self) -> Instant {
        time::Instant::now().into()
    }

    fn reset(&self, sleep: &mut Pin<Box<dyn hyper::rt::Sleep>>, deadline: Instant) {
        match sleep.as_mut().downcast_mut_pin::<Sleep>() {
            Some(own) => own.get_mut().reset(deadline.into()),
            None => *sleep = self.sleep_until(deadline),
        }
    }
}

/// hyper puts its timeout off at every request. That only notes the new deadline here, and the timer
/// is moved when it goes off too soon.
struct Sleep {
    timer: time::Sleep,
    /// Never before the timer's.
    deadline: time::Instant,
}

impl Sleep {
    fn new(timer: time::Sleep) -> Self {
        let deadline = timer.deadline();
        Self { timer, deadline }
    }

    fn reset(&mut self, deadline: time::Instant) {
        if deadline < self.deadline {
            Pin::new(&mut self.timer).reset(deadline);
        }
        self.deadline = deadline;
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Self { timer, deadline } = &mut *self;
        ready!(Pin::new(&mut *timer).poll(cx));
        if timer.deadline() >= *deadline {
            return Poll::Ready(());
        }
        Pin::new(&mut *timer).reset(*deadline);
        Pin::new(timer).poll(cx)
    }
}

impl hyper::rt::Sleep for Sleep {}
