//! Making, checking and dropping the resource that each thread of a named pool owns.
//!
//! After a failure the next attempt waits, twice as long each time. A job never gets the error of
//! an attempt that began before it was submitted, so the first job after a recovery succeeds.

use std::error::Error;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use tendu_executor::sync::Mutex;
use tendu_executor::{EnterHook, contain, with_current};

use super::error::panic_message;
use crate::context;

/// The wait after a first failure: too short for a caller to mind, if that was a single fault.
const FIRST_BACK_OFF: Duration = Duration::from_millis(10);

/// The longest wait: two attempts a second from each thread trouble no server, and a caller hears
/// of an outage, or of its end, within this time.
const LONGEST_BACK_OFF: Duration = Duration::from_millis(500);

pub(crate) type BoxError = Box<dyn Error + Send + Sync>;
pub(crate) type Make<R> = Box<dyn Fn() -> Result<R, BoxError> + Send + Sync>;
pub(crate) type HealthCheck<R> = Box<dyn Fn(&mut R, Duration) -> bool + Send + Sync>;
type SharedError = Arc<dyn Error + Send + Sync>;

/// What the threads of one pool share.
pub(crate) struct Factory<R> {
    make: Make<R>,
    health_check: Option<HealthCheck<R>>,
    outage: Mutex<Option<Outage>>,
    /// The resources that exist.
    pub(crate) live: AtomicUsize,
}

/// The latest of an unbroken run of failed attempts.
#[derive(Clone)]
struct Outage {
    error: SharedError,
    began: Instant,
    failed: Instant,
    back_off: Duration,
}

impl<R> Factory<R> {
    pub(crate) fn new(make: Make<R>, health_check: Option<HealthCheck<R>>) -> Self {
        Self {
            make,
            health_check,
            outage: Mutex::new(None),
            live: AtomicUsize::new(0),
        }
    }

    /// Waits until another attempt is due.
    ///
    /// In a long outage the jobs that were already queued share an attempt and its error, or a full
    /// queue would take minutes to drain. Not while another thread has a resource for them, though.
    fn back_off(&self, submitted: Instant) -> Result<(), SharedError> {
        let Some(outage) = self.outage.lock().clone() else {
            return Ok(());
        };
        let is_total = self.live.load(Ordering::Relaxed) == 0;
        if outage.back_off == LONGEST_BACK_OFF && submitted < outage.began && is_total {
            return Err(outage.error);
        }
        thread::sleep(outage.back_off.saturating_sub(outage.failed.elapsed()));
        Ok(())
    }

    fn attempt(&self) -> Result<R, SharedError> {
        let began = Instant::now();
        let result = panic::catch_unwind(AssertUnwindSafe(&self.make)).unwrap_or_else(|payload| {
            let text = panic_message(&*payload).unwrap_or_default();
            contain(|| drop(payload));
            Err(format!("the factory panicked with {text:?}").into())
        });
        let result = result.map_err(SharedError::from);

        let mut outage = self.outage.lock();
        let previous = outage.take();
        *outage = result.as_ref().err().map(|error| Outage {
            error: error.clone(),
            began,
            failed: Instant::now(),
            back_off: match &previous {
                None => FIRST_BACK_OFF,
                // Attempts that overlap are one round.
                Some(previous) if began < previous.failed => previous.back_off,
                Some(previous) => LONGEST_BACK_OFF.min(previous.back_off * 2),
            },
        });
        drop(outage);
        contain(|| drop(previous));
        result
    }
}

/// One thread's resource, and when it was made.
pub(crate) struct Slot<'a, R> {
    factory: &'a Factory<R>,
    held: Option<(R, Instant)>,
    /// Restores the foreign context, such as Tokio's, that the resource was made in. Its destructor
    /// may need that, and can run while the thread is in no runtime.
    made_in: Option<EnterHook>,
}

impl<'a, R> Slot<'a, R> {
    pub(crate) fn new(factory: &'a Factory<R>) -> Self {
        Self {
            factory,
            held: None,
            made_in: None,
        }
    }

    pub(crate) fn get(&mut self) -> Option<&mut R> {
        self.held.as_mut().map(|(resource, _)| resource)
    }

    /// Gets a healthy resource ready for a job. Each step that takes time is left out if the job is
    /// no longer `wanted`.
    pub(crate) fn prepare(
        &mut self,
        submitted: Instant,
        wanted: impl Fn() -> bool,
    ) -> Result<(), SharedError> {
        if let Some((resource, made)) = &mut self.held
            && let Some(check) = &self.factory.health_check
            && wanted()
        {
            let mut healthy = false;
            contain(|| healthy = check(resource, made.elapsed()));
            if !healthy {
                self.discard();
            }
        }
        if self.held.is_none() && wanted() {
            self.factory.back_off(submitted)?;
            if wanted() {
                self.held = Some((self.factory.attempt()?, Instant::now()));
                self.made_in = with_current(|scheduler| scheduler?.enter_hook());
                self.factory.live.fetch_add(1, Ordering::Relaxed);
            }
        }
        Ok(())
    }

    pub(crate) fn discard(&mut self) {
        if let Some(held) = self.held.take() {
            context::as_job_of_any(|| {
                let _entered = self.made_in.take().map(|enter| enter());
                drop(held);
            });
            self.factory.live.fetch_sub(1, Ordering::Relaxed);
        }
    }
}
