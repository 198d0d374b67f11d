//! The thread pools for blocking calls of the Tendu runtime.
