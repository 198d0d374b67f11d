//! [`BufStream`].

use std::pin::Pin;

use pin_project_lite::pin_project;

use super::{BufReader, BufWriter, DEFAULT_CAPACITY};
use crate::io::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite};

pin_project! {
    /// A [`BufReader`] and a [`BufWriter`] around one stream.
    ///
    /// ```
    /// use tokio::io::{self, AsyncBufReadExt, AsyncWriteExt, BufStream};
    ///
    /// # tendu::block_on(async {
    /// let (near, far) = io::duplex(64);
    /// let (mut near, far) = (BufStream::new(near), BufStream::new(far));
    /// near.write_all(b"ping\n").await?;
    /// near.flush().await?;
    /// assert_eq!(far.lines().next_line().await?.as_deref(), Some("ping"));
    /// # io::Result::Ok(()) }).unwrap();
    /// ```
    #[derive(Debug)]
    pub struct BufStream<RW> {
        #[pin]
        layers: BufReader<BufWriter<RW>>,
    }
}

impl<RW: AsyncRead + AsyncWrite> BufStream<RW> {
    /// Wraps `stream` with a buffer of 8 KiB for each direction.
    pub fn new(stream: RW) -> Self {
        Self::with_capacity(DEFAULT_CAPACITY, DEFAULT_CAPACITY, stream)
    }

    /// Wraps `stream` with buffers of the given sizes in bytes.
    ///
    /// # Panics
    ///
    /// If `reader_capacity` is 0.
    #[track_caller]
    pub fn with_capacity(reader_capacity: usize, writer_capacity: usize, stream: RW) -> Self {
        let writer = BufWriter::with_capacity(writer_capacity, stream);
        BufReader::with_capacity(reader_capacity, writer).into()
    }

    /// The inner stream.
    pub fn get_ref(&self) -> &RW {
        self.layers.get_ref().get_ref()
    }

    /// The inner stream. Using it directly skips both buffers.
    pub fn get_mut(&mut self) -> &mut RW {
        self.layers.get_mut().get_mut()
    }

    /// The inner stream, pinned. Using it directly skips both buffers.
    pub fn get_pin_mut(self: Pin<&mut Self>) -> Pin<&mut RW> {
        self.project().layers.get_pin_mut().get_pin_mut()
    }

    /// Returns the inner stream. The bytes in both buffers are lost.
    pub fn into_inner(self) -> RW {
        self.layers.into_inner().into_inner()
    }
}

impl<RW> From<BufReader<BufWriter<RW>>> for BufStream<RW> {
    fn from(layers: BufReader<BufWriter<RW>>) -> Self {
        Self { layers }
    }
}

impl<RW> From<BufWriter<BufReader<RW>>> for BufStream<RW> {
    fn from(outer: BufWriter<BufReader<RW>>) -> Self {
        let (writer, reader) = outer.replace_inner(());
        let (reader, stream) = reader.replace_inner(());
        let (writer, ()) = writer.replace_inner(stream);
        let (layers, ()) = reader.replace_inner(writer);
        Self { layers }
    }
}

impl<RW: AsyncRead + AsyncWrite> AsyncRead for BufStream<RW> {
    forward!(AsyncRead, |this| this.project().layers);
}

impl<RW: AsyncRead + AsyncWrite> AsyncBufRead for BufStream<RW> {
    forward!(AsyncBufRead, |this| this.project().layers);
}

impl<RW: AsyncRead + AsyncWrite> AsyncWrite for BufStream<RW> {
    forward!(AsyncWrite, |this| this.project().layers, |_| true);
}

impl<RW: AsyncRead + AsyncWrite + AsyncSeek> AsyncSeek for BufStream<RW> {
    forward!(AsyncSeek, |this| this.project().layers);
}
