//! Compiles and runs the Rust in the guides that need other crates. The rest is in `tests/`.

#[cfg(doctest)]
#[doc = include_str!("../../docs/http.md")]
mod http {}

#[cfg(all(doctest, feature = "tokio-compat"))]
#[doc = include_str!("../../docs/from-tokio.md")]
mod from_tokio {}
