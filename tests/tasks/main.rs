//! The ways a program arranges its tasks: macros, groups, task-locals, actors and channels.

mod join;
