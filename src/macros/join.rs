//! `join!` and `try_join!`.
//!
//! They are one expansion, which differs only in whether an output can be an error.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;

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
        $crate::__private::infallible($crate::__join!(::core::result::Result::Ok, false, [] $($future,)*))
    };
    ($($future:expr),* $(,)?) => {
        $crate::__private::infallible($crate::__join!(::core::result::Result::Ok, true, [] $($future,)*))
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
        $crate::__join!(::core::convert::identity, false, [] $($future,)*)
    };
    ($($future:expr),* $(,)?) => {
        $crate::__join!(::core::convert::identity, true, [] $($future,)*)
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __join {
    // Gives the next future a variable. Hygiene keeps each step's `branch` distinct.
    ($as_result:path, $rotate:literal, [$($named:tt)*] $future:expr, $($rest:tt)*) => {
        $crate::__join!($as_result, $rotate, [$($named)* (branch, $future)] $($rest)*)
    };
    ($as_result:path, $rotate:literal, []) => {
        async { ::core::result::Result::Ok(()) }.await
    };
    ($as_result:path, $rotate:literal, [$(($branch:ident, $future:expr))+]) => {{
        $(let mut $branch = ::core::pin::pin!($crate::__private::Branch::new($future));)+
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
                        match $crate::__private::Branch::poll($branch.as_mut(), cx, $as_result) {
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
                let outputs = ($($crate::__private::Branch::take_output($branch.as_mut()),)+);
                return ::core::task::Poll::Ready(::core::result::Result::Ok(outputs));
            }
            rotation.fill(if first + 1 == index { 0 } else { first + 1 });
            ::core::task::Poll::Pending
        })
        .await
    }};
}

pin_project! {
    /// A future of a join, or its value once it has one. An error ends the join, and is not stored.
    #[derive(Debug)]
    #[allow(missing_docs)]
    #[project = Projection]
    #[project_replace = Replaced]
    pub enum Branch<F, T> {
        Running { #[pin] future: F },
        Finished { output: T },
        Taken,
    }
}

impl<F: Future, T> Branch<F, T> {
    /// A branch that has not been polled.
    pub fn new(future: impl IntoFuture<IntoFuture = F>) -> Self {
        let future = future.into_future();
        Self::Running { future }
    }

    /// Whether the branch has finished, or its error.
    pub fn poll<E>(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        as_result: impl FnOnce(F::Output) -> Result<T, E>,
    ) -> Result<bool, E> {
        if let Projection::Running { future } = self.as_mut().project() {
            let Poll::Ready(output) = future.poll(cx) else {
                return Ok(false);
            };
            self.set(Self::Taken);
            let output = as_result(output)?;
            self.set(Self::Finished { output });
        }
        Ok(true)
    }

    /// The value of a branch that has finished.
    pub fn take_output(self: Pin<&mut Self>) -> T {
        match self.project_replace(Self::Taken) {
            Replaced::Finished { output } => output,
            _ => unreachable!("the branch has finished"),
        }
    }
}

/// The outputs of a join that cannot fail.
pub fn infallible<T>(Ok(outputs): Result<T, Infallible>) -> T {
    outputs
}
