//! The main and test attributes of the Tendu runtime.
