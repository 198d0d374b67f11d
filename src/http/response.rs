//! A response's body, which records how far hyper has got in writing it.

use std::io::IoSlice;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use bytes::Buf;
use hyper::HeaderMap;
use hyper::body::{Body, Frame, SizeHint};

use super::BoxError;
use super::registry::InFlight;
use super::request::poll_named;

/// An HTTP/2 stream can be reset only until hyper has seen its end. So the end of a response that is
/// longer than this, the window that a client starts with, waits until the rest has been written.
const MOST_UNRESETTABLE: usize = 64 << 10;

pin_project_lite::pin_project! {
    pub(super) struct ResponseBody<B> {
        #[pin]
        body: B,
        request: Arc<InFlight>,
        is_http2: bool,
        // The bytes that an HTTP/2 stream has been given.
        length: usize,
        has_ended: bool,
        trailers: Option<Box<HeaderMap>>,
    }
}

impl<B> ResponseBody<B> {
    pub(super) fn new(body: B, request: Arc<InFlight>, is_http2: bool) -> Self {
        Self {
            body,
            request,
            is_http2,
            length: 0,
            has_ended: false,
            trailers: None,
        }
    }
}

impl<B: Body<Error: Into<BoxError>>> Body for ResponseBody<B> {
    type Data = Chunk<B::Data>;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Self::Data>, BoxError>>> {
        let mut this = self.project();
        if !*this.has_ended {
            // A body that knows its length is nearly always in memory, and not worth the name's cost.
            let name = this.request.name.get();
            let name = name.filter(|_| this.body.size_hint().exact().is_none());
            let frame = ready!(poll_named(name, cx, |cx| this.body.as_mut().poll_frame(cx)));
            match frame.transpose().map_err(Into::into)?.map(Frame::into_data) {
                Some(Ok(data)) => {
                    if *this.is_http2 {
                        *this.length = this.length.saturating_add(data.remaining());
                        *this.has_ended = this.body.is_end_stream();
                    }
                    let chunk = Chunk::new(data, this.request, *this.is_http2);
                    return Poll::Ready(Some(Ok(Frame::data(chunk))));
                }
                Some(Err(last)) => *this.trailers = last.into_trailers().ok().map(Box::new),
                None => {}
            }
            *this.has_ended = true;
        }
        if *this.length > MOST_UNRESETTABLE {
            this.request.stream.body.register(cx.waker());
            if this.request.stream.unsent_chunks.load(Relaxed) > 0 {
                return Poll::Pending;
            }
        }
        Poll::Ready(this.trailers.take().map(|it| Ok(Frame::trailers(*it))))
    }

    fn is_end_stream(&self) -> bool {
        self.length <= MOST_UNRESETTABLE && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// A piece of a response, which is unsent until hyper drops it.
pub(super) struct Chunk<D> {
    data: D,
    request: Arc<InFlight>,
    is_http2: bool,
}

impl<D> Chunk<D> {
    fn new(data: D, request: &Arc<InFlight>, is_http2: bool) -> Self {
        if is_http2 {
            let activity = &request.connection.activity;
            request.stream.unsent_chunks.fetch_add(1, Relaxed);
            // If the client grants no room, nothing else makes the connection's task start its timer.
            if activity.unsent_chunks.fetch_add(1, Relaxed) == 0 {
                activity.task.wake();
            }
        }
        Self {
            data,
            request: request.clone(),
            is_http2,
        }
    }
}

impl<D: Buf> Buf for Chunk<D> {
    fn remaining(&self) -> usize {
        self.data.remaining()
    }

    fn chunk(&self) -> &[u8] {
        self.data.chunk()
    }

    fn chunks_vectored<'a>(&'a self, slices: &mut [IoSlice<'a>]) -> usize {
        self.data.chunks_vectored(slices)
    }

    fn advance(&mut self, count: usize) {
        self.data.advance(count);
        if self.is_http2 {
            (self.request.stream.sent_bytes).fetch_add(count as u64, Relaxed);
            (self.request.connection.activity.sends).fetch_add(1, Relaxed);
        }
    }
}

impl<D> Drop for Chunk<D> {
    fn drop(&mut self) {
        if self.is_http2 {
            (self.request.connection.activity.unsent_chunks).fetch_sub(1, Relaxed);
            if self.request.stream.unsent_chunks.fetch_sub(1, Relaxed) == 1 {
                self.request.stream.body.wake();
            }
        }
    }
}
