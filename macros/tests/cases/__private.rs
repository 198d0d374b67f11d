// The signature that `select!` expands to.

use std::pin::Pin;
use std::task::{Context, Poll};

pub struct Select<F, P, const N: usize, const BIASED: bool>(F, P);

impl<F, P, const N: usize, const BIASED: bool> Select<F, P, N, BIASED> {
    pub async fn new<T>(_: Pin<&mut F>, _: [bool; N], _: P) -> Option<T>
    where
        P: Fn(Pin<&mut F>, usize, &mut Context<'_>) -> Poll<Option<T>>,
    {
        None
    }
}
