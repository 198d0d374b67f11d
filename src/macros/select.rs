//! `select!`, and the future that its expansion awaits.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tendu_diagnostics::random_below;
use tendu_executor::coop;

/// Waits for the first of several futures, drops them all, and runs the handler of the one that
/// finished. It can only be used inside `async` code.
///
/// ```
/// use std::time::Duration;
///
/// # #[tendu::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() {
/// let lookup = async { Some(42) };
/// let answer = tendu::select! {
///     Some(number) = lookup => number,
///     () = tendu::time::sleep(Duration::from_secs(1)) => 0,
/// };
/// assert_eq!(answer, 42);
/// # }
/// ```
///
/// A branch is `pattern = future => handler`, or `pattern = future, if condition => handler`.
/// The future can be anything that `.await` takes. A branch may have one `#[cfg(..)]` before it,
/// and the last may be `else => handler`. A `select!` goes through these steps:
///
/// 1. It evaluates every condition, and disables the branches whose condition is false.
/// 2. It evaluates every future expression. A disabled branch's future is made, but never polled.
/// 3. It polls the enabled futures until one finishes. If the output does not match the pattern,
///    it drops the output, disables that branch and goes on.
/// 4. It drops all the futures, and runs the handler of the branch that matched. If every branch
///    is disabled, it runs the `else` handler.
///
/// A handler is ordinary code of the enclosing function. It can `.await`, `return`, `break`, use
/// `?`, and use what the futures had borrowed.
///
/// The futures share one task, so they never run in parallel, and one that blocks its thread
/// holds up the others.
///
/// # Fairness
///
/// Each poll starts at a random enabled branch, so that in a loop a branch that is always ready
/// does not shut out the others. Begin the list with `biased;` to poll in the written order, and
/// then put the branches that must not starve first.
///
/// A task that has spent its [budget](crate::task::coop) yields before any branch is polled.
/// Otherwise the futures that ignore the budget would always win. `select!` spends none itself.
///
/// # Cancel safety
///
/// The futures that lose are dropped, with whatever progress they had made. That is harmless for
/// a call whose documentation says that it is cancel safe, such as `recv`, `accept` or `read`. To
/// keep any other future through the rounds of a loop, [`pin!`](crate::pin) it before the loop and
/// select on a reference:
///
/// ```
/// use std::time::Duration;
/// use tendu::time::{interval, sleep};
///
/// # #[tendu::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() {
/// let (mut progress, mut dots) = (interval(Duration::from_secs(1)), String::new());
/// let download = sleep(Duration::from_millis(2500));
/// tendu::pin!(download);
/// loop {
///     tendu::select! {
///         () = &mut download => break,
///         _ = progress.tick() => dots.push('.'),
///     }
/// }
/// assert_eq!(dots, "...");
/// # }
/// ```
///
/// # Panics
///
/// If every branch is disabled and there is no `else`.
#[macro_export]
macro_rules! select {
    ($($branches:tt)*) => {
        $crate::__private::select! { $crate; $($branches)* }
    };
}

/// Polls the enabled ones of `N` branches until one is selected, or none is left.
pub struct Select<'a, Futures, P, const N: usize, const BIASED: bool> {
    futures: Pin<&'a mut Futures>,
    enabled: [bool; N],
    /// Polls the branch with an index. `Ready(None)` means that its output missed its pattern.
    poll_branch: P,
}

impl<'a, Futures, P, const N: usize, const BIASED: bool> Select<'a, Futures, P, N, BIASED> {
    /// The bound gives the closure in the expansion the types of its arguments.
    #[inline]
    pub fn new<T>(futures: Pin<&'a mut Futures>, enabled: [bool; N], poll_branch: P) -> Self
    where
        P: Fn(Pin<&mut Futures>, usize, &mut Context<'_>) -> Poll<Option<T>>,
    {
        Select {
            futures,
            enabled,
            poll_branch,
        }
    }
}

impl<Futures, P, T, const N: usize, const BIASED: bool> Future for Select<'_, Futures, P, N, BIASED>
where
    P: Fn(Pin<&mut Futures>, usize, &mut Context<'_>) -> Poll<Option<T>> + Unpin,
{
    type Output = Option<T>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        let this = self.get_mut();
        let _ = ready!(coop::poll_proceed(cx));
        let mut index = if BIASED {
            0
        } else {
            random_start(&this.enabled)
        };
        let mut result = Poll::Ready(None);
        for _ in 0..N {
            if this.enabled[index] {
                match (this.poll_branch)(this.futures.as_mut(), index, cx) {
                    Poll::Ready(Some(selected)) => return Poll::Ready(Some(selected)),
                    Poll::Ready(None) => this.enabled[index] = false,
                    Poll::Pending => result = Poll::Pending,
                }
            }
            index = if index + 1 == N { 0 } else { index + 1 };
        }
        result
    }
}

/// The index of an enabled branch, each with the same chance. A draw among all the branches would
/// favour one that follows a disabled branch.
#[inline]
fn random_start(enabled: &[bool]) -> usize {
    let mut candidates = (0..enabled.len()).filter(|&index| enabled[index]);
    match candidates.clone().count() {
        0 | 1 => 0,
        all if all == enabled.len() => random_below(all as u32) as usize,
        count => {
            let chosen = random_below(count as u32) as usize;
            candidates.nth(chosen).unwrap_or(0)
        }
    }
}

impl<Futures, P, const N: usize, const BIASED: bool> fmt::Debug
    for Select<'_, Futures, P, N, BIASED>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Select").finish_non_exhaustive()
    }
}
