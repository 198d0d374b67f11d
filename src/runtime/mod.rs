//! Building, entering and stopping runtimes.
