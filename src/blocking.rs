//! Named, bounded pools for blocking drivers.
