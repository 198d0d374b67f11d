//! Runs each job inside the runtime that submitted it.
//!
//! A pool thread stays inside a runtime from one job to the next, and puts off dropping the jobs'
//! references to it, so that the runtime's reference count does not cross between cores with every
//! job. **Invariant:** a sleeping thread of a named pool refers to no runtime.

use std::cell::Cell;
use std::panic::Location;
use std::sync::Arc;
use std::time::Instant;
use std::{ptr, thread};

use tendu_executor::sync::Mutex;
use tendu_executor::{EnterGuard, Scheduler, Spinner, contain};

use crate::ledger::{Ledger, Ticket};
use crate::roster::Idle;

/// Spent tickets that are dropped together. One cache miss in this many jobs is not measurable.
const TICKET_BATCH: usize = 64;

/// The runtimes whose shutdown may be waiting for what this thread is doing.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Nobody,
    /// The address is compared, never followed.
    Runtime(*const Ledger),
    Anybody,
}

thread_local! {
    static OWNER: Cell<Owner> = const { Cell::new(Owner::Nobody) };
}

fn on_behalf_of(owner: Owner, work: impl FnOnce()) {
    let outer = OWNER.replace(owner);
    contain(work);
    OWNER.set(outer);
}

/// Whether a wait for the ledger's jobs, made on this thread, could be a wait for itself.
pub(crate) fn is_job_of(ledger: &Ledger) -> bool {
    [Owner::Anybody, Owner::Runtime(ptr::from_ref(ledger))].contains(&OWNER.get())
}

/// Runs user code that is no one runtime's job but that the jobs of any may be queued behind, such
/// as a resource's destructor. If it drops a runtime, that one shuts down in the background.
pub(crate) fn as_job_of_any(work: impl FnOnce()) {
    on_behalf_of(Owner::Anybody, work);
}

/// What a pool thread is doing, for a shutdown to read.
pub(crate) struct Post {
    pool: Option<Arc<str>>,
    activity: Mutex<Activity>,
}

#[derive(Clone, Copy, PartialEq)]
enum Activity {
    None,
    Awaited(&'static Location<'static>),
    Abandonable,
    Abandoned,
}

impl Post {
    /// The origin and the pool of the running job, if shutdown waits for it.
    pub(crate) fn awaited_site(&self) -> Option<(&'static Location<'static>, Option<&str>)> {
        match *self.activity.lock() {
            Activity::Awaited(location) => Some((location, self.pool.as_deref())),
            _ => None,
        }
    }

    /// Gives up on the thread if it is in an abandonable job. It will then take no other.
    pub(crate) fn abandon(&self) -> bool {
        let mut activity = self.activity.lock();
        let abandonable = *activity == Activity::Abandonable && self.pool.is_none();
        if abandonable {
            *activity = Activity::Abandoned;
        }
        abandonable
    }
}

/// The state that a pool thread keeps between jobs.
pub(crate) struct Context {
    post: Arc<Post>,
    inside: Option<Inside>,
    spinner: Spinner,
    abandoned: bool,
}

struct Inside {
    _guard: EnterGuard,
    scheduler: Scheduler,
    spent: Vec<Ticket>,
}

impl Context {
    pub(crate) fn new(pool: Option<Arc<str>>) -> Self {
        Self {
            post: Arc::new(Post {
                pool,
                activity: Mutex::new(Activity::None),
            }),
            inside: None,
            spinner: Spinner::default(),
            abandoned: false,
        }
    }

    /// Runs `job` inside the ticket's runtime, and then ends the ticket. Contains a panic.
    pub(crate) fn run(
        &mut self,
        ticket: Option<Ticket>,
        location: &'static Location<'static>,
        job: impl FnOnce(),
    ) {
        let Some(mut ticket) = ticket else {
            self.exit();
            return contain(job);
        };
        self.enter(ticket.scheduler());
        *self.post.activity.lock() = match ticket.is_awaited() {
            true => Activity::Awaited(location),
            false => Activity::Abandonable,
        };
        on_behalf_of(Owner::Runtime(Ledger::of(ticket.scheduler())), job);
        let activity = std::mem::replace(&mut *self.post.activity.lock(), Activity::None);
        self.abandoned = activity == Activity::Abandoned;
        ticket.set(false, false);
        if let Some(Inside { spent, .. }) = &mut self.inside {
            if spent.len() == TICKET_BATCH {
                spent.clear();
            }
            spent.push(ticket);
        }
    }

    /// Whether a shutdown gave up on this thread during its last job.
    pub(crate) fn is_abandoned(&self) -> bool {
        self.abandoned
    }

    fn enter(&mut self, scheduler: &Scheduler) {
        if self.inside.as_ref().map(|inside| &inside.scheduler) == Some(scheduler) {
            return;
        }
        self.exit();
        let posts = &Ledger::of(scheduler).posts;
        posts.lock().insert(
            thread::current().id(),
            (self.post.clone(), scheduler.clone()),
        );
        self.inside = Some(Inside {
            _guard: scheduler.enter(),
            scheduler: scheduler.clone(),
            spent: Vec::new(),
        });
    }

    fn exit(&mut self) {
        if let Some(inside) = self.inside.take() {
            let posts = &Ledger::of(&inside.scheduler).posts;
            posts.lock().remove(&thread::current().id());
            // The last reference to a scheduler drops its hooks, which are user code.
            contain(|| drop(inside));
        }
    }
}

impl Idle for Context {
    fn spin(&mut self, ready: impl FnMut() -> bool) {
        self.spinner.spin(ready);
    }

    fn sleep(&mut self, sleep: impl FnOnce() -> bool) -> bool {
        self.exit();
        let since = Instant::now();
        let woken = sleep();
        self.spinner.slept(since.elapsed());
        woken
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.exit();
    }
}
