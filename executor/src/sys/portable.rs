//! Other systems: a condition variable for the timer.

#[cfg(not(tendu_loom))]
pub(crate) use super::condvar_timer::CondvarTimer as Timer;
#[cfg(tendu_loom)]
pub(crate) use super::model_timer::Timer;

/// These systems tie a child to its parent's process, and not to a thread.
pub(crate) fn thread_has_children() -> bool {
    false
}

pub(crate) fn ask_for_prompt_wake_ups() {}
