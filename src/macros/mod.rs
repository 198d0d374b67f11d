//! The macros that wait for several futures in one task, and `pin!`.
//!
//! Every expansion names this crate as `$crate`, so another crate can re-export them.

mod join;
mod select;

/// What the expansions call. It is not part of the public interface.
pub mod support {
    pub use tendu_macros::{select, tokio_main, tokio_test};

    pub use super::join::{Branch, infallible};
    pub use super::select::Select;
    pub use crate::task::task_local::Slot;
}

/// Pins values on the stack, so that a future can be polled or awaited through `&mut`.
///
/// It takes either the names of variables, which it shadows with their pinned forms, or `let`
/// statements.
///
/// # Examples
///
/// ```
/// # #[tendu::main(flavor = "current_thread")]
/// # async fn main() {
/// let first = async { 1 };
/// tendu::pin!(first);
/// tendu::pin! {
///     let second = async { 2 };
/// }
/// assert_eq!((&mut first).await + (&mut second).await, 3);
/// # }
/// ```
#[macro_export]
macro_rules! pin {
    ($($name:ident),+ $(,)?) => {
        $crate::pin! { $(let $name = $name;)+ }
    };
    ($(let $name:ident = $value:expr;)*) => {
        $(
            #[allow(unused_mut)]
            let mut $name = ::core::pin::pin!($value);
        )*
    };
}
