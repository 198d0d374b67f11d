//! The buffers that the polled forms of receiving take.

use bytes::BufMut;

/// What `poll_recv`, `poll_peek` and their kin can fill. The trait is sealed.
///
/// A slice, an array or a vector of bytes is filled from its start, and the call returns the count.
/// With the feature `tokio`, a `ReadBuf` is advanced instead, and the call returns what Tokio's
/// does.
pub trait RecvBuf: Sealed {
    /// What receiving a datagram returns: the count, or `()` for a `ReadBuf`.
    type Count;
    /// The same with the sender's address: `(usize, A)`, or only `A` for a `ReadBuf`.
    type CountAnd<A>;

    #[doc(hidden)]
    fn space(&mut self) -> impl BufMut;
    #[doc(hidden)]
    fn count(count: usize) -> Self::Count;
    #[doc(hidden)]
    fn count_and<A>(received: (usize, A)) -> Self::CountAnd<A>;
}

/// Keeps [`RecvBuf`] to the types of Tendu and of its drop-in.
pub trait Sealed {}

/// The items of a [`RecvBuf`] that say what a call returns.
macro_rules! returns {
    (the count) => {
        type Count = usize;
        type CountAnd<A> = (usize, A);

        fn count(count: usize) -> usize {
            count
        }

        fn count_and<A>(received: (usize, A)) -> (usize, A) {
            received
        }
    };
    (no count) => {
        type Count = ();
        type CountAnd<A> = A;

        fn count(_: usize) {}

        fn count_and<A>((_, sender): (usize, A)) -> A {
            sender
        }
    };
}

// An argument of a generic type is not coerced, so each type that would have been is named.
macro_rules! impl_buffers {
    ($([$($generics:tt)*] $type:ty: $($what:ident)+, |$this:ident| $space:expr;)*) => {$(
        impl<$($generics)*> Sealed for $type {}

        impl<$($generics)*> RecvBuf for $type {
            returns!($($what)+);

            fn space(&mut self) -> impl BufMut {
                let $this = self;
                $space
            }
        }
    )*};
}

impl_buffers! {
    [] [u8]: the count, |slice| slice;
    [] &mut [u8]: the count, |slice| &mut **slice;
    [const N: usize] [u8; N]: the count, |array| array.as_mut_slice();
    [] Vec<u8>: the count, |vector| vector.as_mut_slice();
}

#[cfg(feature = "tokio")]
impl_buffers! {
    [] tokio::io::ReadBuf<'_>: no count, |buf| buf;
    [] &mut tokio::io::ReadBuf<'_>: no count, |buf| buf;
}
