//! I/O traits, standard streams and pollable descriptors.
