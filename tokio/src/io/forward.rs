//! The methods of a wrapper that passes a trait's calls on unchanged.

/// Writes the methods of one I/O trait, given the way from the pinned `self` to the pinned inner
/// stream. `AsyncWrite` also takes the way from `&self` to the inner stream's `is_write_vectored`.
macro_rules! forward {
    (AsyncRead, |$this:pat_param| $inner:expr) => {
        forward!(@poll poll_read(buf: &mut $crate::io::ReadBuf<'_>) -> (), |$this| $inner);
    };
    (AsyncBufRead, |$this:pat_param| $inner:expr) => {
        forward!(@poll poll_fill_buf() -> &[u8], |$this| $inner);

        #[inline]
        fn consume(self: std::pin::Pin<&mut Self>, amt: usize) {
            let $this = self;
            $inner.consume(amt);
        }
    };
    (AsyncWrite, |$this:pat_param| $inner:expr, |$shared:pat_param| $is_vectored:expr) => {
        forward!(@poll poll_write(buf: &[u8]) -> usize, |$this| $inner);
        forward!(@poll poll_write_vectored(bufs: &[std::io::IoSlice<'_>]) -> usize, |$this| $inner);
        forward!(@poll poll_flush() -> (), |$this| $inner);
        forward!(@poll poll_shutdown() -> (), |$this| $inner);

        #[inline]
        fn is_write_vectored(&self) -> bool {
            let $shared = self;
            $is_vectored
        }
    };
    (AsyncSeek, |$this:pat_param| $inner:expr) => {
        forward!(@poll poll_complete() -> u64, |$this| $inner);

        #[inline]
        fn start_seek(self: std::pin::Pin<&mut Self>, to: std::io::SeekFrom) -> std::io::Result<()> {
            let $this = self;
            $inner.start_seek(to)
        }
    };
    (@poll $name:ident($($arg:ident: $type:ty)?) -> $output:ty, |$this:pat_param| $inner:expr) => {
        #[inline]
        fn $name(
            self: std::pin::Pin<&mut Self>,
            cx: &mut std::task::Context<'_>,
            $($arg: $type)?
        ) -> std::task::Poll<std::io::Result<$output>> {
            let $this = self;
            $inner.$name(cx $(, $arg)?)
        }
    };
}

/// Writes the four ways to the stream in a wrapper's pinned field `inner`.
macro_rules! inner_accessors {
    ($type:ty) => {
        /// The inner stream.
        pub fn get_ref(&self) -> &$type {
            &self.inner
        }

        /// The inner stream. This wrapper does not see what is done to it directly.
        pub fn get_mut(&mut self) -> &mut $type {
            &mut self.inner
        }

        /// The inner stream, pinned. This wrapper does not see what is done to it directly.
        pub fn get_pin_mut(self: std::pin::Pin<&mut Self>) -> std::pin::Pin<&mut $type> {
            self.project().inner
        }

        /// Returns the inner stream. Any bytes that this wrapper holds are lost.
        pub fn into_inner(self) -> $type {
            self.inner
        }
    };
}
