//! A request's body, of which the relay may have read the start.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::BytesMut;
use http_body_util::BodyExt;
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use hyper::header::EXPECT;
use hyper::{Request, StatusCode, Version};
use tokio::runtime::Handle;
use tokio::sync::Notify;

/// How long a server gets to say `100 Continue`. Some never do, and clients give them about as long.
const TIME_TO_CONTINUE: Duration = Duration::from_secs(1);

type Leave = Pin<Box<dyn Future<Output = ()> + Send>>;

/// What has been read of a body, followed by the rest as it comes.
pub(super) struct RequestBody {
    start: BytesMut,
    rest: Option<Incoming>,
    /// The wait for the server's `100 Continue`, if the client has asked for that. hyper says it to the
    /// client as soon as the body is read.
    leave: Option<Leave>,
}

impl RequestBody {
    /// Gives `request` a body of this kind.
    pub(super) fn wrap(mut request: Request<Incoming>) -> Request<Self> {
        let expects =
            request.headers().contains_key(EXPECT) && request.version() == Version::HTTP_11;
        let mut leave: Option<Leave> = None;
        if expects {
            leave = Some(Box::pin(wait_for_continue(&mut request)));
        }
        request.map(|body| Self { start: BytesMut::new(), rest: Some(body), leave })
    }

    /// What has been read so far.
    pub(super) fn start(&self) -> &[u8] {
        &self.start
    }

    /// Adds to the start. Returns false at the body's end.
    pub(super) async fn read_more(&mut self) -> hyper::Result<bool> {
        self.leave = None;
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
        Ok(Self { start: self.start.clone(), rest: None, leave: None })
    }
}

/// Returns once the server has told `request` to go on, or has had the time to.
fn wait_for_continue(request: &mut Request<Incoming>) -> impl Future<Output = ()> + use<> {
    let continued = Arc::new(Notify::new());
    let for_callback = continued.clone();
    hyper::ext::on_informational(request, move |answer| {
        if answer.status() == StatusCode::CONTINUE {
            for_callback.notify_one();
        }
    });
    async move { tokio::time::timeout(TIME_TO_CONTINUE, continued.notified()).await.unwrap_or_default() }
}

impl Drop for RequestBody {
    /// Reads on in a body that has been refused. Otherwise the client would get a reset, which can overtake
    /// the answer. One that is waiting for leave has sent nothing.
    fn drop(&mut self) {
        if let Some(mut rest) =
            self.rest.take().filter(|rest| !rest.is_end_stream() && self.leave.is_none())
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(async move { while let Some(Ok(_)) = rest.frame().await {} });
        }
    }
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        if let Some(leave) = &mut self.leave {
            ready!(leave.as_mut().poll(context));
            self.leave = None;
        }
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
