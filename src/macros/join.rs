//! `join!` and `try_join!`.
//!
//! They are one expansion, which differs only in how a branch is polled and its output taken.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::Context;

use futures::future::MaybeDone;

/// Runs several futures concurrently within the current task, and returns all their outputs as
/// a tuple. It can only be used inside `async` code.
///
/// The futures share one task, so they never run in parallel, and one that blocks its thread
/// holds up the others. [`spawn`](crate::spawn) them to avoid both.
///
/// The future that is polled first changes with every poll, so that a busy one cannot always
/// spend the task's budget before the others get a turn. Begin the list with `biased;` to poll
/// in the written order every time.
///
/// # Examples
///
/// ```
/// # #[tendu::main(flavor = "current_thread")]
/// # async fn main() {
/// let (number, word) = tendu::join!(async { 1 }, async { "two" });
/// assert_eq!((number, word), (1, "two"));
/// # }
/// ```
#[macro_export]
macro_rules! join {
    (biased; $($future:expr),* $(,)?) => {
        $crate::__private::infallible($crate::__join!(all, false, [] $($future,)*))
    };
    ($($future:expr),* $(,)?) => {
        $crate::__private::infallible($crate::__join!(all, true, [] $($future,)*))
    };
}

/// Like [`join!`](crate::join) for futures that return a `Result`: it returns the tuple of their
/// `Ok` values, or the first error as soon as there is one.
///
/// On an error the unfinished futures are dropped. A task whose
/// [`JoinHandle`](crate::task::JoinHandle) is dropped in this way goes on running.
///
/// # Examples
///
/// ```
/// # #[tendu::main(flavor = "current_thread")]
/// # async fn main() {
/// let never = std::future::pending::<Result<u8, &str>>();
/// let refused = async { Err::<u8, _>("refused") };
/// assert_eq!(tendu::try_join!(never, refused), Err("refused"));
/// # }
/// ```
#[macro_export]
macro_rules! try_join {
    (biased; $($future:expr),* $(,)?) => {
        $crate::__join!(until_error, false, [] $($future,)*)
    };
    ($($future:expr),* $(,)?) => {
        $crate::__join!(until_error, true, [] $($future,)*)
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __join {
    // Gives the next future a variable. Hygiene keeps each step's `branch` distinct.
    ($mode:ident, $rotate:literal, [$($named:tt)*] $future:expr, $($rest:tt)*) => {
        $crate::__join!($mode, $rotate, [$($named)* (branch, $future)] $($rest)*)
    };
    ($mode:ident, $rotate:literal, []) => {
        async { ::core::result::Result::Ok(()) }.await
    };
    ($mode:ident, $rotate:literal, [$(($branch:ident, $future:expr))+]) => {{
        $(let mut $branch = ::core::pin::pin!($crate::__private::branch($future));)+
        // Empty in a biased join, which so stores no index.
        let mut rotation = [0_usize; $rotate as usize];
        ::core::future::poll_fn(move |cx| {
            let first = rotation.first().map_or(0, |first| *first);
            let mut finished = true;
            let mut index = 0;
            // The branches from `first` on, and then those before it.
            for wrapped in [false, true] {
                index = 0;
                $(
                    if (index < first) == wrapped {
                        match $crate::__private::$mode::poll($branch.as_mut(), cx) {
                            ::core::result::Result::Ok(ready) => finished &= ready,
                            ::core::result::Result::Err(error) => {
                                return ::core::task::Poll::Ready(::core::result::Result::Err(error));
                            }
                        }
                    }
                    index += 1;
                )+
            }
            if finished {
                let outputs = ($($crate::__private::$mode::take($branch.as_mut()),)+);
                return ::core::task::Poll::Ready(::core::result::Result::Ok(outputs));
            }
            rotation.fill(if first + 1 == index { 0 } else { first + 1 });
            ::core::task::Poll::Pending
        })
        .await
    }};
}

/// A future of a join, or its output once it has one.
pub fn branch<F: IntoFuture>(future: F) -> MaybeDone<F::IntoFuture> {
    MaybeDone::Future(future.into_future())
}

/// The outputs of a join that cannot fail.
pub fn infallible<T>(Ok(outputs): Result<T, Infallible>) -> T {
    outputs
}

/// The branches of `join!`.
pub mod all {
    use super::*;

    /// Whether the branch has finished.
    pub fn poll<F: Future>(
        branch: Pin<&mut MaybeDone<F>>,
        cx: &mut Context<'_>,
    ) -> Result<bool, Infallible> {
        Ok(branch.poll(cx).is_ready())
    }

    /// The output of a finished branch.
    pub fn take<F: Future>(branch: Pin<&mut MaybeDone<F>>) -> F::Output {
        branch.take_output().expect("the branch has finished")
    }
}

/// The branches of `try_join!`.
pub mod until_error {
    use super::*;

    /// Whether the branch has finished, or its error.
    pub fn poll<T, E, F: Future<Output = Result<T, E>>>(
        mut branch: Pin<&mut MaybeDone<F>>,
        cx: &mut Context<'_>,
    ) -> Result<bool, E> {
        let finished = branch.as_mut().poll(cx).is_ready();
        match branch.as_mut().output_mut() {
            Some(Err(_)) => all::take(branch).map(|_| finished),
            _ => Ok(finished),
        }
    }

    /// The value of a branch that has finished without an error.
    pub fn take<T, E, F: Future<Output = Result<T, E>>>(branch: Pin<&mut MaybeDone<F>>) -> T {
        all::take(branch).ok().expect("an error ends the join")
    }
}
