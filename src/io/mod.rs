//! I/O traits, standard streams and pollable descriptors.

pub(crate) mod traits;
