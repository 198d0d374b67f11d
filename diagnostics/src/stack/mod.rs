//! Stacks: reading another thread's, naming the frames, and finding the user's line.
//!
//! Reading gives code addresses, and is quick. Naming loads the program's symbols, which takes time
//! and memory, so it is a separate step that waits until there is something to report.

mod frame;
mod origin;

cfg_select! {
    all(target_os = "linux", target_arch = "x86_64", target_pointer_width = "64") => {
        mod interrupt;
        mod reader;
        mod unwind;
        pub(crate) use reader::StackReader;
    }
    _ => {
        /// This system does not show one thread's registers to another.
        #[derive(Default)]
        pub(crate) struct StackReader;

        use crate::OsThread;

        impl StackReader {
            pub(crate) fn is_available() -> bool {
                false
            }

            pub(crate) fn blocked(&mut self, _: OsThread, _: bool, _: &dyn Fn() -> bool) -> Option<Addresses> {
                None
            }

            pub(crate) fn is_running(&self, _: OsThread) -> bool {
                false
            }

            pub(crate) fn running(&mut self, _: OsThread, _: &dyn Fn() -> bool) -> Option<Addresses> {
                None
            }
        }
    }
}

pub use frame::Frame;
pub(crate) use frame::{Stack, Symbols};

/// The return addresses of a stack, innermost first.
pub(crate) type Addresses = std::sync::Arc<[usize]>;

/// A deeper stack loses its outer frames.
const MOST_FRAMES: usize = 512;

/// The caller's own stack.
pub(crate) fn of_this_thread() -> Addresses {
    let mut addresses = Vec::new();
    // SAFETY: on Unix this is the system's unwinder, which any thread may call at any time. The
    // synchronised form would wait for another thread that is loading symbols.
    unsafe {
        backtrace::trace_unsynchronized(|frame| {
            addresses.push(frame.ip().addr());
            addresses.len() < MOST_FRAMES
        });
    }
    addresses.into()
}
