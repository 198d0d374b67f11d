//! The procedural macros of the Tendu runtime.
//!
//! Use them through the `tendu` crate, as `#[tendu::main]`, `#[tendu::test]` and `tendu::select!`.

mod expand;
mod options;
mod select;

use proc_macro::TokenStream;

use crate::options::{Entry, Package};

/// Runs an `async fn` on a runtime of its own, which is built when the function is called and
/// shut down before it returns.
///
/// | Option | Meaning | Default |
/// |---|---|---|
/// | `flavor = "multi_thread"` | Tasks run on a pool of workers | yes |
/// | `flavor = "current_thread"` | Everything runs on the calling thread | |
/// | `flavor = "local"` | The same, on a `LocalRuntime` | |
/// | `worker_threads = 4` | The size of the pool; `multi_thread` only | `TENDU_WORKERS`, or one per core |
/// | `start_paused = true` | Starts with the clock paused; not for `multi_thread` | `false` |
/// | `name = "billing"` | The name of the runtime | None |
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
    expand::expand(Entry::Main, Package::Tendu, options.into(), item.into()).into()
}

/// Makes an `async fn` a test that runs on a runtime of its own.
///
/// It takes the options of [`macro@main`], but the default flavor is `current_thread`. It has
/// two more:
///
/// | Option | Meaning | Default |
/// |---|---|---|
/// | `fail_on_stall = true` | The test fails, with the line, if its body or a task holds its thread | `TENDU_ON_STALL`, or `false` |
/// | `seeds = 200` | It runs under this many random orders of tasks and of `select!` branches, and prints the seed that fails; not for `multi_thread` | One run, in the usual order |
///
/// A test that has had nothing to run, no timer and no blocking job for 10 seconds prints where
/// each task waits, and goes on waiting.
///
/// # Panics
///
/// The test fails, with the cause, if the runtime cannot be built.
#[proc_macro_attribute]
pub fn test(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::expand(Entry::Test, Package::Tendu, options.into(), item.into()).into()
}

/// Runs an `async fn` on a runtime of its own, which is built when the function is called and
/// shut down before it returns.
///
/// It takes the options of Tendu's `main`: `flavor`, `worker_threads`, `start_paused`, `name` and
/// `crate`. The default of `crate` is `"tokio"`, the name of Tendu's drop-in crate.
#[proc_macro_attribute]
pub fn tokio_main(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::expand(Entry::Main, Package::DropIn, options.into(), item.into()).into()
}

/// Makes an `async fn` a test that runs on a runtime of its own.
///
/// It takes the options of Tendu's `test`. The default of `crate` is `"tokio"`, the name of
/// Tendu's drop-in crate.
#[proc_macro_attribute]
pub fn tokio_test(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::expand(Entry::Test, Package::DropIn, options.into(), item.into()).into()
}

/// The body of `tendu::select!`, which puts `$crate;` before the branches.
#[doc(hidden)]
#[proc_macro]
pub fn select(input: TokenStream) -> TokenStream {
    match syn::parse::<select::Select>(input) {
        Ok(select) => select.expand().into(),
        Err(error) => error.into_compile_error().into(),
    }
}
