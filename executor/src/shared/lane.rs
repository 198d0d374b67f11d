//! The slow lane: the queues of tasks that are polled on spare threads, and what sends them there.
//!
//! Each [`Class`] of task has a queue, and a limit on the threads that poll from it at once. The
//! monitor moves the limits. A queue is first in, first out, and a thread tries the queues in turn.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI16};

use crossbeam_utils::CachePadded;

use crate::policy::governor::MIN_LIMIT;
use crate::policy::record::{Class, Suspicion};
use crate::queue::Queue;
use crate::sync::atomic::AtomicUsize;
use crate::task::{Meta, Runnable, SITES};

pub(crate) struct Lane {
    /// Whether tasks are sent here. They are not if there can be no thread for them.
    pub(crate) is_open: AtomicBool,
    suspicion: [AtomicI16; SITES],
    queues: [CachePadded<LaneQueue>; Class::ALL.len()],
    /// Whether the monitor has been asked to look, since it last saw the lane with nothing waiting.
    pub(crate) is_watched: crate::sync::atomic::AtomicBool,
    /// Set when a task that was not marked holds its thread.
    pub(crate) had_surprise: Flag,
    /// Set when a task ends on trial without having held its thread.
    pub(crate) had_innocent: Flag,
}

pub(crate) struct LaneQueue {
    pub(crate) tasks: Queue<Runnable>,
    pub(crate) running: AtomicUsize,
    pub(crate) limit: AtomicUsize,
    /// Set when a poll ends.
    pub(crate) had_progress: Flag,
}

/// Tells the monitor that something has happened since it last asked, with at most one write.
#[derive(Default)]
pub(crate) struct Flag(AtomicBool);

impl Flag {
    fn set(&self) {
        if !self.0.load(Relaxed) {
            self.0.store(true, Relaxed);
        }
    }

    pub(crate) fn take(&self) -> bool {
        self.0.load(Relaxed) && self.0.swap(false, Relaxed)
    }
}

impl Lane {
    pub(crate) fn new(is_open: bool) -> Self {
        let queue = |_| LaneQueue {
            tasks: Queue::default(),
            running: AtomicUsize::new(0),
            limit: AtomicUsize::new(MIN_LIMIT),
            had_progress: Flag::default(),
        };
        Self {
            is_open: is_open.into(),
            suspicion: [const { AtomicI16::new(0) }; SITES],
            queues: Class::ALL.map(queue).map(CachePadded::new),
            is_watched: Default::default(),
            had_surprise: Flag::default(),
            had_innocent: Flag::default(),
        }
    }

    pub(crate) fn queue(&self, class: Class) -> &LaneQueue {
        &self.queues[class as usize]
    }

    /// The queues whose threads count as spares: all but the one for cleaning up.
    pub(crate) fn task_queues(&self) -> &[CachePadded<LaneQueue>] {
        &self.queues[..Class::Cleanup as usize]
    }

    pub(crate) fn has_tasks(&self) -> bool {
        self.queues.iter().any(|it| !it.tasks.is_empty())
    }

    /// Empties all the queues but the one for cleaning up.
    pub(crate) fn take_tasks(&self) -> impl Iterator<Item = Runnable> {
        self.task_queues().iter().flat_map(|it| it.tasks.drain())
    }

    /// The queue for the task's next poll, or `None` for a seat.
    #[inline(always)]
    pub(crate) fn route(&self, task: &Meta) -> Option<Class> {
        let is_suspect = self.suspicion(task.origin.site()).is_suspect();
        if !is_suspect && !task.record().is_marked() {
            return None;
        }
        let class = task.record().route(is_suspect)?;
        // The poll of an aborted task only drops it, and nothing judges a job, to clear its site.
        (self.is_open.load(Relaxed) && !task.is_aborted() && !task.is_job()).then_some(class)
    }

    #[inline(always)]
    fn suspicion(&self, site: usize) -> Suspicion {
        Suspicion(self.suspicion[site].load(Relaxed))
    }

    /// Records that an unmarked task from `site` held its thread for `held_for`, or did not. Threads
    /// that race here lose an update, which only makes a guess worse.
    pub(crate) fn judge_site(&self, site: usize, held_for: Option<u64>) {
        let suspicion = self.suspicion(site);
        if suspicion.after(held_for) != suspicion {
            self.suspicion[site].store(suspicion.after(held_for).0, Relaxed);
        }
        if held_for.is_some() {
            self.had_surprise.set();
        }
    }

    /// Records how a poll of `task` that took `length` held its thread, or that it did not. Says
    /// whether the task or its site holds threads often, and not just this once.
    pub(crate) fn judge(
        &self,
        task: &Meta,
        held_by: Option<Class>,
        length: u64,
        finished: bool,
    ) -> bool {
        let (record, site) = (task.record(), task.origin.site());
        if !record.is_marked() {
            self.judge_site(site, held_by.map(|_| length));
            if finished && held_by.is_none() {
                self.had_innocent.set();
            }
        }
        task.set_record(record.after(held_by, self.suspicion(site)));
        record.is_marked() || self.suspicion(site).is_suspect()
    }
}

impl LaneQueue {
    pub(crate) fn has_room(&self) -> bool {
        self.running.load(Relaxed) < self.limit.load(Relaxed)
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.tasks.is_empty() && self.running.load(Relaxed) == 0
    }

    pub(crate) fn is_ready(&self) -> bool {
        !self.tasks.is_empty() && self.has_room()
    }

    /// Takes the oldest task if the limit allows. [`finish`](Self::finish) must follow its poll.
    pub(crate) fn take(&self) -> Option<Runnable> {
        let one_more = |running| (running < self.limit.load(Relaxed)).then_some(running + 1);
        if self.tasks.is_empty() {
            return None;
        }
        self.running.fetch_update(Relaxed, Relaxed, one_more).ok()?;
        self.tasks.pop().or_else(|| {
            self.running.fetch_sub(1, Relaxed);
            None
        })
    }

    pub(crate) fn finish(&self) {
        self.running.fetch_sub(1, Relaxed);
        self.had_progress.set();
    }
}
