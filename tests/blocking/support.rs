//! What the tests of blocking pools share.

use std::convert::Infallible;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, ThreadId};

use tendu::blocking::{Builder, Pool};

/// Holds a job in the middle of its run. Dropping it lets the job go on.
pub struct Brake {
    started: mpsc::Receiver<()>,
    _release: mpsc::Sender<()>,
}

impl Brake {
    /// The brake, and what the job calls.
    pub fn new() -> (Self, impl FnOnce() + Send + 'static) {
        let (start, started) = mpsc::channel();
        let (_release, released) = mpsc::channel();
        let hold = move || {
            let _ = start.send(());
            let _ = released.recv();
        };
        (Self { started, _release }, hold)
    }

    pub fn wait_for_start(&self) {
        self.started.recv().unwrap();
    }

    /// Occupies one thread of the pool.
    pub fn on<R: 'static>(pool: &Pool<R>) -> Self {
        let (brake, hold) = Self::new();
        pool.try_run(|_| hold()).unwrap().detach();
        brake.wait_for_start();
        brake
    }
}

/// A record of events, shared between threads.
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T: Clone + Send + 'static> Log<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn push(&self, event: T) {
        self.0.lock().unwrap().push(event);
    }

    /// A job that records `event`.
    pub fn job<R>(&self, event: T) -> impl FnOnce(&mut R) + Send + use<T, R> {
        let log = self.clone();
        move |_| log.push(event)
    }

    pub fn events(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// A resource that is not `Send`. They are numbered from 0 as they are made.
pub struct Conn {
    pub id: usize,
    pub home: ThreadId,
    dropped: Log<usize>,
    _not_send: Rc<()>,
}

impl Drop for Conn {
    fn drop(&mut self) {
        if self.home == thread::current().id() {
            self.dropped.push(self.id);
        }
    }
}

/// The pool, and the numbers of the resources that were dropped on their own threads.
pub fn conns(builder: Builder<Conn>) -> (Pool<Conn>, Log<usize>) {
    let (made, dropped) = (AtomicUsize::new(0), Log::new());
    let log = dropped.clone();
    let pool = builder.build_with(move || {
        Ok::<_, Infallible>(Conn {
            id: made.fetch_add(1, SeqCst),
            home: thread::current().id(),
            dropped: log.clone(),
            _not_send: Rc::new(()),
        })
    });
    (pool, dropped)
}

pub fn one_conn() -> (Pool<Conn>, Log<usize>) {
    conns(Pool::builder().threads(1))
}

/// A pool of one thread.
pub fn single(queue_capacity: usize) -> Pool {
    let builder = Pool::builder().name("single").threads(1);
    builder.queue_capacity(queue_capacity).build()
}

pub struct PanicOnDrop;

impl Drop for PanicOnDrop {
    fn drop(&mut self) {
        panic!("a destructor panics");
    }
}
