//! The `main` and `test` attributes of the Tendu runtime.
//!
//! Use them through the `tendu` crate, as `#[tendu::main]` and `#[tendu::test]`.

mod expand;
mod options;

use proc_macro::TokenStream;

use crate::options::Entry;

/// Runs an `async fn` on a runtime of its own, which is built when the function is called and
/// shut down before it returns.
///
/// | Option | Meaning | Default |
/// |---|---|---|
/// | `flavor = "multi_thread"` | Tasks run on a pool of workers | yes |
/// | `flavor = "current_thread"` | Everything runs on the calling thread | |
/// | `worker_threads = 4` | The size of the pool; `multi_thread` only | `TENDU_WORKERS`, or one per core |
/// | `start_paused = true` | Starts with the clock paused; `current_thread` only | `false` |
/// | `crate = "name"` | The path of the `tendu` crate, if it is renamed or re-exported | `"::tendu"` |
///
/// For any other setting, use `tendu::runtime::Builder` directly.
///
/// # Panics
///
/// The function panics, with the cause, if the runtime cannot be built: when `TENDU_WORKERS` has
/// a bad value, for example, or the OS refuses a thread.
#[proc_macro_attribute]
pub fn main(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::expand(Entry::Main, options.into(), item.into()).into()
}

/// Makes an `async fn` a test that runs on a runtime of its own.
///
/// It takes the options of [`macro@main`], but the default flavor is `current_thread`.
///
/// # Panics
///
/// The test fails, with the cause, if the runtime cannot be built.
#[proc_macro_attribute]
pub fn test(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::expand(Entry::Test, options.into(), item.into()).into()
}
