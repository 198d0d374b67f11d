//! Tasks, the work-stealing scheduler and the stall monitor of the Tendu runtime.
