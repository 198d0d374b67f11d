//! Macros that join and pin futures.
