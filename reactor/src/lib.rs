//! Readiness and timers of the Tendu runtime.
