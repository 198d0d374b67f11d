//! One request, from its head to the last frame of its response.
//!
//! For all that time it is on its connection's roll, and the user's code runs under its label.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};

use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::{Request, Response};
use tendu_executor::labelled;

use super::roll::{Entry, InFlight};
use super::{BoxError, HttpService};

/// Bytes in a label. A client chooses the path, and must not choose the length of a line in a log.
const LONGEST_LABEL: usize = 200;

/// Answers `request`. The service is first called in the future, which for HTTP/2 is the stream's
/// own task, so that neither a panic nor a stall in it reaches the other streams.
pub(super) fn answer<S: HttpService>(
    service: S,
    connection: &Arc<Entry>,
    request: Request<Incoming>,
) -> impl Future<Output = Result<Response<Watched<S::Body>>, BoxError>> + Send + use<S> {
    let label = label(&request);
    let in_flight = connection.begin_request(label.clone());
    async move {
        // Pinned here so that `labelled` holds no copies of it: hyper moves this whole future.
        let responding = pin!(service.respond(request));
        let response = labelled(label, responding).await?;
        Ok(response.map(|body| Watched { body, in_flight }))
    }
}

/// The method and the path. The query is left out, as it often holds secrets.
fn label<B>(request: &Request<B>) -> Arc<str> {
    let (mut bytes, mut len) = ([0; LONGEST_LABEL], 0);
    for part in [request.method().as_str(), " ", request.uri().path()] {
        let part = &part[..part.floor_char_boundary(LONGEST_LABEL - len)];
        bytes[len..][..part.len()].copy_from_slice(part.as_bytes());
        len += part.len();
    }
    str::from_utf8(&bytes[..len])
        .expect("it was cut between characters")
        .into()
}

pin_project_lite::pin_project! {
    /// A response's body, which keeps its request in flight.
    pub(super) struct Watched<B> {
        #[pin]
        body: B,
        in_flight: InFlight,
    }
}

impl<B: Body<Error: Into<BoxError>>> Body for Watched<B> {
    type Data = B::Data;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, BoxError>>> {
        let mut this = self.project();
        // A body that knows its length is nearly always in memory, and not worth the label's cost.
        if this.body.size_hint().exact().is_some() {
            return this.body.poll_frame(cx).map_err(Into::into);
        }
        let frame = poll_fn(|cx| this.body.as_mut().poll_frame(cx));
        let frame = pin!(labelled(this.in_flight.label(), frame));
        frame.poll(cx).map_err(Into::into)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_has_no_query_and_is_cut_between_characters() {
        let of = |uri: &str| label(&Request::get(uri).body(()).unwrap());
        assert_eq!(&*of("http://example.com/a/b?token=1"), "GET /a/b");
        let long = of(&format!("/{}", "é".repeat(LONGEST_LABEL)));
        assert_eq!(*long, format!("GET /{}", "é".repeat(97)));
    }
}
