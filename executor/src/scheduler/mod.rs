//! The scheduler as other crates see it: starting it, spawning on it, and stopping it.

mod block_on;
mod current_thread;
#[cfg(all(test, tendu_loom))]
mod models;
mod owner;
mod spares;

use std::io;
use std::panic::Location;
use std::sync::Arc;
use std::time::Instant;

pub use self::block_on::{HoldSeat, block_in_place, park_until, worker_index};
use crate::current::{self, Scheduler, with_current};
use crate::policy::LAZY_TICK;
use crate::shared::{Config, EnterHook, Shared};
use crate::task::{self, JoinHandle, Meta, Runnable};
use crate::worker::{Arrival, with_worker_of};
use crate::{monitor, shutdown};

impl Scheduler {
    /// The most seats that a scheduler may have.
    pub const MAX_SEATS: usize = 1 << 15;

    /// Starts a scheduler and its threads.
    ///
    /// # Errors
    ///
    /// The OS refused a thread or a descriptor. What had been started is stopped again.
    pub fn start(config: Config) -> io::Result<Self> {
        let shared = Shared::new(config);
        assert!((1..=Self::MAX_SEATS).contains(&shared.seats.len()));
        let scheduler = Self::new(shared.clone());
        if shared.alarm.is_some() {
            monitor::start(&shared)?;
            scheduler.serve_stall_hook();
        }
        shared.lifetime.lock().keep_alive = Some(shared.clone());
        if shared.current_thread.is_none() {
            spares::start_workers(&shared).inspect_err(|_| {
                scheduler.close();
                scheduler.wait(None);
            })?;
        }
        Ok(scheduler)
    }

    /// Has the stall hook run inside the runtime, on a thread with the user's stack size.
    fn serve_stall_hook(&self) {
        let scheduler = self.clone();
        self.shared().reporter.set_spawner(move |body| {
            let builder = std::thread::Builder::new().name("tendu-reporter".into());
            let scheduler = scheduler.clone();
            let builder = match scheduler.shared().pool.config().stack_size {
                Some(size) => builder.stack_size(size),
                None => builder,
            };
            builder.spawn(move || {
                let _entered = scheduler.enter();
                current::employed(scheduler.shared(), body);
            })
        });
    }

    /// What runs whenever a thread enters this scheduler. It does not keep the scheduler alive.
    pub fn enter_hook(&self) -> Option<EnterHook> {
        self.shared().on_enter.clone()
    }

    /// Starts a task. After shutdown it is cancelled instead.
    #[inline]
    pub fn spawn<F>(
        &self,
        future: F,
        name: Option<Arc<str>>,
        location: &'static Location<'static>,
    ) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let shared = self.shared();
        let (runnable, handle) = task::allocate(meta::<F>(shared, name, location), future);
        if let Some(refused) = admit(shared, runnable) {
            shutdown::turn_away(shared, refused);
        }
        handle
    }

    /// Starts a task on the current scheduler, or else on the one that `fallback` gives.
    #[inline]
    pub fn spawn_on_current<F>(
        future: F,
        name: Option<Arc<str>>,
        location: &'static Location<'static>,
        fallback: fn() -> &'static Self,
    ) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let fallback = with_current(|current| current.is_none()).then(fallback);
        let (handle, refused) = with_current(|current| {
            let scheduler = current.or(fallback).expect("there is one or the other");
            let shared = scheduler.shared();
            let (runnable, handle) = task::allocate(meta::<F>(shared, name, location), future);
            let refused = admit(shared, runnable).map(|task| (task, scheduler.clone()));
            (handle, refused)
        });
        // Destructors may enter a runtime, so they run outside `with_current`.
        if let Some((task, scheduler)) = refused {
            shutdown::turn_away(scheduler.shared(), task);
        }
        handle
    }

    /// The id and name that the runtime was given.
    pub fn identity(&self) -> &(u64, Option<String>) {
        &self.shared().identity
    }

    /// Whether tasks run on the thread that calls `block_on`.
    #[inline]
    pub fn is_current_thread(&self) -> bool {
        self.shared().current_thread.is_some()
    }

    /// The seat of this scheduler that the calling thread holds. It can be lost at any moment.
    #[inline]
    pub fn held_seat(&self) -> Option<usize> {
        with_worker_of(self.shared(), |worker| worker?.held_seat())
    }

    /// Makes every seat that is asleep in its driver look again.
    pub fn unpark_all(&self) {
        self.shared().unpark_all();
    }

    /// Has `retry` called in a few milliseconds, to ask again for a thread that the OS refused. It
    /// must not block. Returns false if the scheduler has finished, and cannot.
    pub fn retry_later(&self, retry: impl FnOnce() + Send + 'static) -> bool {
        let shared = self.shared();
        // Under the lock, so that the end of a shutdown finds every retry that was accepted.
        let lifetime = shared.lifetime.lock();
        if lifetime.keep_alive.is_some() {
            shared.retries.push(Box::new(retry));
            shared.request_look(LAZY_TICK);
            shared.driver.unpark(0);
        }
        lifetime.keep_alive.is_some()
    }

    /// Begins to shut down: no task is polled again, and each is dropped.
    ///
    /// It does not wait, except that an idle current-thread scheduler drops its tasks here.
    pub fn close(&self) {
        if shutdown::close(self.shared()) {
            current_thread::shut_down_if_free(self);
        }
    }

    /// Whether shutdown has begun.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.shared().is_closed()
    }

    /// Waits until a closed scheduler has dropped its tasks and its threads have exited, or until
    /// `deadline`. Says whether it has.
    pub fn wait(&self, deadline: Option<Instant>) -> bool {
        shutdown::wait(self.shared(), deadline)
    }
}

#[inline]
fn meta<F: 'static>(
    shared: &Shared,
    name: Option<Arc<str>>,
    location: &'static Location<'_>,
) -> Meta {
    let meta = Meta::new::<F>(Some(&shared.as_owner), location);
    if let Some(name) = name {
        shared.registry.set_name(&meta, name);
    }
    meta
}

/// Counts and queues a new task, or gives it back if shutdown has begun.
fn admit(shared: &Shared, task: Runnable) -> Option<Runnable> {
    shared.sample_if_due(task.metadata());
    let task = with_worker_of(shared, |worker| match worker {
        Some(worker) => {
            worker.state.spawned.add(1);
            worker.push(task, Arrival::Spawned)
        }
        None => {
            shared.counters.count_spawned_outside();
            Some(task)
        }
    })?;
    if shared.is_closed() {
        return Some(task);
    }
    shared.inject(task);
    None
}
