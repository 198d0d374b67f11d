//! Storing a waker under the executor's spin lock, without running the waker's code there.

use std::task::Waker;

pub(crate) use tendu_executor::spin_lock::{Guard, Lock};

/// Runs `attempt` under the lock, where it can store `waker` without calling the waker's code.
///
/// The clone is made beforehand if `likely_stored`. Otherwise [`NewWaker::store_in`] may give
/// `None`, which `attempt` passes on, having changed nothing, to be run again with a clone.
#[inline(always)]
pub(crate) fn lock_with_waker<T, R>(
    lock: &Lock<T>,
    waker: &Waker,
    likely_stored: bool,
    mut attempt: impl FnMut(&mut T, &mut NewWaker<'_>) -> Option<R>,
) -> R {
    let spare = likely_stored.then(|| waker.clone());
    let mut new = NewWaker { waker, spare };
    loop {
        let outcome = attempt(&mut lock.lock(), &mut new);
        match outcome {
            Some(outcome) => return outcome,
            None => new.spare = Some(waker.clone()),
        }
    }
}

/// A waker on its way into a lock.
pub(crate) struct NewWaker<'a> {
    waker: &'a Waker,
    /// Its clone, and afterwards the waker that the clone replaced. It is dropped after the lock.
    spare: Option<Waker>,
}

impl NewWaker<'_> {
    /// Makes `slot` wake this waker's task.
    #[inline(always)]
    pub(crate) fn store_in(&mut self, slot: &mut Option<Waker>) -> Option<()> {
        if !slot.as_ref().is_some_and(|old| old.will_wake(self.waker)) {
            self.spare = slot.replace(self.take()?);
        }
        Some(())
    }

    #[inline(always)]
    pub(crate) fn take(&mut self) -> Option<Waker> {
        self.spare.take()
    }
}
