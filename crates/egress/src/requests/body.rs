//! A request's body, of which the relay may have read the start.

use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::BytesMut;
use http_body_util::BodyExt;
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};

/// What has been read of a body, followed by the rest as it comes.
pub(super) struct RequestBody {
    start: BytesMut,
    rest: Option<Incoming>,
}

impl RequestBody {
    pub(super) fn new(body: Incoming) -> Self {
        Self { start: BytesMut::new(), rest: Some(body) }
    }

    /// What has been read so far.
    pub(super) fn start(&self) -> &[u8] {
        &self.start
    }

    /// Adds to the start. Returns false at the body's end.
    pub(super) async fn read_more(&mut self) -> hyper::Result<bool> {
        let Some(rest) = &mut self.rest else { return Ok(false) };
        // Only trailers are no data. They come last, and neither a push nor a body of known length has any.
        match rest.frame().await.transpose()?.map(Frame::into_data) {
            Some(Ok(data)) => self.start.extend_from_slice(&data),
            Some(Err(_)) | None => self.rest = None,
        }
        Ok(self.rest.is_some())
    }

    /// Reads the whole body, and returns a second one like it.
    pub(super) async fn duplicate(&mut self) -> hyper::Result<Self> {
        while self.read_more().await? {}
        Ok(Self { start: self.start.clone(), rest: None })
    }

    /// Reads the rest and drops it. A socket that is closed with unread data sends a reset, which can
    /// overtake the answer.
    pub(super) async fn drain(mut self) {
        while let Some(Ok(_)) = self.frame().await {}
    }
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        if !self.start.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(self.start.split().freeze()))));
        }
        match &mut self.rest {
            Some(rest) => Pin::new(rest).poll_frame(context),
            None => Poll::Ready(None),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.start.is_empty() && self.rest.as_ref().is_none_or(Incoming::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        let rest = self.rest.as_ref().map_or(Some(0), |rest| rest.size_hint().exact());
        let length = rest.and_then(|rest| rest.checked_add(self.start.len() as u64));
        length.map_or_else(SizeHint::new, SizeHint::with_exact)
    }
}
