//! Loom models of a job against a thread that goes to sleep or leaves. A job that no thread takes
//! leaves its submitter waiting, which loom reports as a deadlock.

use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use loom::sync::mpsc;

use super::{Service, ThreadMain, ThreadPool};
use crate::model::{STACK, model};
use crate::{Queue, ThreadConfig};

type Job = Box<dyn FnOnce() + Send>;

struct Jobs {
    queue: Queue<Job>,
    pool: ThreadPool,
    max_threads: usize,
    me: Weak<Self>,
}

impl Service for Jobs {
    type Job = Job;

    const FAILS_JOBS: bool = true;

    fn pool(&self) -> &ThreadPool {
        &self.pool
    }

    fn max_threads(&self) -> usize {
        self.max_threads
    }

    fn has_job(&self) -> bool {
        !self.queue.is_empty()
    }

    fn take_job(&self) -> Option<Job> {
        self.queue.pop()
    }

    fn thread_main(&self) -> ThreadMain {
        let jobs = self.me.upgrade().unwrap();
        Box::new(move |mut thread| {
            loop {
                match thread.next(&*jobs, || {}) {
                    Some(job) => job(),
                    None if thread.leave(&*jobs) => return,
                    None => {}
                }
            }
        })
    }

    fn refused(&self, cause: io::Error, _: Vec<Job>) {
        panic!("{cause}");
    }
}

impl Jobs {
    fn new(max_threads: usize, keep_alive: Duration) -> Arc<Self> {
        let stack_size = Some(STACK);
        let config = ThreadConfig {
            keep_alive,
            stack_size,
            ..ThreadConfig::default()
        };
        let (queue, pool) = (Queue::default(), ThreadPool::new("model".into(), config));
        Arc::new_cyclic(|me| Self {
            queue,
            pool,
            max_threads,
            me: me.clone(),
        })
    }

    fn submit(&self, job: impl FnOnce() + Send + 'static) -> mpsc::Receiver<()> {
        let (done, is_done) = mpsc::channel();
        self.queue.push(Box::new(move || done.send(job()).unwrap()));
        self.notify();
        is_done
    }

    fn end(&self) {
        self.pool.close();
        self.pool.join(None);
    }
}

#[test]
fn a_job_against_a_thread_that_sleeps_or_leaves() {
    for keep_alive in [Duration::MAX, Duration::ZERO] {
        model(3, move || {
            let jobs = Jobs::new(1, keep_alive);
            for _ in 0..2 {
                jobs.submit(|| {}).recv().unwrap();
            }
            jobs.end();
        });
    }
}

#[test]
fn a_job_never_waits_behind_one_that_waits_for_it() {
    model(2, || {
        let (jobs, (sender, receiver)) = (Jobs::new(2, Duration::MAX), mpsc::channel());
        let first = jobs.submit(move || receiver.recv().unwrap());
        let second = jobs.submit(move || sender.send(()).unwrap());
        first.recv().and(second.recv()).unwrap();
        jobs.end();
    });
}
